"""Lists of answers as DataFrames, whose columns do not depend on what the list holds."""

from collections.abc import Iterable, Iterator
from functools import reduce
from types import UnionType
from typing import get_args

import pandas as pd
from pydantic import BaseModel


def frame_of(model: type[BaseModel], items: Iterable[BaseModel]) -> pd.DataFrame:
    """The fields of a nested object become columns such as `engine.name`."""
    paths = list(_paths(model))
    rows = [
        [reduce(lambda value, name: value and value[name], path, fields) for path in paths]
        for fields in (item.model_dump(mode="json") for item in items)
    ]
    frame = pd.DataFrame(rows, columns=[".".join(path) for path in paths])
    return frame.convert_dtypes()  # or a column of integers with a gap becomes floats


def _paths(model: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        kind = get_args(field.annotation)[0] if isinstance(field.annotation, UnionType) else field.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from ((name, *path) for path in _paths(kind))
        else:
            yield (name,)
