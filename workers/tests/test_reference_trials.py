"""The reference allows what LLVM 22's code and its constant folder really do."""

import pytest

from iselwatch_testing.reference import BIG
from iselwatch_testing.reference_trials import PLATFORMS, Tally, against_code, against_folder


def check(tally):
    assert not tally.refused, tally.refused[0]
    # A reference that left everything open would refuse nothing too.
    assert tally.exact > tally.results / 2 > 300


@pytest.mark.parametrize("platform", ["x86_64", "aarch64", "aarch64_be", "armv8"])
def test_compiled_code_is_allowed(platform, tmp_path):
    tally = Tally()
    against_code(PLATFORMS[platform], 1, 25, 6, tmp_path, tally)
    check(tally)


def test_folded_constants_are_allowed():
    tally = Tally()
    against_folder(BIG, 1, 50, 4, tally)
    check(tally)
