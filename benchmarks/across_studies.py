"""Learn from one group's published tables, and rank the sources of another group's. It fetches them as `--task` does.

python benchmarks/across_studies.py [--earlier PYTHON]

It prints NDCG@3 with 95% intervals over targets. PYTHON is the interpreter of an earlier glotlab, whose advice with no
task is then compared too.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from glotlab.errors import exit_on_bad_input
from glotlab.languages.names import resolve
from glotlab.pipeline.score_downloads import fetch_scores
from glotlab.ranking.advice import Adviser
from glotlab.ranking.baselines import fusion
from glotlab.ranking.tasks import TASKS
from glotlab.ranking.training_scores import TrainingScores
from glotlab.seeds import stream
from glotlab.transfer.evidence import Evidence
from glotlab.transfer.measures import target_quality

NN_RANK = ("NN-Rank mBERT", "NN-Rank XLM-R")
# The task and the tables to learn from, then the task and the table to test on. Parsing has one table of its own.
TRIALS = [
    ("ner", NN_RANK, "ner", "Dolicki"),
    ("pos", NN_RANK, "pos", "Dolicki"),
    *((task, ("Dolicki",), task, origin) for task in ("ner", "pos") for origin in NN_RANK),
    ("pos", NN_RANK, "parsing", "LangRank"),
]
EARLIER_ADVICE = """
import json, sys, warnings, glotlab
warnings.simplefilter("ignore")
asked = json.load(sys.stdin).items()
ranked = [glotlab.rank(target, only=sources, top=None)["code"].tolist() for target, sources in asked]
json.dump(ranked, sys.stdout)
"""


@cache
def scores_of(task: str, origins: tuple[str, ...]) -> pd.DataFrame:
    scores = fetch_scores(TASKS[task])
    return scores[scores["origin"].isin(origins)].sort_values(["target", "source"], ignore_index=True)


def without(scores: pd.DataFrame, language: str) -> pd.DataFrame:
    return scores[(scores["source"] != language) & (scores["target"] != language)]


def from_orders(test: pd.DataFrame, order_of: Callable[[str], list[str]]) -> list[int]:
    """Minus each pair's place in its target's order."""
    orders = {target: order_of(target) for target in test["target"].unique()}
    return [-orders[target].index(source) for source, target in zip(test["source"], test["target"], strict=True)]


def advice(training: TrainingScores, test: pd.DataFrame) -> list[int]:
    adviser = Adviser(training, test["target"].unique().tolist(), only=test["source"].unique().tolist())
    return from_orders(test, lambda target: adviser.advise(target, scores_only=True).sources["code"].tolist())


def earlier_advice(python: str, test: pd.DataFrame) -> list[int]:
    asked = {target: sources.tolist() for target, sources in test.groupby("target")["source"]}
    printed = subprocess.check_output([python, "-I", "-c", EARLIER_ADVICE], input=json.dumps(asked), text=True)
    return from_orders(test, dict(zip(asked, json.loads(printed), strict=True)).__getitem__)


def qualities(task: str, train: pd.DataFrame, test: pd.DataFrame, earlier: str | None) -> pd.DataFrame:
    """NDCG@3, with a row a target and a column a way of ranking."""
    evidence = Evidence({code: resolve(code).language for code in {*test["source"], *test["target"]}})
    hidden = [
        advice(TrainingScores.from_task(task, without(train, str(code))), own) for code, own in test.groupby("target")
    ]
    predictions: dict[str, Any] = {
        **({"earlier": earlier_advice(earlier, test)} if earlier else {}),
        "fusion": fusion(evidence, test),
        "no task": advice(TrainingScores.from_atlas(), test),
        "task": advice(TrainingScores.from_task(task, train), test),
        "task, hidden": np.concatenate(hidden),
    }
    return pd.DataFrame(
        {name: target_quality(test.assign(predicted=own))["ndcg3"] for name, own in predictions.items()}
    )


def mean_and_interval(tables: list["pd.Series[float]"]) -> str:
    """Of the tables' means. A language is drawn for all the tables at once, since they share their targets."""
    values = pd.concat(tables, axis=1).sort_index().to_numpy()
    weights = stream("targets").exponential(size=(2000, len(values)))
    means = (weights @ np.nan_to_num(values) / (weights @ np.isfinite(values))).mean(axis=1)
    return "{:.2f} ({:.2f} to {:.2f})".format(np.nanmean(values, axis=0).mean(), *np.quantile(means, [0.025, 0.975]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--earlier", metavar="PYTHON")
    earlier = parser.parse_args().earlier
    results = {
        f"{tested_task}: {origin}": qualities(
            task, scores_of(task, origins), scores_of(tested_task, (origin,)), earlier
        )
        for task, origins, tested_task, origin in TRIALS
    }
    tables = list(results.values())
    rows = {name: [table] for name, table in results.items()} | {"mean": tables}
    ways = tables[0].columns
    summary = {name: {way: mean_and_interval([one[way] for one in own]) for way in ways} for name, own in rows.items()}
    print(pd.DataFrame(summary).T.to_string())
    for way in "task", "task, hidden":
        for baseline in ways[:-2]:
            print(f"{way} − {baseline}: {mean_and_interval([table[way] - table[baseline] for table in tables])}")


if __name__ == "__main__":
    with exit_on_bad_input(), threadpool_limits(1):
        main()
