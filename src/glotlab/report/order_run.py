"""All that the word-order study found, and the scale at which it ran."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from glotlab.findings import Findings
from glotlab.learners.pico.config import TrainConfig
from glotlab.report.comparison import comparison
from glotlab.report.wording import count, span

LEARNER_NAMES = {"transformer": "Transformer", "ngram": "N-gram"}


@dataclass(frozen=True)
class OrderRun:
    learners: Mapping[str, Findings]  # the one behind the headline metrics comes first
    agreement: Findings
    subword: Findings
    sweep: Findings
    impossible: Findings
    splits: pd.DataFrame  # sentences, as languages by split
    train: TrainConfig
    ngram_order: int
    alternative: str

    @property
    def headline(self) -> Findings:
        return next(iter(self.learners.values()))

    def text_scale(self, points: pd.DataFrame) -> str:
        return f"{span(self.splits['train'])} sentences, {span(points['vocab_size'])} BPE entries"

    def scale(self, points: pd.DataFrame) -> str:
        """Of one learner's rows of the point table."""
        return f"{self.text_scale(points)}, {self._model(points)}"

    def scales(self, learners: Sequence[Findings]) -> str:
        curves = [found.tables["curves"] for found in learners]
        return f"{self.text_scale(curves[0])}; {'; '.join(map(self._model, curves))}."

    def beside_the_paper(self) -> pd.DataFrame:
        scales = {name: self.scale(found.tables["curves"]) for name, found in self.learners.items()}
        return comparison(self.learners, scales, self.subword, self.sweep, self.alternative)

    def _model(self, points: pd.DataFrame) -> str:
        model = f"Kneser-Ney {self.ngram_order}-gram"
        if points["learner"].iloc[0] == "transformer":
            parameters = span(self.train.model.parameters(size) for size in set(points["vocab_size"]))
            cut = f", cut at {count(self.train.max_steps, 'step')}" if self.train.max_steps else ""
            model = f"transformer of {parameters} parameters, {count(self.train.epochs, 'epoch')}{cut}"
        return f"{model}, {count(points['seeds'].max(), 'seed')}"


def learner_of(points: pd.DataFrame) -> str:
    return LEARNER_NAMES[points["learner"].iloc[0]]


def interval_note(points: pd.DataFrame) -> str:
    if (seeds := points["seeds"].max()) > 1:
        return f"Intervals are 95%, over test sentences and {seeds} seeds."
    return "Intervals are 95%, over test sentences; with one seed they leave out the variation between seeds."
