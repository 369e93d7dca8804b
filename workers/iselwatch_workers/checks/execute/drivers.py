"""The driver, as IR: a thunk for each prototype, stand-ins, and the variables that are only declared."""

import re
from collections.abc import Iterable, Sequence

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import GlobalVariable
from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.callees import Prototype, StandIn, passing
from iselwatch_workers.checks.execute.cells import Cell, Format, Parcel, is_scalable, spelt

_UNKNOWN_SIZE, _KEPT_OF_A_TYPE = 512, 24
_USUAL = ("ccc", "fastcc")


class _Body:
    def __init__(self, form: Format) -> None:
        self.word = f"i{8 * form.machine.word}"
        self._lines: list[str] = []

    def emit(self, instruction: str, *, has_result: bool = True) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"  {name} = {instruction}" if has_result else f"  {instruction}")
        return name

    def read(self, type_: ty.Type, address: int) -> str:
        # Volatile, so that what lies above a narrow integer stays in its register.
        return self.emit(f"load volatile {type_}, {self._place(address)}")

    def write(self, type_: ty.Type, value: str, address: int) -> None:
        self.emit(f"store volatile {type_} {value}, {self._place(address)}", has_result=False)

    def load(self, parcel: Parcel, area: int) -> str:
        whole = "undef"
        for cell in parcel.cells:
            value = self.read(cell.stored, area + cell.at)
            if cell.stored is not cell.type:
                value = self.emit(f"trunc {cell.stored} {value} to {cell.type}")
            inserted = f"insertvalue {spelt(parcel.type)} {whole}, {cell.type} {value}, {_path(cell)}"
            whole = self.emit(inserted) if cell.path else value
        return whole

    def store(self, parcel: Parcel, whole: str, area: int) -> None:
        for cell in parcel.cells:
            value = (
                self.emit(f"extractvalue {spelt(parcel.type)} {whole}, {_path(cell)}") if cell.path else whole
            )
            if cell.stored is not cell.type:
                value = self.emit(
                    f"{'sext' if cell.is_signed else 'zext'} {cell.type} {value} to {cell.stored}"
                )
            self.emit(f"store {cell.stored} {value}, {self._place(area + cell.at)}", has_result=False)

    def closed(self, attributes: str, result: str) -> str:
        return "\n".join([f"nounwind {attributes} {{", *self._lines, f"  ret {result}", "}"])

    def _place(self, address: int) -> str:
        return f"ptr inttoptr ({self.word} {address} to ptr), align {min(address & -address, 16)}"


def thunk(prototype: Prototype, form: Format) -> str:
    """Its definition after the name. Functions with the same text share one."""
    body, result = _Body(form), prototype.result
    function = body.read(ty.PTR, runtime.function_slot(form.machine))
    arguments = [f"{_typed(each)} {body.load(each, runtime.ARGUMENTS)}" for each in prototype.parameters]
    declared = [spelt(each.type) for each in prototype.parameters[: prototype.fixed]]
    type_ = f"{spelt(result.type)} ({', '.join(declared + ['...'] * (prototype.fixed is not None))})"
    call = f"notail call {prototype.convention} {passing(result.attributes)} {type_} {function}"
    kept = [(type_, at, body.read(type_, runtime.KEPT + at)) for type_, at in _kept(prototype, form)]
    value = body.emit(f"{call}({', '.join(arguments)})", has_result=result.type is not ty.VOID)
    for held, at, each in kept:
        body.write(held, each, runtime.KEPT + at)
    body.store(result, value, runtime.RESULT)
    return body.closed(prototype.attributes, "void")


def kept_size(prototype: Prototype, form: Format) -> int:
    return len(_kept(prototype, form)) * 16 * form.vscale


def _kept(prototype: Prototype, form: Format) -> list[tuple[ty.Type, int]]:
    """Values that the thunk holds across the call, each with its place.

    The runtime checks what the C convention preserves of scalars. Under any other rule, the thunk's own
    compiler puts these values in whichever registers it trusts the callee to keep.
    """
    cells = [cell for each in (*prototype.parameters, prototype.result) for cell in each.cells]
    scalable = any(is_scalable(cell.type) for cell in cells)
    has_vectors = any(isinstance(cell.type, ty.VectorType) for cell in cells)
    if (
        prototype.convention in _USUAL
        and not scalable
        and not (has_vectors and form.machine.preserves_vectors)
    ):
        return []
    types = [ty.int_type(8 * form.machine.word), ty.vector_type(4, ty.I32, scalable)] * _KEPT_OF_A_TYPE
    return [(type_, index * 16 * form.vscale) for index, type_ in enumerate(types)]


def variable_size(variable: GlobalVariable, form: Format) -> int:
    size = form.layout.alloc_size(variable.value_type)
    return size or _UNKNOWN_SIZE * variable.is_declaration


def driver_ir(
    thunks: Sequence[str], stand_ins: Iterable[StandIn], externals: Iterable[GlobalVariable], form: Format
) -> str:
    parts = [f"declare void @iselwatch.called(i{8 * form.machine.word})"]
    for each in externals:
        kind, place = ("thread_local ", "") if each.thread_local else ("", ', section ".iselwatch.externals"')
        contents = f"[{variable_size(each, form)} x i8] zeroinitializer"
        parts.append(f"{each.reference} = {kind}global {contents}{place}, align {max(each.align, 64)}")
    parts += [_stand_in(each, form) for each in stand_ins]
    parts += [f"define void @{thunk_name(index)}() {text}" for index, text in enumerate(thunks)]
    return "\n".join([*parts, ""])


def relay_ir(prototypes: Sequence[Prototype], *, is_typed: bool) -> tuple[str, list[str]]:
    """A module whose functions only hand their arguments to a declared one, and their names."""
    parts = []
    for index, each in enumerate(prototypes):
        parameters = enumerate(each.parameters[: each.fixed])
        listed, result = ", ".join(f"{_typed(parcel)} %p{n}" for n, parcel in parameters), each.result
        start = f"{each.convention} {passing(result.attributes)} {spelt(result.type)}"
        name = "" if result.type is ty.VOID else "%r"
        parts += [
            f"declare {start} @next{index}({listed})",
            f"define {start} @relay{index}({listed}) {each.attributes} {{",
            f"  {name and '%r = '}notail call {start} @next{index}({listed})",
            f"  ret {spelt(result.type)} {name}\n}}",
        ]
    text = "\n".join(parts)
    return re.sub(r"\bptr\b", "i8*", text) if is_typed else text, [
        f"relay{n}" for n in range(len(prototypes))
    ]


def thunk_name(index: int) -> str:
    return f"iselwatch.thunk.{index}"


def returned_parameter(prototype: Prototype) -> int | None:
    marked = (n for n, each in enumerate(prototype.parameters) if "returned" in each.attributes)
    return next((n for n in marked if prototype.parameters[n].type is prototype.result.type), None)


def _stand_in(stand_in: StandIn, form: Format) -> str:
    body, prototype = _Body(form), stand_in.prototype
    for index, parcel in enumerate(prototype.parameters):
        body.store(parcel, f"%p{index}", runtime.OUTGOING)
    body.emit(f"notail call void @iselwatch.called({body.word} {stand_in.id})", has_result=False)
    result, same = prototype.result, returned_parameter(prototype)
    value = body.load(result, runtime.ANSWER) if same is None else f"%p{same}"
    parameters = [f"{_typed(each)} %p{index}" for index, each in enumerate(prototype.parameters)]
    # Arm passes even the fixed arguments of a variadic function otherwise.
    is_variadic = prototype.fixed is not None and not form.machine.variadic_float_registers
    name = stand_in.declaration.reference if stand_in.declaration else f"@{stand_in.name}"
    return (
        f"define {prototype.convention} {passing(result.attributes)} {spelt(result.type)} "
        f"{name}({', '.join(parameters + ['...'] * is_variadic)}) "
        + body.closed(
            prototype.attributes, "void" if result.type is ty.VOID else f"{spelt(result.type)} {value}"
        )
    )


def _typed(parcel: Parcel) -> str:
    return f"{spelt(parcel.type)} {passing(parcel.attributes)}".rstrip()


def _path(cell: Cell) -> str:
    return ", ".join(map(str, cell.path))
