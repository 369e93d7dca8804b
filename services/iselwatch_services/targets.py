"""Targets: TRIPLE[:CPU[:FEATURES[:ABI[:RELOCATION]]]], where a preset may stand for the triple."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from pydantic import BaseModel

from iselwatch_services.errors import InputError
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


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str = ""
    features: str = ""
    abi: str = ""
    relocation: str = ""
    options: tuple[str, ...] = ()  # further flags of a unit; no request can name any

    @classmethod
    def of(cls, spec: str) -> "Target":
        """From a stored `spec`."""
        parts, *options = shlex.split(spec)
        triple, cpu, features, abi, relocation, *_ = f"{parts}::::".split(":")
        return cls(triple, cpu, features, abi, relocation, tuple(options))

    @property
    def spec(self) -> str:
        """The one spelling under which results are stored and compared."""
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
        return Target(triple, cpu, features, abi, relocation, self.options)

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


class Preset(BaseModel):
    name: str
    target: str
    flags: list[str]


def list_presets() -> list[Preset]:
    return [Preset(name=name, target=target.spec, flags=target.flags) for name, target in PRESETS.items()]


def parse_target(text: str) -> Target:
    """What a user typed. After a preset, each part replaces the preset's, but features are added."""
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
