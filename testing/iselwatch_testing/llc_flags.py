"""Writes the list of flags that a RUN line may pass on, from what each llc says of its own.

PYTHONPATH=testing python -m iselwatch_testing.llc_flags llc-14 llc-15 llc-16 llc-19 llc-22
"""

import re
import subprocess
import sys
import textwrap
from collections import defaultdict

from iselwatch_services.llc_flags import LIST, only_prints

_OPTION = re.compile(r"^  --?([\w.+-]+)(?:\[?[= ]<([^>]*)>\S*)?.*? - (.*)", re.MULTILINE)
# A switch, a number or one of a fixed set of words. No such flag can name a file.
CLOSED_TYPES = {"", "int", "uint", "long", "ulong", "number", "N", "value"}
_REACHES_OUT = re.compile(
    r"\b(files?|plugins?|director(y|ies)|dot|dott?y|graphs?|windows?|view\w*|dump\w*|print\w*|display\w*|log"
    r"|json|yaml|stdout|stderr|statistics|remarks?|alias for|crash\w*|interactive|export|import)\b",
    re.IGNORECASE,
)
# Of passes that llc does not run, and of llc's own way of working.
_ELSEWHERE = re.compile(
    r"(polly|[amtn]san|hwasan|dfsan|sanitizer|tysan|pgo|memprof|sample|profile|icp|attributor|openmp|lto"
    r"|thinlto|wholeprogram|lowertypetests|import|instrprof|instr(ument)?-|ctx|sbvec|ml-|m?ir2vec|gcov|coro"
    r"|inline|inliner|cgscc|funcspec|hotcoldsplit|chr|dfa-[^i]|gvn|newgvn|dse|licm|slp|sroa|instcombine"
    r"|simplifycfg|unroll|unswitch|vplan|vector(ize|izer)|loop-(?!prefetch)|irce|jump-threading|matrix"
    r"|spp|rs4gc|scalar-evolution|scev|rename|alloc-token|opt-|compile-twice|save|codegen-data|cgdata"
    r"|version|help|color|cfg|callgraph|bitcode|profcheck|debug-counter|threads|track|trace|time|lint|write"
    r"|pragma|func-spec|simple-loop|preserve|discard|cs-profile|extract-blocks|indexed|mergefunc|ddg|da-)"
    r"|.*(new-pm|npm|pgso|memprof|-inlin(ing|er)|timing|timers|debuginfo|pgo|thinlto|unroll-and-jam|hot-cold)"
)


def declared(llc):
    """The types and descriptions of each flag, by name."""
    said = subprocess.run([llc, "--help-list-hidden"], capture_output=True, text=True, check=True).stdout
    found = defaultdict(list)
    for name, kind, description in _OPTION.findall(said):
        found[name].append((kind, description))
    return found


def _listed(programs):
    flags = defaultdict(list)
    for llc in programs:
        for name, forms in declared(llc).items():
            flags[name] += forms
    for name, forms in sorted(flags.items()):
        kinds, words = {kind for kind, _ in forms}, " ".join([name, *(text for _, text in forms)])
        is_excluded = only_prints(name) or _ELSEWHERE.match(name) or _REACHES_OUT.search(words)
        if kinds <= CLOSED_TYPES and len(name) > 2 and not is_excluded:
            yield name if "" in kinds else f"{name}="


if __name__ == "__main__":
    lines = textwrap.wrap(" ".join(_listed(sys.argv[1:])), 110, break_on_hyphens=False)
    LIST.write_text("\n".join([*lines, ""]))
