"""The files that a command writes: never one of its inputs, and never an earlier verdict left standing."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from iselwatch_services.errors import InputError

_OUR_REPORT = re.compile(rb'<!-- iselwatch -->|<testsuites name="iselwatch"|iselwatch</title>')


def check_outputs(inputs: Iterable[str | None], *outputs: Path | None) -> None:
    """Before the work, and not after it."""
    from iselwatch_services.settings import load_settings

    store = load_settings().db.partition("sqlite:///")[2]
    taken = {_identity(Path(file)) for file in (*inputs, os.path.expanduser(store)) if file}
    for output in filter(None, outputs):
        if _identity(output) in taken and not output.is_char_device():
            raise InputError(f"{output} would overwrite an input or another output")
        if output.is_dir() or not output.parent.is_dir():
            raise InputError(
                f"{output} is a folder" if output.is_dir() else f"{output.parent}: no such folder"
            )
        taken.add(_identity(output))


def check_reports(inputs: Iterable[str | None], files: Mapping[str, Path]) -> None:
    from iselwatch_services.corpora.files import belongs

    for file in files.values():
        if belongs(file.name) or belongs(file.resolve().name):
            raise InputError(f"{file} would overwrite an input, or become one: that name belongs to a corpus")
    check_outputs(inputs, *files.values())


def withdraw_reports(files: Mapping[str, Path], reason: str, *, only_ours: bool = False) -> None:
    """Have each file, by its format, say that there is no verdict."""
    from iselwatch_dashboards.render import RENDERERS
    from iselwatch_dashboards.render.document import no_verdict

    for name, file in files.items():
        if only_ours:
            with suppress(OSError):
                if file.is_file() and _OUR_REPORT.search(file.read_bytes()[:4096]):
                    file.write_text(RENDERERS[name](no_verdict(reason)), "utf-8")
        elif file.is_file() or not file.exists():  # a pipe would get both this and the report
            file.write_text(RENDERERS[name](no_verdict(reason)), "utf-8")


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
