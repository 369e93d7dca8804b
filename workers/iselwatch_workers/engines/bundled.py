"""The LLVM inside llvmlite, behind as much of llc's command line as iselwatch uses.

LLVM's options are process-wide and its errors abort, so `main` runs once in a process of its own.
"""

import argparse
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from iselwatch_services.corpora.content import is_bitcode

PROGRAM = "iselwatch-bundled"
_RELOCATIONS = {None: "default", "static": "static", "pic": "pic", "dynamic-no-pic": "dynamicnopic"}
_DATA_LAYOUT = re.compile(r'^[ \t]*target\s+datalayout\s*=\s*"[^"]*"', re.MULTILINE)
_FEATURES = re.compile(r'("target-features"="[^"]*)"')


class _Refusal(Exception):
    pass


def run() -> NoReturn:
    sys.exit(main(sys.argv[1:]))


def warm() -> None:
    """Do once what every forked child would do again: each first call binds a function of the library."""
    llvm = _llvm()
    _parse_arguments(["-O2", "-mtriple=x", "file"])
    module = llvm.parse_bitcode(
        llvm.parse_assembly(_as_ascii(b""), llvm.create_context()).as_bitcode(), llvm.create_context()
    )
    module.verify()
    str(module)


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()  # llvmlite holds no other
    return llvm


def main(argv: list[str]) -> int:
    options, llvm_flags = _parse_arguments(argv)
    llvm = _llvm()
    if options.version:
        print(f"{PROGRAM}\nLLVM version {'.'.join(map(str, llvm.llvm_version_info))}")
        return 0
    for flag in llvm_flags:
        llvm.set_option(PROGRAM, flag)
    try:
        content = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
        machine = _target_machine(llvm, options) if options.mtriple or not options.print_module else None
        if machine:
            machine.set_asm_verbosity(True)  # as llc does; its comments tell the functions apart
        module = _read(llvm, content, options, machine)
        if machine is None or options.print_module:
            output = str(module).encode()
        else:
            output = (
                machine.emit_object(module)
                if options.filetype == "obj"
                else machine.emit_assembly(module).encode()
            )
        if options.o == "-":
            sys.stdout.buffer.write(output)
        else:
            Path(options.o).write_bytes(output)
    except (_Refusal, OSError) as error:
        print(f"{PROGRAM}: error: {error}", file=sys.stderr)
        return 1
    return 0


@cache
def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        PROGRAM, description="llc, on the LLVM inside llvmlite.", allow_abbrev=False
    )
    parser.add_argument("file", nargs="?", default="-")
    parser.add_argument("--o", "-o", default="-", metavar="FILE")
    parser.add_argument("--O", type=int, choices=range(4), default=2)
    for name in ("mtriple", "mcpu", "target-abi"):
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--mattr", action="append", default=[])
    parser.add_argument("--relocation-model", choices=[name for name in _RELOCATIONS if name])
    parser.add_argument("--code-model", choices=("small", "kernel", "medium", "large"), default="default")
    parser.add_argument("--filetype", choices=("asm", "obj"))
    parser.add_argument("--print-module", action="store_true", help="print the IR instead of compiling it")
    parser.add_argument("--version", action="store_true")
    return parser


def _parse_arguments(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    # LLVM takes one dash or two; argparse would read -opt-x as -o with a value.
    doubled = [re.sub(r"^-(?=[a-zA-Z].)", "--", re.sub(r"^--?O(\d)$", r"--O=\1", word)) for word in argv]
    return _parser().parse_known_args(doubled)


def _target_machine(llvm: Any, options: argparse.Namespace) -> Any:
    triple = options.mtriple or llvm.get_default_triple()
    try:
        target = llvm.Target.from_triple(triple)
    except RuntimeError:
        if options.print_module:  # a target that only the built-in engine knows
            return None
        raise _Refusal(f"unable to get target for '{triple}'") from None
    return target.create_target_machine(
        cpu=options.mcpu,
        features=",".join(options.mattr),
        opt=options.O,
        reloc=_RELOCATIONS[options.relocation_model],
        codemodel=options.code_model,
        abiname=options.target_abi,
    )


def _read(llvm: Any, content: bytes, options: argparse.Namespace, machine: Any) -> Any:
    layout = machine and str(machine.target_data)
    try:
        if is_bitcode(content):
            module = llvm.parse_bitcode(content)
        else:
            module = llvm.parse_assembly(_with_layout(_as_ascii(content), layout))
    except RuntimeError as error:
        reason = str(error).partition("\n")[2].strip()
        located = reason.replace("<string>", options.file, 1)
        raise _Refusal(located if located != reason else f"{options.file}: error: {reason}") from None
    try:
        module.verify()
    except RuntimeError as error:
        print(error, file=sys.stderr)
        raise _Refusal(f"'{options.file}': input module cannot be verified") from None
    if options.mattr and not options.print_module and _FEATURES.search(text := str(module)):
        # llc appends -mattr to each function's features; a target machine alone lets the function's win.
        appended = _FEATURES.sub(lambda match: f'{match[1]},{",".join(options.mattr)}"', text)
        module = llvm.parse_assembly(appended, llvm.create_context())
    if machine:
        module.triple, module.data_layout = machine.triple, layout
    return module


def _as_ascii(content: bytes) -> str:
    """llvmlite takes UTF-8 and stops at NUL; in a string, LLVM's escapes mean the same as the raw bytes."""
    return re.sub(rb"[\x00\x80-\xff]", lambda byte: b"\\%02X" % byte[0][0], content).decode()


def _with_layout(text: str, layout: str | None) -> str:
    """The parser takes default alignments from the layout. Lines keep their numbers."""
    if not layout:
        return text
    return f'target datalayout = "{layout}" ' + _DATA_LAYOUT.sub("", text)
