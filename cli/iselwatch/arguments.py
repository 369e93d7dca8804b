"""From what a user gives the command or the client to the fields of a request."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from iselwatch.backend import Backend
from iselwatch_services.comparisons.policy_file import load_policy
from iselwatch_services.corpora.files import is_module_name
from iselwatch_services.corpora.objects import is_library, may_hold_bitcode
from iselwatch_services.corpora.sources import Sources, storable_path
from iselwatch_services.corpora.walking import head_of
from iselwatch_services.errors import InputError
from iselwatch_services.text import describe_problem

M = TypeVar("M", bound=BaseModel)
AnyPath = str | os.PathLike[str]


def checked(model: type[M], **fields: Any) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe_problem(error.errors()[0])) from None


def checked_signature(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{16}", key := text.strip().lower()):
        raise InputError(f"{text!r} is not a signature, which has 16 hexadecimal digits")
    return key


def policy_fields(path: AnyPath | None) -> dict[str, Any]:
    return {"policy": load_policy(path), "policy_name": storable_path(os.fspath(path))} if path else {}


def add_subject(backend: Backend, file: AnyPath, function: str, target: str) -> dict[str, Any]:
    """Store one file, and return the fields of a request that name the function in it."""
    head = head_of(Path(file))
    if not is_module_name(os.path.basename(file)) and (is_library(head) or not may_hold_bitcode(head)):
        raise InputError(f"{file} is not a .ll or .bc file")
    path, content = next(iter(Sources([file], backend.settings)))
    name = os.fsencode(function).decode("utf-8", "backslashreplace")
    return {
        "module": path,
        "module_digest": backend.add_module(path, content),
        "function": name,
        "target": target,
    }
