import pytest

from tests.in_place.comparing import Pair
from tests.in_place.warehouses import Files, PostgreSQL, Trino
from tests.site import Site


@pytest.fixture(autouse=True)
def _no_pages(no_pages):
    """For every test here."""


def _warehouse(request, tmp_path):
    if request.param == "postgresql":
        return PostgreSQL(request.getfixturevalue("postgres_url"))
    return (Files if request.param == "duckdb" else Trino)(tmp_path / "warehouse")


@pytest.fixture(params=["duckdb", "postgresql", "trino"])
def warehouse(request, tmp_path):
    return _warehouse(request, tmp_path)


@pytest.fixture(params=["duckdb", "postgresql"])
def quick_warehouse(request, tmp_path):
    """For stories of many runs, which turn on files against tables and not on the engine."""
    return _warehouse(request, tmp_path)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "warehouse")


@pytest.fixture
def postgres(postgres_url):
    return PostgreSQL(postgres_url)


@pytest.fixture
def twin(tmp_path):
    """A second site, for storing the same rows."""
    (tmp_path / "twin").mkdir()
    return Site(tmp_path / "twin")


@pytest.fixture
def pair(site, twin, warehouse):
    return Pair(site, twin, warehouse)


@pytest.fixture
def quick_pair(site, twin, quick_warehouse):
    return Pair(site, twin, quick_warehouse)
