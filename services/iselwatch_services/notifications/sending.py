"""Sending messages through Apprise. They wait in the store until their address has taken them."""

import hashlib
import logging
import re
from datetime import timedelta

from apprise import Apprise, NotifyFormat
from sqlalchemy import delete, insert, select, update

from iselwatch_services.errors import InputError
from iselwatch_services.notifications.topics import has_news, take_news
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database, Lock, now
from iselwatch_services.store.ownership_schema import outbox
from iselwatch_services.text import one_line

log = logging.getLogger(__name__)
ATTEMPTS = 15  # the pause doubles, so the last is a day after the first
_FIRST_PAUSE, _SENDING = timedelta(seconds=5), timedelta(minutes=10)
_MENTION = re.compile(r"(?<=<)(?=[!@#]|\w+:)|(?<=@)(?=\w)")


class Notifier:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._site = db, settings.public_url
        logging.getLogger("apprise").setLevel(logging.CRITICAL)  # it would print a mistyped secret
        self._addresses: dict[str, Apprise] = {}
        for number, address in enumerate(re.split(r",?\s+|,(?=\w+://)", settings.notify), 1):
            sender = self._addresses[hashlib.sha256(address.encode()).hexdigest()] = Apprise()
            if not sender.add(address):
                hint = "; a webhook is json:// or jsons://" * address.startswith("http")
                raise InputError(f"ISELWATCH_NOTIFY: address {number} is not a URL that Apprise knows{hint}")

    def __call__(self) -> None:
        self._collect()
        with self._db.read() as conn:
            due = select(outbox).where(outbox.c.due_at <= now(), outbox.c.address.in_(self._addresses))
            waiting = conn.execute(due.order_by(outbox.c.id)).all()
        for message in waiting:
            with self._db.write() as conn:  # of several servers, one takes it
                taken = update(outbox).filter_by(id=message.id, attempt=message.attempt)
                if not conn.execute(
                    taken.values(attempt=message.attempt + 1, due_at=now() + _SENDING)
                ).rowcount:
                    continue
            sender = self._addresses[message.address]
            is_sent = sender.notify(message.body, message.title, body_format=NotifyFormat.TEXT)
            if not is_sent:
                number = list(self._addresses).index(message.address) + 1
                log.warning(
                    "address %d took no message, in attempt %d of %d", number, message.attempt + 1, ATTEMPTS
                )
            with self._db.write() as conn:
                if is_sent or message.attempt + 1 >= ATTEMPTS:
                    conn.execute(delete(outbox).filter_by(id=message.id))
                else:
                    later = now() + _FIRST_PAUSE * 2**message.attempt
                    conn.execute(update(outbox).filter_by(id=message.id).values(due_at=later))

    def _collect(self) -> None:
        with self._db.read() as conn:
            if not has_news(conn):
                return
        with self._db.write(Lock.PLANNING) as conn:
            for message in take_news(conn):
                text = {
                    "title": _inert(one_line(message.title)[:250]),
                    "body": _inert(message.body(self._site)),
                }
                rows = [{**text, "address": address} for address in self._addresses]
                conn.execute(insert(outbox).values(attempt=0, due_at=now()), rows)


def _inert(text: str) -> str:
    """A chat would take some names for a mention or a link. A space without width prevents that."""
    return _MENTION.sub("\u200b", text)
