import os

import pytest

pytest_plugins = ["iselwatch_testing.fixtures", "iselwatch_testing.releases"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report
