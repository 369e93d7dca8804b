"""An llc that is forked from a launcher gives what the program gives, or is not forked."""

import mmap
import random
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from iselwatch_services.settings import MIB
from iselwatch_services.targets import PRESETS, parse_target
from iselwatch_testing.engines import faulty_llc
from iselwatch_testing.shards import CASES, engine
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import load_engine
from iselwatch_workers.sandbox import huge_pages
from iselwatch_workers.sandbox.process import Sandboxes


@pytest.fixture
def sandboxes():
    with closing(Sandboxes()) as opened:
        yield opened


@pytest.mark.parametrize("spec", ["llc-15", "llc-19", "llc-22", "llc-22 -global-isel -global-isel-abort=0"])
def test_code_and_failures_are_the_programs(sandboxes, spec):
    def seen(attempt):
        listings = {name: result.listing for name, result in attempt.selected.items()}
        return listings, {name: failure.signature for name, failure in attempt.failures.items()}

    assert sandboxes.preload(engine(spec).image)
    modules = [
        (CASES / name).read_bytes() for name in ("failures/mixed.ll", "upgrades/mips-msa-wide-compare.ll")
    ]
    for target in map(parse_target, PRESETS):
        driver = Driver(engine(spec), target, Limits(30, 4096), sandboxes)
        for module in modules:
            forked, started = (
                seen(driver.select(module, watched=False, preloaded=way)) for way in (True, False)
            )
            assert forked == started
            assert any(forked)


def test_a_busy_llc_moves_to_huge_pages_and_selects_the_same(sandboxes):
    llc = engine("llc-22")
    driver = Driver(llc, parse_target("aarch64"), Limits(30, 4096), sandboxes)
    module = (CASES / "upgrades/mips-msa-wide-compare.ll").read_bytes()

    def listings():
        selected = driver.select(module, watched=False, preloaded=True).selected
        return {name: result.listing for name, result in selected.items()}

    before = listings()
    hosts = [sandboxes.preload(llc.image) for _ in range(60)]
    assert not hosts[0].on_huge_pages
    assert hosts[-1].on_huge_pages == huge_pages.are_offered()
    assert before and listings() == before


def test_moved_pages_keep_their_content_and_leave_the_file(tmp_path):
    def mappings():
        return [line for line in Path("/proc/self/maps").read_bytes().splitlines() if bytes(file) in line]

    def size(line):
        start, end = (int(address, 16) for address in line.split()[0].split(b"-"))
        return end - start

    file, content = tmp_path / "library", random.Random(1).randbytes(7 * MIB)
    file.write_bytes(content)
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapped:
        huge_pages.move(mappings())
        assert mapped[:] == content
        assert sum(map(size, mappings())) <= 3 * MIB or not huge_pages.are_offered()


def test_scripts_and_programs_at_a_fixed_address_are_executed(tmp_path):
    assert load_engine(faulty_llc(tmp_path / "llc", "")).image is None
    assert engine("llc-14").image is None


def test_an_image_that_would_get_another_libllvm_is_executed(sandboxes):
    assert (
        sandboxes.preload(replace(engine("llc-22").image, libraries=engine("llc-19").image.libraries)) is None
    )


def test_a_library_beside_the_program_is_preferred_to_the_systems(sandboxes, tmp_path):
    image = engine("llc-22").image
    (library,) = image.libraries
    for folder, file in (("bin", image.program), ("lib", library)):
        (tmp_path / folder).mkdir()
        shutil.copy(file, tmp_path / folder)
    moved = load_engine(str(next((tmp_path / "bin").iterdir()))).image
    assert moved.libraries[0].startswith(str(tmp_path))
    assert sandboxes.preload(moved)
    shutil.rmtree(tmp_path)
