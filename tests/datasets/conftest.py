import pytest

from formulations.datasets.table import read_table


@pytest.fixture
def read(tmp_path):
    def read(text, target="price", encoding="utf-8", **options):
        path = tmp_path / "sales.csv"
        path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return read_table(path, target, **options)

    return read
