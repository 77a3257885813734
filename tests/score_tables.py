"""Small score tables with a known cause, for the tests of `rank` and `evaluate`."""

import numpy as np
import pandas as pd

from glotlab.languages.names import resolve
from glotlab.ranking.advice import Adviser
from glotlab.ranking.training_scores import TrainingScores
from glotlab.scores.score_table import ScoreTable

CODES = ["es", "pt", "it", "de", "nl", "sv", "ru", "uk", "pl", "hi", "mr", "bn", "fi", "et"]


def related_table(codes=CODES, seed=0, noise=0.3):
    """A source helps as far as it shares the target's descent. Each target has a level of its own."""
    random = np.random.default_rng(seed)
    languages = {code: resolve(code).language for code in codes}
    levels = dict(zip(codes, random.normal(size=len(codes)), strict=True))
    rows = [
        (source, target, len({*own.lineage} & {*other.lineage}) + levels[target] + noise * random.normal())
        for target, other in languages.items()
        for source, own in languages.items()
        if source != target
    ]
    return table_of(pd.DataFrame(rows, columns=["source", "target", "score"]))


def noise_table(seed):
    pairs = related_table().pairs
    return table_of(pairs.assign(score=np.random.default_rng(seed).normal(size=len(pairs))))


def table_of(pairs, features=(), lower_is_better=False):
    languages = {code: resolve(code).language for code in dict.fromkeys([*pairs["source"], *pairs["target"]])}
    return ScoreTable(pairs.reset_index(drop=True), languages, features, lower_is_better, [])


def advise(table, target, **candidates):
    adviser = Adviser(TrainingScores.from_table(table), [target], **candidates)
    return adviser.advise(adviser.targets[0])


def odd_tables():
    pairs = related_table().pairs
    return {
        "holes": pairs.sample(frac=0.4, random_state=0),
        "one score for most": pairs.sample(22, random_state=1),
        "not square": pairs[pairs["source"].isin(CODES[::3]) & ~pairs["target"].isin(CODES[::3])],
        "ties": pairs.assign(score=(pairs["score"] > 3) * 1.0),
        "tiny units": pairs.assign(score=pairs["score"] * 1e-14),
        "far from zero": pairs.assign(score=pairs["score"] + 1e9),
        "three languages": related_table(CODES[:3]).pairs,
        "one pair": pairs[:1],
        "one target": pairs[pairs["target"] == "es"],
        "one source": pairs[pairs["source"] == "es"],
        "constant": pairs.assign(score=0.1),
    }
