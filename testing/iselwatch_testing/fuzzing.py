"""Each of the service's readers with what must hold for it on any input, and sound inputs to damage."""

import io
import json
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from iselwatch_services.comparisons.policy_file import parse_policy
from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.corpora.objects import labelled, members_of
from iselwatch_services.errors import InputError
from iselwatch_services.llc_flags import FlagError, name_of, read_arguments
from iselwatch_services.results.listings import pack_listing, unpack_body
from iselwatch_services.settings import Settings
from iselwatch_services.targets import PRESETS
from iselwatch_services.text import decode
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES
from iselwatch_workers.checks.cycles import regions_of
from iselwatch_workers.checks.execute.elf import DAMAGE, Elf
from iselwatch_workers.corpora.capture.commands import CaptureError, NoModuleError, parse
from iselwatch_workers.corpora.capture.database import read_database
from iselwatch_workers.engines.diagnostics import remarks
from iselwatch_workers.engines.diagnostics.classify import Ending, find_failures
from iselwatch_workers.engines.diagnostics.passes import read_executions, read_trace
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError
from iselwatch_workers.ir.demangling import demangle
from iselwatch_workers.ir.line_tables import LineTables
from iselwatch_workers.ir.lit import read_run_lines
from iselwatch_workers.ir.mir import read_mir
from iselwatch_workers.ir.names import name_all_globals
from iselwatch_workers.ir.objects.assembly import read_assembly
from iselwatch_workers.ir.objects.model import DamagedObjectError
from iselwatch_workers.ir.objects.reader import read_object
from iselwatch_workers.ir.retarget import retarget_bitcode, retarget_text, triple_of
from iselwatch_workers.ir.slices import Skip, TextModule
from iselwatch_workers.ir.symbols import Symbols

MARKS = [b"/*", b"*/", *(bytes([byte]) for byte in b"\0\xff\n\"'\\{}()<>@%!#;:=, 09")]
TRIPLES = ["x86_64-linux-gnu", "riscv64-linux-gnu", "thumbv7-none-eabi", "mipsel-linux-gnu"]
TRIPLES += ["arm64-apple-macosx", "x86_64-windows-msvc", "wasm32-unknown-unknown"]

PROGRAM = """
namespace ns { int total; template <class T> T twice(T x) { return x + x; } }
extern int other(const char *, double);
int pick(int n, int *p) {
  for (int i = 0; i < n; i++) ns::total += ns::twice(p[i]);
  switch (n) { case 0: return other("zero", 1.5); case 1: return 7; case 2: return *p; case 3: return p[9]; }
  return other("more", n);
}
"""
LIT = rb"""; REQUIRES: asserts || x86-registered-target
; DEFINE: %{flags} = -mattr=+avx2 -O0
; RUN: llc -mtriple=x86_64-linux-gnu %{flags} < %s \
; RUN:   | FileCheck %s --check-prefixes=A,B
; RUN: not --crash llc -march=aarch64 -global-isel -o /dev/null %s 2>&1 | grep 'a b'
; RUN: %if asserts %{ llc -debug-only=isel %s -o - %} %else %{ llc -code-model large %s -o - %}
; RUN: llc -load=/a/plugin.so @flags -trap-func=stop %s && opt %s | llc
; XFAIL: target={{.*}}-aix{{.*}}, !(system-linux && asserts)
; END.
"""
POLICY = b"""forbidden_calls = ["__atomic_*"]
[[known_failure]]
signature = "0e1a7ea93a6513b2"
reason = "it never worked"
link = "https://example.org/bugs/1"
function = "strto[a-z]*"
[limits]
bytes_percent = 2.5
"""
COMPILES = [
    {
        "directory": ".",
        "file": "a.c",
        "command": "cd . && A=1 ccache cc -DX='a b' -MD -MF d -o a.o -c a.c; mv a b",
    },
    {
        "directory": ".",
        "file": "a.c",
        "arguments": ["c++", "-xc++", "-include", "p.h", "-Xclang", "-O", "a.c"],
    },
]
NAMES = [
    b"_ZN2ns5twiceIiEET_S1_",
    b"_ZN4core3ptr23drop$LT$u8$C$$u5b$T$GT$17h0123456789abcdefE",
    b"?f@n@@YAHH@Z",
]
NAMES += [b"_RNvMs_NtCs1234_5alloc3vecINtB4_3VechE4push"]


def read_text(content):
    text = content.decode("latin-1")
    module = TextModule(name_all_globals(retarget_text(text, triple_of(text), PRESETS["riscv64"])))
    for skip in Skip:
        module.slice(module.functions[:1], skip)
        module.whole(module.functions[-1:], skip)


def read_bitcode(content):
    with suppress(DamagedBitcodeError):
        retarget_bitcode(content, PRESETS["x86_64"])
        Bitcode(content).function_names()


def read_listings(content):
    for name, function in read_mir(content, Symbols(b"")).items():
        listing = function.listing
        name.encode()
        assert unpack_body(pack_listing(listing)[-1]).mir == listing.mir


def read_stderr(content):
    failures = find_failures(read_executions(decode(content)), Ending("aarch64", -6, None))
    assert failures and all(failure.signature.key for failure in failures.values())


def read_frames(content):
    for name, frame in remarks.read_file(content).items():
        assert name.encode() is not None and frame.bytes >= 0 and frame.spills >= 0


def read_listed_assembly(content):
    for code in read_assembly(content, Symbols(b"")).values():
        assert len(bytes.fromhex(code.digest)) == 16 and "-- End function" not in code.text
    assert all(region.lines for region in regions_of(decode(content), Symbols(b"")))


def read_finished_object(content):
    """The first byte chooses the target."""
    triple = TRIPLES[content[0] % len(TRIPLES)] if content else TRIPLES[0]
    with suppress(DamagedObjectError):
        for code in read_object(content[1:], {"_Z4pickiPi", "_ZN2ns5totalE"}, triple).values():
            assert 0 <= code.size <= len(content)


def read_executable(content):
    with suppress(*DAMAGE):
        elf = Elf(content)
        assert all(len(elf.initial(symbol.address, 8)) == 8 for symbol in elf.symbols.values())


def read_library(content):
    with suppress(InputError):
        found = list(labelled("lib.a", members_of(io.BytesIO(content), "lib.a", Settings())))
        assert all(is_bitcode(module) for _, module in found)
        assert len({name for name, _ in found}) == len(found)


def read_lit_test(content):
    for line in read_run_lines(decode(content)):
        with suppress(FlagError):
            for option in read_arguments(
                line.words[line.words.index("llc") + 1 :] if line.words else ()
            ).options:
                assert name_of(option) != "load" and not re.search(r"[/@]", option), option


def read_compilation_database(content):
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        Path(folder, "a.c").touch()
        Path(folder, "compile_commands.json").write_bytes(content)
        for entry in read_database(Path(folder, "compile_commands.json")):
            with suppress(CaptureError, NoModuleError):
                assert not any(option[0] == "-o" for option in parse(entry).options)


def read_policy(content):
    with suppress(InputError):
        policy = parse_policy("iselwatch.toml", decode(content))
        assert type(policy).model_validate_json(policy.model_dump_json()) == policy


def read_line_tables(content):
    text = content.decode("latin-1")
    tables = LineTables(text)
    for header in re.findall(r"^define .*", text, re.MULTILINE)[:20]:
        assert (source := tables.source_of(header)) is None or b":" in source.encode()


def read_mangled_name(content):
    assert (name := demangle(decode(content)[:500])) is None or 0 < len(name.encode()) < 9000


def samples(folder, cases):
    """Sound input for each reader: what LLVM makes of a small program, and of so many example cases."""

    def run(program, *arguments, input=b""):
        environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        command = [need(program), *map(str, arguments)]
        return subprocess.run(command, input=input, capture_output=True, cwd=folder, env=environment)

    def compiled(*flags):
        return run("clang-19", "-xc++", "-O2", *flags, "-", "-o", "-", input=PROGRAM.encode()).stdout

    files = [file for file in sorted(CASES.glob("[fu]*/*.ll")) if not re.search("huge|hang", file.name)]
    texts = [file.read_bytes() for file in files[:: max(len(files) // cases, 1)]]
    objects = [compiled("-c", f"--target={triple}") for triple in TRIPLES]
    for name, flag in (("a_member_with_a_long_name.o", "-flto"), ("embedded.o", "-fembed-bitcode")):
        (folder / name).write_bytes(compiled("-c", flag))
    for kind in ("gnu", "bsd"):
        run("llvm-ar-19", f"--format={kind}", "rc", f"{kind}.a", *folder.glob("*.o"))
    compiled("-c", "-fsave-optimization-record", f"-foptimization-record-file={folder}/remarks")
    found = {
        read_text: texts,
        read_bitcode: [compiled("-c", "-emit-llvm"), compiled("-c", "-emit-llvm", "-g", "--target=aarch64")],
        read_frames: [(folder / "remarks").read_bytes()],
        read_listed_assembly: [compiled("-S", f"--target={triple}") for triple in ("x86_64", "aarch64")],
        read_finished_object: [bytes([index]) + each for index, each in enumerate(objects)],
        read_executable: objects[:4],
        read_library: [file.read_bytes() for file in sorted(folder.glob("*.[ao]"))],
        read_lit_test: [LIT],
        read_compilation_database: [json.dumps(COMPILES).encode()],
        read_policy: [POLICY],
        read_line_tables: [compiled("-S", "-emit-llvm", "-g")],
        read_mangled_name: NAMES,
    }
    trace = folder / "trace.json"
    for index, module in enumerate(texts):
        flags = [*list(PRESETS.values())[index % 4].flags, "-stop-after=finalize-isel"]
        flags += ["-time-trace", f"-time-trace-file={trace}", "-time-trace-granularity=0"]
        flags += ["-debug-pass=Executions"] * (index % 3 == 0) + ["-global-isel"] * (index % 5 == 0)
        done = run("llc-22", *flags, input=module)
        printed = {read_listings: done.stdout, read_stderr: done.stderr[-20_000:]}
        for reader, content in {**printed, read_trace: trace.read_bytes() if done.stdout else b""}.items():
            found.setdefault(reader, []).extend([content] * bool(content))
    return found


def mutate(content, others, dice, flood=60_000):
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 4, 16])):
        at, other = dice.randrange(len(content) + 1), dice.choice(others)
        start, length = dice.randrange(len(other)), dice.choice([1, 1, 2, 3, 8, 20, 200])
        match dice.randrange(12):
            case 0:
                del content[at:]
            case 1 if len(content) < 100_000:  # what makes a careless regular expression quadratic
                piece = dice.choice([content[at : at + min(length, 20)], b"".join(dice.choices(MARKS, k=2))])
                content[at:at] = piece * (flood // max(len(piece), 1))
            case 2 | 3:
                content[at : at + 1] = bytes(byte ^ 1 << dice.randrange(8) for byte in content[at : at + 1])
            case 4 | 5:
                del content[at : at + length]
            case 6 | 7:
                content[at:at] = b"".join(dice.choices(MARKS, k=min(length, 8)))
            case _:
                content[at:at] = other[start : start + length]
    return bytes(content)
