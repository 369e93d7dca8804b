"""Giving a model a field for each check."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from pydantic import BaseModel, create_model

M = TypeVar("M", bound=type[BaseModel])


def with_fields(fields: Iterable[tuple[str, Any, Any]]) -> Callable[[M], M]:
    """From each one's name, type and default."""

    def extend(model: M) -> M:
        added: dict[str, Any] = {name: (kind, default) for name, kind, default in fields}
        about: dict[str, Any] = {"__base__": model, "__module__": model.__module__, "__doc__": model.__doc__}
        return cast(M, create_model(model.__name__, **about, **added))

    return extend
