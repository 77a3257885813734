"""Pilots, intervals and shortlists on the published tables, which it fetches as `--task` does.

python benchmarks/pilots.py

Each target in turn gets the true scores of the model's own first 1, 2 and 5 sources as pilots. The errors are root mean
squares over its other sources, without and with the pilots, in percentage points.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from across_studies import scores_of
from threadpoolctl import threadpool_limits

from glotlab.errors import exit_on_bad_input
from glotlab.languages.names import resolve
from glotlab.ranking.score_model import ScoreModel
from glotlab.ranking.tasks import TASKS
from glotlab.ranking.training_scores import TrainingScores
from glotlab.ranking.uncertainty import tolerances
from glotlab.transfer.evidence import Evidence

PILOTS = (0, 1, 2, 5)


def try_pilots(model: ScoreModel, test: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """For the pairs of one target, a row for each number of pilots."""
    truth, asked, exact = test["score"].to_numpy(), test.drop(columns="score"), np.zeros(len(test))
    before = model.forecast_pilots(asked, model.forecast(asked), np.full(len(test), np.nan), exact, same_setup=False)
    order = np.argsort(-before.distribution.mean)
    shortlist = before.shortlist(order)
    assert shortlist
    found = truth[order[: shortlist.length]].max() >= truth.max() - tolerances(truth[None])[0]
    for count in PILOTS:
        pilots, others = np.where(np.isin(np.arange(len(test)), order[:count]), truth, np.nan), order[count:]
        after = model.forecast_pilots(asked, model.forecast(asked), pilots, exact, same_setup=False)
        errors = (truth - after.distribution.mean)[others]
        yield {
            "pilots": count,
            "without": np.mean((truth - before.distribution.mean)[others] ** 2),
            "with": np.mean(errors**2),
            "covered": np.mean(np.abs(errors) <= after.margin[others]),
            "length": shortlist.length,
            "found": found,
        }


def trials() -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """A name, the task, the tables to learn from, and the table to test on: Dolicki and Spanakis's."""
    for task in "ner", "pos", "nli":
        is_tested = (scores := scores_of(task))["origin"] == "Dolicki"
        test = scores[is_tested]
        yield f"{task}: within the table", task, test, test
        if not is_tested.all():
            yield f"{task}: from the other studies", task, scores[~is_tested], test


def main() -> None:
    print(f"{'':34}", *(f"{count} pilots: error, covered  " for count in PILOTS), "shortlist: length, found")
    for title, task, train, test in trials():
        both, training = pd.concat([train, test]), TrainingScores.from_task(task, train, "xlmr")
        languages = {code: resolve(code).language for code in {*both["source"], *both["target"]}}
        rows: list[dict[str, Any]] = []
        if train is test:  # as with --matrix, and with the target hidden
            evidence = Evidence(languages)
            for target, own in test.groupby("target"):
                known = train[(train["source"] != target) & (train["target"] != target)]
                rows += try_pilots(ScoreModel(evidence, known), own)
        else:  # as with --task
            evidence = Evidence(languages, training.pretrained)
            model = ScoreModel(evidence, training.table.pairs, (), training.settings, training.studies)
            rows += [row for _, own in test.groupby("target") for row in try_pilots(model, own)]
        means = pd.DataFrame(rows).groupby("pilots").mean()
        errors = np.sqrt(means[["without", "with"]]) * 100 / TASKS[task].ceiling
        cells = (
            f"{errors['without'][count]:5.1f} → {errors['with'][count]:4.1f}, {means['covered'][count]:4.0%}      "
            for count in PILOTS
        )
        print(f"{title:34}", *cells, f"{means['length'][0]:4.1f}, {means['found'][0]:4.0%}", flush=True)


if __name__ == "__main__":
    with exit_on_bad_input(), threadpool_limits(1):
        main()
