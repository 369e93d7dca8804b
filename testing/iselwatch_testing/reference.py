"""Loading hand-written IR into the reference interpreter."""

from functools import cache

from iselwatch_engine.ir.reader import normalize, warm
from iselwatch_workers.checks.execute.reference import Program

LITTLE = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
BIG = "E-m:e-i64:64-i128:128-n32:64-S128"
NARROW = "e-m:e-p:32:32-i64:64-n32-S128"


_warm_once = cache(warm)


def load(text, layout=LITTLE, triple="", flags=()):
    _warm_once()
    return Program(normalize(text.encode(), "test.ll", layout), triple, flags)
