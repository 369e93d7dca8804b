import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.targets import parse_target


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
