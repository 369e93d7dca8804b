"""API tokens. Only a digest is stored; with 256 random bits, a slow hash would add nothing."""

import hashlib
import secrets
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, func, insert, literal, select, update

from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Line
from iselwatch_services.store.database import now
from iselwatch_services.store.schema import UtcTime, tokens


class Scope(StrEnum):
    """Each includes those before it."""

    READ = "read"
    SUBMIT = "submit"
    ADMIN = "admin"

    def allows(self, needed: "Scope") -> bool:
        order = list(Scope)
        return order.index(self) >= order.index(needed)


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Line
    scope: Scope = Scope.SUBMIT


class Token(BaseModel):
    id: int
    name: str
    scope: Scope
    created_at: datetime
    revoked_at: datetime | None


class NewToken(Token):
    token: str


def create_token(conn: Connection, request: TokenRequest) -> NewToken:
    secret = f"isw_{secrets.token_urlsafe(32)}"
    created = insert(tokens).values(**dict(request), digest=_digest(secret), created_at=now())
    return NewToken(**conn.execute(created.returning(tokens)).one()._asdict(), token=secret)


def list_tokens(conn: Connection) -> list[Token]:
    return [Token(**row._asdict()) for row in conn.execute(select(tokens).order_by(tokens.c.id))]


def revoke_token(conn: Connection, token_id: int) -> None:
    revoked = update(tokens).values(revoked_at=func.coalesce(tokens.c.revoked_at, literal(now(), UtcTime)))
    if not conn.execute(revoked.where(tokens.c.id == token_id)).rowcount:
        raise NotFoundError(f"no token {token_id}")


def scope_of(conn: Connection, secret: str) -> Scope | None:
    scope = conn.scalar(
        select(tokens.c.scope).where(tokens.c.digest == _digest(secret), tokens.c.revoked_at.is_(None))
    )
    return Scope(scope) if scope else None


def name_of(conn: Connection, secret: str) -> str | None:
    name: str | None = conn.scalar(select(tokens.c.name).where(tokens.c.digest == _digest(secret)))
    return name


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
