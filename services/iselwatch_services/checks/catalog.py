"""Every check. Flags, requests, the policy, reports and workers all take theirs from here."""

from typing import Any

from iselwatch_services.checks.check import Check
from iselwatch_services.checks.cycles.check import CYCLES
from iselwatch_services.checks.execute.check import EXECUTE
from iselwatch_services.checks.timing.check import TIMING

CHECKS: list[Check[Any, Any]] = [EXECUTE, CYCLES, TIMING]
