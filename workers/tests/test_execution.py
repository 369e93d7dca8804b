"""Finding wrong code by running it, and raising no alarm over what the IR leaves open."""

import csv
import shlex
import subprocess
from contextlib import closing

import pytest

from iselwatch_testing.engines import script
from iselwatch_testing.executions import execute, outcomes
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES, driving
from iselwatch_workers.checks.execute.examination import examine
from iselwatch_workers.engines.engine import load_engine
from iselwatch_workers.jobs.source import Source
from iselwatch_workers.sandbox.process import Sandboxes

pytestmark = pytest.mark.xdist_group("execution")  # a process compiles each runtime once

REPORTS = list(csv.DictReader((CASES / "miscompiles/findings.tsv").read_text().splitlines(), delimiter="\t"))
IDENTITY = "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n"


@pytest.fixture(scope="module")
def shared():
    with closing(Sandboxes()) as sandboxes:
        yield sandboxes


def rewriting_llc(path, *edits):
    """llc-22, which first edits the module."""
    sed = shlex.join(word for edit in edits for word in ("-e", edit))
    edit = f'sed {sed} "$word" >"$TMPDIR/edited"; cat "$TMPDIR/edited" >"$word"'
    text = f'for word; do case $word in *.ll) {edit};; esac; done\nexec {need("llc-22")} "$@"'
    return load_engine(script(path, text))


@pytest.mark.parametrize("row", REPORTS, ids=lambda row: row["file"])
def test_public_reports(row, shared):
    good, bad = (f"llc-{row[side].split(',')[-1]} {row['extra_flags']}".strip() for side in ("good", "bad"))
    target = f"{row['triple']}:{row['cpu']}:{row['features']}".rstrip(":")
    module = (CASES / "miscompiles" / row["file"]).read_text()
    found = execute(module, good, bad, target, shared)[row["function"]].execution
    special = {"pick_last": ("abi-change", ["head"]), "pair_sums": ("inconclusive", [])}
    assert (found.outcome, found.wrong) == special.get(row["function"], ("miscompile", ["head"]))
    assert found.witness.base != found.witness.head


def test_a_wrong_base_is_a_fix_and_its_script_shows_it(shared):
    module = (CASES / "miscompiles/aarch64be-lane-to-integer.ll").read_text()
    [found] = execute(module, "llc-22", "llc-19", "aarch64_be-linux-gnu", shared).values()
    assert (found.execution.wrong, list(found.failures)) == (["base"], ["base"])
    assert found.execution.witness.right == found.execution.witness.head

    def shown(text):
        return subprocess.run(["sh"], input=text, capture_output=True)

    faulty = shown(found.failures["base"].case)
    assert faulty.returncode == 1 and b"result = 0x0000000000000000\n  it returns\nThat is" in faulty.stdout
    mended = found.failures["base"].case.replace(b"llc-22 -O2", b"llc-19 -O2")
    assert shown(mended).returncode == 0


PLANTED = """
@count = internal global i32 0
declare void @use(ptr)
declare i32 @report(ptr, ...)
declare void @llvm.trap()
define void @variable(i32 %a) {
  %v = add i32 %a, 101
  store i32 %v, ptr @count
  ret void
}
define i32 @caller(i32 %a) {
  call void @variable(i32 %a)
  ret i32 %a
}
define void @local() {
  %x = alloca i32
  store i32 101, ptr %x
  call void @use(ptr %x)
  ret void
}
define void @overwritten(ptr %p) {
  store i32 101, ptr %p
  call void @use(ptr %p)
  store i32 0, ptr %p
  ret void
}
define void @variadic() {
  call i32 (ptr, ...) @report(ptr null, double 1.0, i32 101)
  ret void
}
define i32 @deep(ptr %p) {
  %q = load ptr, ptr %p
  %at = getelementptr i8, ptr %q, i64 24
  %tag = load i32, ptr %at
  %is = icmp eq i32 %tag, 48879
  %r = select i1 %is, i32 101, i32 0
  ret i32 %r
}
define void @register() {
  ret void ; clobber
}
define void @hang() {
  br label %next
next:
  ret void ; hang
}
define void @wild() {
  ret void ; wild
}
define void @deadly(i32 %a) {
  ret void ; exit
}
define void @trap() {
  call void @llvm.trap() unreachable
}
define i32 @innocent(i32 %a) {
  ret i32 %a
}
"""


def test_each_thing_that_a_caller_can_see(tmp_path, shared):
    wrong = rewriting_llc(
        tmp_path / "llc",
        r"s/\b101\b/102/",
        r's/ret void ; clobber/call void asm "not %rbx", ""() ret void/',
        r"s/ret void ; hang/br label %next/",
        r"s/ret void ; wild/store i8 0, ptr inttoptr (i64 8 to ptr) ret void/",
        r's/ret void ; exit/call void asm "syscall", "{ax},{di}"(i64 231, i64 3) ret void/',
        r"s/call void @llvm.trap() unreachable/ret void/",
    )
    found = execute(PLANTED, "llc-22", wrong, shared=shared)
    others = {"caller": "inconclusive", "deadly": "inconclusive", "innocent": "agrees"}
    assert outcomes(found) == dict.fromkeys(found, "miscompile") | others
    said = {name: each.execution.witness.head[0] for name, each in found.items() if each.failures}
    assert said.pop("variable").startswith("@count = ")
    assert said == {
        "local": "call 1: @use(a pointer -> 66 00 00 00)",
        "overwritten": "call 1: @use(0x2395600280 -> 66 00 00 00)",
        "variadic": "call 1: @report(0x0, 1.0 (0x3ff0000000000000), 0x66)",
        "deep": "result = 0x66",
        "register": "register rbx is changed",
        "hang": "it does not end",
        "wild": "it faults",
        "trap": "it returns",
    }


HIDING = """
@seed = global i64 81985529216486895
declare void @ask()
declare void @report(i32, ...)
define void @wide_variadic(i128 %a) {
  call void (i32, ...) @report(i32 0, i128 %a, <2 x i32> <i32 1, i32 101>)
  ret void
}
define i32 @own_data() {
  %x = load i64, ptr @seed
  %hash = mul i64 %x, %x
  %is = icmp eq i64 %hash, -2547381487788710623
  %r = select i1 %is, i32 101, i32 0
  ret i32 %r
}
define i32 @long_program() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 9000
  br i1 %more, label %loop, label %end
end:
  ret i32 101
}
define double @trusts_a_scratch_register(double %a) {
  call void @ask()
  ret double %a
}
define preserve_mostcc void @breaks_its_convention() {
  ret void ; clobber
}
define i32 @overlap(ptr %p, ptr %q) {
  %second = getelementptr i32, ptr %q, i32 1
  %before = load i32, ptr %second
  store i32 0, ptr %p
  %after = load i32, ptr %second
  ret i32 %after
}
"""


def test_faults_that_plain_inputs_and_callees_would_hide(tmp_path, shared):
    wrong = rewriting_llc(
        tmp_path / "llc",
        r"s/i32 101/i32 102/",
        r"s/call void @ask/call preserve_allcc void @ask/",
        r's/ret void ; clobber/call void asm "not %r8", ""() ret void/',
        r"s/ret i32 %after/ret i32 %before/",
    )
    found = execute(HIDING, "llc-22", wrong, shared=shared)
    assert outcomes(found) == dict.fromkeys(found, "miscompile")
    said = found["breaks_its_convention"].execution.witness.head
    assert said == ["register that preserve_mostcc promises to keep is changed"]


NEEDLES = """
define float @rounds_twice(i64 %a) {
  %r = sitofp i64 %a to float
  ret float %r
}
define i1 @uses_poison(i1 %is_set, ptr %p) {
  %flag = load i8, ptr %p, !range !{i8 0, i8 2}
  %high = lshr i8 %flag, 1
  %wide = icmp ne i8 %high, 0
  %r = select i1 %is_set, i1 %wide, i1 false
  ret i1 %r
}
define { float, i32 } @in_noise(float %a, float %b, i32 %n) {
  %sum = call float @llvm.fmuladd.f32(float %a, float %b, float %a)
  %cube = mul i32 %n, %n
  %is = icmp eq i32 %n, 48879
  %k = select i1 %is, i32 101, i32 %cube
  %half = insertvalue { float, i32 } poison, float %sum, 0
  %r = insertvalue { float, i32 } %half, i32 %k, 1
  ret { float, i32 } %r
}
"""


def test_faults_that_few_inputs_show(tmp_path, shared):
    wrong = rewriting_llc(
        tmp_path / "llc",
        r"s/%r = sitofp i64 %a to float/%d = sitofp i64 %a to double %r = fptrunc double %d to float/",
        r"s/, !range.*//; s/select i1 %is_set, i1 %wide, i1 false/or i1 %wide, false/",
        r"s/i32 101/i32 102/",
    )
    found = execute(NEEDLES, "llc-22 -fp-contract=off", wrong, "aarch64", shared)
    assert outcomes(found) == dict.fromkeys(found, "miscompile")


@pytest.mark.parametrize(
    ("target", "assembly", "register"),
    [
        ("thumbv7em-none-eabihf:cortex-m4", "vmov d9, r0, r0", "d9"),
        ("powerpc64le-linux-gnu", "crnot 8, 8", "cr2-cr4"),
    ],
)
def test_preserved_registers_of_other_classes(tmp_path, shared, target, assembly, register):
    wrong = rewriting_llc(tmp_path / "llc", rf's/ret i32 %a/call void asm "{assembly}", ""() ret i32 %a/')
    [found] = execute(IDENTITY, "llc-22", wrong, target, shared).values()
    assert found.execution.witness.head == [f"register {register} is changed"]


def test_a_store_beyond_a_variable_costs_only_its_input(shared):
    module = """@buffer = global [8 x i8] zeroinitializer
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define void @overrun() {
  call void @llvm.memset.p0.i64(ptr @buffer, i8 127, i64 100000, i1 true)
  ret void
}
"""
    found = execute(module + IDENTITY, "llc-19", "llc-22", "aarch64", shared)
    assert (found["f"].execution.outcome, found["f"].execution.inputs) == ("agrees", 1500)


def test_a_faulty_driver_is_not_the_functions_fault(tmp_path, shared):
    wrong = rewriting_llc(tmp_path / "llc", r"/iselwatch.thunk/,/^}/s/zext i32 %v[0-9]*/zext i32 7/")
    assert outcomes(execute(IDENTITY, "llc-22", wrong, shared=shared)) == {"f": "agrees"}
    assert outcomes(execute(IDENTITY, None, wrong, shared=shared)) == {"f": "inconclusive"}


LEFT_OPEN = """
@text = private unnamed_addr constant [3 x i8] c"hi\\00"
declare void @use(ptr, i32)
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @__memcpy_chk(ptr, ptr, i64, i64)
declare i32 @pure(i32) nounwind willreturn memory(none)
declare double @sqrt(double) memory(none)
define i32 @poison(i32 %a, i32 %b) {
  %s = shl nsw i32 %a, %b
  %r = ashr i32 %s, %b
  ret i32 %r
}
define i32 @division(i32 %a, i32 %b) {
  %q = sdiv i32 %a, %b
  %r = sdiv i32 %a, %a
  ret i32 %r
}
define void @addresses(ptr %out) {
  %x = alloca [40 x i32]
  %junk = load i32, ptr %x
  call void @use(ptr %x, i32 %junk)
  call void @use(ptr @text, i32 undef)
  store ptr @poison, ptr %out
  ret void
}
define i32 @library(ptr %a, ptr noalias %b) {
  %unused = call i32 @pure(i32 1)
  %r = call i32 @memcmp(ptr %a, ptr %b, i64 4)
  call ptr @__memcpy_chk(ptr %a, ptr %b, i64 8, i64 -1)
  ret i32 %r
}
define double @nan(double %a, double %b) {
  %n = fneg double %a
  %s = fadd double %n, %b
  %r = call double @sqrt(double %s)
  ret double %r
}
define {i8, i64} @padding(i8 %a) {
  %r = insertvalue {i8, i64} poison, i8 %a, 0
  ret {i8, i64} %r
}
"""


def test_what_the_ir_leaves_open_is_no_alarm(shared):
    found = execute(LEFT_OPEN, "llc-22 -O0", "llc-22", "aarch64", shared)
    assert set(outcomes(found).values()) == {"agrees"}, found


EVERYWHERE = """
@own = thread_local global i16 5
@text = private unnamed_addr constant [3 x i8] c"hi\\00"
%pair = type { i32, i64 }
declare signext i8 @ask(ptr byval(%pair), ptr, ...)
define { i64, i8 } @f(ptr %p, i64 %n, i8 zeroext %k) sspreq {
  %a = call signext i8 (ptr, ptr, ...) @ask(ptr byval(%pair) %p, ptr @text, i32 7)
  %old = load i16, ptr @own
  %wide = zext i16 %old to i64
  %q = udiv i64 %n, %wide
  store i16 3, ptr @own
  %sum = add i8 %a, %k
  %half = insertvalue { i64, i8 } undef, i64 %q, 0
  %r = insertvalue { i64, i8 } %half, i8 %sum, 1
  ret { i64, i8 } %r
}
"""


@pytest.mark.parametrize(
    "target",
    [
        *(
            "armv7-linux-gnueabihf::+neon::pic",
            "thumbv7em-none-eabi",
            "powerpc64le-linux-gnu",
            "powerpc64-linux-gnu",
        ),
        *("s390x-linux-gnu", "loongarch64-linux-gnu::-lsx", "x86_64::::pic"),
    ],
)
def test_the_other_targets_do_as_the_reference(target, shared):
    need("powerpc64-linux-gnu-ld")
    found = execute(EVERYWHERE, None, "llc-22", target, shared)["f"].execution
    assert (found.outcome, found.blocks_run) == ("agrees", 1) and found.inputs > 50


def test_the_library_computes_as_the_reference(shared):
    def function(type_, suffix, narrower):
        steps = [f"{name} {type_} %a, %b" for name in ("fadd", "fmul", "fdiv", "frem")]
        steps += [f"call {type_} @llvm.{name}.{suffix}({type_} %a)" for name in ("sqrt", "floor", "rint")]
        steps += [f"call {type_} @llvm.fma.{suffix}({type_} %a, {type_} %b, {type_} %c)"]
        typed = [(type_, step) for step in [*steps, f"sitofp i64 %n to {type_}"]]
        typed += [(narrower, f"fptrunc {type_} %a to {narrower}"), ("i64", f"fptosi {type_} %a to i64")]
        typed += [("i1", f"fcmp ult {type_} %a, %b")]
        body = "".join(
            f"  %v{n} = {step}\n  %p{n} = getelementptr fp128, ptr %p, i32 {n}\n"
            f"  store {kind} %v{n}, ptr %p{n}\n"
            for n, (kind, step) in enumerate(typed)
        )
        parameters = f"ptr %p, {type_} %a, {type_} %b, {type_} %c, i64 %n"
        return f"define void @{suffix}({parameters}) {{\n{body}  ret void\n}}\n"

    module = (
        function("float", "f32", "half")
        + function("double", "f64", "float")
        + function("fp128", "f128", "double")
    )
    found = execute(module, None, "llc-22", "riscv32-unknown-elf", shared)
    assert set(outcomes(found).values()) == {"agrees"}, found
    assert min(each.execution.inputs for each in found.values()) > 100


def test_the_library_has_x87(shared):
    steps = [("x86_fp80", "frem x86_fp80 %a, %b"), ("half", "fptrunc x86_fp80 %a to half")]
    steps += [("i128", "fptosi x86_fp80 %a to i128"), ("x86_fp80", "sitofp i128 %n to x86_fp80")]
    steps += [("x86_fp80", "call x86_fp80 @llvm.fma.f80(x86_fp80 %a, x86_fp80 %b, x86_fp80 %a)")]
    steps += [("{x86_fp80, x86_fp80}", "call {x86_fp80, x86_fp80} @llvm.modf.f80(x86_fp80 %a)")]
    module = "".join(
        f"define {type_} @f{n}(x86_fp80 %a, x86_fp80 %b, i128 %n) {{\n  %r = {step}\n  ret {type_} %r\n}}\n"
        for n, (type_, step) in enumerate(steps)
    )
    found = execute(module, None, "llc-22", shared=shared)
    assert set(outcomes(found).values()) == {"agrees"}, found


def test_the_built_in_engine_is_run_too(shared):
    assert outcomes(execute(EVERYWHERE, "llc-22", "builtin", "aarch64", shared)) == {"f": "agrees"}


def test_what_cannot_be_run_says_why(monkeypatch, tmp_path, shared):
    def reason(target, sandboxes=shared):
        with driving("llc-22", target, shared=sandboxes) as driver, monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            found = examine({"head": Source(IDENTITY.encode(), driver)}, ["f"])["f"]
        assert found.execution.outcome == "not-executed"
        return found.execution.reason, found.is_machines_fault

    for program in ("llc-22", "ld.lld-19"):
        (tmp_path / program).symlink_to(need(program))
    assert reason("aarch64") == ("no qemu-aarch64 on this machine; install qemu-user", True)
    assert reason("wasm32") == ("no emulator for wasm32", False)
    monkeypatch.setenv("ISELWATCH_SANDBOX", "false")
    assert reason("aarch64", None) == ("code is not executed without the sandbox", True)


@pytest.mark.parametrize(
    ("target", "result", "operand", "operation"),
    [
        ("riscv64::+zbb", "i32", "i32", "call i32 @llvm.cttz.i32(i32 %a, i1 false)"),
        ("powerpc64le-linux-gnu:pwr9", "i128", "ptr", "atomicrmw add ptr %a, i128 1 seq_cst, align 16"),
        ("powerpc64le-linux-gnu:pwr9", "<4 x i32>", "<4 x float>", "fptosi <4 x float> %a to <4 x i32>"),
        ("powerpc64-linux-gnu:pwr9", "float", "i64", "sitofp i64 %a to float"),
        ("powerpc64le-linux-gnu:pwr9", "i1", "float", "call i1 @llvm.is.fpclass.f32(float %a, i32 3)"),
        *(
            (f"powerpc64le-linux-gnu:{cpu}", t, f"{t} %b, {t}", f"fcmp ogt {t} %a, %b")
            for cpu, t in (("pwr9", "double"), ("pwr10", "fp128"))
        ),
    ],
)
def test_an_instruction_that_the_emulator_gets_wrong_is_no_miscompile(
    shared, target, result, operand, operation
):
    body = f"%r = {operation}"
    if operation.startswith("fcmp"):
        body = f"%c = {operation}\n  %r = select i1 %c, {result} %a, {result} %b"
    module = f"define {result} @f({operand} %a) {{\n  {body}\n  ret {result} %r\n}}"
    found = execute(module, None, "llc-22", target, shared)["f"].execution
    assert found.outcome == "agrees" or "which qemu gets wrong" in found.reason


def test_on_powerpc_a_routine_is_found_or_said_to_be_missing(shared):
    module = """define i64 @found(float %a) {
      %r = call i64 @llvm.lrint.i64.f32(float %a)
      ret i64 %r
    }
    define ppc_fp128 @missing(ppc_fp128 %a) {
      %r = call ppc_fp128 @llvm.sqrt.ppcf128(ppc_fp128 %a)
      ret ppc_fp128 %r
    }"""
    found = execute(module, None, "llc-22", "powerpc64le-linux-gnu:pwr9", shared)
    assert found["found"].execution.outcome == "agrees"
    assert found["missing"].execution.reason == "the library lacks sqrtl"


FOUND = sorted((CASES / "llvm-22").glob("*.ll"))


@pytest.mark.parametrize(
    "file", [each for each in FOUND if "; wrong: " in each.read_text()], ids=lambda f: f.stem
)
def test_the_wrong_code_that_the_sweep_found(file, shared):
    target = file.read_text().split()[2]
    [found] = execute(file.read_text(), None, "llc-22", target, shared).values()
    assert found.execution.outcome == "miscompile"


@pytest.mark.parametrize(
    "file", [each for each in FOUND if "; ABI: " in each.read_text()], ids=lambda f: f.stem
)
def test_the_changes_of_abi_that_the_sweep_found(file, shared):
    [found] = execute(file.read_text(), "llc-19", "llc-22", file.read_text().split()[2], shared).values()
    assert found.execution.outcome == "abi-change"


@pytest.mark.parametrize("target", ["armv8a-linux-gnueabihf", "thumbv7m-none-eabi"])
def test_on_arm_a_routine_returns_a_bfloat_as_the_convention_says(shared, target):
    module = "define bfloat @f(float %a) {\n  %r = fptrunc float %a to bfloat\n  ret bfloat %r\n}"
    assert execute(module, None, "llc-22", target, shared)["f"].execution.outcome == "agrees"


def test_routines_for_wide_atomics_and_extremes(shared):
    bodies = {
        "load": "load atomic i128, ptr %p seq_cst, align 16",
        "exchange": "atomicrmw xchg ptr %p, i128 %a seq_cst",
        "add": "atomicrmw add ptr %p, i128 %a seq_cst",
    }
    module = "".join(
        f"define i128 @{name}(ptr %p, i128 %a) {{\n  %r = {body}\n  ret i128 %r\n}}\n"
        for name, body in bodies.items()
    )
    found = execute(module, None, "llc-22", "armv8a-linux-gnueabihf", shared)
    module = """define fp128 @maximum(fp128 %a, fp128 %b) {
  %r = call fp128 @llvm.maximum.f128(fp128 %a, fp128 %b)
  ret fp128 %r
}"""
    found |= execute(module, None, "llc-22", "mips64el", shared)
    assert [each.execution.outcome for each in found.values()] == ["agrees"] * 4


def test_a_reduction_of_no_lanes_may_change_a_nan(shared):
    module = """define double @f(double %a, <2 x double> %v, <2 x i1> %m) {
  %r = call double @llvm.vp.reduce.fadd.v2f64(double %a, <2 x double> %v, <2 x i1> %m, i32 1)
  ret double %r
}"""
    assert execute(module, None, "llc-22", "mips64el", shared)["f"].execution.outcome == "agrees"


@pytest.mark.parametrize("target", ["mips64el", "armv8a-linux-gnueabihf"])
def test_a_routine_without_an_abi_raises_no_alarm(shared, target):
    module = "define half @f(fp128 %a) {\n  %r = fptrunc fp128 %a to half\n  ret half %r\n}"
    found = execute(module, None, "llc-22", target, shared)["f"].execution
    assert (found.outcome, "ABI the platform leaves open" in found.reason) == ("inconclusive", True)


VECTOR, MASK = "<vscale x 2 x i32>", "<vscale x 2 x i1> %m, i32 2"
PREDICATED = {
    "load": f"%r = call {VECTOR} @llvm.vp.load(ptr align 4 %p, {MASK})",
    "store": f"call void @llvm.vp.store({VECTOR} %v, ptr align 4 %p, {MASK})",
    "gather": f"%r = call {VECTOR} @llvm.vp.gather(<vscale x 2 x ptr> %each, {MASK})",
    "scatter": f"call void @llvm.vp.scatter({VECTOR} %v, <vscale x 2 x ptr> %each, {MASK})",
    "stride": f"%r = call {VECTOR} @llvm.experimental.vp.strided.load(ptr %p, i32 -8, {MASK})",
    "spread": f"call void @llvm.experimental.vp.strided.store({VECTOR} %v, ptr %p, i32 12, {MASK})",
    "reverse": f"%r = call {VECTOR} @llvm.experimental.vp.reverse({VECTOR} %v, {MASK})",
    "pattern": "call void @llvm.experimental.memset.pattern(ptr %p, i24 7, i32 2, i1 0)",
}


def test_predicated_accesses_are_judged(shared, tmp_path):
    module = "".join(
        f"define {VECTOR} @{name}(ptr %a, {VECTOR} %v, <vscale x 2 x i1> %m, <vscale x 2 x ptr> %each) {{\n"
        f"  %p = getelementptr i8, ptr %a, i64 16\n  {line}\n"
        f"  ret {VECTOR} {'%r' if line.startswith('%r') else '%v'}\n}}\n"
        for name, line in PREDICATED.items()
    )
    one_less = rewriting_llc(tmp_path / "llc", r"/call .*llvm/s/, i32 2\([,)]\)/, i32 1\1/")
    for engine, outcome in (("llc-22", "agrees"), (one_less, "miscompile")):
        found = execute(module, None, engine, "riscv64::+v", shared)
        assert {name: each.execution.outcome for name, each in found.items()} == dict.fromkeys(
            PREDICATED, outcome
        )


def test_rusts_main_may_read_the_debuggers_scripts(shared):
    module = """@scripts = linkonce_odr constant [2 x i8] c"\\01\\00", section ".debug_gdb_scripts"
define i8 @main() {
  %r = load volatile i8, ptr @scripts
  ret i8 %r
}"""
    assert execute(module, None, "llc-22", "x86_64", shared)["main"].execution.outcome == "agrees"


def test_ppc_fp128_has_no_order_in_memory_on_other_big_endian_targets(shared):
    module = "define void @f(ppc_fp128 %a, ptr %p) {\n  store ppc_fp128 %a, ptr %p\n  ret void\n}"
    assert outcomes(execute(module, None, "llc-22", "s390x-linux-gnu:z14", shared)) == {"f": "inconclusive"}


def test_one_change_of_abi_has_one_signature_whatever_else_is_passed(shared):
    module = "".join(
        f"define half @from_{t}({t} %a) {{\n  %r = sitofp {t} %a to half\n  ret half %r\n}}\n"
        for t in ("i7", "i32")
    )
    found = execute(module, "llc-19", "llc-22", "powerpc64le-linux-gnu:pwr9", shared).values()
    assert [each.execution.reason for each in found] == ["half is passed otherwise than by base"] * 2
