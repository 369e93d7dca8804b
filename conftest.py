import os

import pytest

pytest_plugins = ["iselwatch_testing.fixtures", "iselwatch_testing.releases", "iselwatch_testing.patchy"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The runs of five releases are dear, so only one process makes them."""
    for item in items:
        if "releases" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("releases"))
