"""Room on the disk of the jobs' folders. Without it a program fails, or leaves half of its output."""

import errno
import os
import shutil
from pathlib import Path

from iselwatch_services.settings import MIB

NO_ROOM_MESSAGE = os.strerror(errno.ENOSPC)
# Not zero, since others may have freed a little by the time that we look.
_LEAST_ROOM = 4 * MIB


def has_room(folder: Path | str) -> bool:
    return shutil.disk_usage(folder).free >= _LEAST_ROOM


def no_room(folder: Path) -> OSError:
    return OSError(errno.ENOSPC, NO_ROOM_MESSAGE, str(folder.parent))
