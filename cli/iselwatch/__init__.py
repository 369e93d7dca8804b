"""iselwatch's Python interface: `Client` and the errors that it raises."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iselwatch.client import Client
    from iselwatch_services.errors import InputError, IselwatchError, UnavailableError

__all__ = ["Client", "InputError", "IselwatchError", "UnavailableError"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        importlib.import_module("iselwatch.client" if name == "Client" else "iselwatch_services.errors"), name
    )
