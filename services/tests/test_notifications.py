"""What a server tells, and how often."""

import pytest
from sqlalchemy import update

from iselwatch_services.errors import InputError
from iselwatch_services.fleet.context import Context
from iselwatch_services.notifications.sending import Notifier
from iselwatch_services.settings import Settings
from iselwatch_services.signatures.edits import SignatureChange, change_signature
from iselwatch_services.store.database import now
from iselwatch_services.store.ownership_schema import outbox
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.histories import add_run
from iselwatch_testing.webhook import Webhook


def test_a_signature_is_told_when_it_comes_and_when_it_comes_back(db_url):
    db = open_database(db_url)
    with Webhook() as hook:
        settings = Settings(notify=hook.address, public_url="https://isel.example.org/")
        servers = [Notifier(db, settings), Notifier(db, settings)]

        def night(number, *signatures):
            add_run(db, f"n{number}", {"a": dict.fromkeys(signatures, 2)}, release=str(number))
            for server in servers:
                server()
            return [hook.messages.pop()["message"] for _ in hook.messages[:]]

        assert night(1, "old") == []
        assert night(2, "old", "x") == ["new signature x: 2 x crash on a: x\nhttps://isel.example.org/runs/2"]
        assert night(2, "old", "x") == night(3, "old", "x") == night(4) == []
        change_signature(
            Context(db, settings), "old", SignatureChange(mute_until=now().date(), reason="filed")
        )
        change_signature(Context(db, settings), "x", SignatureChange(owner="<!channel> @here"))
        [told] = night(5, "old", "x")
        assert told.startswith("back again x, owner <\u200b!channel> @\u200bhere") and "old" not in told


def test_a_message_waits_for_an_address_that_is_away_and_others_get_it_once(sqlite_url):
    db = open_database(sqlite_url)
    add_run(db, "n1", release="1")
    add_run(db, "n2", {"a": {"x": 1}}, release="2")
    with Webhook() as away, Webhook() as there:
        settings, away.status = Settings(notify=f"{away.address}, {there.address}"), 503
        Notifier(db, settings)()
        assert (len(away.messages), len(there.messages)) == (0, 1)
        away.status = 200
        for _ in range(2):
            with db.write() as conn:
                conn.execute(update(outbox).values(due_at=now()))
            Notifier(db, settings)()
        assert away.messages == there.messages and len(there.messages) == 1


def test_a_mistyped_address_is_refused_without_its_secret(sqlite_url, caplog):
    with pytest.raises(InputError, match="address 1 is not a URL") as refusal:
        Notifier(open_database(sqlite_url), Settings(notify="slak://secret"))
    assert "secret" not in str(refusal.value) + caplog.text
