"""Targets: TRIPLE[:CPU[:FEATURES[:ABI[:RELOCATION]]]], where a preset may stand for the triple.

That of a RUN line is spelt as the line is, such as `not llc -mtriple=riscv32 -O0`.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import zip_longest

from pydantic import BaseModel

from iselwatch_services.errors import InputError
from iselwatch_services.llc_flags import FlagError, name_of, read_arguments
from iselwatch_services.triples import architecture_of

# No part may start with a dash or hold a space, so none can reach an engine as a flag of its own.
_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*"
_PARTS = {
    "triple": (_WORD, "such as aarch64-linux-gnu"),
    "CPU": (f"(?:{_WORD})?", "such as cortex-a72"),
    "features": (f"(?:[+-]{_WORD}(?:,[+-]{_WORD})*)?", "each needs + or -, as in +sse4.2,-avx"),
    "ABI": (f"(?:{_WORD})?", "such as lp64d"),
    "relocation model": (
        "|static|pic|dynamic-no-pic|ropi|rwpi|ropi-rwpi",
        "such as static or pic",
    ),
}
_FLAGS = ("-mtriple", "-mcpu", "-mattr", "-target-abi", "-relocation-model")
MAX_LENGTH = 2000
OWN_TARGET = "module"
"""In place of a target: each module on the triple that it names."""
DEFAULT_TRIPLE = "x86_64-unknown-linux-gnu"
"""For a RUN line that names none. It is fixed, so that no unit depends on a machine."""
_ARCHITECTURE_OF_MARCH = {
    "x86": "i386",
    "x86-64": "x86_64",
    "arm64": "aarch64",
    "arm64_32": "aarch64_32",
    "ppc32": "powerpc",
    "ppc32le": "powerpcle",
    "systemz": "s390x",
    "bpf": "bpfel",
}
_LINE = re.compile(r"(?:not |not --crash |xfail )?llc(?= )")


class Expectation(StrEnum):
    """How a RUN line starts."""

    SUCCESS = "llc"
    ERROR = "not llc"
    CRASH = "not --crash llc"
    EITHER = "xfail llc"


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str = ""
    features: str = ""
    abi: str = ""
    relocation: str = ""
    options: tuple[str, ...] = ()  # further flags; see `llc_flags`
    expects: Expectation | None = None  # set for a RUN line, which takes a module as it is

    @classmethod
    def of(cls, spec: str) -> "Target":
        """From a stored `spec`."""
        if start := _LINE.match(spec):
            flags = spec[start.end() :].split()
            options = [flag for flag in flags if flag.partition("=")[0] not in _FLAGS]
            return replace(cls("").under(flags), options=tuple(options), expects=Expectation(start[0]))
        parts, *options = shlex.split(spec)
        triple, cpu, features, abi, relocation, *_ = f"{parts}::::".split(":")
        return cls(triple, cpu, features, abi, relocation, tuple(options))

    @property
    def spec(self) -> str:
        """The one spelling under which results are stored and compared."""
        if self.expects:
            return " ".join([self.expects, *self.flags])
        return shlex.join([":".join(self._parts.values()).rstrip(":"), *self.options])

    @property
    def flags(self) -> list[str]:
        return [*(f"{flag}={value}" for flag, value in self._parts.items() if value), *self.options]

    @property
    def architecture(self) -> str:
        return architecture_of(self.triple)

    def under(self, engine_flags: Sequence[str]) -> "Target":
        """What an engine with these flags compiles for: its flags win, and its features come last."""
        parts = self._parts
        for word, following in zip_longest(engine_flags, engine_flags[1:], fillvalue=""):
            name, has_value, value = word.partition("=")
            if (flag := name[1:] if name.startswith("--") else name) in parts:
                value = value if has_value else following
                parts[flag] = _added(parts[flag], value) if flag == "-mattr" else value
        triple, cpu, features, abi, relocation = parts.values()
        # Every engine has a level, so -O2 is no choice of its own.
        own = {name_of(word) for word in engine_flags if word.startswith("-") and word != "-O2"}
        options = tuple(option for option in self.options if name_of(option) not in own)
        return Target(triple, cpu, features, abi, relocation, options, self.expects)

    @property
    def _parts(self) -> dict[str, str]:
        return dict(
            zip(_FLAGS, (self.triple, self.cpu, self.features, self.abi, self.relocation), strict=True)
        )


def _added(features: str, more: str) -> str:
    """A feature that is turned on and then off would leave on those that it implies."""
    undone = {f"+{feature[1:]}" for feature in more.split(",") if feature.startswith("-")}
    return ",".join(filter(None, [*(each for each in features.split(",") if each not in undone), more]))


PRESETS = {
    "x86_64": Target("x86_64-linux-gnu", "x86-64", relocation="static"),
    "aarch64": Target("aarch64-linux-gnu", relocation="static"),
    "riscv64": Target("riscv64-linux-gnu", "", "+m,+a,+f,+d", "lp64d", "static"),
    "mips64el": Target("mips64el-linux-gnuabi64", "mips64r6", "+msa,+fp64,+noabicalls", "", "static"),
}

NO_TARGET = Target("unknown")
"""Holds the results of modules that were to run on their own target, and name none."""


class Preset(BaseModel):
    name: str
    target: str
    flags: list[str]


def list_presets() -> list[Preset]:
    return [Preset(name=name, target=target.spec, flags=target.flags) for name, target in PRESETS.items()]


def may_fail(spec: str) -> bool:
    return spec.startswith((Expectation.ERROR, Expectation.CRASH, Expectation.EITHER))


def is_triple(text: str) -> bool:
    return len(text) < 200 and re.fullmatch(_WORD, text) is not None


def telling_words(triple: str) -> list[str]:
    rest = [word for word in triple.split("-")[1:] if word not in ("", "pc", "unknown", "none")]
    return [architecture_of(triple), *rest]


def same_triple(one: str, other: str) -> bool:
    return telling_words(one) == telling_words(other)


def target_of_line(words: Sequence[str], default: Target | None) -> Target:
    """From an llc command line without its input. `default` holds unless that names a triple."""
    after = words.index("llc") + 1
    read = read_arguments(words[after:])
    if set(read.inputs) - {"-"}:
        raise FlagError("it names a file, or has a substitution that is not known")
    settings = read.settings
    if settings.get("mtriple") or default is None:
        default = Target(settings.get("mtriple", ""))
    if march := settings.get("march"):
        architecture, (was, *rest) = _ARCHITECTURE_OF_MARCH.get(march, march), default.triple.split("-")
        kept = default if architecture_of(was) == architecture else Target("")
        default = replace(kept, triple="-".join([architecture, *rest]))
    flags = [f"-{name}={value}" for name, value in settings.items() if value and name != "mtriple"]
    target = replace(default.under(flags), options=tuple(read.options))
    for flag, part, (pattern, _) in zip(_FLAGS, target._parts.values(), _PARTS.values(), strict=True):
        if not re.fullmatch(pattern, part) or part in ("native", "help", "+help"):
            raise FlagError(f"its {flag} is missing, not valid, or differs from machine to machine")
    if len(target.spec) > MAX_LENGTH - len(Expectation.CRASH) - 80:
        raise FlagError("its flags are too long")
    return replace(target, expects=Expectation(" ".join(words[:after])))


def parse_target(text: str) -> Target:
    """What a user typed. After a preset, each part replaces the preset's, but features are added."""
    if _LINE.match(text):
        try:
            return target_of_line(text.split(), None)
        except FlagError as error:
            raise InputError(f"target {text[:80]!r}: {error}") from None
    if text == OWN_TARGET:
        raise InputError(f"only `run` and `compare` take the target {text!r}; give the module's triple")
    parts = text.split(":")
    if len(parts) > len(_PARTS) or len(text) > MAX_LENGTH:
        raise InputError(f"target {text[:80]!r} is not TRIPLE[:CPU[:FEATURES[:ABI[:RELOCATION]]]]")
    for part, (role, (pattern, hint)) in zip(parts, _PARTS.items(), strict=False):
        if not re.fullmatch(pattern, part):
            raise InputError(f"target {text!r}: {part!r} is not valid as its {role} ({hint})")
    target = Target.of(text)
    if target.cpu == "native":
        raise InputError(f"target {text!r}: 'native' differs from machine to machine; name the CPU")
    return PRESETS[target.triple].under(target.flags[1:]) if target.triple in PRESETS else target
