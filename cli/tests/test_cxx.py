"""C++ as users read it, through a server on PostgreSQL and locally on SQLite."""

import subprocess

import pytest

from iselwatch import Client
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Stack

pytestmark = pytest.mark.xdist_group("cxx")
HEADER = """namespace ns {
template <class T> [[gnu::noinline]] T scale(T a) { return a * FACTOR; }
}
"""
SOURCE = """#include "h.h"
namespace ns { int NAME(char *p) { return scale<int>(*p); } }
namespace ns { int NAME(char *p, int *) { return *p; } }
"""
SCALE = "int ns::scale<int>(int)"
COMPARE = ("--base=llc-22", "--head=llc-22", "--target=module", "--no-execute")


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """`scale` is in each module, and grows."""
    folder = tmp_path_factory.mktemp("cxx")
    (folder / "h.h").write_text(HEADER)
    (folder / "s.cpp").write_text(SOURCE)
    for side, factor, names in (("old", 1, "abc"), ("new", 12345, "abcd")):
        (folder / side).mkdir()
        for name in names:
            flags = [
                "-O2",
                "-gline-tables-only",
                "--target=x86_64-linux-gnu",
                f"-DFACTOR={factor}",
                f"-DNAME={name}",
            ]
            command = [need("clang++-19"), *flags, "-c", "-emit-llvm", "s.cpp", "-o", f"{side}/{name}.bc"]
            subprocess.run(command, cwd=folder, check=True)
    return folder / "old", folder / "new"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres, corpora):
    engines = [f"--engine=llc-22={need('llc-22')}"]
    with Stack(tmp_path_factory.mktemp("server"), postgres.new_database(), None, engines) as stack:
        stack.client = Client(stack.url, stack.token)
        old, new = map(stack.client.upload, corpora)
        stack.client.compare(
            new, base_corpus=old, base="llc-22", head="llc-22", targets=["module"], execute=False
        )
        yield stack
        stack.client.close()


@pytest.fixture(scope="module", params=["local", "server"])
def compared(request, tmp_path_factory, corpora):
    if request.param == "server":
        return ForkedIselwatch(**request.getfixturevalue("stack").client_settings)
    iselwatch = ForkedIselwatch(db=f"sqlite:///{tmp_path_factory.mktemp('store')}/iselwatch.db")
    iselwatch("compare", corpora[1], "--base-path", corpora[0], *COMPARE)
    return iselwatch


def test_an_inline_function_is_counted_in_each_module_and_weighed_once(compared):
    report = compared.json("report", 1)
    [target], [size] = report["targets"], report["sizes"]
    [hurt] = target["most_hurt"]
    assert (report["counts"]["changed"], report["repeats"], target["hurt"]["functions"]) == (3, 2, 1)
    assert (hurt["demangled"], hurt["source"], hurt["modules"]) == (SCALE, "h.h:2", 3)
    assert (size["functions"], size["head_bytes"] - size["base_bytes"]) == (
        7,
        hurt["head_bytes"] - hurt["base_bytes"],
    )
    lines = compared("changes", 1, "--change=changed").stdout.splitlines()
    assert [line.partition(" [")[0] for line in lines] == [f"a.bc {SCALE} at h.h:2 in 3 modules"]
    assert [line["modules"] for line in compared.json("changes", 1, "--function=ns::scale")] == [3, 3, 3, 1]


def test_functions_are_found_by_demangled_name_or_glob(compared):
    def found(name, *more):
        return [row["demangled"] for row in compared.results(1, "--function", name, *more)]

    assert found("ns::a(char*)") == ["ns::a(char*)"]
    assert found("a") == ["ns::a(char*)", "ns::a(char*, int*)"]
    assert found("ns::[!a]*int*)", "--module=[ab].*") == ["ns::b(char*, int*)"]
    nothing = compared("results", 1, "--function=NS::*")
    assert (nothing.stdout, nothing.stderr) == (
        "",
        "iselwatch: no result of run 1 matches --function 'NS::*'\n",
    )


def test_every_format_and_page_reads_as_the_source_does(stack):
    escaped = "int ns::scale&lt;int&gt;(int)"
    for address, name in {
        "/comparisons/1": escaped,
        "/comparisons/1/report.md": SCALE,
        "/comparisons/1/report.xml": escaped,
        "/comparisons/1/changes?function=*scale*": escaped,
        "/runs/1/functions?q=NS::sc*int": escaped,
        "/runs/1/targets": escaped,
        "/reports/slowest.csv?run=1": SCALE,
        "/runs/2/function?module=a.bc&name=_ZN2ns5scaleIiEET_S1_": escaped,
    }.items():
        page = stack.http.get(address).text
        assert name in page and "h.h:2" in page, address


def test_pages_of_changes_end_with_what_one_side_lacks(stack):
    lines = stack.client.changes(1, fold=True, limit=1)
    assert list(lines.module) == ["a.bc", *["d.bc"] * 3] and list(lines.only_in[1:]) == ["head"] * 3


def test_a_bisection_takes_a_demangled_name(stack, corpora):
    found = stack.client.bisect(
        corpora[0] / "a.bc", function="ns::a(char*)", engines=["llc-22"], target="x86_64", execute=False
    )
    assert found.finding == "good"
