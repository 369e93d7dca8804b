import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.targets import Target, parse_target
from iselwatch_services.triples import check_triple


def test_empty_parts_are_left_to_the_engine():
    target = parse_target("riscv64-linux-gnu::+m,-c::pic")
    assert target.flags == ["-mtriple=riscv64-linux-gnu", "-mattr=+m,-c", "-relocation-model=pic"]


def test_a_preset_equals_its_spelled_out_form():
    assert parse_target("riscv64") == parse_target("riscv64-linux-gnu::+m,+a,+f,+d:lp64d:static")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-load=x",
        "x86_64 -o x",
        "x86_64:-load",
        "x86_64::avx",
        "x86_64::+a -o",
        "x86_64:::@file",
        "x86_64::::x",
        "x86_64\n",
        "a:::::",
        "x86_64:native",
    ],
)
def test_no_part_can_carry_a_flag(text):
    with pytest.raises(InputError):
        parse_target(text)


def test_a_preset_is_extended():
    assert parse_target("riscv64::+zba").spec == "riscv64-linux-gnu::+m,+a,+f,+d,+zba:lp64d:static"
    assert parse_target("x86_64:znver4:::pic").spec == "x86_64-linux-gnu:znver4:::pic"
    assert Target.of("riscv64::+zba").flags == ["-mtriple=riscv64", "-mattr=+zba"]  # as it was once stored


@pytest.mark.parametrize(
    ("triple", "meant"),
    [
        ("x86_64-widnows", "windows"),
        ("x86_64-widnows-msvc", "windows"),
        ("x86_64-Windows-MSVC", "windows"),
        ("x86_64-pc-windows-MSVC", "msvc"),
        ("aarch64-aple-macosx14", "apple"),
        ("armv7-linux-gnueabifh", "gnueabi"),
    ],
)
def test_a_word_that_llvm_would_ignore_is_refused(triple, meant):
    with pytest.raises(InputError, match=f"did you mean '{meant}"):
        check_triple(triple)


def test_real_triples_pass():
    for triple in [
        "bpfel",
        "x86_64-redhat-linux",
        "x86_64-w64-mingw32",
        "arm64-apple-ios17.0-simulator",
        "wasm32-wasip1",
        "x86_64-pc-windows-msvc19.29",
        "aarch64-linux-android21",
        "amdgcn--amdpal",
        "amdgpu9.00-amd-amdhsa",
        "riscv32-esp-elf",
        "thumbv7em-none-eabihf",
        "x86_64-sie-ps5",
        "powerpc-ibm-aix7.2.0.0",
        "x86_64-alpine-linux-musl",
    ]:
        check_triple(triple)
