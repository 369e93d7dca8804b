"""Finding and reading the policy file."""

import glob
import os
import re
import tomllib
from pathlib import Path, PurePath

from pydantic import ValidationError
from sqlalchemy import Connection

from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.corpora.catalog import Corpus, policy_files
from iselwatch_services.corpora.sources import policy_text
from iselwatch_services.errors import InputError
from iselwatch_services.text import describe_problem

# In the file's own terms, where pydantic would speak of patterns and lists.
_WANTED: dict[tuple[str, int | str], str] = {
    ("string_pattern_mismatch", "signature"): "16 hexadecimal digits",
    ("string_type", "signature"): "16 hexadecimal digits in quotes",
    ("string_pattern_mismatch", "link"): "an address that starts with http:// or https://",
    ("list_type", "known_failure"): "written as [[known_failure]], once for each entry",
    ("list_type", "forbidden_calls"): 'a list, such as ["__atomic_*"]',
    ("extra_forbidden", "forbidden_calls"): "above the first table",
    ("model_type", "limits"): "written as [limits]",
}


def policy_of(conn: Connection, corpus: Corpus) -> tuple[Policy, str]:
    """The policy that is stored with a corpus, and what to call it. Of nested ones, the outermost counts."""
    files = policy_files(conn, corpus.id)
    if not files:
        return Policy(), "none"
    chosen = min(files, key=lambda path: (path.count("/"), len(path), path))
    others = [path for path in files if files[path] != files[chosen]]
    if not all(PurePath(chosen).parent in PurePath(path).parent.parents for path in others):
        raise InputError(f"the corpus has several policies: {', '.join([chosen, *others])}; give --policy")
    name = f"{chosen} of corpus {corpus.name}@{corpus.version}"
    policy, folder = parse_policy(chosen, files[chosen]), chosen.rpartition("/")[0]
    # An archive of the folder has its name before each path.
    policy.known_failure = [
        entry.model_copy(update={"module": f"{glob.escape(folder)}/{entry.module}"})
        if folder and entry.module and not entry.module.startswith(f"{folder}/")
        else entry
        for entry in policy.known_failure
    ]
    return policy, name + f", in place of {', '.join(others)}" * bool(others)


def load_policy(path: str | os.PathLike[str]) -> Policy:
    try:
        return parse_policy(os.fspath(path), policy_text(os.fspath(path), Path(path).read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def parse_policy(path: str, text: str) -> Policy:
    try:
        return Policy.model_validate(tomllib.loads(text))
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key also makes the right one go missing, and the misspelling is the cause.
        cause = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
        if wanted := _WANTED.get((cause["type"], cause["loc"][-1])):
            cause["type"], cause["msg"] = "value_error", f"should be {wanted}"
        elif cause["type"] == "float_type":
            cause["msg"] = "should be a number, without quotes or %"
        raise InputError(f"{path}: {describe_problem(cause)}") from None
    except (ValueError, RecursionError) as error:  # of TOML, or of a number with thousands of digits
        # Escaped, the line shows what an editor hides: a no-break space, or curly quotes.
        place = re.search(r"at line (\d+), column \d+\)$", str(error))
        lines = text.split("\n")
        shown = f": {lines[int(place[1]) - 1][:200]!a}" if place else ""
        raise InputError(f"{path}: {error}{shown}") from None
