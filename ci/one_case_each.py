"""A pytest plugin that keeps only the first case of each test, for the rehearsal of ci/gpu.

The rehearsal asks whether the tests can run on a bare machine. ci/test runs every case.
"""

import pytest


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    first_cases: dict[str, pytest.Item] = {}
    for item in items:
        first_cases.setdefault(item.nodeid.partition("[")[0], item)
    kept = set(first_cases.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = first_cases.values()
