"""Limits that apply unless a request names others. The command line reads them, so nothing is imported."""

TIMEOUT = 30
MEMORY_MIB = 4096

REDUCE_BUDGET = 120
REDUCE_TIMEOUT = 10
"""Shorter than a run's, because a hang has to be waited out twice."""
