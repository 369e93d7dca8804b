"""Stored modules, and the corpora that name them."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, insert, select, update

from iselwatch_services.corpora.content import digest_of
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.sources import manifest_of
from iselwatch_services.corpora.uploads import Manifest
from iselwatch_services.errors import InputError, NotFoundError
from iselwatch_services.store import blobs
from iselwatch_services.store.bulk import batches, copy_rows, insert_or_ignore
from iselwatch_services.store.database import AnySelect, Database, Lock, now
from iselwatch_services.store.schema import corpora, corpus_modules, modules

_CONTENT = select(modules.c.content).where(modules.c.id == bindparam("module"))


class Corpus(BaseModel):
    id: int
    name: str
    version: int
    digest: str
    module_count: int
    created_at: datetime


CORPUS_COLUMNS = [corpora.c[name] for name in Corpus.model_fields]


def missing_modules(conn: Connection, digests: Sequence[str]) -> list[str]:
    stored = _module_ids(conn, digests)
    return [digest for digest in dict.fromkeys(digests) if digest not in stored]


def store_module(db: Database, content: bytes) -> str:
    digest = digest_of(content)
    with db.write() as conn:
        # Pruning spares young modules, so this keeps one that is on its way into a corpus.
        if not conn.execute(
            update(modules).where(modules.c.digest == digest).values(created_at=now())
        ).rowcount:
            row = {
                "digest": digest,
                "size": len(content),
                "created_at": now(),
                "content": blobs.pack(content),
            }
            conn.execute(insert_or_ignore(conn, modules), row)
    return digest


def load_module(conn: Connection, module_id: int) -> bytes:
    return blobs.unpack(conn.execute(_CONTENT, {"module": module_id}).scalar_one())


def module_digest(conn: Connection, module_id: int) -> str:
    return str(conn.scalar(select(modules.c.digest).where(modules.c.id == module_id)))


def store_corpus(db: Database, name: str, files: Iterable[tuple[str, bytes]]) -> Corpus:
    return create_corpus(db, manifest_of(name, files, partial(store_module, db)))


def create_corpus(db: Database, manifest: Manifest) -> Corpus:
    """Name a set of stored modules. A change from the newest version, of its policy too, is the next."""
    if not manifest.modules:
        raise InputError("a corpus needs at least one .ll or .bc file")
    name, entries = checked_name(manifest.name), sorted(manifest.modules.items())
    digest = digest_of(json.dumps(entries).encode())
    with db.write(Lock.PLANNING) as conn:
        newest = conn.execute(_newest(name)).first()
        if newest and (newest.digest, policy_files(conn, newest.id)) == (digest, manifest.policy_files):
            return Corpus(**newest._asdict())
        ids = _module_ids(conn, list(manifest.modules.values()))
        for path, module in entries:
            if module not in ids:
                raise NotFoundError(f"module {path!r} ({module}) has not been uploaded")
        created = insert(corpora).values(
            name=name,
            version=newest.version + 1 if newest else 1,
            digest=digest,
            module_count=len(entries),
            created_at=now(),
            policy_files=manifest.policy_files,
        )
        row = conn.execute(created.returning(*CORPUS_COLUMNS)).one()
        copy_rows(
            conn,
            corpus_modules,
            [(row.id, position, path, ids[module]) for position, (path, module) in enumerate(entries)],
        )
    return Corpus(**row._asdict())


def policy_files(conn: Connection, corpus_id: int) -> dict[str, str]:
    return conn.scalar(select(corpora.c.policy_files).where(corpora.c.id == corpus_id)) or {}


def find_corpus(conn: Connection, name: str, version: int | None = None) -> Corpus:
    """The named corpus, in its newest version unless one is given."""
    query = _newest(name)
    row = conn.execute(query if version is None else query.where(corpora.c.version == version)).first()
    if row is None:
        raise NotFoundError(f"no corpus {name!r}" + ("" if version is None else f" in version {version}"))
    return Corpus(**row._asdict())


def list_corpora(conn: Connection) -> list[Corpus]:
    rows = conn.execute(select(*CORPUS_COLUMNS).order_by(corpora.c.name, corpora.c.version))
    return [Corpus(**row._asdict()) for row in rows]


def _newest(name: str) -> AnySelect:
    return select(*CORPUS_COLUMNS).where(corpora.c.name == name).order_by(corpora.c.version.desc()).limit(1)


def _module_ids(conn: Connection, digests: Sequence[str]) -> dict[str, int]:
    return {
        row.digest: row.id
        for batch in batches(digests)
        for row in conn.execute(select(modules.c.digest, modules.c.id).where(modules.c.digest.in_(batch)))
    }
