"""The routines that code generators call, written as IR so that every target has them under its own ABI."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import partial

from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.library import elementary
from iselwatch_workers.checks.execute.library.code import Code, Value, divide
from iselwatch_workers.checks.execute.library.floats import (
    BFLOAT,
    DOUBLE,
    EXTENDED,
    HALF,
    QUAD,
    SINGLE,
    Format,
    Number,
    order,
)
from iselwatch_workers.checks.execute.machines import Machine

_FORMATS = {"hf": HALF, "bf": BFLOAT, "sf": SINGLE, "df": DOUBLE, "tf": QUAD, "kf": QUAD, "xf": EXTENDED}
_FORMATS |= {"h": HALF, "f": SINGLE, "d": DOUBLE, "": DOUBLE, "f128": QUAD}
_LONG_DOUBLES = {each.type: each for each in (DOUBLE, EXTENDED, QUAD)}
_WIDTHS = {"si": 32, "di": 64, "ti": 128, "i": 32, "l": 64}
_MODE, _INTEGER, _SUFFIX = "([hbsdtkx]f)", "([sdt]i)", "(f128|f|l|)"
_ELEMENTARY = "|".join(elementary.FUNCTIONS)
_UPDATES: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eor": operator.xor,
    "set": operator.or_,
    "swp": lambda old, new: new,
    "nand": lambda old, new: ~(old & new),
    "clr": lambda old, new: old & ~new,
    "max": Value.at_least,
    "umax": lambda old, new: old.where(old.below(new), new),
    "min": Value.at_most,
    "umin": lambda old, new: old.where(new.below(old), new),
}

APPROXIMATE = re.compile(rf"(?:{_ELEMENTARY}|pow|atan2|sincos){_SUFFIX}|__powi.f2")
_ONLY_KNOWN = re.compile(  # to LLVM, which may compute them without a call
    r"__stack_chk_fail|__(?:st[rp][nl]?(?:cpy|cat|len)|memccpy|v?sn?printf)_chk"
)


class _Routine(Code):
    def __init__(self, machine: Machine, name: str) -> None:
        super().__init__(machine.word)
        self.machine, self.formats = machine, {**_FORMATS, "l": _LONG_DOUBLES.get(machine.long_double, QUAD)}
        self.has_half = machine.has_half and not name.startswith("__gnu")
        self.is_unsigned = bool(re.search("uns|_u", name)) and not machine.sign_extends_unsigned

    def spelt(self, form: Format) -> str:
        is_float = form.bits > 16 or self.has_half or (form.type == "bfloat" and self.machine.has_bfloat)
        return form.type if is_float else "i16"

    def number(self, mode: str, room: int = 0) -> Number:
        form = self.formats[mode]
        return Number.of_float(self.parameter(self.spelt(form)), form, room)

    def rounded(self, number: Number, mode: str) -> Value:
        form = self.formats[mode]
        return number.as_float(form) if self.spelt(form) == form.type else number.as_bits(form)

    def double(self, mode: str) -> Value:
        return self.parameter(self.formats[mode].type).cast("fpext" if mode == "f" else "fptrunc", "double")

    def from_double(self, value: Value, mode: str) -> Value:
        return value.cast("fptrunc" if mode == "f" else "fpext", self.formats[mode].type)

    def count_while(self, goes_on: Callable[[Value], Value], act: Callable[[Value], object] = str) -> Value:
        def step(index: Value) -> list[Value]:
            act(index)
            return [index + 1]

        return self.loop([self.constant(self.word, 0)], goes_on, step)[0]

    def length(self, text: Value) -> Value:
        return self.count_while(lambda index: text.plus(index).load("i8").ne(0))

    def move(self, to: Value, source: Value, size: Value) -> None:
        is_down = self.emit("i1", f"icmp ugt {to}, {source.text}")

        def act(index: Value) -> None:
            at = index.where(is_down, size - index - 1)
            to.plus(at).store(source.plus(at).load("i8"))

        self.count_while(lambda index: index.below(size), act)

    def search(self, size: Value, stops: Callable[[Value], Value]) -> Value:
        """The first index at which it stops, or `size`. Nothing is read beyond."""
        start = [size.like(0), self.constant("i1", 0)]
        count, found = self.loop(
            start, lambda n, found: n.below(size) & ~found, lambda n, _: [n + 1, stops(n)]
        )
        return count - found.resized(count.bits)


def _arithmetic(c: _Routine, operation: str, mode: str) -> Value:
    apply = getattr(operator, {"div": "truediv", "fmod": "mod"}.get(operation, operation))
    return c.rounded(apply(c.number(mode), c.number(mode)), mode)


def _convert(c: _Routine, source: str, result: str) -> Value:
    """A NaN keeps its sign and the top of its payload, as in the platform's library."""
    was, form = c.formats[source], c.formats[result]
    number = c.number(source, form.room)
    shift = form.fraction - was.fraction
    payload = number.digits & (1 << was.fraction) - 1
    payload = (payload << shift if shift > 0 else payload >> -shift).resized(form.bits)
    bits = number.as_bits(form)
    bits = bits.where(number.is_nan, bits | payload | number.negative.resized(form.bits) << form.bits - 1)
    return form.unpacked(bits) if c.spelt(form) == form.type else bits


def _to_integer(c: _Routine, mode: str, width: str) -> Value:
    return c.number(mode, 2 * _WIDTHS[width]).as_integer(_WIDTHS[width])


def _from_integer(c: _Routine, unsigned: str, width: str, mode: str) -> Value:
    value = c.parameter(f"i{_WIDTHS[width]}")
    return c.rounded(Number.of_integer(value, c.formats[mode], signed=not unsigned), mode)


def _compare(c: _Routine, how: str, mode: str) -> Value:
    form = c.formats[mode]
    sign, unordered = order(c.parameter(form.type), c.parameter(form.type), form)
    result = unordered.resized(32) if how == "unord" else sign.where(unordered, -1 if how[0] == "g" else 1)
    return result.resized(int(c.word[1:]), signed=True)


def _holds(c: _Routine, mode: str, how: str) -> Value:
    form = c.formats[mode]
    sign, unordered = order(c.parameter(form.type), c.parameter(form.type), form)
    tests = {"eq": sign.eq(0), "lt": sign < 0, "le": sign < 1, "ge": sign >= 0, "gt": sign > 0}
    return (unordered if how == "un" else tests[how] & ~unordered).resized(32)


def _extreme(c: _Routine, which: str, mode: str, *, keeps_nan: bool = False) -> Value:
    form = c.formats[mode]
    left, right = c.parameter(form.type), c.parameter(form.type)
    sign, unordered = order(left, right, form)
    is_lower = (sign < 0).where(sign.eq(0), form.packed(left) < 0)  # the negative zero is the lower
    is_nan = order(left, left, form)[1]
    is_right = (~is_lower if which == "min" else is_lower).where(unordered, ~is_nan if keeps_nan else is_nan)
    return left.where(is_right, right)


def _with_sign(c: _Routine, name: str, mode: str) -> Value:
    form = c.formats[mode]
    bits, top = form.packed(c.parameter(form.type)), 1 << form.bits - 1
    sign = form.packed(c.parameter(form.type)) & top if name == "copysign" else 0
    return form.unpacked(bits & top - 1 | sign)


def _frexp(c: _Routine, mode: str) -> Value:
    fraction, power = c.number(mode).split()
    c.parameter("ptr").store(power)
    return c.rounded(fraction, mode)


def _modf(c: _Routine, mode: str) -> Value:
    number = c.number(mode)
    whole = number.integral("trunc")
    c.parameter("ptr").store(c.rounded(whole, mode))
    rest, no = number - whole, c.constant("i1", 0)
    digits = rest.digits.where(number.is_infinite, 0)
    return c.rounded(Number(number.negative, rest.exponent, digits, number.is_nan, no), mode)


def _sincos(c: _Routine, mode: str) -> None:
    angle = c.double(mode)
    for name in ("sin", "cos"):
        c.parameter("ptr").store(c.from_double(elementary.FUNCTIONS[name](angle), mode))


def _powi(c: _Routine, mode: str) -> Value:
    base, count = c.parameter(c.formats[mode].type), c.parameter("i32")

    def times(left: Value, right: Value) -> Value:
        return c.emit(base.type, f"fmul {left}, {right.text}")

    one = c.constant("i32", 1).cast("sitofp", base.type)
    _, _, product = c.loop(
        [count.where(count < 0, -count), base, one],
        lambda left, *_: left.ne(0),
        lambda left, x, product: [left >> 1, times(x, x), product.where((left & 1).ne(0), times(product, x))],
    )
    return product.where(count < 0, c.emit(base.type, f"fdiv {one}, {product.text}"))


def _divide(c: _Routine, unsigned: str, operation: str, width: str) -> Value:
    left, right = (c.parameter(f"i{_WIDTHS[width]}") for _ in range(2))
    if unsigned:
        quotient, rest = divide(left, right)
    else:
        quotient, rest = divide(left.where(left < 0, -left), right.where(right < 0, -right))
        quotient, rest = quotient.where((left ^ right) < 0, -quotient), rest.where(left < 0, -rest)
    return c.pair(quotient, rest) if operation == "divmod" else quotient if operation == "div" else rest


def _product(left: Value, right: Value) -> Value:
    return left.code.loop(
        [left, right, left.like(0)],
        lambda _, bits, __: bits.ne(0),
        lambda term, bits, total: [term + term, bits >> 1, total.where((bits & 1).ne(0), total + term)],
    )[2]


def _multiply(c: _Routine, checks: str, width: str) -> Value:
    bits = _WIDTHS[width]
    wide = _product(*(c.parameter(f"i{bits}").resized(2 * bits, signed=True) for _ in range(2)))
    if checks:
        c.parameter("ptr").store(wide.resized(bits).resized(2 * bits, signed=True).ne(wide).resized(32))
    return wide.resized(bits)


def _shift(c: _Routine, how: str, width: str) -> Value:
    value, count = c.parameter(f"i{_WIDTHS[width]}"), c.parameter("i32")
    once = {"ashl": operator.lshift, "lshr": operator.rshift, "ashr": Value.ashr}[how]
    return c.loop([count & 255, value], lambda n, _: n > 0, lambda n, each: [n - 1, once(each, 1)])[1]


def _count_bits(c: _Routine, what: str, width: str) -> Value:
    def step(count: Value, rest: Value) -> list[Value]:
        return [count + 1, rest >> 1 if what == "clz" else rest << 1 if what == "ctz" else rest & rest - 1]

    count, _ = c.loop([c.constant("i32", 0), c.parameter(f"i{_WIDTHS[width]}")], lambda _, x: x.ne(0), step)
    return count if what == "popcount" else -count + _WIDTHS[width]


def _copy(c: _Routine, name: str) -> Value:
    to, source = c.parameter("ptr"), c.parameter("ptr")
    if name.startswith("mem"):
        c.move(to, source, size := c.parameter(c.word))
    else:
        size = c.length(source)
        c.move(to, source, size + 1)
    return to.plus(size) if name in ("mempcpy", "stpcpy") else to


def _copy_padded(c: _Routine) -> Value:
    to, source, size = c.parameter("ptr"), c.parameter("ptr"), c.parameter(c.word)
    length = c.search(size, lambda index: source.plus(index).load("i8").eq(0))
    c.count_while(lambda index: index.below(size), lambda index: to.plus(index).store(c.constant("i8", 0)))
    c.move(to, source, length)
    return to


def _append(c: _Routine) -> Value:
    to, source = c.parameter("ptr"), c.parameter("ptr")
    c.move(to.plus(c.length(to)), source, c.length(source) + 1)
    return to


def _fill(c: _Routine, parameters: str) -> Value:
    to = c.parameter("ptr")
    given = {name: c.parameter(c.word if name == "size" else "i32") for name in parameters.split()}
    byte = given.get("byte", c.constant("i32", 0)).resized(8)
    c.count_while(lambda index: index.below(given["size"]), lambda index: to.plus(index).store(byte))
    return to


def _compare_bytes(c: _Routine, name: str) -> Value:
    sides = c.parameter("ptr"), c.parameter("ptr")
    size = c.constant(c.word, -1) if name == "strcmp" else c.parameter(c.word)

    def step(index: Value, *_: Value) -> list[Value]:
        left, right = (side.plus(index).load("i8").resized(32) for side in sides)
        return [(index + 1).where(left.eq(0), size) if name == "strcmp" else index + 1, left - right]

    return c.loop([size.like(0), c.constant("i32", 0)], lambda n, gap: n.below(size) & gap.eq(0), step)[1]


def _length(c: _Routine, bounded: str) -> Value:
    text, size = c.parameter("ptr"), c.parameter(c.word) if bounded else c.constant(c.word, -1)
    return c.search(size, lambda index: text.plus(index).load("i8").eq(0))


def _memchr(c: _Routine) -> Value:
    text, byte, size = c.parameter("ptr"), c.parameter("i32").resized(8), c.parameter(c.word)
    index = c.search(size, lambda index: text.plus(index).load("i8").eq(byte))
    return text.plus(index).where(index.eq(size), Value(c, "ptr", "null"))


def _atomic(c: _Routine, parameters: str, operation: str, size: str) -> Value:
    """There is one thread. `parameters` has the order of the address, the new value and the expected one."""
    type_ = f"i{8 * int(size)}"
    given = {name: c.parameter("ptr" if name[0] == "*" else type_) for name in parameters.split()}
    old = given["*at"].load(type_)
    if "*expected" in given:
        matches = old.eq(given["*expected"].load(type_))
        given["*at"].store(old.where(matches, given["new"]))
        given["*expected"].store(old)
        return matches.resized(32)
    if "expected" in given:
        given["*at"].store(old.where(old.eq(given["expected"]), given["new"]))
    elif "new" in given:
        given["*at"].store(_UPDATES.get(operation, _UPDATES["swp"])(old, given["new"]))
    return old


def _atomic_of_any_size(c: _Routine, operation: str) -> Value | None:
    size, at, value = c.parameter(c.word), c.parameter("ptr"), c.parameter("ptr")
    if operation == "compare_exchange":
        matches = c.search(size, lambda n: at.plus(n).load("i8").ne(value.plus(n).load("i8"))).eq(size)
        c.move(value.where(matches, at), at.where(matches, c.parameter("ptr")), size)
        return matches.resized(32)
    if operation != "store":
        c.move(value if operation == "load" else c.parameter("ptr"), at, size)
    if operation != "load":
        c.move(at, value, size)
    return None


def _thread_variable(c: _Routine) -> Value:
    """There is one module, so only the offset counts."""
    c.declarations.add("@iselwatch.threads = external global i8")
    offset = c.parameter("ptr").plus(c.constant(c.word, c.machine.word)).load(c.word)
    return Value(c, "ptr", "@iselwatch.threads").plus(offset + c.machine.thread_bias)


def _thread_pointer(c: _Routine) -> Value:
    place = c.constant(c.word, runtime.thread_slot(c.machine)).cast("inttoptr", "ptr")
    return c.emit(c.word, f"load {c.word}, {place}")  # aligned, so that it changes one register only


_ROUNDING = "floor|ceil|trunc|round|roundeven|rint|nearbyint"
_ROUTINES: dict[str, Callable[..., Value | None]] = {
    rf"__(add|sub|mul|div){_MODE}3": _arithmetic,
    r"__aeabi_([fd])(add|sub|mul|div)": lambda c, mode, operation: _arithmetic(c, operation, mode),
    rf"(fmod){_SUFFIX}": _arithmetic,
    rf"__(?:extend|trunc){_MODE}{_MODE}2": _convert,
    r"__(?:aeabi|gnu)_([hfd])2([hfd])(?:_ieee)?": _convert,
    rf"__fix(?:uns)?{_MODE}{_INTEGER}": _to_integer,
    r"__aeabi_([fd])2u?([il])z": _to_integer,
    rf"__float(un|){_INTEGER}{_MODE}": _from_integer,
    r"__aeabi_(u?)([il])2([fd])": _from_integer,
    rf"__(eq|ne|lt|le|gt|ge|unord){_MODE}2": _compare,
    r"__aeabi_([fd])cmp(eq|lt|le|ge|gt|un)": _holds,
    rf"fma{_SUFFIX}": lambda c, mode: c.rounded(c.number(mode) * c.number(mode) + c.number(mode), mode),
    rf"sqrt{_SUFFIX}": lambda c, mode: c.rounded(c.number(mode).root(), mode),
    rf"({_ROUNDING}){_SUFFIX}": lambda c, how, mode: c.rounded(c.number(mode).integral(how), mode),
    rf"l(l?)(round|rint){_SUFFIX}": lambda c, is_long, how, mode: (
        c.number(mode, 128).integral(how).as_integer(64 if is_long else int(c.word[1:]))
    ),
    rf"(?:ldexp|scalbn){_SUFFIX}": lambda c, mode: c.rounded(c.number(mode).scaled(c.parameter("i32")), mode),
    rf"frexp{_SUFFIX}": _frexp,
    rf"modf{_SUFFIX}": _modf,
    rf"f(min|max){_SUFFIX}": _extreme,
    rf"f(min|max)imum_num{_SUFFIX}": _extreme,
    rf"f(min|max)imum{_SUFFIX}": partial(_extreme, keeps_nan=True),
    rf"(fabs|copysign){_SUFFIX}": _with_sign,
    rf"({_ELEMENTARY}){_SUFFIX}": lambda c, name, mode: c.from_double(
        elementary.FUNCTIONS[name](c.double(mode)), mode
    ),
    rf"pow{_SUFFIX}": lambda c, mode: c.from_double(elementary.power(c.double(mode), c.double(mode)), mode),
    rf"atan2{_SUFFIX}": lambda c, mode: c.from_double(elementary.angle(c.double(mode), c.double(mode)), mode),
    rf"sincos{_SUFFIX}": _sincos,
    rf"__powi{_MODE}2": _powi,
    rf"__(u?)(div|mod){_INTEGER}3": _divide,
    r"__aeabi_(u?)([il])(div|divmod)": lambda c, unsigned, width, what: _divide(c, unsigned, what, width),
    rf"__mul(o?){_INTEGER}[34]": _multiply,
    r"__aeabi_()(l)mul": _multiply,
    rf"__(ashl|lshr|ashr){_INTEGER}3": _shift,
    r"__aeabi_l(lsl|lsr|asr)": lambda c, how: _shift(c, {"lsl": "ashl", "lsr": "lshr"}.get(how, "ashr"), "l"),
    rf"__(clz|ctz|popcount){_INTEGER}2": _count_bits,
    r"(memcpy|memmove|mempcpy|strcpy|stpcpy)": _copy,
    r"__(memcpy|memmove|mempcpy|strcpy|stpcpy)_chk": _copy,
    r"__strncpy_chk": _copy_padded,
    r"__strcat_chk": _append,
    r"__aeabi_(memcpy|memmove)[48]?": _copy,
    r"memset|__memset_chk": lambda c: _fill(c, "byte size"),
    r"__aeabi_memset[48]?": lambda c: _fill(c, "size byte"),
    r"bzero|__aeabi_memclr[48]?": lambda c: _fill(c, "size"),
    r"(memcmp|bcmp|strcmp)": _compare_bytes,
    r"str(n?)len": _length,
    r"memchr": _memchr,
    r"__atomic_(load)_(\d+)": lambda c, *groups: _atomic(c, "*at", *groups),
    r"__atomic_(compare_exchange)_(\d+)": lambda c, *groups: _atomic(c, "*at *expected new", *groups),
    r"__sync_(val_compare_and_swap)_(\d+)": lambda c, *groups: _atomic(c, "*at expected new", *groups),
    r"__(?:atomic|sync)_(?:fetch_(?:and_)?)?([a-z]+|lock_test_and_set)_(\d+)": lambda c, *groups: _atomic(
        c, "*at new", *groups
    ),
    r"__aarch64_(cas)(\d+)_\w+": lambda c, *groups: _atomic(c, "expected new *at", *groups),
    r"__aarch64_(?:ld)?(swp|add|clr|eor|set)(\d)_\w+": lambda c, *groups: _atomic(c, "new *at", *groups),
    r"__sync_synchronize": lambda c: None,
    r"__tls_get_addr": _thread_variable,
    r"__aeabi_read_tp": _thread_pointer,
}
# A code generator calls these, but never looks into them. A module that names one gets a stand-in.
_OPAQUE: dict[str, Callable[..., Value | None]] = {"strncpy": _copy_padded}
for _name in ("load", "store", "exchange", "compare_exchange"):
    _OPAQUE[f"__atomic_{_name}"] = partial(_atomic_of_any_size, operation=_name)
_ANY = re.compile("|".join(_ROUTINES))


def is_routine(name: str) -> bool:
    """Whether a code generator may know what it does, so that no stand-in can take its place."""
    return bool(_ANY.fullmatch(name) or _ONLY_KNOWN.fullmatch(name))


def provides(machine: Machine, name: str) -> bool:
    """Those for PowerPC's pair of doubles are missing."""
    is_long = name.endswith("l") and name != "ceil" and not name.startswith("__")
    is_pair = machine.long_double == "ppc_fp128" and (is_long or (name.startswith("__") and "tf" in name))
    return bool(_ANY.fullmatch(name) or name in _OPAQUE) and not is_pair


def library_ir(machine: Machine, names: Iterable[str], attributes: str) -> str:
    """A module's own definitions win over these."""
    definitions, declarations = [], set()
    for name in names:
        code = _Routine(machine, name)
        write = next(
            partial(write, code, *found.groups())
            for pattern, write in (_ROUTINES | _OPAQUE).items()
            if (found := re.fullmatch(pattern, name))
        )
        result = write()
        if result and result.type in ("half", "bfloat"):
            # It was made in an integer register, where a caller with another idea of the ABI would find it.
            result = code.pair(result, code.constant(code.word, 0x5555))
        # Arm's own helpers keep to the base convention, also where floats have registers.
        convention = "arm_aapcscc" * (
            name.startswith(("__aeabi", "__gnu")) and machine.emulator.startswith("qemu-arm")
        )
        is_narrow = result is not None and result.type in ("i8", "i16", "i32")
        is_unsigned = code.is_unsigned or (result is not None and result.type != "i32")
        extension = ("zeroext" if is_unsigned else "signext") * is_narrow
        header = (
            f"{extension} {result.type if result else 'void'} @{name}({', '.join(map(str, code.parameters))})"
        )
        body = "\n  ".join([*code.lines, f"ret {result or 'void'}"])
        definitions.append(f"define weak {convention} {header} nounwind {attributes} {{\n{body}\n}}")
        declarations |= code.declarations
    return "\n".join([*sorted(declarations), *definitions, ""])
