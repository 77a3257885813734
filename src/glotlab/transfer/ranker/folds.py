"""A table's pairs as the models get them, and their predictions with each target held out in turn.

The study's protocols do not serve here: a fold hides a language in all its scripts, and a model gets whole rows.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor

import pandas as pd

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.transfer.tables.reading import ScoreTable

# From the training pairs and one target's pairs without their scores: predictions, or a frame that has `predicted`.
Model = Callable[[pd.DataFrame, pd.DataFrame], Floats | pd.DataFrame]


def oriented_pairs(table: ScoreTable) -> pd.DataFrame:
    """Higher is better, and the order is fixed, so that no result depends on how the file was sorted."""
    pairs = table.pairs.sort_values(["target", "source"], ignore_index=True)
    return pairs.assign(score=-pairs["score"]) if table.lower_is_better else pairs


def without_script(codes: "pd.Series[str]") -> "pd.Series[str]":
    """A table's second script of a language has a code such as zh-Hant."""
    return codes.str.replace(r"-.*", "", regex=True)


def testable(pairs: pd.DataFrame) -> pd.DataFrame:
    """`rank` never offers a language as its own source, so such pairs say nothing about its advice."""
    return pairs[without_script(pairs["source"]) != without_script(pairs["target"])]


def hold_out_targets(models: Mapping[str, Model], pairs: pd.DataFrame, executor: Executor) -> dict[str, pd.DataFrame]:
    """A fold hides every pair that touches one language, in any script, and predicts those of one target."""
    tasks = []
    sources, targets = without_script(pairs["source"]), without_script(pairs["target"])
    for _, test in testable(pairs).groupby("target", sort=False):
        hidden = targets[test.index[0]]
        if (train := pairs[(sources != hidden) & (targets != hidden)]).empty:
            raise InputError(f"every pair has {hidden} at one end, so holding it out leaves nothing to train on")
        asked = test.drop(columns="score")  # a model is never given the scores that it predicts
        tasks += [(name, test, executor.submit(model, train, asked)) for name, model in models.items()]
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in models}
    for name, test, task in tasks:
        found = task.result()
        found = found if isinstance(found, pd.DataFrame) else pd.DataFrame({"predicted": found}, test.index)
        parts[name].append(test[["source", "target", "score"]].join(found))
    return {name: pd.concat(rows) for name, rows in parts.items()}
