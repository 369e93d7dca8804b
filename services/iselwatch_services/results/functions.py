"""Naming a function in an answer."""

from pydantic import BaseModel


class FunctionRef(BaseModel):
    module: str
    function: str | None
    target: str

    def __str__(self) -> str:
        return f"{self.module}{'' if self.function is None else f' @{self.function}'} [{self.target}]"
