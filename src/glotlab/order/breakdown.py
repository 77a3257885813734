"""Where the surprisal goes: ΔS split by part of speech, relation, position and word frequency.

Each test word is compared with itself under the original order. A group's part is its words' extra nats over all tokens
of the test split, so the parts of one grouping, with the end token's, add up to ΔS.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.order.learning import LanguageData, Scores
from glotlab.order.perturbations import is_by_length_or_sentence
from glotlab.order.variants import Model, Variant
from glotlab.seeds import stream
from glotlab.text.tokens import span_indices, starts

GROUPINGS = ("upos", "deprel", "position", "frequency")
END = "end token"
POSITIONS = {"first": 1, "2": 2, "3": 3, "4 to 5": 4, "6 to 10": 6, "11 to 20": 11, "21 or later": 21}
FREQUENCIES = {"unseen": 0, "1": 1, "2 to 9": 2, "10 to 99": 10, "100 to 999": 100, "1,000 or more": 1000}
ORDERED_GROUPS = [*POSITIONS, "last", *FREQUENCIES, END]  # Tags and relations go by the alphabet.
RESAMPLES = 1000
POINT = ["learner", "perturbation", "theta"]
COLUMNS = ["language", *POINT, "by", "group", "words", "delta", "low", "high", "share", "per_word"]


def is_broken_down(variant: Variant) -> bool:
    """The pipeline breaks down the random order, reversal, and each perturbation that sees the words."""
    name = variant.perturbation
    return variant.unit == "word" and (
        variant.theta == 0 or name in ("original", "reverse") or not is_by_length_or_sentence(name)
    )


def word_groups(data: LanguageData) -> dict[str, pd.Categorical]:
    """For each grouping that the text allows, the group of each test word and, after each sentence, of its end token.

    A position is the word's in the original sentence, and a frequency is its count in the training split.
    """
    sentences = [sentence.split() for sentence in data.splits["test"]]
    sizes = np.array(list(map(len, sentences)))
    counts = Counter(chain.from_iterable(map(str.split, data.splits["train"])))
    places = span_indices(np.ones_like(sizes), sizes)
    position = np.where((places == np.repeat(sizes, sizes)) & (places > 1), "last", _bins(places.tolist(), POSITIONS))
    labels: dict[str, tuple[Sequence[str], Sequence[str]]] = {}  # Each word's group, and the groups in their order.
    if trees := data.trees.get("test"):
        tags = {
            "upos": [tag for tree in trees for tag in tree.upos],
            "deprel": [relation.partition(":")[0] for tree in trees for relation in tree.deprels],
        }
        labels = {name: (own, sorted(set(own))) for name, own in tags.items() if set(own) != {"_"}}
    labels["position"] = position.tolist(), [*POSITIONS, "last"]
    labels["frequency"] = _bins([counts[word] for words in sentences for word in words], FREQUENCIES), [*FREQUENCIES]
    return {
        name: pd.Categorical(np.insert(np.array(own, object), np.cumsum(sizes), END), [*order, END])
        for name, (own, order) in labels.items()
    }


def breakdown_table(language: str, data: LanguageData, scores: Mapping[Model, Scores]) -> pd.DataFrame:
    """A row for each learner, perturbation, grouping and group, with the seeds averaged.

    `scores` has the `word_nats` of models at one vocabulary size, with the original order for each learner and seed.
    `low` and `high` are a 95% percentile interval from resampling the test sentences. `share` is the part over ΔS, and
    `per_word` is the group's extra nats over its own words.
    """
    extras: dict[tuple[str, str, float | None], list[Floats]] = {}
    for model, own in scores.items():
        if (variant := model.variant).perturbation != "original":
            original = scores[Model(model.learner, model.vocab_asked, Variant("original", None, variant.seed))]
            extras.setdefault((model.learner, variant.perturbation, variant.theta), []).append(own.nats - original.nats)

    tokens = next(iter(scores.values())).lengths + 1
    rows_of_sentence = np.array([sentence.count(" ") + 2 for sentence in data.splits["test"]])
    weights = stream("breakdown").multinomial(len(tokens), np.full(len(tokens), 1 / len(tokens)), RESAMPLES)
    tables = []
    for by, groups in word_groups(data).items():
        groups = groups.remove_unused_categories()
        members = groups.codes[:, None] == np.arange(len(groups.categories))  # [words and end tokens, groups]
        for point, seeds in extras.items():
            nats = np.add.reduceat(members * np.mean(seeds, axis=0)[:, None], starts(rows_of_sentence))
            low, high = np.quantile(weights @ nats / (weights @ tokens)[:, None], [0.025, 0.975], axis=0)
            total, words = nats.sum(axis=0), members.sum(axis=0)
            parts = {
                "group": groups.categories,
                "words": words,
                "delta": total / tokens.sum(),
                "low": low,
                "high": high,
            }
            parts |= {"share": total / (total.sum() or np.nan), "per_word": total / words}
            tables.append(pd.DataFrame(parts).assign(language=language, by=by, **dict(zip(POINT, point, strict=True))))
    return pd.concat(tables, ignore_index=True)[COLUMNS].astype({"theta": float})


def _bins(values: Sequence[int], lower_bounds: Mapping[str, int]) -> list[str]:
    names = list(lower_bounds)
    return [names[place - 1] for place in np.digitize(values, list(lower_bounds.values()))]
