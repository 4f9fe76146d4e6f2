import textwrap

import pytest

from costmodel.tables.loading import SEARCH_PATH_VARIABLE


@pytest.fixture
def write(tmp_path, monkeypatch):
    """`write("my.yaml", text)` makes a file in an empty working folder, and returns its path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(SEARCH_PATH_VARIABLE, raising=False)

    def make(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    return make
