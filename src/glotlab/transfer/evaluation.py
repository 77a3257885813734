"""The evaluation loop of every transfer experiment: a design, a model and a protocol give held-out predictions."""

from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.transfer.estimators import NoFeatures
from glotlab.transfer.protocols import Fold, LeaveOneLanguageOut, Splitter, number_languages

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Evaluation:
    """A model to cross-validate on some pairs.

    The model predicts a number for each pair, or a structured record with the field `predicted` and any others.
    """

    pairs: pd.DataFrame  # source, target, score
    design: NDArray[Any] | pd.DataFrame  # [pairs, columns]: what the model sees of each pair
    model: BaseEstimator
    protocol: Splitter = field(default_factory=LeaveOneLanguageOut)
    columns: Flags | None = None  # [folds, columns]: what each fold's model may see, if not all

    @cached_property
    def groups(self) -> NDArray[np.str_]:
        """[pairs, 2]: the source and the target, which is what a protocol splits by."""
        return np.asarray(self.pairs[["source", "target"]].to_numpy(), str)

    @property
    def scores(self) -> Floats:
        return self.pairs["score"].to_numpy(float)

    def folds(self) -> Iterator[Fold]:
        return self.protocol.split(None, None, self.groups)

    def submit(self, executor: Executor) -> Future[Floats]:
        """Submit all folds as one task. It returns the folds' test predictions, concatenated in order."""
        arguments = self.design, self.groups, self.scores, self.columns
        return executor.submit(predict_folds, self.model, self.protocol, *arguments)

    def submit_each_fold(self, executor: Executor) -> Iterator[Future[Floats]]:
        """Submit a task for each fold, so that a single slow model keeps all workers busy."""
        scores = self.scores
        for fold, (train, test) in enumerate(self.folds()):
            # Pass the few hidden pairs, since the training indices of all the queued folds would fill the memory.
            hidden = np.delete(np.arange(len(scores)), train)
            columns = None if self.columns is None else self.columns[fold]
            yield executor.submit(_predict_fold, self.model, self.design, scores, hidden, test, columns)

    def tests(self) -> pd.DataFrame:
        """A row for each prediction, in the same order, with its pair and its fold.

        `new_source` and `new_target` say whether that language is absent from the fold's training pairs. `no_features`
        is the baseline's prediction. If several folds test a pair, the paper keeps the last, which is marked `pooled`.
        """
        ends, languages = number_languages(self.groups)
        folds = [(test, ~np.isin(ends[test], ends[train])) for train, test in self.folds()]
        tested, unseen = map(np.concatenate, zip(*folds, strict=True))
        fold = np.repeat(np.arange(len(folds)), [len(test) for test, _ in folds])
        return (
            self.pairs.iloc[tested]
            .reset_index(drop=True)
            .assign(
                fold=fold,
                hidden=np.array([" ".join(hidden) for hidden in self.protocol.hidden(languages)])[fold],
                new_source=unseen[:, 0],
                new_target=unseen[:, 1],
                pooled=~pd.Index(tested).duplicated(keep="last"),
                no_features=predict_folds(NoFeatures(), self.protocol, ends, self.groups, self.scores, None),
            )
        )


def predict_held_out(
    evaluations: Mapping[Name, Evaluation], executor: Executor, *, task_per_fold: bool = False
) -> dict[Name, pd.DataFrame]:
    """Run the evaluations. Returns each one's `tests`, with the column `predicted` and any other predicted fields."""
    submitting = [
        evaluation.submit_each_fold(executor) if task_per_fold else [evaluation.submit(executor)]
        for evaluation in evaluations.values()
    ]
    # Interleave the tasks of fast and slow evaluations, so that the progress shown is proportional to the time.
    rounds = list(zip_longest(*submitting))
    tables = {}
    for (name, evaluation), tasks in zip(evaluations.items(), zip(*rounds, strict=True), strict=True):
        tests = evaluation.tests()
        predicted = _joined([task.result() for task in tasks if task is not None])
        tables[name] = tests.join(pd.DataFrame(predicted, columns=predicted.dtype.names or ["predicted"]))
    return tables


def predict_folds(
    model: BaseEstimator,
    protocol: Splitter,
    design: NDArray[Any] | pd.DataFrame,
    groups: NDArray[np.str_],
    scores: Floats,
    columns: Flags | None,
) -> Floats:
    """Fit a fresh copy of the model in each fold. It never receives the scores that it predicts."""
    predictions = []
    for fold, (train, test) in enumerate(protocol.split(None, None, groups)):
        hidden = np.delete(np.arange(len(scores)), train)
        predictions.append(
            _predict_fold(model, design, scores, hidden, test, None if columns is None else columns[fold])
        )
    return _joined(predictions)


def _predict_fold(
    model: BaseEstimator,
    design: NDArray[Any] | pd.DataFrame,
    scores: Floats,
    hidden: Numbers,
    test: Numbers,
    columns: Flags | None,
) -> Floats:
    """Train on all the pairs but the `hidden` ones, and predict those of `test`."""
    if not len(test):
        return np.zeros(0)
    seen = design if columns is None else design.take(np.flatnonzero(columns), axis=1)
    train = np.delete(np.arange(len(scores)), hidden)
    return np.asarray(clone(model).fit(seen.take(train, axis=0), scores[train]).predict(seen.take(test, axis=0)))


def _joined(predictions: list[Floats]) -> Floats:
    """Concatenate the folds' predictions. Empty folds are skipped, since their arrays lack the others' fields."""
    return np.concatenate([part for part in predictions if len(part)] or [np.zeros(0)])
