"""The one evaluation routine: a design, a model and a protocol give held-out predictions."""

from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.transfer.models import NoFeatures
from glotlab.transfer.protocols import Fold, LeaveOneLanguageOut, Splitter, number_languages

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Experiment:
    pairs: pd.DataFrame  # source, target, score
    design: NDArray[Any]  # [pairs, columns]
    model: BaseEstimator
    protocol: Splitter = field(default_factory=LeaveOneLanguageOut)
    columns: Flags | None = None  # [folds, columns]: what each fold's model may see, if not all

    @property
    def groups(self) -> NDArray[np.str_]:
        return np.asarray(self.pairs[["source", "target"]].to_numpy(), str)

    def folds(self) -> Iterator[Fold]:
        return self.protocol.split(None, None, self.groups)

    def submit(self, executor: Executor) -> Future[Floats]:
        """The predictions for the test pairs of one fold after another."""
        scores = self.pairs["score"].to_numpy(float)
        return executor.submit(_predict, self.model, self.protocol, self.design, self.groups, scores, self.columns)

    def tests(self) -> pd.DataFrame:
        """The pairs that those predictions are for.

        `new_source` and `new_target` say which ends the fold never saw, and `no_features` is what the baseline
        predicts in that fold. Of a pair's predictions the paper keeps the last, which is `pooled`.
        """
        (ends, languages), scores = number_languages(self.groups), self.pairs["score"].to_numpy(float)
        folds = list(self.folds())
        tested: Numbers = np.concatenate([test for _, test in folds])
        fold = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        unseen = np.concatenate([~np.isin(ends[test], ends[train]) for train, test in folds])
        return (
            self.pairs.iloc[tested]
            .reset_index(drop=True)
            .assign(
                fold=fold,
                hidden=np.array([" ".join(hidden) for hidden in self.protocol.hidden(languages)])[fold],
                new_source=unseen[:, 0],
                new_target=unseen[:, 1],
                pooled=~pd.Index(tested).duplicated(keep="last"),
                no_features=_predict(NoFeatures(), self.protocol, ends, self.groups, scores, None),
            )
        )


def predict_held_out(experiments: Mapping[Name, Experiment], executor: Executor) -> dict[Name, pd.DataFrame]:
    """Each experiment's `tests`, with the column `predicted` added."""
    tasks = {name: experiment.submit(executor) for name, experiment in experiments.items()}
    return {name: experiments[name].tests().assign(predicted=task.result()) for name, task in tasks.items()}


def _predict(
    model: BaseEstimator,
    protocol: Splitter,
    design: NDArray[Any],
    groups: NDArray[np.str_],
    scores: Floats,
    columns: Flags | None,
) -> Floats:
    predictions = []
    for fold, (train, test) in enumerate(protocol.split(None, None, groups)):
        seen = design if columns is None else design[:, columns[fold]]
        if len(test):
            predictions.append(clone(model).fit(seen[train], scores[train]).predict(seen[test]))
    return np.concatenate(predictions) if predictions else np.zeros(0)
