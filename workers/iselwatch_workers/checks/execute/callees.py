"""Prototypes of the functions under test and of their stand-ins, and how a stand-in behaves."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import and_, or_

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import NO_ATTRIBUTES, Attributes, CallSite
from iselwatch_workers.checks.execute.cells import (
    Format,
    NotRunnableError,
    Parcel,
    element_of,
    is_scalable,
    lane_count,
    lay_out,
    spelt,
)
from iselwatch_workers.checks.execute.survey import Site, Storage, Survey, instructions, needs_stand_in

_PASSING = ("zeroext", "signext", "noext", "inreg", "nest", "swiftself", "swiftasync", "alignstack")
_IN_MEMORY = ("byval", "sret")
_CODE_GENERATION = ("target-cpu", "target-features", "min-legal-vector-width", "use-soft-float")
_OWN_RULES = re.compile(
    r'naked|safestack|shadowcallstack|presplitcoroutine|"(interrupt.*|no_callee_saved_registers|split-stack'
    r'|cmse_nonsecure_\w+|aarch64_(pstate_sm_enabled|in\w*|out\w*|preserves\w*))"'
)
_MEMORY = ("memory", "readnone", "readonly", "writeonly", "argmemonly", "inaccessiblememonly")
_MOST_VARIADIC, _MOST_BYVAL, _MOST_FILLED = 12, 1024, 64


@dataclass(frozen=True)
class Prototype:
    convention: str
    parameters: tuple[Parcel, ...]
    fixed: int | None  # of a variadic function, how many of those it declares
    size: int
    result: Parcel
    result_size: int
    attributes: str  # of the function, as far as they decide how values are passed

    @classmethod
    def of(
        cls,
        convention: str,
        parameters: Sequence[tuple[ty.Type, Attributes]],
        fixed: int | None,
        result: tuple[ty.Type, Attributes],
        owner: Function,
        form: Format,
    ) -> "Prototype":
        parcels, size = lay_out(parameters, form)
        [returned], result_size = lay_out([result], form)
        given = {name: owner.attributes.get(f'"{name}"') for name in _CODE_GENERATION}
        attributes = [
            f'"{name}"="{value}"' for name, value in given.items() if value and '"' not in str(value)
        ]
        return cls(convention, parcels, fixed, size, returned, result_size, " ".join(attributes))

    @property
    def is_plain(self) -> bool:
        """Whether every build surely passes it alike."""
        values = [each for each in (*self.parameters, self.result) if each.type is not ty.VOID]
        types = (ty.PTR, ty.I8, ty.I16, ty.I32, ty.I64, ty.I1, ty.FLOAT, ty.DOUBLE)
        is_simple = all(each.type in types and "byval" not in each.attributes for each in values)
        return is_simple and len(self.parameters) <= 4 and self.convention == "ccc"


@dataclass(frozen=True)
class StandIn:
    id: int
    name: str
    declaration: Function | None  # None for the target of an indirect call
    prototype: Prototype


@dataclass
class Pointee:
    """What a stand-in looks at, and writes, through an argument."""

    parameter: int
    storage: Storage | None  # where it must lie for that; None for the copy that `byval` makes
    seen_at: int  # among the arguments
    seen: bytes  # a mask
    written_at: int  # in an answer
    written_size: int


@dataclass
class Conduct:
    """How a stand-in behaves while one function is tried."""

    stand_in: StandIn
    is_pure: bool  # a build may leave the call out, so it always gets the same answer
    returns: bool
    variadic: list[tuple[ty.Type, int]]  # the further arguments that all calls have, each with its parameter
    is_speculatable: bool  # a build may make the call although the IR does not
    indirect_sites: set[str]  # the calls through a pointer that it fits
    pointees: list[Pointee] = field(default_factory=list)
    mask: bytes = b""  # of what it records
    answer_size: int = 0


def passing(attributes: Attributes) -> str:
    """Those that the calling convention heeds."""
    words = [
        f"{name}({attributes[name]})" if attributes[name] else name for name in _PASSING if name in attributes
    ]
    for name in _IN_MEMORY:
        if isinstance(pointee := attributes.get(name), ty.Type):
            words.append(f"{name}({spelt(pointee)})")
            words += [f"align {attributes['align']}"] if "align" in attributes else []
    return " ".join(words)


def prototype_of(function: Function, survey: Survey, form: Format) -> Prototype:
    """A variadic function is given what its va_arg instructions ask for, or else integers and doubles."""
    if special := next(filter(_OWN_RULES.fullmatch, function.attributes), None):
        raise NotRunnableError(f"it has the attribute {special}")
    if function.convention.endswith("intrcc"):
        raise NotRunnableError("it handles interrupts")
    parameters = list(zip(function.function_type.parameters, function.parameter_attributes, strict=True))
    fixed = len(parameters) if function.function_type.vararg else None
    if fixed is not None:
        asked = [each.type for each in instructions(survey.body(function)) if each.opcode == "va_arg"]
        further = asked * 4 or [ty.int_type(8 * form.machine.word)] * 10 + [ty.DOUBLE] * 2
        parameters += [(type_, NO_ATTRIBUTES) for type_ in further[:_MOST_VARIADIC]]
    result = function.function_type.result, function.result_attributes
    return Prototype.of(function.convention, parameters, fixed, result, function, form)


def key_of(call: CallSite) -> str:
    """The name of the stand-in that answers a call; for an indirect call, its prototype."""
    if isinstance(call.callee, Function):
        return call.callee.name
    attributes = map(passing, (call.result_attributes, *call.argument_attributes))
    return f"{call.convention} {call.function_type} {list(attributes)}"


def stand_ins_for(survey: Survey, form: Format) -> dict[str, StandIn]:
    """By `key_of`. A declaration that is left out becomes a missing routine."""
    calls: dict[str, list[tuple[Function, Site]]] = defaultdict(list)
    for function in survey.functions.values():
        for site in survey.sites(function):
            calls[key_of(site.call)].append((function, site))
    declared = {each.name: each for each in survey.module.functions if needs_stand_in(each)}
    found: dict[str, StandIn] = {}
    for key in dict.fromkeys([*declared, *calls]):
        declaration = declared.get(key)
        with suppress(NotRunnableError):
            name = key if declaration else f"iselwatch.indirect.{len(found)}"
            found[key] = StandIn(len(found), name, declaration, _called(declaration, calls[key], form))
    return found


def _called(declaration: Function | None, calls: list[tuple[Function, Site]], form: Format) -> Prototype:
    """It relies only on what every call promises, and keeps what any call expects."""
    sites = [site.call for _, site in calls]
    model = sites[0] if sites else declaration
    assert model
    sites = [site for site in sites if site.function_type is model.function_type]
    own = declaration if declaration and declaration.function_type is model.function_type else None
    parameters: list[tuple[ty.Type, Attributes]] = []
    for index, type_ in enumerate(model.function_type.parameters):
        first, *others = [site.argument_attributes[index] for site in sites] or [NO_ATTRIBUTES]
        common = {name: value for name, value in first.items() if all(name in each for each in others)}
        parameters.append((type_, {**common, **(own.parameter_attributes[index] if own else {})}))
    results = [site.result_attributes for site in sites] + ([own.result_attributes] if own else [])
    result = model.function_type.result, {name: value for each in results for name, value in each.items()}
    fixed = len(parameters) if model.function_type.vararg else None
    if fixed is not None and (shared := _shared_types([site for _, site in calls], fixed, form)):
        parameters += [(type_, NO_ATTRIBUTES) for type_ in shared]
    elif fixed is not None:
        # Further arguments travel as fixed ones would, so it can take them without va_arg.
        further = [each.type for _, site in calls for each in site.instruction.operands[fixed:]]
        most = min(
            max((len(site.instruction.operands) - fixed for _, site in calls), default=0), _MOST_VARIADIC
        )
        doubles = min(most, form.machine.variadic_float_registers) if ty.DOUBLE in further else 0
        types = [ty.int_type(8 * form.machine.word)] * most + [ty.DOUBLE] * doubles
        parameters += [(type_, NO_ATTRIBUTES) for type_ in types]
    owner = calls[0][0] if calls else declaration
    assert owner
    return Prototype.of(model.convention, parameters, fixed, result, owner, form)


def _shared_types(sites: Sequence[Site], fixed: int, form: Format) -> list[ty.Type]:
    """Of the further arguments, if all calls have the same, and some is neither a word nor a double."""
    lists = {tuple(each.type for each in site.instruction.operands[fixed:]) for site in sites}
    is_marked = any(passing(each) for site in sites for each in site.call.argument_attributes[fixed:])
    if len(lists) != 1 or is_marked or not form.machine.variadic_as_fixed:
        return []
    [types] = lists
    kinds = ty.IntType | ty.FloatType | ty.PointerType | ty.VectorType
    if not all(
        isinstance(t, kinds) and not is_scalable(t) and form.layout.store_size(t) <= 16 for t in types
    ):
        return []
    usual = (ty.PTR, ty.I32, *(ty.I64, ty.DOUBLE) * (form.machine.word == 8))
    return list(types) if any(each not in usual for each in types) else []


def conduct_of(stand_in: StandIn, sites: Sequence[Site], form: Format) -> Conduct:
    prototype, declaration = stand_in.prototype, stand_in.declaration
    attributes = [
        *(site.call.attributes for site in sites),
        *([declaration.attributes] if declaration else []),
    ]
    is_pure = any(map(_is_pure, attributes))
    returns = not any("noreturn" in each for each in attributes) and not any(site.is_last for site in sites)
    conduct = Conduct(
        stand_in,
        is_pure and returns,
        returns,
        _variadic(prototype, sites, form),
        any("speculatable" in each for each in attributes),
        set() if declaration else {site.instruction.text.strip() for site in sites},
    )
    mask = bytearray(prototype.size)
    for parcel in prototype.parameters[: prototype.fixed]:
        for cell in parcel.cells if "byval" not in parcel.attributes else ():
            mask[cell.at : cell.at + cell.size(form.vscale)] = b"\xff" * cell.size(form.vscale)
    for type_, parameter in conduct.variadic:
        [cell] = prototype.parameters[parameter].cells
        bits = (1 << form.layout.size_in_bits(element_of(type_))) - 1
        lanes = bits.to_bytes(cell.lane_size, form.machine.order) * lane_count(type_, 1)
        mask[cell.at : cell.at + len(lanes)] = lanes
    conduct.answer_size = align_to(prototype.result_size, 16)
    is_free = not any(name in each for each in attributes for name in _MEMORY)
    for index, parcel in enumerate(prototype.parameters[: prototype.fixed]):
        storage, seen, written = _pointee(index, parcel, sites if is_free else (), form)
        if seen or written:
            shown = bytes(255 * (seen >> at & 1) for at in range(align_to(seen.bit_length(), 8)))
            conduct.pointees.append(Pointee(index, storage, len(mask), shown, conduct.answer_size, written))
            mask += shown
            conduct.answer_size += align_to(written, 16)
    conduct.mask = bytes(mask)
    return conduct


def _is_pure(attributes: Attributes) -> bool:
    return (
        "readnone" in attributes
        or "readonly" in attributes
        or "write" not in str(attributes.get("memory", "write"))
    )


def _pointee(
    index: int, parcel: Parcel, sites: Sequence[Site], form: Format
) -> tuple[Storage | None, int, int]:
    """Where it lies, a bit for each byte to look at, and the number of bytes to write."""
    if isinstance(copied := parcel.attributes.get("byval"), ty.Type):
        return None, (1 << min(form.layout.store_size(copied), _MOST_BYVAL)) - 1, 0
    if isinstance(returned := parcel.attributes.get("sret"), ty.Type):
        return Storage.STACK, 0, min(form.layout.store_size(returned), _MOST_BYVAL)
    referents = [site.referents[index] for site in sites if index in site.referents]
    if not referents or len(referents) < len(sites):
        return None, 0, 0
    said = {name for site in sites for name in (*site.call.argument_attributes[index], *parcel.attributes)}
    may_read, may_write = (
        said.isdisjoint(("readnone", "writeonly")),
        said.isdisjoint(("readnone", "readonly")),
    )
    storage = referents[0].storage if len({each.storage for each in referents}) == 1 else Storage.OTHER
    size = min(each.size for each in referents)
    # What was not stored to is junk on the stack, and the same for both builds elsewhere.
    written = reduce(and_ if storage is Storage.STACK else or_, (each.written for each in referents))
    filled = min(size, _MOST_FILLED) if storage is Storage.STACK and may_write else 0
    return storage, (written & (1 << size) - 1) * may_read, filled


def _variadic(prototype: Prototype, sites: Sequence[Site], form: Format) -> list[tuple[ty.Type, int]]:
    if prototype.fixed is None:
        return []
    further = list(enumerate(prototype.parameters))[prototype.fixed :]
    shared = _shared_types(sites, prototype.fixed, form)
    if shared and shared == [parcel.type for _, parcel in further]:
        return [(parcel.type, index) for index, parcel in further]
    if not {parcel.type for _, parcel in further} <= {ty.int_type(8 * form.machine.word), ty.DOUBLE}:
        return []
    doubles = [index for index, parcel in further if parcel.type is ty.DOUBLE]
    words = [index for index, parcel in further if parcel.type is not ty.DOUBLE]
    found = []
    for column in zip(
        *(list(enumerate(site.instruction.operands))[prototype.fixed :] for site in sites), strict=False
    ):
        types = {value.type for _, value in column}
        narrowest = min(types, key=form.layout.size_in_bits)
        is_word = all(each is ty.PTR or isinstance(each, ty.IntType) for each in types)
        is_double = types == {ty.DOUBLE}
        free = doubles if is_double and form.machine.variadic_float_registers else words
        fits = free is doubles or max(map(form.layout.store_size, types)) <= form.machine.word
        is_copied = any("byval" in site.call.argument_attributes[column[0][0]] for site in sites)
        if not (free and fits and (is_word or is_double)) or is_copied:
            break
        found.append((narrowest, free.pop(0)))
    return found
