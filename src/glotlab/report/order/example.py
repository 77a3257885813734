"""One test sentence in the orders that the learner saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
import pandas as pd

from glotlab.order.curves import extended_theta
from glotlab.order.mallows import inversions
from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from glotlab.report.order.run import learner_of
from glotlab.report.tables import Table
from glotlab.report.wording import exact, in_sentence, is_right_to_left

WORDS, ON_A_SIDE = 10, 3  # the preferred length of the sentence, and the most θ shown on either side of 0
ENDS = {math.inf: "original", -math.inf: "reverse"}


@dataclass(frozen=True)
class Example:
    language: str
    words: list[str]
    orders: list[list[int]]  # for each row of the table, the original place of each word
    table: Table

    @property
    def direction(self) -> str:
        return "rtl" if 2 * sum(map(is_right_to_left, self.words)) > len(self.words) else "ltr"


def example(language: str, sentences: Sequence[str], curves: pd.DataFrame, seed: int) -> Example:
    """The first sentence of about ten words, at up to three θ on either side of 0. Without any, letters stand in."""
    candidates = [sentence.split(" ") for sentence in sentences] or [list(ascii_uppercase[:WORDS])]
    words = min(candidates, key=lambda words: abs(len(words) - WORDS))
    own = curves[curves["language"] == language]
    delta, thetas = dict(zip(extended_theta(own), own["delta"], strict=True)), list(own["theta"].dropna())
    shown = [*ENDS, *(theta for theta in thetas if theta == 0)]
    # Leave out the innermost and the outermost θ. In so short a sentence they look just like θ = 0 and the two ends.
    for sign in 1, -1:
        side = sorted(sign * theta for theta in thetas if sign * theta > 0)
        places = np.linspace(0, len(side) - 1, ON_A_SIDE + 2)[1:-1] if len(side) > ON_A_SIDE else range(len(side))
        shown += [sign * side[round(place)] for place in places]

    orders, rows = [], []
    for theta in sorted(set(shown), reverse=True):
        variant = Variant(ENDS[theta], None, seed) if theta in ENDS else Variant("mallows", theta, seed)
        order = Permuter(variant, language).table([len(words)])[len(words)]
        label = {"original": "original", "reverse": "reversed"}.get(variant.perturbation, f"θ = {exact(theta)}")
        orders.append(order.tolist())
        rows.append((label, " ".join(words[place] for place in order), inversions(order), delta[theta]))
    note = (
        f"These are the run's own permutations for {len(words)} words, with seed {seed}. Swaps counts the pairs of "
        f"words out of order. ΔS is the {in_sentence(learner_of(curves))}'s, over all test sentences."
    )
    frame = pd.DataFrame(rows, columns=["Order", "Sentence", "Swaps", "ΔS"])
    title = "One test sentence at several θ" if sentences else "A sentence at several θ, with letters for its words"
    return Example(language, words, orders, Table("sentence", title, frame, note))
