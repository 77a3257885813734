"""Variants of a language, and the models that learn them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Learner = Literal["transformer", "ngram"]
Unit = Literal["word", "subword"]
LEARNERS: tuple[Learner, ...] = ("transformer", "ngram")


@dataclass(frozen=True)
class Variant:
    perturbation: str  # a name from `perturbations`
    theta: float | None
    seed: int
    unit: Unit = "word"

    @property
    def name(self) -> str:
        """Such as `original_seed0` or `mallows_-0.28_subword_seed0`. Distinct θ never share a name."""
        theta = "" if self.theta is None else "_" + repr(self.theta).removesuffix(".0")
        return f"{self.perturbation}{theta}{'' if self.unit == 'word' else '_subword'}_seed{self.seed}"


@dataclass(frozen=True)
class Model:
    learner: Learner
    vocab_asked: int  # a small corpus may fill fewer entries
    variant: Variant

    @property
    def name(self) -> str:
        return f"{self.variant.name}_vocab{self.vocab_asked}"

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Model":
        return cls(fields["learner"], fields["vocab_asked"], Variant(**fields["variant"]))
