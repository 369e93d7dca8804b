"""One thing that can be asked of the service. Its route, its remote call and its local call come from it."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from sqlalchemy import Connection

from iselwatch_services.access.tokens import Scope
from iselwatch_services.fleet.context import Context
from iselwatch_services.store.database import Lock

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


class Backend(ABC):
    @abstractmethod
    def perform(self, operation: "Operation[..., R]", *arguments: Any) -> R: ...


@dataclass
class Operation(Generic[P, R]):
    """An attribute of a `Backend`, where it acts as a method.

    The handler takes what the path names, in its order, and then any of `query`, `request` (the body) and
    `idempotency_key`. Its annotations are the schemas, and its docstring is the route's description.
    """

    method: str
    path: str
    scope: Scope
    handler: Callable[Concatenate[Context, P], R]
    status: int = 200
    is_repeatable: bool = True  # whether doing it twice does no harm
    name: str = field(init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, backend: Backend, owner: type) -> Callable[P, R]:
        return partial(backend.perform, self)

    @cached_property
    def in_path(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """The types of the parameters after those of the path."""
        parameters = list(inspect.signature(self.handler).parameters.values())
        return {each.name: each.annotation for each in parameters[1 + len(self.in_path) :]}

    @cached_property
    def response(self) -> Any:
        return inspect.signature(self.handler).return_annotation


def get(
    path: str, query: Callable[Concatenate[Connection, P], R], scope: Scope = Scope.READ
) -> Operation[P, R]:
    @wraps(query)
    def handler(context: Context, /, *arguments: P.args, **named: P.kwargs) -> R:
        with context.db.read() as conn:
            return query(conn, *arguments, **named)

    return Operation("GET", path, scope, handler)


def planning(change: Callable[Concatenate[Connection, P], R]) -> Callable[Concatenate[Context, P], R]:
    @wraps(change)
    def handler(context: Context, /, *arguments: P.args, **named: P.kwargs) -> R:
        with context.db.write(Lock.PLANNING) as conn:
            return change(conn, *arguments, **named)

    return handler


def by_id(
    load: Callable[[Connection, int], T], query: Callable[Concatenate[Connection, T, P], R]
) -> Callable[Concatenate[Connection, int, P], R]:
    @wraps(query)
    def handler(conn: Connection, its_id: int, /, *arguments: P.args, **named: P.kwargs) -> R:
        return query(conn, load(conn, its_id), *arguments, **named)

    return handler
