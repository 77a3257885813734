"""The work store reuses a transfer result exactly when the task and its code are unchanged."""

import sys
from dataclasses import replace
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from glotlab.fingerprints import file_fingerprint
from glotlab.pipeline import predictions
from glotlab.pipeline.predictions import Resuming, code_fingerprint
from glotlab.pipeline.store import WorkStore
from glotlab.transfer import forest_kernels
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.protocols import LeaveKLanguagesOut
from glotlab.transfer.transfer_study import with_settings
from support import INLINE, packaged_study

OWN_CODE = {
    "own_stage.py": """
from sklearn.base import BaseEstimator


class Mean(BaseEstimator):
    "Predicts the mean."

    def fit(self, X, y):
        from own_package import helpers  # inside a function

        self.mean_ = y.mean() * helpers.WEIGHT
        return self

    def predict(self, X):
        return X[:, 0] * 0 + self.mean_
""",
    "own_protocol.py": """
from glotlab.transfer.protocols import Splitter


class First(Splitter):
    def hidden(self, languages):
        return [languages[:1]]
""",
    "own_package/__init__.py": "",
    "own_package/helpers.py": "from .constants import WEIGHT",
    "own_package/constants.py": "WEIGHT = 1",
    "own_package/unused.py": "OTHER = 1",
}


def counts(store, *evaluations):
    """How many were computed and reused, and their predictions."""
    executor = Resuming(INLINE, store)
    found = [evaluation.submit(executor).result().tolist() for evaluation in evaluations]
    return (executor.computed, executor.reused), found


def forget_own_modules():
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]
    invalidate_caches()


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    (tmp_path / "own_package").mkdir()
    for name, source in OWN_CODE.items():
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    forget_own_modules()


def test_a_run_resumes_and_repeats_only_what_changed(tmp_path):
    study, store = packaged_study(5), WorkStore(tmp_path)
    forest = study.forest(study.features)

    def run(*evaluations):
        executor = Resuming(INLINE, store)
        found = predict_held_out(dict(enumerate(evaluations)), executor)
        assert all(found[n].equals(predict_held_out({0: one}, INLINE)[0]) for n, one in enumerate(evaluations))
        return executor.computed, executor.reused

    assert run(forest) == (1, 0)
    others = [
        with_settings(forest, random_state=1),
        replace(forest, design=forest.design[:, ::-1]),
        replace(forest, pairs=forest.pairs.assign(score=forest.pairs["score"] + 1e-9)),
        replace(forest, protocol=LeaveKLanguagesOut(2, (0,))),
        replace(forest, protocol=LeaveKLanguagesOut(2, (1,))),
    ]
    assert run(study.forest(study.features.copy()), *others) == (5, 1)
    for file in store.folder.glob("*/result.npy"):
        file.write_bytes(file.read_bytes()[:-8])
    assert run(forest) == (1, 0)


def test_a_failure_to_store_reaches_the_caller(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError("the disk is full")

    monkeypatch.setattr(WorkStore, "put", full)
    task = Resuming(INLINE, WorkStore(tmp_path)).submit(np.zeros, 3)
    with pytest.raises(OSError, match="the disk is full"):
        task.result(timeout=0)


@pytest.mark.parametrize(
    ("file", "old", "new", "is_noticed"),
    [
        ("own_stage.py", "y.mean()", "y.max()", True),
        ("own_protocol.py", "[:1]", "[1:2]", True),
        ("own_package/constants.py", "1", "2", True),
        ("own_stage.py", "Predicts the mean.", "It predicts the mean score.", False),
        ("own_stage.py", "# inside a function", "# reworded", False),
        ("own_package/helpers.py", "from", '"A new docstring."\nfrom', False),
        ("own_package/unused.py", "1", "2", False),
    ],
)
def test_an_edit_to_ones_own_code_is_noticed_and_a_rewording_is_not(own_code, file, old, new, is_noticed):
    def run():
        forget_own_modules()
        model, protocol = make_pipeline(import_module("own_stage").Mean()), import_module("own_protocol").First()
        return counts(WorkStore(own_code), replace(forest, model=model, protocol=protocol))

    forest = packaged_study(5).forest(packaged_study(5).features)
    _, before = run()
    (own_code / file).write_text(OWN_CODE[file].replace(old, new))
    done, after = run()
    assert (done, after != before) == ((1, 0) if is_noticed else (0, 1), is_noticed)


def test_code_with_no_file_is_never_reused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    exec("import numpy\ndef task(): return numpy.ones(1)", vars(notebook))
    executor = Resuming(INLINE, WorkStore(tmp_path))
    assert [executor.submit(notebook.task).result().tolist() for _ in range(2)] == [[1], [1]]
    assert (executor.computed, executor.reused) == (2, 0)


def test_the_fingerprint_follows_the_compiled_trees_and_the_libraries_but_no_experiment(monkeypatch):
    read, modules = [], ["glotlab.transfer.evaluation"]
    monkeypatch.setattr(predictions, "file_fingerprint", lambda file: read.append(file) or file_fingerprint(file))
    before = code_fingerprint(modules)
    assert Path(forest_kernels.__file__) in read
    assert not [file for file in read if {"experiments", "config.py", "pipeline", "api"} & set(file.parts)]
    versions = predictions._library_versions
    monkeypatch.setattr(predictions, "_library_versions", lambda name: ["0"] if name == "numba" else versions(name))
    assert code_fingerprint(modules) != before


def test_a_fingerprint_is_the_same_under_every_version_of_python(tmp_path):
    """It is part of the key of each model of the user's own network."""
    (file := tmp_path / "text.py").write_text("""def f(a): return f"{a['k']!r:>{2}}" """)
    assert file_fingerprint(file).startswith("2ceced72db37")
