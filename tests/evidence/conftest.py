import pytest

from evidence import SOAK

pytest.register_assert_rewrite(
    "evidence.machine", "evidence.observer", "evidence.audit", "evidence.wake_ups", "evidence.waits"
)


@pytest.fixture
def report(request):
    """Takes a test's figures, to be shown at the end of a long run."""
    return lambda figures: request.node.user_properties.append(("figures", dict(figures)))


def pytest_terminal_summary(terminalreporter):
    for test in terminalreporter.getreports("passed") if SOAK else []:
        if figures := dict(test.user_properties).get("figures"):
            terminalreporter.section(f"{test.head_line} in {test.duration:.0f} s", "-")
            terminalreporter.line(", ".join(f"{name}: {value:,}" for name, value in sorted(figures.items())))
