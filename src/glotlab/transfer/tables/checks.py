"""Signs that a table which was read correctly would still mislead: a loss taken for a gain, or a leaking feature."""

import re
from collections.abc import Iterable

import pandas as pd

from glotlab.errors import InputError
from glotlab.transfer.tables.layout import PAIR_FEATURE

# Measures on which less is better. The long words may be joined to others, as in `logloss`; the short ones may not.
LOWER_IS_USUALLY_BETTER = re.compile(
    r"""
    ((?<!g)|log)loss(es)?(?![a-z]) | perplexit | entrop | surprisal | error
    | distance | divergence | levenshtein | metricx
    | (?<![a-z])(
        ppl|pplx|ppx|nll|xent|ce|bits?|nats|bp[bcwt]|err|[wctde]er|r?mse|mae|mape|ece|brier
        |dist|edits|kld?|jsd|wasserstein|cost|regret|latency|mistakes|ranks?
    )(?![a-z])
    | neg(ative)?[\W_]*log | (lower|smaller|less)[\W_]+(is[\W_]+)?better | ↓
    """,
    re.VERBOSE,
)
SAYS_HIGHER_IS_BETTER = re.compile(r"(higher|larger)[\W_]+(is[\W_]+)?better|↑")
CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
ORDERED_BY_CHANCE = 30  # With fewer steps than this, an honest feature may rise with the score at every one.


def named_like_a_loss(captions: Iterable[str]) -> str:
    """The first caption that names a measure on which lower is usually better, or nothing."""
    for caption in captions:
        text = f"{caption} {CAMEL_CASE.sub(' ', caption)}".lower()  # ValPpl must be split, and BpC must not.
        if LOWER_IS_USUALLY_BETTER.search(text) and not SAYS_HIGHER_IS_BETTER.search(text):
            return caption[:80]
    return ""


def check_leak(pairs: pd.DataFrame, feature: str) -> list[str]:
    """A column that was made from the score orders every target's sources as the score does, whatever its header."""
    sources, pairs = pairs["source"].nunique(), pairs.dropna(subset=feature)
    if pairs.empty:
        raise InputError(f"{PAIR_FEATURE.name} {feature!r} is empty for every pair that has a score")
    # For each target, compare the range of the scores at each value of the feature with that at the next lower value.
    spans = pairs.groupby(["target", feature])["score"].agg(["min", "max"])
    below = spans.groupby("target").shift().dropna()
    above = spans.loc[below.index]
    monotone = (above["min"] >= below["max"]).all() or (above["max"] <= below["min"]).all()
    ordered = monotone and len(below) >= ORDERED_BY_CHANCE and spans["min"].nunique() > 1
    is_rank = ordered and (pairs[feature] % 1 == 0).all() and pairs[feature].max() <= sources
    if is_rank or pairs[feature].equals(pairs["score"]):
        raise InputError(f"{PAIR_FEATURE.name} {feature!r} repeats the score or its rank, so it cannot predict it")
    warning = f"{feature!r} orders every target's sources exactly as the score does. Check that it is not made from it."
    return [warning] if ordered else []
