"""A store in which five llc releases have selected the same corpus, served once for all tests of reports."""

import shutil
from pathlib import Path

import pytest

from iselwatch import Client
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Stack

CASES = Path(__file__).resolve().parents[2] / "examples" / "cases"
ORDER = ["llc-14", "llc-15", "llc-16", "llc-19", "llc-22"]
ARRIVAL = ["llc-19", "llc-14", "llc-22", "llc-16", "llc-15"]
TARGETS = ["x86_64", "aarch64"]
HOSTILE = "=1+1|`<img src=x onerror=alert(1)>@octocat"
_MODULES = ["failures/mixed.ll", "upgrades/aarch64-bf16-scalar.ll", "upgrades/aarch64-abs-diff-loop.ll"]
_MODULES.append("failures/frem-ppcf128.ll")  # fails from LLVM 22 on
_HOSTILE_IR = f"""
define i32 @"{HOSTILE}"(i32 %a) {{
  call void asm sideeffect "</pre><script>alert(1)</script>", ""()
  ret i32 %a
}}
define fp128 @quad(fp128 %a) {{
  %r = fmul fp128 %a, %a
  ret fp128 %r
}}
"""


@pytest.fixture(scope="session")
def releases(tmp_path_factory, postgres):
    """A `Stack` with `client`, `runs` by engine, and the `report` from llc-19 to llc-22."""
    folder = tmp_path_factory.mktemp("releases")
    corpus = folder / "corpus"
    corpus.mkdir()
    for module in _MODULES:
        shutil.copy(CASES / module, corpus)
    (corpus / "<b>&odd.ll").write_text(_HOSTILE_IR)
    engines = [word for name in ORDER for word in ("--engine", f"{name}={need(name)}")]
    url = postgres.new_database()
    with (
        Stack(folder, url, serve_arguments=[*engines, "-j", 2], auto_reduce="false") as stack,
        Client(stack.url, stack.token) as client,
    ):
        stack.client, stack.db_url, stack.corpus = client, url, corpus
        stored = client.upload(corpus, name="cases")
        stack.runs = {name: client.run(stored, engine=name, targets=TARGETS).run for name in ARRIVAL}
        stack.report = client.compare(base=stack.runs["llc-19"], head=stack.runs["llc-22"])
        yield stack
