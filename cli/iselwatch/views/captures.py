"""What a capture came to, as text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from iselwatch_services.text import one_line, plural
from iselwatch_workers.corpora.capture.findings import Findings, Omission
from iselwatch_workers.corpora.folders import RECORD

_FILES, _CAUSES = 10, 50


def capture_lines(findings: Findings) -> Iterator[str]:
    folder, release = findings.folder.path, findings.release
    readers = f", for LLVM {release} and later" if release else ""
    yield one_line(f"Captured {plural(len(findings.modules), 'module')} in {folder}{readers}.")
    for title, omissions in (("Could not capture", findings.failed), ("Left out", findings.skipped)):
        if omissions:
            yield f"{title} {plural(len(omissions), 'file')}:"
            yield from map(one_line, _by_cause(omissions))
    yield from (one_line(f"note: {note}") for note in findings.notes)
    yield one_line(f"{folder / RECORD} says where each module came from.")


def _by_cause(omissions: Iterable[Omission]) -> Iterator[str]:
    files: defaultdict[str, list[str]] = defaultdict(list)
    for each in omissions:
        files[each.cause].append(each.file)
    for cause, names in list(files.items())[:_CAUSES]:
        more = f" and {len(names) - _FILES:,} more" * (len(names) > _FILES)
        yield f"  {', '.join(names[:_FILES])}{more}: {cause}"
    if len(files) > _CAUSES:
        yield f"  and {len(files) - _CAUSES:,} more causes, in {RECORD}"
