import pytest
from shop import Shop


@pytest.fixture
def shop(server) -> Shop:
    return Shop(server)
