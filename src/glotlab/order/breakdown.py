"""Where the surprisal goes: ΔS split by part of speech, relation, position and word frequency.

Each test word is compared with itself under the original order. A group's part is its words' extra nats over all tokens
of the test split, so the parts of one grouping, with the end token's, add up to ΔS. Without a prefix space, an order
also changes the number of tokens that S is a mean over, which is a part of its own.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Ints, span_indices
from glotlab.order.intervals import bootstrap_weights, on_one_split, over_repeats, over_same_units
from glotlab.order.learning import LanguageData, Scores
from glotlab.order.perturbations import is_by_length_or_sentence
from glotlab.order.variants import ModelSpec, Variant

TAGGINGS = ("upos", "deprel")
GROUPINGS = (*TAGGINGS, "position", "frequency")
END, TOKEN_COUNT = "end token", "number of tokens"
POSITIONS = {"first": 1, "2": 2, "3": 3, "4 to 5": 4, "6 to 10": 6, "11 to 20": 11, "21 or later": 21}
FREQUENCIES = {"unseen": 0, "1": 1, "2 to 9": 2, "10 to 99": 10, "100 to 999": 100, "1,000 or more": 1000}
ORDERED_GROUPS = [*POSITIONS, "last", *FREQUENCIES, END, TOKEN_COUNT]  # Tags and relations go alphabetically.
RESAMPLES = 1000
POINT = ["learner", "perturbation", "theta"]
COLUMNS = ["language", *POINT, "by", "group", "words", "delta", "low", "high", "share", "per_word", "interval_covers"]


def is_broken_down(variant: Variant) -> bool:
    """The pipeline breaks down the random order, reversal, and each perturbation that looks at the words."""
    name = variant.perturbation
    return variant.unit == "word" and (
        variant.theta == 0 or name in ("original", "reverse") or not is_by_length_or_sentence(name)
    )


def word_tags(data: LanguageData) -> dict[str, list[str]]:
    """Each test word's tag, for each of `TAGGINGS` that the text has."""
    trees = data.trees.get("test", ())
    tags = {
        "upos": [tag for tree in trees for tag in tree.upos],
        "deprel": [relation.partition(":")[0] for tree in trees for relation in tree.deprels],
    }
    return {name: own for name, own in tags.items() if set(own) - {"_"}}


def word_groups(data: LanguageData) -> dict[str, pd.Categorical]:
    """For each grouping that the text allows, the group of each test word and, after each sentence, of its end token.

    A position is the word's in the original sentence, and a frequency is its count in the training split.
    """
    sentences = [sentence.split() for sentence in data.splits["test"]]
    sizes = np.array(list(map(len, sentences)))
    counts = Counter(chain.from_iterable(map(str.split, data.splits["train"])))
    places = span_indices(np.ones_like(sizes), sizes)
    position = np.where((places == np.repeat(sizes, sizes)) & (places > 1), "last", _bins(places.tolist(), POSITIONS))
    # Each word's group, and the groups in their order.
    labels = {name: (own, sorted(set(own))) for name, own in word_tags(data).items()}
    labels["position"] = position.tolist(), [*POSITIONS, "last"]
    labels["frequency"] = _bins([counts[word] for words in sentences for word in words], FREQUENCIES), [*FREQUENCIES]
    return {
        name: pd.Categorical(np.insert(np.array(own, object), np.cumsum(sizes), END), [*order, END])
        for name, (own, order) in labels.items()
    }


def breakdown_table(language: str, data: LanguageData, scores: Mapping[ModelSpec, Scores]) -> pd.DataFrame:
    """A row for each learner, perturbation, grouping and group, with the seeds averaged.

    `scores` has those of models at one vocabulary size, with the original order for each learner and seed.
    A rule that rewrites the words gets no rows, since its words have no counterparts.
    `low` and `high` are a 95% interval: over the repeats if there are any, and else from resampling the test sentences.
    `share` is the part over ΔS, or NaN if the interval of ΔS includes zero. `per_word` is the group's extra nats over
    its own words, in all test splits.
    """
    extras: dict[tuple[str, str, float | None], dict[int, list[Floats]]] = {}  # By point and split, for each seed.
    dilutions: dict[tuple[object, int], list[Floats]] = {}  # The same for `TOKEN_COUNT`, by sentence.
    totals: dict[tuple[object, int], list[Floats]] = {}  # The same for all of ΔS.
    tokens = {own.repeat: own.tokens for model, own in scores.items() if model.variant.perturbation == "original"}
    for model, own in scores.items():
        variant = model.variant
        original = scores[replace(model, variant=Variant("original", None, variant.seed))]
        if own is not original and own.by_word is not None and original.by_word is not None:
            point = model.learner, variant.perturbation, variant.theta
            extras.setdefault(point, {}).setdefault(own.repeat, []).append(own.by_word - original.by_word)
            dilution = over_same_units(own.nats, own.tokens, original.tokens) - own.nats
            dilutions.setdefault((point, own.repeat), []).append(dilution)
            totals.setdefault((point, own.repeat), []).append(own.nats + dilution - original.nats)

    groups = {repeat: word_groups(data.of_repeat(repeat)) for repeat in tokens}
    weights = bootstrap_weights(len(data.splits["test"]), RESAMPLES, "breakdown")
    tables = []
    for by in (by for by in GROUPINGS if all(by in own for own in groups.values())):
        for point, by_split in extras.items():
            labels, units = [groups[repeat][by] for repeat in by_split], np.array([tokens[one] for one in by_split])
            names, words, nats = _sums(labels, [np.mean(seeds, axis=0) for seeds in by_split.values()])
            if not data.end_token:
                names, words, nats = names[:-1], words[:-1], nats[:-1]
            if (diluted := np.array([np.mean(dilutions[point, repeat], axis=0) for repeat in by_split])).any():
                names, words, nats = [*names, TOKEN_COUNT], np.append(words, 0), np.concatenate([nats, [diluted]])
            if data.repeats and len(by_split) > 1:
                part = over_repeats(nats, units, data.repeats.corpus_size)
                by_repeat = np.array([np.mean(totals[point, repeat], axis=0) for repeat in by_split])
                whole = over_repeats(by_repeat[None], units, data.repeats.corpus_size)
            else:
                part = on_one_split(nats, units[0], weights)
                whole = on_one_split(np.array([totals[point, next(iter(by_split))]]), units[0], weights)
            parts = {"group": names, "words": words, "delta": part.mean, "low": part.low, "high": part.high}
            per_word = nats.sum(axis=(1, 2)) / np.where(words, words, np.nan)
            has_shares = whole.low[0] > 0 or whole.high[0] < 0
            parts |= {"share": part.mean / part.mean.sum() if has_shares else np.nan, "per_word": per_word}
            fixed = {"language": language, "by": by, "interval_covers": part.covers}
            tables.append(pd.DataFrame(parts | fixed | dict(zip(POINT, point, strict=True))))
    return pd.concat(tables, ignore_index=True)[COLUMNS].astype({"theta": float})


def _sums(labels: Sequence[pd.Categorical], extras: Sequence[Floats]) -> tuple[list[str], Ints, Floats]:
    """The groups that any split has, the number of their words, and their extra nats as [groups, splits, sentences]."""
    used = {name for own in labels for name in own.unique()}
    names = sorted(used.difference(ORDERED_GROUPS)) + [name for name in ORDERED_GROUPS if name in used]
    words, nats = np.zeros(len(names), int), []
    for own, extra in zip(labels, extras, strict=True):
        group, ends = own.set_categories(names).codes, np.asarray(own == END)
        words += np.bincount(group, minlength=len(names))
        nats.append(np.zeros((len(names), ends.sum())))
        np.add.at(nats[-1], (group, np.cumsum(ends) - ends), extra)
    return names, words, np.stack(nats, axis=1)


def _bins(values: Sequence[int], lower_bounds: Mapping[str, int]) -> list[str]:
    names = list(lower_bounds)
    return [names[place - 1] for place in np.digitize(values, list(lower_bounds.values()))]
