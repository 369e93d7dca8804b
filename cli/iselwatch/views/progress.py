"""Progress on stderr: a bar on a terminal, an occasional line in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from iselwatch_services.runs.models import Progress
from iselwatch_services.text import one_line

_UNITS = {
    "capturing": "files",
    "probing": "targets",
    "listing": "modules",
    "selecting": "functions",
    "confirming": "shards",
    "measuring": "shards",
}
_LOG_INTERVAL = 15


class ProgressDisplay:
    def __init__(self, *, on_server: bool) -> None:
        self._on_server = on_server
        # Without a refresh thread, because the pool forks while this is shown.
        self._bar = Bar(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[detail]}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", detail="")
        self._is_terminal = sys.stderr.isatty()
        self._stage: tuple[str, list[str]] = ("", [])
        self._since = self._logged = 0.0
        self._done_at_start = 0

    def __enter__(self) -> Self:
        if self._is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            self._bar.stop()

    def __call__(self, progress: Progress) -> None:
        if progress.stage not in _UNITS:
            return
        now = time.monotonic()
        waiting_for = progress.waiting_for if self._on_server else []
        if (progress.stage, waiting_for) != self._stage:
            self._stage, self._since, self._done_at_start = (progress.stage, waiting_for), now, progress.done
            self._logged = now - _LOG_INTERVAL
        detail = f"{progress.done:,}/{progress.total:,} {_UNITS[progress.stage]}"
        if progress.reused:
            detail += f" ({progress.reused:,} reused)"
        if waiting_for:
            detail += f", waiting: no worker offers {one_line(', '.join(waiting_for))}"
        elif progress.done > self._done_at_start:
            left = (
                (now - self._since) * (progress.total - progress.done) / (progress.done - self._done_at_start)
            )
            detail += f", ETA {timedelta(seconds=round(left))}"
        if self._is_terminal:
            self._bar.update(
                self._task,
                description=progress.stage,
                completed=progress.done,
                total=progress.total,
                detail=detail,
                refresh=True,
            )
        elif now - self._logged >= _LOG_INTERVAL:
            self._logged = now
            print(f"{progress.stage}: {detail}", file=sys.stderr, flush=True)
