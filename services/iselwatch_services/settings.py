"""Settings from ISELWATCH_* environment variables."""

import os
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from iselwatch_services.errors import InputError

MIB = 1 << 20


def _default_database() -> str:
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return sqlite_url(str(Path(data_home) / "iselwatch" / "iselwatch.db"))


def sqlite_url(path: str) -> str:
    return "sqlite:///" + path.replace("%", "%25").replace("?", "%3F")


def _verifying(url: str) -> str:
    """Unless told to, Celery checks no certificate; and redis-py does not know Celery's CERT_ spelling."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    query["ssl_cert_reqs"] = query.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if query["ssl_cert_reqs"] not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs must be required, optional or none")
    return parts._replace(query=urlencode(query)).geturl()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ISELWATCH_")

    db: str = Field(default_factory=_default_database, repr=False)
    broker: str | None = Field(None, repr=False)
    server: str | None = None
    token: str | None = Field(None, repr=False)

    anonymous_read: bool = False
    auto_reduce: bool = True
    notify: str = Field("", repr=False)  # Apprise URLs
    public_url: str | None = None  # of the dashboard, for links in messages
    lease_seconds: float = Field(30, ge=1, le=86_400)
    max_attempts: int = Field(4, ge=1, le=100)
    worker_absence_seconds: float = Field(120, ge=1, le=1e7)
    reconnect_seconds: float = Field(120, ge=0, le=86_400)

    sandbox: bool = True
    allow_read: str = ""  # paths, separated as in PATH
    allow_write: str = ""

    max_module_mib: int = Field(256, ge=1, le=900)
    max_archive_mib: int = Field(4096, ge=1)
    max_files: int = Field(100_000, ge=1)

    log_format: Literal["json", "text"] = "json"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @model_validator(mode="before")
    @classmethod
    def _stripped(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A file of variables that was saved with CRLF leaves a CR on each."""
        values = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in values.items() if value != ""}

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _in_either_case(cls, word: str) -> str:
        return word.lower()

    @field_validator("broker")
    @classmethod
    def _redis_url(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("redis://", "rediss://")):
            raise ValueError("must be a redis:// or rediss:// URL")
        if url is not None and (urlsplit(url).port == 0 or not re.fullmatch(r"/?\d*", urlsplit(url).path)):
            raise ValueError("must be like redis://HOST:PORT/NUMBER")
        return _verifying(url) if url and url.startswith("rediss://") else url

    @field_validator("server", "public_url")
    @classmethod
    def _http_url(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("http://", "https://")):
            raise ValueError("must be an http:// or https:// URL")
        return url


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise InputError(f"ISELWATCH_{str(first['loc'][0]).upper()}: {reason}") from None
