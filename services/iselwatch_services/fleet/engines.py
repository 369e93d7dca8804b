"""Engines as the store knows them: by digest, under whatever names runs and workers gave them."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from iselwatch_services.errors import ConflictError, NotFoundError
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.database import clock, now
from iselwatch_services.store.schema import engines, runs, worker_engines, workers

EngineKind = Literal["llc", "bundled", "builtin"]
SHORT_DIGEST = 12
_OF_TARGET = re.compile(r"--?(mcpu|mattr|mtriple|target-abi|relocation-model)(=.*)?")


@dataclass(frozen=True)
class EngineIdentity:
    name: str
    digest: str
    kind: EngineKind
    version: str
    flags: str
    command: str  # as a shell would take it; for reproducers only

    @property
    def spec(self) -> str:
        """[NAME=]COMMAND, which `--engine` takes on a machine that has the build, and a server knows."""
        words, flags = shlex.split(self.command), shlex.split(self.flags)
        if self.kind != "llc" and words[0] == {"builtin": "iselwatch-llc"}.get(
            self.kind, "iselwatch-bundled"
        ):
            words[0] = self.kind
        for flag, following in zip(flags, [*flags[1:], ""], strict=False):  # `command` leaves these out
            if (found := _OF_TARGET.fullmatch(flag)) and flag not in words:
                words.append(flag if found[2] else f"{flag}={following}")
        command = shlex.join(word for word in words if word != "-O2")
        is_named = self.name != command and re.fullmatch(r"[^\s=/]+", self.name)
        return f"{self.name}={command}" if is_named else command


class EngineInfo(BaseModel):
    name: str
    digest: str
    kind: EngineKind
    version: str
    flags: str
    command: str
    workers: int
    runs: int

    def identity(self) -> EngineIdentity:
        return EngineIdentity(self.name, self.digest, self.kind, self.version, self.flags, self.command)


def register_engine(conn: Connection, engine: EngineIdentity) -> int:
    known = select(engines.c.id).where(engines.c.digest == engine.digest)
    if conn.scalar(known) is None:
        conn.execute(
            insert_or_ignore(conn, engines).values(
                digest=engine.digest,
                kind=engine.kind,
                version=engine.version,
                flags=engine.flags,
                created_at=now(),
            )
        )
    return int(conn.execute(known).scalar_one())


def list_engines(conn: Connection) -> list[EngineInfo]:
    """Every name under which a live worker offers an engine or a stored run used one."""
    about = (engines.c.digest, engines.c.kind, engines.c.version, engines.c.flags)
    used = (
        select(runs.c.engine_name, *about, func.max(runs.c.engine_command), func.count())
        .join_from(runs, engines)
        .group_by(runs.c.engine_name, *about)
    )
    offered = (
        select(worker_engines.c.name, *about, func.max(worker_engines.c.command), func.count())
        .join_from(worker_engines, engines)
        .join(workers)
        .where(workers.c.alive_until > clock(conn), ~workers.c.private)
        .group_by(worker_engines.c.name, *about)
    )
    found: dict[tuple[str, str], EngineInfo] = {}
    for counter, query in (("workers", offered), ("runs", used)):
        for name, digest, kind, version, flags, command, count in conn.execute(query):
            info = EngineInfo(
                name=name,
                digest=digest,
                kind=kind,
                version=version,
                flags=flags,
                command=command,
                workers=0,
                runs=0,
            )
            setattr(found.setdefault((name, digest), info), counter, count)
    return [found[key] for key in sorted(found)]


def resolve_engine(conn: Connection, reference: str) -> EngineIdentity:
    """Find NAME, NAME@DIGEST or a known `spec`. Without a digest: the build on offer, else that of runs."""
    known = list_engines(conn)
    matches = [engine for engine in known if engine.name == reference]
    matches = matches or [engine for engine in known if engine.identity().spec == reference]
    if not matches:
        name, _, digest = reference.rpartition("@")
        matches = [
            engine for engine in known if digest and engine.name == name and engine.digest.startswith(digest)
        ]
    matches = [engine for engine in matches if engine.workers] or matches
    if not matches:
        offered = ", ".join(sorted({engine.name for engine in known if engine.workers})) or "none"
        raise NotFoundError(
            f"no worker offers engine {reference!r} and no stored run used it (on offer: {offered})"
        )
    if len(matches) > 1:
        choices = ", ".join(f"{engine.name}@{engine.digest[:SHORT_DIGEST]}" for engine in matches)
        raise ConflictError(f"engine {reference!r} is ambiguous; name one of {choices}")
    return matches[0].identity()
