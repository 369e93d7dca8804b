"""Making a corpus from a build."""

import json
import os
import shlex
import subprocess

import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_testing.programs import need
from iselwatch_workers.corpora.capture import builds
from iselwatch_workers.corpora.capture.findings import Request
from iselwatch_workers.ir.bitcode import Bitcode

VIRTUAL = "struct A { virtual int f(); };\nint A::f() { return 1; }\nint call(A *a) { return a->f(); }\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def state(root):
    return {file: file.stat().st_mtime_ns for file in root.rglob("*")}


def capture(build, output, **request):
    return builds.capture(build, output, Request(1, **request), Settings())


def functions(folder):
    return {
        str(file.relative_to(folder)): sorted(map(bytes.decode, Bitcode(file.read_bytes()).function_names()))
        for file in folder.rglob("*.bc")
    }


def database(build, entries):
    """From pairs of a file and its command, as text or as a list."""
    listed = [
        {"directory": str(build), "file": file, "command" if isinstance(how, str) else "arguments": how}
        for file, how in entries
    ]
    write(build, {"compile_commands.json": "\ufeff" + json.dumps(listed)})
    return build / "compile_commands.json"


def test_a_database_is_replayed_without_touching_the_build(tmp_path):
    clang, project = need("clang-19"), tmp_path / "my project"
    write(
        project,
        {
            "src/a b.c": "int NAME(int x) { return x * sizeof TEXT; }",
            "src/lib/c.c": "int c(void) { return FROM_HEADER; }",
            "src/lib/broken.c": '#include "absent.h"',
            "src/lib/start.S": "nop",
            "src/all.h": "#define FROM_HEADER 3",
            "src/all.h.gch": "stale",
            "out/made.c": "int made(void) { return 0; }",
            "out/flags.rsp": '-DNAME=from_file @more.rsp\r\n"-DTEXT=\\"a b\\""',
            "out/more.rsp": "-MJ entry.json -oobj/static.dir/a.o",
            "out/a.o": "the user's object",
        },
    )
    writing = "-MD -MT a.o -MF a.d -Wp,-MMD,b.d -save-temps -ftime-trace=t.json --serialize-diagnostics a.dia"
    first = (
        f"""X=1 ccache {clang} -DNAME=shared '-DTEXT="x y"' -O2 -flto {writing} -o a.o -c '../src/a b.c'"""
    )
    listed = database(
        project / "out",
        [
            ("../src/a b.c", f"{first} && rm a.o"),
            ("../src/a b.c", first),
            ("../src/a b.c", [clang, "@flags.rsp", "-Werror", "-Wall", "-c", "../src/a b.c"]),
            ("../src/lib/c.c", [clang, "-include", "../src/all.h", "../src/lib/c.c", "made.c", "-lm"]),
            ("../src/lib/broken.c", [clang, "-c", "../src/lib/broken.c"]),
            ("../src/lib/gone.c", [clang, "-c", "../src/lib/gone.c"]),
            ("../src/lib/start.S", [clang, "-c", "../src/lib/start.S"]),
            ("../src/all.h", [clang, "-x", "c-header", "-c", "../src/all.h"]),
            ("made.c", [clang, "-c", "made.c"]),
        ],
    )
    before = state(project)
    found = capture(listed.parent, tmp_path / "corpus")
    assert state(project) == before
    assert functions(tmp_path / "corpus") == {
        "a b.c.bc": ["shared"],
        "a b.c@obj-static.bc": ["from_file"],
        "lib/c.c.bc": ["c"],
        "build/made.c.bc": ["made"],
    }
    assert [each.file for each in found.failed] == ["lib/broken.c", "lib/gone.c"]
    assert "'absent.h' file not found" in found.failed[0].cause
    assert dict(found.skipped) == {
        "a b.c": "compiled twice in the same way",
        "lib/start.S": "assembly",
        "all.h": "a precompiled header",
    }
    text = subprocess.check_output([need("llvm-dis-19"), tmp_path / "corpus/a b.c.bc", "-o", "-"], text=True)
    assert "LineTablesOnly" in text and "optnone" not in text
    record = json.loads((tmp_path / "corpus/origins.json").read_text())
    assert record["modules"]["lib/c.c.bc"]["source"] == str(project / "src/lib/c.c")
    assert len(record["failed"]) == 2


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_a_gcc_build_without_a_database(tmp_path, generator):
    need("ninja")
    lists = """cmake_minimum_required(VERSION 3.16)
        set(CMAKE_C_COMPILER_FORCED 1)
        project(p C)
        add_compile_options(-O2 -fconserve-stack -fipa-pta)
        add_subdirectory(sub)"""
    library = "add_library(a a.c)\nadd_library(b a.c)\ntarget_compile_definitions(b PRIVATE f=g)\n"
    library += "target_precompile_headers(b PRIVATE a.h)"
    files = {"sub/CMakeLists.txt": library, "sub/a.c": "f() { return undeclared(); }", "sub/a.h": ""}
    source, build = write(tmp_path / "a source", {"CMakeLists.txt": lists, **files}), tmp_path / generator
    configure = [
        need("cmake"),
        "-G",
        generator,
        "-S",
        source,
        "-B",
        build,
        f"-DCMAKE_C_COMPILER={need('gcc')}",
    ]
    subprocess.run(configure, check=True, capture_output=True)
    before = state(build)
    found = capture(build, tmp_path / "corpus", clang=need("clang-19"))
    assert state(build) == before
    assert functions(tmp_path / "corpus") == {"sub/a.c.bc": ["f"], "sub/a.c@b.bc": ["g"]}
    assert found.failed == []
    assert "stood in for gcc in 2 compiles" in found.notes[0]
    assert found.notes[1].endswith("clang refuses them: -fconserve-stack -fipa-pta")


def test_gcc_without_a_clang_is_told_what_to_do(tmp_path, monkeypatch):
    listed = database(write(tmp_path / "build", {"a.c": ""}), [("a.c", [need("gcc"), "-c", "a.c"])])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"a\.c: gcc is GCC, .* install a clang"):
        capture(listed, tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()


def test_bitcode_is_found_wherever_a_build_left_it(tmp_path):
    names = ("lto", "member", "thin", "embedded", "native", "gnu")
    build = write(tmp_path / "build", {f"{name}.c": f"int {name}(void) {{ return 1; }}" for name in names})
    clang, ar = need("clang-19"), need("llvm-ar-19")
    (build / "split.cc").write_text(VIRTUAL)
    script = f"""
        {clang} -c -flto lto.c member.c
        {clang} -c -flto=thin -target arm64-apple-macos thin.c -o ../thin.o
        {clang} -c -fembed-bitcode embedded.c
        {clang} -c native.c
        {clang} -c -flto=thin -fsplit-lto-unit -fwhole-program-vtables -fvisibility=hidden split.cc
        {need("gcc")} -c -flto gnu.c
        mv member.o member-with-a-long-name-0123456789abcdef.o
        {ar} rc libboth.a lto.o member-*.o && rm member-*.o
        {ar} rcT libthin.a ../thin.o
        mkdir -p CMakeFiles/3.25.1 && cp lto.o CMakeFiles/3.25.1/trial.o
    """
    subprocess.run(["sh", "-ec", script], cwd=build, check=True)
    for _ in range(2):  # the second time, the corpus lies within the build
        found = capture(build, build / "corpus")
        assert functions(build / "corpus") == {
            "lto.bc": ["lto"],
            "libboth.a/member-with-a-long-name.bc": ["member"],
            "libthin.a/thin.bc": ["thin"],
            "embedded.bc": ["embedded"],
            "split.bc": ["_Z4callP1A", "_ZN1A1fEv"],
        }
    assert [(file, cause[:9]) for file, cause in found.failed] == [
        ("gnu.o", "GCC's LTO"),
        ("native.o", "object co"),
    ]
    for name in ("split.bc", "embedded.bc"):
        subprocess.run([need("llc-19"), build / "corpus" / name, "-o", os.devnull], check=True)


def test_a_cargo_project_with_its_dependencies(tmp_path):
    need("cargo")
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    function = '#![no_std]\n#[cfg(ours)]\n#[no_mangle]\npub extern "C" fn {}(x: u32) -> u32 {{ x / 7 }}\n'
    needs = '[dependencies]\nbelow = { path = "below" }\n[profile.release]\nlto = true\n'
    project = write(
        tmp_path / "a project",
        {
            "Cargo.toml": manifest.format("top-crate") + needs,
            "src/lib.rs": function.format("top"),
            "build.rs": "fn main() {}",
            "below/Cargo.toml": manifest.format("below"),
            "below/src/lib.rs": function.format("below"),
            ".cargo/config.toml": '[build]\nrustflags = ["--cfg", "ours"]\n',
        },
    )
    before = state(project)
    capture(project, tmp_path / "corpus", flags=("--offline",))
    assert state(project) == before
    assert functions(tmp_path / "corpus") == {"top-crate/top_crate.bc": ["top"], "below/below.bc": ["below"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not JSON"),
        ("{}", "a list of compiles"),
        ("[]", "lists no compile"),
        ('[{"file": "a.c"}]', "entry 1 needs `directory`"),
        ('[{"directory": ".", "file": "a.c", "command": "cc \'a.c"}]', "no closing quotation"),
        ('[{"directory": ".", "file": "a.c", "command": "cc @gone a.c"}]', "response file gone is gone"),
        ('[{"directory": ".", "file": "a.c", "command": "absent-cc a.c"}]', "absent-cc is not installed"),
    ],
)
def test_a_capture_that_finds_nothing_keeps_the_corpus(tmp_path, text, cause):
    build = write(tmp_path / "build", {"compile_commands.json": text, "a.c": ""})
    record = json.dumps({"written_by": "iselwatch", "modules": {"old.bc": {}}})
    corpus = write(tmp_path / "corpus", {"old.bc": "", "origins.json": record})
    before = state(corpus)
    with pytest.raises(InputError, match=cause):
        capture(build, corpus)
    assert state(corpus) == before


def test_the_command_names_what_it_missed(tmp_path, iselwatch):
    build = write(tmp_path / "build", {"a.c": "int NAME(void) { return 1; }", "b.c": "#error no"})
    database(build, [(name, shlex.join([need("clang-19"), "-c", name])) for name in ("a.c", "b.c")])
    printed = iselwatch("capture", build, "-o", tmp_path / "c", "--strict", "--", "-DNAME=f", status=1).stdout
    assert "Captured 1 module" in printed and "  b.c: b.c:1:2: error: no\n" in printed
    assert functions(tmp_path / "c") == {"a.c.bc": ["f"]}


def test_commands_as_makefiles_write_them(tmp_path):
    clang = need("clang-19")
    commands = {
        "a": f"nice -n 5 env -i {clang} -Wp,-MMD,a.d,-DX",
        "b": f"mkdir -p obj && {clang} -DX -flto -fsanitize=null,cfi -Xclang -stats-file=stats",
        "c": f"{need('gcc')} -DX -mtune=intel",
        "d": f"{clang} @wide.rsp",
    }
    build = write(tmp_path / "b", {f"{name}.c": "#ifdef X\nvoid f(void) {}\n#endif" for name in commands})
    (build / "wide.rsp").write_text("-DX", "utf-16")
    listed = database(build, [(f"{name}.c", f"{start} -c {name}.c") for name, start in commands.items()])
    before = state(build)
    found = capture(listed, tmp_path / "out")
    assert functions(tmp_path / "out") == {"a.c.bc": ["f"], "b.c.bc": ["f"], "c.c.bc": ["f"]}
    assert found.failed == [("d.c", "its response file wide.rsp is not in UTF-8; is it UTF-16?")]
    assert state(build) == before


def test_no_file_of_a_folder_is_lost_in_silence(tmp_path):
    sources = write(tmp_path / "s", {f"{name}.c": f"void {name}(void) {{}}" for name in "abcd"})
    build = write(tmp_path / "b", {"empty.o": "", "text.ll": "; IR"})
    steps = f"""{need("clang-19")} -flto -c *.c && {need("gcc")} -c a.c -o ../b/native.os
        ar rcS inner.a a.o && ar rcS ../b/outer.a inner.a b.o && ar rcST ../b/thin.a c.o d.o && rm c.o"""
    subprocess.run(steps, shell=True, check=True, cwd=sources)
    found = capture(build, tmp_path / "out")
    assert sorted(functions(tmp_path / "out")) == ["outer.a/b.bc", "outer.a/inner.a/a.bc", "thin.a/d.bc"]
    assert [each.file for each in found.failed] == ["empty.o", "native.os", "text.ll", "thin.a"]
