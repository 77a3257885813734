"""The work store reuses a transfer result exactly when the task and its code are unchanged."""

import json
import shutil
import sys
from dataclasses import replace
from importlib import import_module, invalidate_caches
from types import ModuleType

import joblib
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from glotlab.pipeline.transfer import first_release
from glotlab.pipeline.transfer.first_release import FirstRelease
from glotlab.pipeline.work import task_keys
from glotlab.pipeline.work.resume import Resuming
from glotlab.pipeline.work.store import WorkStore, work_key
from glotlab.pipeline.work.task_keys import code_fingerprint
from glotlab.transfer import models, protocols
from glotlab.transfer.evaluation import predict_held_out
from glotlab.transfer.experiments.controls import shuffled_scores
from glotlab.transfer.experiments.lolo import tiers
from glotlab.transfer.forest import trees
from glotlab.transfer.protocols import LeaveKLanguagesOut
from glotlab.transfer.search import with_settings
from support import INLINE, ROOT, packaged_study

# The first release wrote these units for `stored_evaluations`, under the versions in libraries.json.
STORED = ROOT / "tests/formats/transfer-units-1"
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
    executor = Resuming(INLINE, store, FirstRelease(store).find)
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
    read, source_file, modules = set(), task_keys._source_file, ["glotlab.transfer.evaluation"]
    monkeypatch.setattr(task_keys, "_source_file", lambda name: read.add(name) or source_file(name))
    before = code_fingerprint(modules)
    assert trees.__name__ in read
    assert not [name for name in read if "experiments" in name or "config" in name or "pipeline" in name]
    versions = task_keys._library_versions
    monkeypatch.setattr(task_keys, "_library_versions", lambda name: ["0"] if name == "numba" else versions(name))
    assert code_fingerprint(modules) != before


def test_the_fingerprint_is_the_same_under_every_version_of_python(own_code):
    (own_code / "own_text.py").write_text("""def f(a): return f"{a['k']!r:>{2}}" """)
    assert code_fingerprint(["own_text"]).startswith("786a9e51964b")


def stored_evaluations():
    study = packaged_study(5)
    forest = study.forest(study.features)
    return [
        forest,
        tiers(study)["no_features"],
        shuffled_scores(study, forest, 0),
        replace(forest, model=models.AtDepths(forest.model, (None, 2)), protocol=protocols.InnerFolds()),
        replace(forest, protocol=LeaveKLanguagesOut(2, (42, 0))),
    ]


@pytest.fixture
def released_store(tmp_path, monkeypatch):
    shutil.copytree(STORED / "v1", tmp_path / ".work/v1")
    monkeypatch.setattr(first_release, "version", json.loads((STORED / "libraries.json").read_bytes()).get)
    return WorkStore(tmp_path)


def test_the_first_releases_results_are_found_and_are_todays(released_store):
    done, found = counts(released_store, *stored_evaluations())
    assert done == (0, 5)
    for stored, evaluation in zip(found, stored_evaluations(), strict=True):
        np.testing.assert_allclose(stored, evaluation.submit(INLINE).result(), atol=1e-12)


@pytest.mark.parametrize(
    ("owner", "name", "edit"),
    [
        (trees, "predict", lambda old: lambda *arguments: old(*arguments) + 1e-6),
        (models.NoFeatures, "fit", lambda old: lambda self, X, y: old(self, X, y * 1.001)),
        (models.OnShuffledScores, "fit", lambda old: lambda self, X, y: old(self, X, y + 1e-3)),
        (models.AtDepths, "predict", lambda old: lambda self, X: old(self, X)[:, ::-1]),
        (LeaveKLanguagesOut, "hidden", lambda old: lambda self, languages: old(self, languages[::-1])),
        (protocols.BothUnseen, "tested", lambda old: protocols.Splitter.tested),
        (protocols.InnerFolds, "tested", lambda old: protocols.Splitter.tested),
    ],
)
def test_they_are_not_reused_once_the_code_computes_something_else(released_store, monkeypatch, owner, name, edit):
    monkeypatch.setattr(owner, name, edit(getattr(owner, name)))
    assert counts(released_store, *stored_evaluations())[0] == (5, 0)


def test_nor_is_a_result_of_code_that_the_fixed_run_does_not_cover(released_store, own_code):
    """The release could have stored it before an edit, since its keys ignored such code."""
    task = (models.NoFeatures, (import_module("own_stage").Mean(),), {})
    release = FirstRelease(released_store)
    released_store.put(work_key(code=release.code, task=joblib.hash(task, "sha1")), {"result.npy": b"stale"})
    assert release.find(task) is None
    covered = (models.NoFeatures, (), {})
    released_store.put(key := work_key(code=release.code, task=joblib.hash(covered, "sha1")), {"result.npy": b"valid"})
    assert release.find(covered) == key
