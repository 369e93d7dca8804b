"""What people say of a signature: whose it is, where it is tracked, and until when it is muted."""

from collections import defaultdict
from datetime import date, datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, select

from iselwatch_services.results.functions import NamedFunction
from iselwatch_services.signatures.narrowing import Narrowed
from iselwatch_services.store.database import now
from iselwatch_services.store.ownership_schema import mutes, signature_owners


class Mute(Narrowed):
    model_config = ConfigDict(frozen=True)

    reason: str
    until: date = Field(description="Its last day, in UTC.")
    by: str
    at: datetime


class Ownership(BaseModel):
    owner: str | None = None
    link: str | None = None
    mutes: list[Mute] = Field([], description="Those that have not ended.")

    def mute_for(self, it: NamedFunction) -> Mute | None:
        return next(
            (m for m in self.mutes if m.covers(it.module, it.function, it.target, it.demangled)), None
        )

    @property
    def muted_until(self) -> str | None:
        """For a column."""
        if not self.mutes:
            return None
        widest = max(self.mutes, key=lambda mute: (not mute.globs, mute.until))
        return f"{widest.until}{' in part' * bool(widest.globs)}"


def load_ownership(conn: Connection) -> defaultdict[str, Ownership]:
    """By signature. People write these by hand, so there are few."""
    found: defaultdict[str, Ownership] = defaultdict(Ownership)
    for row in conn.execute(select(signature_owners)):
        found[row.signature] = Ownership(owner=row.owner, link=row.link)
    for row in conn.execute(select(mutes).where(mutes.c.until >= now().date()).order_by(mutes.c.id)):
        found[row.signature].mutes.append(Mute(**row._asdict()))
    return found
