import pytest


@pytest.fixture(autouse=True)
def simulation_log(request):
    """Print what a module's simulation logs during a test, which pytest shows if that fails."""
    if "running" not in request.fixturenames:
        yield
        return
    process = request.getfixturevalue("running").process
    known = len(process.output)
    yield
    print(process.output[known:])
