"""API tokens. Only a digest is stored; with 256 random bits, a slow hash would add nothing."""

import hashlib
import secrets
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, insert, select, update

from iselwatch_services.errors import NotFoundError
from iselwatch_services.store.database import Database, now
from iselwatch_services.store.schema import tokens
from iselwatch_services.text import Line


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


def create_token(db: Database, request: TokenRequest) -> NewToken:
    secret = f"isw_{secrets.token_urlsafe(32)}"
    with db.write() as conn:
        row = conn.execute(
            insert(tokens).values(**dict(request), digest=_digest(secret), created_at=now()).returning(tokens)
        ).one()
    return NewToken(**row._asdict(), token=secret)


def list_tokens(conn: Connection) -> list[Token]:
    return [Token(**row._asdict()) for row in conn.execute(select(tokens).order_by(tokens.c.id))]


def revoke_token(db: Database, token_id: int) -> None:
    with db.write() as conn:
        if conn.scalar(select(tokens.c.id).where(tokens.c.id == token_id)) is None:
            raise NotFoundError(f"no token {token_id}")
        conn.execute(
            update(tokens)
            .where(tokens.c.id == token_id, tokens.c.revoked_at.is_(None))
            .values(revoked_at=now())
        )


def scope_of(conn: Connection, secret: str) -> Scope | None:
    scope = conn.scalar(
        select(tokens.c.scope).where(tokens.c.digest == _digest(secret), tokens.c.revoked_at.is_(None))
    )
    return Scope(scope) if scope else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
