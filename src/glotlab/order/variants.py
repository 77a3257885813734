"""Variants of a language, and the models that learn them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Unit = Literal["word", "subword"]


@dataclass(frozen=True)
class Variant:
    perturbation: str  # As `rules.perturbation_name` gives it.
    theta: float | None
    seed: int
    unit: Unit = "word"

    @property
    def name(self) -> str:
        """Such as `original_seed0` or `mallows_-0.28_subword_seed0`. Distinct θ never share a name."""
        theta = "" if self.theta is None else "_" + repr(self.theta).removesuffix(".0")
        return (
            f"{self.perturbation.replace(':', '.')}{theta}{'' if self.unit == 'word' else '_subword'}_seed{self.seed}"
        )


@dataclass(frozen=True)
class ModelSpec:
    learner: str  # A name from `learners.registry`.
    vocab_asked: int  # The vocabulary size asked for. A small corpus may not fill it.
    variant: Variant
    repeat: int = 0  # 0 is the study's own split, and any other number is the split that is redrawn for that seed.

    @property
    def name(self) -> str:
        """The name of its checkpoint's folder, which starts with its learner unless that is the transformer."""
        return f"{self.learner}_{self.variant.name}_vocab{self.vocab_asked}".removeprefix("transformer_")

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "ModelSpec":
        return cls(fields["learner"], fields["vocab_asked"], Variant(**fields["variant"]), fields.get("repeat", 0))
