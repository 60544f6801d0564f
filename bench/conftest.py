import pytest

from formulations import synthetic


def pytest_addoption(parser):
    group = parser.getgroup("formulations")
    group.addoption("--rows", type=int, default=1000, help="m, the number of observations [1000]")
    group.addoption("--columns", type=int, default=20, help="n, the number of features [20]")
    group.addoption("--solver", default="highs", help="NAME[:KEY=VALUE,...] [highs]")
    group.addoption("--rounds", type=int, default=3, help="how often to time each [3]")


@pytest.fixture(scope="session")
def data(pytestconfig):
    return synthetic(pytestconfig.option.rows, pytestconfig.option.columns)
