"""Which flags of an llc command line may reach an engine, when a corpus or a request names them.

Only listed ones do. The list holds switches, and flags that take a number or one of a fixed set of words,
so that none can name a file, a plugin or a program. `iselwatch_testing.llc_flags` writes it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from iselwatch_services.errors import InputError

LIST = Path(__file__).with_name("llc_flags.txt")
SETTINGS = ("mtriple", "march", "mcpu", "mattr", "target-abi", "relocation-model")

_PLAIN = r"-?\d+|\w[\w.+,-]*"
# llc takes any string for these, and opens none that fits.
_OF_WORDS = {
    r"basic-block-sections": "all|labels|none",
    r"\w+(combiner|lowering)-(disable|only-enable)-rule": r"[\w,*!-]+",
    r"amdgpu-sched-strategy|binutils-version|break-anti-dependencies|mips32-function-mask"
    r"|reserve-regs-for-regalloc|sve-tail-folding|trap-func|x86-align-branch": _PLAIN,
}
_PRINTS = re.compile(
    r"o|filetype|asm-verbose|asm-show-inst|show-mc-\w+|simplify-mir|stats(-json)?|info-output-file"
    r"|(.*-)?(print|verify|debugify|remarks|dump)(-.*)?|debug(-only|-pass.*)?|time-(passes|trace.*)"
    r"|\w+-(asm|neon)-syntax|output-asm-variant|\w+-(no-aliases|arch-reg-names)|M|ppc-asm-full-reg-names"
    r"|ppc-(vsr-nums-as-vr|reg-with-percent-prefix)|split-dwarf-(file|output)|dwarf-directory"
    r"|preserve-as-comments|no-warn|mir-debug-loc|enable-new-pm"
)
_PRINTS_WITH_VALUE = re.compile(
    r"o|M|filetype|debug-(only|pass)|print-(after|before)|filter-print-funcs|info-output-file|\w+-\w+-syntax"
    r"|pass-remarks(?!-with).*|split-dwarf-.*|output-asm-variant|time-trace-.*"
)
_PARTS_OF_THE_PIPELINE = ("start-after", "start-before", "run-pass", "passes", "x")
_STOPS = ("stop-after", "stop-before")
# A test that stops there may hold what cannot be selected.
_BEFORE_SELECTION = re.compile(
    r"irtranslator|legalizer|regbankselect|localizer|codegenprepare|stack-protector|safe-stack|consthoist"
    r"|loop-reduce|hardware-loops|verify|interleaved-.*|global-merge|type-?promotion|mergeicmps|atomic-expand"
    r"|expand-(memcmp|reductions|large-.*|fp|ir-insts)|scalarize-.*|.*-?eh-?prepare|callbrprepare"
    r"|.*(combiner|lowering|codegenprepare)(?<!machine-combiner)"
)


class FlagError(InputError):
    """Its text holds no value from the line, so that like lines can be counted together."""


@dataclass
class LlcArguments:
    settings: dict[str, str] = field(default_factory=dict)  # of `SETTINGS`
    options: list[str] = field(default_factory=list)  # each as one word, sorted
    inputs: list[str] = field(default_factory=list)


def only_prints(name: str) -> bool:
    return _PRINTS.fullmatch(name) is not None


def name_of(flag: str) -> str:
    return "O" if re.fullmatch(r"--?O=?\w?", flag) else flag.lstrip("-").partition("=")[0]


def read_arguments(words: Sequence[str]) -> LlcArguments:
    """Without the flags that only say what to print, and where."""
    found, options = LlcArguments(), {}
    for name, value in _flags(words, found.inputs):
        if name == "mattr":
            features = [each if each[0] in "+-" else f"+{each}" for each in (value or "").split(",") if each]
            found.settings[name] = ",".join(filter(None, [found.settings.get(name), *features]))
        elif name in SETTINGS:
            found.settings[name] = value or ""
        elif name in _PARTS_OF_THE_PIPELINE:
            raise FlagError(f"it runs a part of the pipeline (-{name})")
        elif name in _STOPS:
            stop = (value or "").partition(",")[0]
            if _BEFORE_SELECTION.fullmatch(stop) or (name == "stop-before" and _is_selector(stop)):
                raise FlagError("it stops before selection")
        elif name == "no-integrated-as":
            raise FlagError("its assembly is not meant for LLVM's assembler (-no-integrated-as)")
        elif not only_prints(name):
            options[name] = _option(name, value)
    found.options = sorted(options.values())
    return found


def _is_selector(pass_name: str) -> bool:
    return pass_name == "instruction-select" or (pass_name.endswith("-isel") and "finalize" not in pass_name)


def _flags(words: Sequence[str], others: list[str]) -> Iterator[tuple[str, str | None]]:
    rest = iter(words)
    for word in rest:
        if level := re.fullmatch(r"--?O=?(\w)", word):
            yield "O", level[1]
        elif word in ("-O", "--O"):
            yield "O", next(rest, "")
        elif flag := re.fullmatch(r"--?([^=]+)(?:=(.*))?", word, re.DOTALL):
            yield flag[1], next(rest, "") if flag[2] is None and _takes_value(flag[1]) else flag[2]
        else:
            others.append(word)


def _takes_value(name: str) -> bool:
    return (
        name in (*SETTINGS, *_PARTS_OF_THE_PIPELINE, *_STOPS)
        or f"{name}=" in _listed()
        or any(re.fullmatch(names, name) for names in (_PRINTS_WITH_VALUE.pattern, *_OF_WORDS))
    )


def _option(name: str, value: str | None) -> str:
    if name == "O" and value in ("0", "1", "2", "3"):
        return f"-O{value}"
    allowed = next((values for names, values in _OF_WORDS.items() if re.fullmatch(names, name)), None)
    if allowed is None and not {name, f"{name}="} & _listed():
        raise FlagError(f"-{name[:60]} is not among the flags that only shape code generation")
    if value is not None and not re.fullmatch(allowed or _PLAIN, value, re.ASCII):
        raise FlagError(f"the value of -{name} may name a file")
    return f"-{name}" if value is None else f"-{name}={value}"


@cache
def _listed() -> frozenset[str]:
    """A name ends in `=` if the flag needs a value."""
    return frozenset(LIST.read_text("ascii").split())
