"""Writes are atomic, and metrics are valid JSON."""

import pytest

from glotlab.pipeline.files import read_json, write, write_metrics
from support import files_under


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(path, content):
        path.write_text("half")
        raise OSError("no space left")

    write(tmp_path / "a.txt", "old")
    monkeypatch.setattr(type(tmp_path), "write_bytes", full_disk)
    with pytest.raises(OSError, match="no space"):
        write(tmp_path / "a.txt", "new")
    assert list(files_under(tmp_path).values()) == [b"old"]


def test_undefined_metrics_are_null(tmp_path):
    write_metrics(tmp_path / "m.json", {"p": 2 / 1024, "r2": float("nan")})
    assert read_json(tmp_path / "m.json") == {"p": 0.00195312, "r2": None}
