"""A shard's rows before they are stored."""

import gc
import weakref

from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, ShardOutput, Signature
from iselwatch_services.results.writer import ShardRows


def test_rows_are_freed_without_the_cycle_collector():
    """A worker collects rarely, and would hold the listings of thousands of shards until then."""
    failure = Failure(Signature(Outcome.CRASH, "aarch64", "", "abort"), "abort", case=b"define")
    gc.disable()
    try:
        rows = weakref.ref(ShardRows(1, ShardOutput({0: failure}), {}))
        assert rows() is None
    finally:
        gc.enable()
