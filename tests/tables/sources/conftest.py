import pytest

from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.sources.opening import open_source


@pytest.fixture(params=[1, 30, base.BLOCK_SIZE], ids=["one line", "small blocks", "one block"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SIZE", request.param)


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """The open source and its untyped rows, for a path or for a file's content."""
    scratch = tmp_path_factory.mktemp("sources") / "t.csv"

    def read(content, expected=(), **options):
        if isinstance(content, str | bytes):
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
            content = scratch
        with open_source(content, ReadOptions(**options), expected) as source:
            return source, [row for frame, _ in source.blocks() for row in frame.rows()]

    return read
