"""Find the transfer results that glotlab's first release left in a work store.

That release keyed a result by one fingerprint of its evaluation code, the versions of three libraries, and a hash of
the task. Such a result is reused only if the task holds nothing but that release's estimators and protocols, and only
while these still compute what they did. A small fixed run, whose results the release itself stored, checks that.
An edit that only larger data would show escapes that check. After one, change `FINGERPRINT`.
"""

import itertools
import json
from functools import cached_property
from importlib.metadata import version
from importlib.resources import files

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from glotlab.arrays import Floats
from glotlab.pipeline.work.store import WorkStore, work_key
from glotlab.pipeline.work.task_keys import TaskHasher
from glotlab.seeds import stream
from glotlab.transfer import models, protocols
from glotlab.transfer.evaluation import predict_folds
from glotlab.transfer.forest.pair_forest import PairForest

FINGERPRINT = "fb9b946e9a4fa58bf886ba9f4c612a0a5f2d260d2e5d71c6ad913734aa599c87"
FIXED_RUN_RESULTS = files("glotlab") / "resources" / "transfer-fixed-run.json"
LIBRARIES = {"numba": "numba", "numpy": "numpy", "sklearn": "scikit-learn"}  # each package's distribution
# What the fixed run covers, with the names that the release's hashes contain.
NAMES = {
    predict_folds: "glotlab.transfer.evaluation._predict",
    PairForest: "glotlab.transfer.forest.PairForest",
    models.NoFeatures: "glotlab.transfer.models.NoFeatures",
    models.OnShuffledScores: "glotlab.transfer.models.OnShuffledScores",
    models.AtDepths: "glotlab.transfer.models.AtDepths",
    protocols.LeaveOneLanguageOut: "glotlab.transfer.protocols.LeaveOneLanguageOut",
    protocols.LeaveGroupsOut: "glotlab.transfer.protocols.LeaveGroupsOut",
    protocols.LeaveKLanguagesOut: "glotlab.transfer.protocols.LeaveKLanguagesOut",
    protocols.BothUnseen: "glotlab.transfer.protocols.BothUnseen",
    protocols.InnerFolds: "glotlab.transfer.protocols.InnerFolds",
    protocols.NothingHidden: "glotlab.transfer.protocols.NothingHidden",
}


class FirstRelease:
    def __init__(self, store: WorkStore) -> None:
        self.store = store
        self.code = [FINGERPRINT, *map(version, LIBRARIES.values())]

    def find(self, task: object) -> str | None:
        """The key of the release's result for this task, if the store has one that is still valid."""
        hasher = TaskHasher(NAMES)
        key = work_key(code=self.code, task=hasher.hash(task))
        others = {definition.__module__.partition(".")[0] for definition in hasher.definitions - NAMES.keys()}
        usable = others <= LIBRARIES.keys() and self.store.manifest(key) and self.computes_the_same
        return key if usable and self.store.has(key) else None

    @cached_property
    def computes_the_same(self) -> bool:
        """Whether the fixed run gives the release's results, up to rounding."""
        stored = json.loads(FIXED_RUN_RESULTS.read_bytes())
        return all(
            found.shape == np.shape(stored[name]) and np.allclose(found, stored[name], rtol=0, atol=1e-10)
            for name, found in fixed_run().items()
        )


def fixed_run() -> dict[str, Floats]:
    """Each estimator, forest setting and protocol of the release, on seven made-up languages."""
    random, languages = stream("fixed run"), np.array(list("abcdefg"))
    ends = np.array(list(itertools.permutations(range(len(languages)), 2)))
    source, target = random.integers(0, 2, (len(languages), 60), np.uint8)[ends.T]
    design = np.hstack([source, target, source ^ target])
    scores = (source[:, 0] - 2.0 * target[:, 1] + random.normal(size=len(ends))).round(1)  # with ties, as in ATLAS
    lolo, two_out = protocols.LeaveOneLanguageOut(), protocols.LeaveGroupsOut((("a", "d"),))

    def forest(**settings: float | str) -> PairForest:
        return PairForest(20, random_state=42).set_params(**settings)  # type: ignore[no-any-return]

    def run(model: object, protocol: protocols.Splitter = two_out, columns: float | None = None) -> Floats:
        seen = None if columns is None else random.random((len(languages), design.shape[1])) < columns
        inputs = ends if isinstance(model, models.NoFeatures) else design
        return predict_folds(model, protocol, inputs, languages[ends], scores, seen)

    return {
        "all columns tried": run(forest(), lolo),
        "some columns seen": run(forest(max_features=0.5), lolo, columns=0.3),
        "sqrt": run(forest(max_features="sqrt", min_samples_leaf=2), protocols.LeaveKLanguagesOut(3, (0,))),
        "log2": run(forest(max_features="log2", max_samples=0.6), protocols.BothUnseen(2, (0,))),
        "shallow": run(forest(max_features=0.2, max_depth=2), protocols.NothingHidden()),
        "depths": run(models.AtDepths(forest(max_features=0.5), (None, 2))),
        "depths of another model": run(models.AtDepths(DecisionTreeRegressor(random_state=0), (None, 2))),
        "shuffled scores": run(models.OnShuffledScores(forest(), (42, 1))),
        "no features": run(models.NoFeatures(), protocols.InnerFolds()),
    }
