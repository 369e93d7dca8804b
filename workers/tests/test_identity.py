"""An engine's digest covers what really runs, and its own flags are those that count."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.targets import parse_target
from iselwatch_testing.engines import plain_functions, script
from iselwatch_testing.programs import need
from iselwatch_testing.shards import engine, select
from iselwatch_workers.engines.engine import load_engine

VECTOR = """
@g = external global i32
define <8 x i32> @f(<8 x i32> %a) "target-cpu"="x86-64" {
  store i32 1, ptr @g
  %r = mul <8 x i32> %a, %a
  ret <8 x i32> %r
}
"""


@pytest.fixture(autouse=True)
def as_users_have_it(default_sandbox):
    need("llc-22")


def build(path, llc="llc-22"):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(need(llc), path))


def rebuild(path):
    with path.open("ab") as file:
        file.write(b"\n")


def compile_c(path, source, *flags):
    subprocess.run([need("clang-19"), "-xc", "-", *flags, "-o", path], input=source.encode(), check=True)
    return path


def assert_noticed(command, change):
    before = load_engine(command)
    assert before.is_intact()
    change()
    assert not before.is_intact()
    assert load_engine(command).identity.digest != before.identity.digest
    return before


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("bin/llc", 'cd "$(dirname "$0")/build" && exec bin/llc "$@"'),
        ("bin/llc", 'PATH="$(dirname "$0")/build/bin" llc "$@"'),
        ("out/codegen", 'exec env -i "$(dirname "$0")/build/out/codegen" "$@"'),
    ],
)
def test_a_rebuild_behind_a_script(tmp_path, program, text):
    llc = build(tmp_path / "build" / program)
    assert_noticed(script(tmp_path / "wrapper", text), lambda: rebuild(llc))


def test_a_static_program_behind_a_script(tmp_path):
    source = f'#include <unistd.h>\nint main(int n, char **v) {{ return execv("{need("llc-22")}", v); }}'
    program = compile_c(tmp_path / "static", source, "-static")
    assert_noticed(script(tmp_path / "wrapper", f'exec {program} "$@"'), lambda: rebuild(program))


@pytest.mark.parametrize("hidden", [False, True])
def test_a_plugin_that_a_response_file_names(tmp_path, hidden):
    plugin, flags = compile_c(tmp_path / "plugin.so", "int unused;", "-shared"), tmp_path / "flags"
    flags.write_text(f"-load={plugin}")
    command = script(tmp_path / "sub/llc", f'exec llc-22 @{flags} "$@"') if hidden else f"llc-22 @{flags}"
    before = assert_noticed(command, lambda: rebuild(plugin))
    assert select(plain_functions("f"), load_engine(command)).outcomes == {"f": "ok"}
    assert {str(flags), str(plugin)} <= dict(before.stamps).keys()


def test_a_hard_link_is_no_rebuild_but_a_write_that_keeps_the_time_is(tmp_path):
    llc = Path(script(tmp_path / "llc", 'exec llc-22 "$@" # a'))
    engine, before = load_engine(str(llc)), llc.stat()
    os.link(llc, tmp_path / "backup")
    assert engine.is_intact()
    llc.write_text(llc.read_text().replace("# a", "# b"))
    os.utime(llc, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not engine.is_intact()


def test_a_file_that_only_a_late_pass_reads(tmp_path):
    profile = tmp_path / "profile.txt"
    profile.write_text("f:1:1\n")
    assert_noticed(f"llc-22 -fs-profile-file={profile}", lambda: rebuild(profile))


@pytest.mark.parametrize("text", ['cd {} && exec ./llc "$@"', 'exec "$(readlink -f {})/llc" "$@"'])
def test_a_link_that_is_pointed_at_another_build(tmp_path, text):
    def repoint():
        link.unlink()
        link.symlink_to("new")

    for name, llc in (("old", "llc-19"), ("new", "llc-22")):
        build(tmp_path / name / "llc", llc)
    (link := tmp_path / "current").symlink_to("old")
    assert_noticed(script(tmp_path / "wrapper", text.format(link)), repoint)


def test_one_build_has_one_digest_wherever_it_lies(tmp_path):
    def digest(folder):
        build(folder / "bin/llc")
        (folder / "flags").write_text("-global-isel")
        text = 'cd "$(dirname "$0")" && exec bin/llc "@$PWD/flags" "$@"'
        return load_engine(script(folder / "wrapper", text)).identity.digest

    assert digest(tmp_path / "here") == digest(tmp_path / "there")


def test_a_compiler_that_is_not_seen_to_get_our_arguments_is_never_the_same(tmp_path):
    text = 'words=$(mktemp); echo "$@" > "$words"; llc-22 "@$words"'
    command = script(tmp_path / "wrapper", text)
    assert load_engine(command).identity.digest != load_engine(command).identity.digest


def test_a_build_that_serves_only_one_target_is_not_reused(tmp_path, iselwatch):
    other = build(tmp_path / "arm/llc", "llc-19")
    wrapper = script(tmp_path / "llc", f'case "$*" in *riscv*) exec {other} "$@";; esac; exec llc-22 "$@"')
    (tmp_path / "m.ll").write_text(plain_functions("f"))

    def outcome():
        run = iselwatch.json("run", tmp_path / "m.ll", "--engine", wrapper, "--target", "riscv64")["run"]
        return iselwatch.results(run)[0]["outcome"]

    assert outcome() == "ok"
    script(other, 'grep -qs "@f(" "$TMPDIR/module.ll" && kill -SEGV $$; exec llc-19 "$@"')
    assert outcome() == "crash"


def reproduced(loaded, target):
    """The MIR from the command that a report shows."""
    flags = parse_target(target).under(shlex.split(loaded.identity.flags)).flags
    command = f"{loaded.identity.command} {shlex.join(flags)} -stop-after=finalize-isel -o - -"
    text = VECTOR.replace('"target-cpu"="x86-64" ', "")
    return subprocess.run(command, shell=True, input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("llc", "flags", "sign"),
    [
        ("llc-22", "-mcpu=znver4", "VPMULLDZ256rr"),
        ("llc-22", "--relocation-model pic", "MOV64rm"),
        ("llc-14 -opaque-pointers", "-mcpu haswell", "VPMULLDYrr"),
    ],
)
@pytest.mark.parametrize("way", ["given", "script", "response file"])
def test_an_engines_own_flags_beat_the_targets(tmp_path, llc, flags, sign, way):
    need(llc.split()[0])
    (tmp_path / "flags").write_text(flags)
    loaded = load_engine(
        {
            "given": f"{llc} {flags}",
            "script": script(tmp_path / "llc", f'exec {llc} {flags} "$@"'),
            "response file": f"{llc} @{tmp_path}/flags",
        }[way]
    )
    assert sign in select(VECTOR, loaded).opcodes("f")
    assert sign in reproduced(loaded, "x86_64")


def test_a_scripts_level_and_features_win(tmp_path):
    loaded = load_engine(script(tmp_path / "llc", 'exec llc-22 -O0 -mattr=-a "$@"'))
    text = "define i64 @f(ptr %p) {\n  %r = atomicrmw add ptr %p, i64 1 monotonic\n  ret i64 %r\n}\n"
    assert "__atomic_fetch_add_8" in select(text, loaded, "riscv64")["f"].listing.libcalls
    assert loaded.identity.flags == "-O0 -mattr=-a" and "-O2" not in loaded.command.argv


@pytest.mark.parametrize(
    ("text", "both"),
    [
        ('exec llc-22 -mtriple=aarch64-linux-gnu "$@"', "aarch64-linux-gnu.*x86_64-linux-gnu"),
        ('case "$*" in *x86-64*) set -- -mcpu=znver4 "$@";; esac; exec llc-22 "$@"', "znver4.*-mcpu=x86-64"),
    ],
)
def test_a_hidden_flag_that_cannot_win_is_refused(tmp_path, text, both):
    with pytest.raises(InputError, match=both):
        select(VECTOR, load_engine(script(tmp_path / "llc", text)))


@pytest.mark.parametrize("prefix", ["nice", "env X=1", f"taskset -c {min(os.sched_getaffinity(0))}"])
def test_a_command_before_llc(prefix):
    loaded = engine(f"{prefix} llc-22 -mattr=+avx2")
    assert (loaded.identity.flags, loaded.identity.command) == ("-O2 -mattr=+avx2", f"{prefix} llc-22 -O2")
    assert "VPMULLDYrr" in select(VECTOR, loaded).opcodes("f")


def test_an_llc_that_prefers_the_new_pass_manager(tmp_path):
    text = """case "$*" in
    --version) llc-22 --version | sed 's/version 22/version 23/';;
    *-enable-new-pm=false*) exec llc-22 "$@";;
    *) for word; do shift; case $word in -debug-pass=*|-time-trace*) ;; *) set -- "$@" "$word";; esac; done
       exec llc-22 "$@";;
    esac"""
    loaded = load_engine(script(tmp_path / "llc", text))
    assert select(plain_functions("f"), loaded)["f"].select_us is not None
    assert loaded.identity.flags == "-O2" and loaded.identity.command.endswith(" -enable-new-pm=false")


def test_a_script_that_would_miss_a_variable_is_refused(tmp_path, monkeypatch):
    chooser = script(tmp_path / "llc", 'exec ${CHOSEN_LLC:-llc-22} "$@"')
    monkeypatch.setenv("CHOSEN_LLC", need("llc-19"))
    with pytest.raises(InputError, match="env CHOSEN_LLC="):
        engine(chooser)
    assert engine(f"env CHOSEN_LLC=llc-19 {chooser}").identity.version.startswith("19")
