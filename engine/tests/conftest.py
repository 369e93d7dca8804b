import os

import pytest

from engine_support.hosted import HostedToolchain
from engine_support.toolchain import PLATFORMS, Toolchain
from iselwatch_testing.programs import need


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture(params=PLATFORMS)
def toolchain(request, tmp_path, builds):
    toolchain = Toolchain(request.param, tmp_path, builds)
    for program in toolchain.programs():
        need(program)
    return toolchain


@pytest.fixture
def hosted(toolchain):
    hosted = HostedToolchain(toolchain.target, toolchain.folder, toolchain.cache)
    if not hosted.has_libraries():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"libstdc++ for {hosted.target} is not installed; `make setup` installs it on Debian")
    return hosted
