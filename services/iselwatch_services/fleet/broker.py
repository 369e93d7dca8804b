"""Whether the broker answers, as of a moment ago: a page must not wait for one that is frozen."""

from collections.abc import Callable
from datetime import datetime

from iselwatch_services.store.database import now


class BrokerWatch:
    SECONDS = 1

    def __init__(self, is_up: Callable[[], bool]) -> None:
        self._is_up = is_up
        self.down_since: datetime | None = None

    def look(self) -> None:
        self.down_since = None if self._is_up() else self.down_since or now()
