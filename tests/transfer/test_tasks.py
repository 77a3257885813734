"""A task of the transfer study may run on any machine: it travels by pickle, and nothing else decides its result."""

import multiprocessing
import pickle
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from glotlab.transfer.config import BiasConfig, ControlsConfig, ForestGrid, HoldoutConfig, SelectionConfig
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.experiments.bias import bias
from glotlab.transfer.experiments.controls import controls
from glotlab.transfer.experiments.holdout import holdout
from glotlab.transfer.experiments.nested import nested
from glotlab.transfer.experiments.selection import selection
from support import INLINE, packaged_study

GRID = ForestGrid((0.5,), (None, 2), (1,), (1.0,))
CODE = (".py", ".pyc", ".zip", ".nbi", ".nbc", "entry_points.txt", "METADATA")  # modules, compiled trees, plug-ins


class Recording(Executor):
    def __init__(self):
        self.tasks, self.results = [], []

    def submit(self, fn, /, *args):
        self.tasks.append(pickle.dumps((fn, args)))  # which fails for what has no importable name
        self.results.append((future := INLINE.submit(fn, *args)).result())
        return future


def every_kind_of_task():
    study, executor = packaged_study(5), Recording()
    nested(study, GRID, 40, executor)
    holdout(study, HoldoutConfig((2,), 2, 1, ()), executor)
    controls(study, ControlsConfig(1, 1, 0, 1), GRID, executor)
    selection(study, SelectionConfig((5,), 1), executor)
    bias(study, BiasConfig(1, 1), executor)
    reference = replace(study, config=replace(study.config, engine="sklearn"))
    predict_held_out({0: reference.forest(study.features)}, executor)
    return executor


def run_watched(tasks):
    """The results, and the files opened that are not code."""
    tasks, opened = [pickle.loads(task) for task in tasks], []
    for _, args in tasks:
        for array in (one for one in args if isinstance(one, np.ndarray)):
            array.flags.writeable = False  # as Dask may deliver them
    sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
    results = [fn(*args) for fn, args in tasks]
    return results, [path for path in opened if not path.endswith(CODE)]


@pytest.mark.slow
def test_a_new_process_gives_the_same_bytes_in_any_order_and_reads_no_data(tmp_path, monkeypatch):
    here = every_kind_of_task()
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    monkeypatch.chdir(tmp_path)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results, opened = pool.submit(run_watched, here.tasks[::-1]).result()
    assert len(results) > 20
    assert [one.tobytes() for one in results[::-1]] == [one.tobytes() for one in here.results]
    assert opened == []
