"""Reading LLVM MIR: each function's listing, and what it calls."""

import re
from dataclasses import dataclass
from functools import cache

from iselwatch_services.opcodes import is_pseudo
from iselwatch_services.results.records import Listing
from iselwatch_services.text import decode
from iselwatch_workers.ir.canonical import canonical_form, pool_symbols
from iselwatch_workers.ir.names import display_name, restore_numbers
from iselwatch_workers.ir.symbols import Symbols

_NAME = re.compile(r"name: +(.*)")
_YAML_ESCAPE = re.compile(r"\\(x..|u.{4}|U.{8}|.)")
_YAML_CHARACTERS = dict(zip("0abtnvfreN_LP", "\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029", strict=True))

_SPELT = r'([-\w.$]++|"[^"\n]*+")'
_DECLARED = re.compile(rf"\n *+declare [^@\n]*+@{_SPELT}")
_OPERAND = re.compile(rf' ([&@])(?<!INLINEASM &)(?<!INLINEASM_BR &){_SPELT}| [&@]"[^"\n]*+"')
_AIX_CALLEE = re.compile(r"<mcsymbol \.([^[>\n]++)\[PR\]>")
_POOL_SYMBOL = re.compile(r"([A-Za-z_][\w.$]*+)(?:$|\([A-Za-z_]+\)|-\()")
_DECORATED = re.compile(r"#(.*)|\.(.*)\[PR\]")
# Data, and what the linker makes up. NVPTX has no library: its external symbols are parameters.
_NO_FUNCTION = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|_TLS_MODULE_BASE_|_gp_disp|__gnu_local_gp|\.TOC\.|_tls_(index|array)|__ImageBase"
    r"|__(stack_pointer|(memory|table|tls)_base|tls_(size|align)|(cpp_exception|c_longjmp))|SCRATCH_RSRC_.*"
    r"|GCC_except_table\d+|__(stack_chk_guard|security_cookie)|.*_param_\d+|.*_vararg|(param|(func_)?retval)\d+"
    r"|prototype_\d+ .*"
)


@dataclass(frozen=True)
class MachineFunction:
    listing: Listing
    called_intrinsics: list[str]  # as if they were functions
    by_global_isel: bool


def read_mir(output: bytes, symbols: Symbols) -> dict[str, MachineFunction]:
    """By the name that it has in `symbols`. A function that is cut short or has no block is left out."""
    ir, *documents = output.split(b"\n---\n")
    declared = set(map(display_name, _DECLARED.findall(ir.decode("latin-1"))))
    # IR passes declare what they call, such as __atomic_load.
    telling = {name for name in declared if name.startswith("llvm.") or name not in symbols.names}
    found = {}
    for document in documents:
        before, _, body = document.partition(b"\nbody:")
        body, ended, _ = body.partition(b"\n...")
        name = _NAME.match(head := decode(before))
        if not (name and ended and b"\n  bb." in body):
            continue
        mir = restore_numbers(decode(body).partition("\n")[2].rstrip())
        canonical, opcodes = canonical_form(mir, restore_numbers(head))
        is_calling = "&" in canonical or any(name in canonical for name in telling)
        external, named = _references(canonical) if is_calling else (set(), set())
        for entry in pool_symbols(head):
            if pooled := _POOL_SYMBOL.match(yaml_scalar(entry)):
                is_global = pooled[1] in symbols.names or f"@{pooled[1]}".encode() in ir
                (named if is_global else external).add(pooled[1])
        calls = {call for call in external | (named & telling) if not _NO_FUNCTION.fullmatch(call)}
        intrinsics = {call for call in calls if call.startswith("llvm.")}
        real = len(opcodes) - sum(map(is_pseudo, opcodes))
        found[symbols.original(yaml_scalar(name[1]))] = MachineFunction(
            Listing(mir, canonical, opcodes, real, sorted(calls - intrinsics)),
            sorted(intrinsics),
            by_global_isel="\nselected:        true" in head,
        )
    return found


@cache
def _references(code: str) -> tuple[set[str], set[str]]:
    """The external symbols, and the globals."""
    found: dict[str, set[str]] = {"&": set(), "@": set(_AIX_CALLEE.findall(code)), "": set()}
    for sigil, spelt in set(_OPERAND.findall(code)):
        name = display_name(spelt.encode().decode("latin-1"))
        decorated = _DECORATED.fullmatch(name)
        found[sigil].add(decorated[1] or decorated[2] or name if decorated else name)
    return found["&"], found["@"]


def yaml_scalar(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return (
            chr(int(code[1:], 16))
            if re.fullmatch(r"(x|u|U00[01])[0-9A-Fa-f]+", code)
            else _YAML_CHARACTERS.get(code, code)
        )

    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    return _YAML_ESCAPE.sub(unescape, text[1:-1]) if text.startswith('"') else text
