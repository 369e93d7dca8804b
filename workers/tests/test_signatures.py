import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iselwatch_testing.shards import CASES, select
from iselwatch_workers.engines.diagnostics.classify import Ending, classify, find_failures
from iselwatch_workers.engines.diagnostics.passes import read_executions


def failure(stderr, status=-6, architecture="x86_64"):
    return classify(stderr, "", Ending(architecture, status, None))


def cannot_select(node, *operands, function="f"):
    return "\n".join(
        [
            f"LLVM ERROR: Cannot select: {node}",
            *(f"  {line}" for line in operands),
            f"In function: {function}",
        ]
    )


def assertion(place, test):
    return f"llc: {place}: void llvm::f(int): Assertion `{test}' failed.\n"


@pytest.mark.parametrize(
    ("stderr", "outcome", "summary"),
    [
        (
            cannot_select("0x55a0: i64 = lround 0x55b0", "0x55b0: f16,ch = CopyFromReg 0x1, Register:f16 %0"),
            "cannot-select",
            "Cannot select: i64 = lround (f16)",
        ),
        (
            cannot_select(
                "t7: i64,ch = load<(load (s8) from %ir.p), sext from i8> t0, t2, undef:i64, a.c:3:1",
                "t2: i64 = add t1, t1",
            ),
            "cannot-select",
            "Cannot select: i64,ch = load sext from i8",
        ),
        (
            "LLVM ERROR: cannot select: %5:fpr(<2 x s16>) = G_FNEG %0:fpr (in function: f)",
            "cannot-select",
            "cannot select: G_FNEG <2 x s16>",
        ),
        (
            "LLVM ERROR: unable to legalize instruction: G_STORE %1:_(s256), %0:_(p0) "
            ":: (store (s256)) (in function: f)",
            "legalize-error",
            "unable to legalize instruction: G_STORE s256 p0",
        ),
        (
            "LLVM ERROR: Unsupported instruction : <MCInst 0 <MCOperand Reg:1> <MCOperand Reg:387>>",
            "crash",
            "Unsupported instruction : <MCInst N ...>",
        ),
        (
            "WidenVectorOperand op #1: t9: ch = stackmap t0, t4\n\n"
            "Do not know how to widen this operator's operand!\n"
            "UNREACHABLE executed at /src/LegalizeVectorTypes.cpp:4520!",
            "legalize-error",
            "Do not know how to widen this operator's operand! [WidenVectorOperand: ch = stackmap]",
        ),
        (
            "LLVM ERROR: unable to lower arguments: void (i8) (in function: f)",
            "crash",
            "unable to lower arguments",
        ),
        (
            "fatal error: error in backend: Unable to widen vector load",
            "legalize-error",
            "Unable to widen vector load",
        ),
        ("LLVM ERROR: Not implemented: invoke\nIn function: f", "unsupported", "Not implemented: invoke"),
        ("LLVM ERROR: out of memory\nAllocation failed", "out-of-memory", "memory limit"),
        (assertion("/a/b/DAG.cpp:969", 'N && "No node!"'), "crash", "Assertion in DAG.cpp: No node!"),
        (
            'Assertion failed: (N && "No node!"), function f, file /a/DAG.cpp, line 7.',
            "crash",
            "Assertion in DAG.cpp: No node!",
        ),
        (
            'Assertion failed: N && "No node!", file C:\\a/b\\DAG.cpp, line 7',
            "crash",
            "Assertion in DAG.cpp: No node!",
        ),
        (
            "#4 0x00007f llvm::report_fatal_error(char const*) error: not a diagnostic",
            "crash",
            "signal 6 (SIGABRT)",
        ),
    ],
)
def test_outcome_and_summary(stderr, outcome, summary):
    signature = failure(stderr).signature
    assert (signature.outcome, signature.summary) == (outcome, summary)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            cannot_select(
                "0x55a0: f64 = fmaximum nnan 0x55b0, ConstantFP:f64<1.0>", "0x55b0: f64 = fadd 0x1, 0x2"
            ),
            cannot_select("t37: f64 = fmaximum t2, t4, b.c:9:2 @[ c.c:1:1 ]", function="other"),
        ),
        ("LLVM ERROR: Unsupported library call operation!", "LLVM ERROR: unsupported library call operation"),
        (
            "LLVM ERROR: unable to allocate function argument #0",
            "LLVM ERROR: unable to allocate function argument #1",
        ),
        (assertion("/x/DAG.cpp:969", "a"), assertion("/y/DAG.cpp:991", "a")),
    ],
)
def test_one_fault_has_one_signature(first, second):
    assert failure(first).signature.key == failure(second).signature.key


@pytest.mark.parametrize("what", ["output register", "input reg"])
def test_llvm_23s_wording_keeps_the_signature(what):
    old, new = (
        failure(f"error: {verb} allocate {what} for constraint 'q'", 1) for verb in ("couldn't", "could not")
    )
    assert new.signature == old.signature


def test_a_diagnostic_forgets_its_function_and_place():
    first = failure(
        "error: <unknown>:0:0: in function f double (double): SSE register return with SSE disabled", 1
    )
    second = failure(
        "error: a.c:3:1: in function g float (ptr, { i8 }): SSE register return with SSE disabled", 1
    )
    assert first.signature == second.signature
    assert first.signature.summary == "SSE register return with SSE disabled"


def test_different_faults_have_different_signatures():
    def caller(name):
        return (
            assertion("/x/Casting.h:578", 'isa<To>(V) && "bad cast"')
            + f" #5 0x00007f01 abort\n #8 0x00007f02 {name}(int)\n"
        )

    texts = [
        cannot_select("t1: f64 = fmaximum t2, t3"),
        cannot_select("t1: f32 = fmaximum t2, t3"),
        cannot_select("t1: f32 = fminimum t2, t3"),
        cannot_select("t1: i64 = lround t2", "t2: f16 = fadd t3, t3"),
        cannot_select("t1: i64 = lround t2", "t2: f128 = fadd t3, t3"),
        "LLVM ERROR: Cannot select: intrinsic %llvm.x86.sse42.crc32.32.32",
        "LLVM ERROR: Cannot select: intrinsic %llvm.x86.sse42.crc32.32.8",
        cannot_select("t1: i64,ch = AtomicLoadAdd<(load store seq_cst (s8) on %ir.p)> t0, t2, t3"),
        cannot_select("t1: i64,ch = AtomicLoadAdd<(load store seq_cst (s64) on %ir.p)> t0, t2, t3"),
        caller("llvm::X86TargetLowering::LowerA"),
        caller("llvm::X86TargetLowering::LowerB"),
    ]
    keys = {failure(text).signature.key for text in texts} | {
        failure(texts[0], architecture="aarch64").signature.key
    }
    assert len(keys) == len(texts) + 1


def test_a_signature_holds_across_releases_that_rename_the_pass():
    text = (CASES / "failures/maximum-f64.ll").read_bytes()
    (old,), (new,) = (select(text, spec, "riscv64").values() for spec in ("llc-14", "llc-16"))
    assert old.signature == new.signature
    assert (old.signature.summary, old.signature.vague) == ("Cannot select: f64 = fmaximum", False)


def test_only_a_build_with_assertions_names_the_node_that_the_legalizer_gave_up_on():
    text = (CASES / "upgrades/aarch64-sve-histogram-min.ll").read_bytes()
    (release,), (checked,) = (
        select(text, spec, "aarch64-linux-gnu::+sve").values() for spec in ("llc-22", "bundled")
    )
    assert (release.signature.vague, checked.signature.vague) == (True, False)
    assert "SplitVectorOperand" in checked.signature.summary


FRAGMENTS = [
    "LLVM ERROR: ",
    "Cannot select: ",
    "t1: ",
    "i32",
    " = ",
    "G_ADD",
    "<",
    ">",
    "\n",
    "error: ",
    "t1:9",
    "UNREACHABLE executed",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5)), st.sampled_from([-11, -6, 1, 3, 139]))
def test_any_stderr_of_a_failed_engine_is_a_failure(parts, status):
    found = find_failures(read_executions("".join(parts)), Ending("x86_64", status, None))
    assert found
    assert all(each.signature.outcome != "ok" for each in found.values())


@pytest.mark.parametrize("flood", ["\n", " ", "<", "x", "error: again\n"])
def test_the_last_words_are_found_after_a_flood(flood):
    last = f"LLVM ERROR: Cannot select: t1: i8 = foo {flood.strip() * 3000}\nIn function: f\n"
    stderr = f"{flood * 300_000}\n{last}"
    found = find_failures(read_executions(stderr), Ending("x86_64", -6, None))
    assert found["f"].signature.summary == "Cannot select: i8 = foo"


@pytest.mark.parametrize(
    ("start", "end", "microseconds"),
    [
        ("23:59:59.999999", "00:00:00.000002", 3),
        ("10:00:01.5", "10:00:01.0", 0),
        ("99:00:00.0", "99:00:00.1", 10**5),
    ],
)
def test_time_between_passes(start, end, microseconds):
    line = "[2020-13-01 {}] 0x1   Executing Pass '{}' on Function 'f'...\n"
    log = read_executions(line.format(start, "X86 Instruction Selection") + line.format(end, "Next"))
    assert log.select_us == {"f": microseconds}


def test_an_assertions_message_leaves_out_where_llvm_was_built():
    stderr = assertion("/build/llvm/lib/DAG.cpp:969", "a / b")
    (failure,) = find_failures(read_executions(stderr), Ending("x86_64", -6, None)).values()
    assert failure.message == "DAG.cpp:969: void llvm::f(int): Assertion `a / b' failed."
