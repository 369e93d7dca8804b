"""Where a command's work is done: on this machine, or by the server that ISELWATCH_SERVER names."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from iselwatch.local import Local
    from iselwatch.remote import Remote
    from iselwatch_services.settings import Settings

Backend: TypeAlias = "Local | Remote"


def open_backend(processes: int | None = None, *, prefer_database: bool = False) -> Backend:
    """With `prefer_database`, ISELWATCH_DB wins if both are set: the first token cannot come from the API."""
    from iselwatch_services.logs import log_as_command
    from iselwatch_services.settings import load_settings

    log_as_command()
    settings = load_settings()
    if prefer_database and "db" in settings.model_fields_set:
        settings.server = None
    return connect(settings, processes)


def connect(settings: "Settings", processes: int | None = None) -> Backend:
    if settings.server:
        from iselwatch.remote import Remote

        return Remote(settings.server, settings.token, settings)
    from iselwatch.local import Local

    return Local(settings, processes)
