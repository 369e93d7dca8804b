"""The messages of an upload."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from iselwatch_services.paging import Line
from iselwatch_services.settings import MIB

POLICY_LENGTH = 16 * MIB
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
ModulePath = Annotated[
    str, StringConstraints(min_length=1, max_length=16_384, pattern=r"^[^\x00-\x1f\x7f]+$")
]


class Digests(BaseModel):
    model_config = ConfigDict(extra="forbid")

    digests: list[Digest] = Field(
        description="SHA-256 of each module; of text, without a BOM and with LF line ends."
    )


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Line
    modules: dict[ModulePath, Digest] = Field(description="A path is only a label; it is never opened.")
    policy_files: dict[ModulePath, Annotated[str, StringConstraints(max_length=POLICY_LENGTH)]] = Field(
        {}, description="The text of each iselwatch.toml of the corpus, by path."
    )
