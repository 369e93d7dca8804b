"""What would change the code if it were implemented, and so must not be passed over in silence."""

from __future__ import annotations

import re
from collections.abc import Mapping

from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.values import Attributes

_OTHER_SYSTEMS = re.compile(
    r"-(apple|darwin|macos|ios|windows|win32|mingw|cygwin|uefi|(gnu|musl)(x32|abin32|_ilp32))"
)
_ATTRIBUTES = {
    '"interrupt"': "interrupt handlers",
    "safestack": "SafeStack",
    "sanitize_memtag": "memory tagging",
    '"no_callee_saved_registers"': "functions that preserve no registers",
    '"instrument-function-entry-inlined"': "profiling calls on entry",
    '"instrument-function-exit-inlined"': "profiling calls on exit",
    **{f'"aarch64_pstate_sm_{mode}"': "streaming mode" for mode in ("enabled", "compatible", "body")},
}
REFUSED_IN_CALLEES = frozenset({'"no_callee_saved_registers"', '"aarch64_pstate_sm_enabled"'})
_CODE_MODELS = {2: "kernel", 3: "medium", 4: "large"}
_THUNKS = re.compile(r"\+(retpoline|lvi-cfi)")


def check_platform(triple: str, module_flags: Mapping[str, int | str]) -> None:
    """The conventions are those of ELF, and addresses are those of the small code model."""
    if system := _OTHER_SYSTEMS.search(triple):
        raise Unsupported(f"the ABI of {system[1]}")
    if (model := module_flags.get("Code Model")) in _CODE_MODELS:
        raise Unsupported(f"the {_CODE_MODELS[int(model)]} code model")


def check_attributes(attributes: Attributes) -> None:
    if found := _ATTRIBUTES.keys() & attributes.keys():
        raise Unsupported(_ATTRIBUTES[min(found)])
    if attributes.get('"use-soft-float"') == "true":
        raise Unsupported("the soft-float ABI")
    if _THUNKS.search(str(attributes.get('"target-features"', ""))):
        raise Unsupported("thunks for indirect branches")


def check_dynamic_alloca(attributes: Attributes) -> None:
    if '"split-stack"' in attributes:
        raise Unsupported("a dynamic alloca on a split stack")


def check_stack_guard(module_flags: Mapping[str, int | str]) -> None:
    if any(flag.startswith("stack-protector-guard") for flag in module_flags):
        raise Unsupported("a stack guard in a place of the module's choice")
