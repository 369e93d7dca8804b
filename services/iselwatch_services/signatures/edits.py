"""Giving a signature an owner, a link or a mute, and the record of who did."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from sqlalchemy import Connection, delete, exists, func, insert, select, update

from iselwatch_services.errors import InputError, NotFoundError
from iselwatch_services.fleet.context import Context
from iselwatch_services.paging import Phrase
from iselwatch_services.signatures.catalog import SignatureInfo, load_signatures
from iselwatch_services.signatures.narrowing import Narrowed, Reason
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.database import Lock, now
from iselwatch_services.store.ownership_schema import mutes, signature_edits, signature_owners
from iselwatch_services.text import one_line

_NAMES_SOMETHING = re.compile(r"(?![*?@/.]*(?:\.ll|\.bc)?$)")


class SignatureChange(Narrowed):
    """What is left out stays as it is. `function`, `module` and `target` are globs that narrow the mute."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    owner: Phrase | None = Field(None, max_length=200, description="Empty for nobody.")
    link: Phrase | None = Field(None, max_length=2000, description="Empty for none.")
    mute_until: date | None = Field(None, description="The last day, in UTC. It replaces a mute as narrow.")
    reason: Reason | None = None
    unmute: bool = Field(False, description="End the mute that is narrowed so, or else all.")

    @field_validator("owner")
    @classmethod
    def _on_one_line(cls, owner: str | None) -> str | None:
        if owner and one_line(owner) != owner:
            raise ValueError("must be one line, without control characters")
        return owner

    @field_validator("link")
    @classmethod
    def _on_the_web(cls, link: str | None) -> str | None:
        if link and not re.fullmatch(r"(?i)https?://[^\s\x00-\x1f]+", link):
            raise ValueError("must start with http:// or https://, and hold no space")
        return link

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.mute_until) != bool(self.reason):
            raise ValueError("a mute needs both a reason and a last day")
        if self.mute_until and self.unmute:
            raise ValueError("either mute or unmute")
        if self.mute_until and self.mute_until < now().date():
            raise ValueError(f"{self.mute_until} has passed, so the mute would do nothing")
        if not (self.mute_until or self.unmute):
            if self.globs:
                raise ValueError("only a mute can be narrowed; an owner and a link are the whole signature's")
            if self.owner is None and self.link is None:
                raise ValueError("give an owner, a link or a mute")
        return self


class Edit(BaseModel):
    by: str = Field(description="A token's name, or else the user who ran the command.")
    at: datetime
    action: str


class SignatureRecord(SignatureInfo):
    edits: list[Edit] = Field(description="The oldest first.")


def get_signature(conn: Connection, signature: str) -> SignatureRecord:
    """With its owner, its mutes, and who changed them when."""
    about = load_signatures(conn, [signature]).get(signature)
    if about is None:
        raise NotFoundError(f"no signature {signature}")
    rows = conn.execute(select(signature_edits).filter_by(signature=signature).order_by(signature_edits.c.id))
    return SignatureRecord(**dict(about), edits=[Edit(**row._asdict()) for row in rows])


def list_owned(conn: Connection) -> list[SignatureInfo]:
    """The signatures that have an owner, a link or a mute, the last edited first."""
    key = signature_edits.c.signature
    keys = conn.scalars(select(key).group_by(key).order_by(func.max(signature_edits.c.id).desc())).all()
    found = load_signatures(conn, keys)
    return [about for key in keys if (about := found[key]).owner or about.link or about.mutes]


def edited_since(conn: Connection, moment: datetime) -> bool:
    """Or a mute has ended by itself."""
    has_ended = exists().where(mutes.c.until >= moment.date(), mutes.c.until < now().date())
    return bool(conn.scalar(select(has_ended | exists().where(signature_edits.c.at > moment))))


def change_signature(context: Context, signature: str, request: SignatureChange) -> SignatureRecord:
    """A mute excuses the new failures of comparisons that end after it."""
    # Pruning holds this lock while it deletes the signatures that nobody has edited.
    with context.db.write(Lock.CONTENT) as conn:
        before = get_signature(conn, signature)
        stamp = {"signature": signature, "by": context.actor, "at": now()}
        for action in [*_assign(conn, before, request), *_mute(conn, before, request, stamp)]:
            conn.execute(insert(signature_edits).values(**stamp, action=action))
        return get_signature(conn, signature)


def _assign(conn: Connection, before: SignatureInfo, change: SignatureChange) -> Iterator[str]:
    for name in ("owner", "link"):
        if (value := getattr(change, name)) not in (None, getattr(before, name) or ""):
            conn.execute(insert_or_ignore(conn, signature_owners).values(signature=before.signature))
            conn.execute(
                update(signature_owners).filter_by(signature=before.signature).values({name: value or None})
            )
            yield f"set the {name} to {value}" if value else f"removed the {name}"


def _mute(
    conn: Connection, before: SignatureInfo, change: SignatureChange, stamp: dict[str, object]
) -> Iterator[str]:
    globs = {name: getattr(change, name) for name in Narrowed.model_fields}
    alike = [mute for mute in before.mutes if mute.globs == change.globs]
    ours = delete(mutes).filter_by(signature=before.signature)
    if change.unmute:
        if change.globs and not alike:
            raise NotFoundError(f"signature {before.signature} has no mute that is narrowed so")
        conn.execute(ours.filter_by(**globs) if change.globs else ours)
        for mute in alike if change.globs else before.mutes:
            yield "ended the mute" + f" for {mute.scope}" * bool(mute.globs)
    elif change.mute_until and not any(
        (m.until, m.reason) == (change.mute_until, change.reason) for m in alike
    ):
        if before.vague and not any(map(_NAMES_SOMETHING.match, change.globs.values())):
            raise InputError(
                f"signature {before.signature} is vague, so muting all of it would hide other faults; "
                "narrow the mute to a function, a module or a target"
            )
        conn.execute(ours.filter_by(**globs))
        conn.execute(insert(mutes).values(**stamp, **globs, reason=change.reason, until=change.mute_until))
        scope = f" for {change.scope}" * bool(change.globs)
        yield f"muted it{scope} until {change.mute_until}: {change.reason}"
