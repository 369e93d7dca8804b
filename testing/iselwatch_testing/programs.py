"""Outside programs that tests need."""

import os
import shutil

import pytest


def need(program):
    """Return the program's path. Without it a test skips, except in CI, where it fails."""
    path = shutil.which(program)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{program} is not installed; `make setup` installs it on Debian")
    return path
