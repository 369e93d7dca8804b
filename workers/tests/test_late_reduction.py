"""Reducing what shows only in finished code."""

from dataclasses import replace

import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.triage.models import ReduceRequest
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES, driving, engine
from iselwatch_workers.jobs.reduce.search import Search
from iselwatch_workers.jobs.subject import Subject

BALLAST = "".join(f"  store volatile i8 1, i8* inttoptr (i8 {address} to i8*)\n" for address in (32, 33))


def reduce(name, function, target, *specs, **asked):
    need("llvm-reduce-22")
    start, _, end = next(CASES.glob(f"*/{name}.ll")).read_text().rpartition("{\n")
    request = ReduceRequest(module_digest="0" * 64, function=function, target=target, engine="head", **asked)
    with driving(specs[-1], target) as head:
        drivers = [replace(head, engine=engine(spec)) for spec in specs]
        subject = Subject(function, [f"{start}{{\n{BALLAST}{end}"])
        case = Search(subject, drivers, request, lambda case: True).run(None)
    assert (case.stage, case.minimal, "inttoptr (i8" in case.ir) == ("finish", True, False)
    return case


def test_a_late_failure():
    case = reduce("late-failure-bpf", "at", "bpfel", "llc-22", "llc-19")
    assert (case.outcome, case.cause) == ("diagnostic", "atomicrmw")


def test_a_growth_in_bytes():
    target = "thumbv7em-none-eabihf:cortex-m4"
    growth = reduce("size-misses-unchanged", "zcfree", target, "llc-16", "llc-22", measure="bytes").growth
    assert growth.bytes > growth.base_bytes and "+  push" in growth.diff


def test_a_new_symbol():
    case = reduce(
        "aarch64-checked-multiply-i128", "product_overflows", "aarch64", "llc-22", "llc-19", needs="__mul*"
    )
    assert (case.needs, case.ir_instructions <= 3) == ("__muloti4", True)


def test_a_symbol_that_is_not_needed_is_refused():
    with pytest.raises(InputError, match="does not need memcpy"):
        reduce("thumbv6m-atomic-load", "peek", "thumbv6m-none-eabi", "llc-22", needs="memcpy")
