import os
import time

import pytest

from glotlab.errors import InputError
from glotlab.pipeline import progress
from glotlab.pipeline.executors import RunConfig, workers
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


def test_progress_estimates_the_time_left(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    bar = progress.ProgressBar("Training [en]")
    for _ in range(4):
        bar.add()
    now[0] = 30
    bar.advance()
    assert capsys.readouterr().err == "Training [en]: 1 of 4, 0:01:30 left\n"


def test_a_failure_stops_the_other_workers():
    def fail_beside_long_work():
        with workers(RunConfig.local(2), "Test") as pool:
            tasks.append(pool.submit(time.sleep, 600))
            pool.submit(int, "x").result()

    tasks = []
    with pytest.raises(ValueError, match="invalid literal"):
        fail_beside_long_work()
    assert tasks[0].exception() is not None


def test_a_killed_worker_gets_a_message():
    with pytest.raises(InputError, match=r"lower run\.workers"), workers(RunConfig.local(1), "Test") as pool:
        pool.submit(os._exit, 1).result()
