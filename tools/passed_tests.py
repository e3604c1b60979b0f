"""A pytest plugin that lists each test as it passes, and leaves out the tests listed earlier."""

from pathlib import Path

import pytest


class PassedTests:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        self.called: set[str] = set()

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in self.earlier])
        items[:] = [item for item in items if item.nodeid not in self.earlier]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when == "call":
            self.called.add(report.nodeid)
        elif report.passed and report.when == "teardown" and report.nodeid in self.called:
            with self.path.open("a", encoding="utf-8") as file:
                print(report.nodeid, file=file)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.earlier and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--passed-tests", type=Path, help="the file that lists them")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(PassedTests(config.getoption("--passed-tests")))
