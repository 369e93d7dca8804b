"""iselwatch's Python interface: `Client`, `Reports`, and the errors that they raise."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iselwatch.client import Client
    from iselwatch.reports import Reports
    from iselwatch_services.errors import InputError, IselwatchError, UnavailableError

__all__ = ["Client", "InputError", "IselwatchError", "Reports", "UnavailableError"]
_HOMES = {"Client": "iselwatch.client", "Reports": "iselwatch.reports"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "iselwatch_services.errors")), name)
