"""A corpus's name, and NAME@VERSION."""

import re

from pydantic import TypeAdapter, ValidationError

from iselwatch_services.errors import InputError
from iselwatch_services.paging import Line


def split_version(reference: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(.+)@([0-9]{1,20})", reference)
    return (match[1], int(match[2])) if match else (reference, None)


def checked_name(name: str) -> str:
    """A name to store a corpus under."""
    try:
        TypeAdapter(Line).validate_python(name)
    except ValidationError:
        raise InputError("a corpus's name is one line of up to 200 characters") from None
    if split_version(name)[1] is not None:
        raise InputError(f"a corpus cannot be stored as {name!r}, which reads as NAME@VERSION")
    return name
