"""Score text under a variant's model, of either learner. torch is imported only for a transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.learners.ngram import KneserNey
from glotlab.learners.pico.config import NgramConfig, TrainConfig
from glotlab.order.learning import learn
from glotlab.order.permutations import Permuter, parse_table
from glotlab.order.variants import Variant
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokenizer import encode
from glotlab.text.tokens import Sentences, Tokens, starts

if TYPE_CHECKING:
    from glotlab.learners.pico.checkpoint import Checkpoint


def ngram_nats(train: Tokens, test: Tokens, vocab_size: int, config: NgramConfig, permuter: Permuter) -> Floats:
    """Each test sentence's surprisal. Counting takes less time than loading would, so no model is kept."""
    model = KneserNey(permuter.permute(train, "train"), vocab_size, config)
    return _by_sentence(model.token_nats(permuter.permute(test, "test")), test)


def ngram_files(
    train: Tokens, test: Tokens, vocab_size: int, config: NgramConfig, permuter: Permuter
) -> dict[str, bytes]:
    """The same as a unit of the work store."""
    return {"nats.f64": ngram_nats(train, test, vocab_size, config, permuter).astype("<f8").tobytes()}


def transformer_nats(
    train: Tokens, validation: Tokens, test: Tokens, vocab_size: int, config: TrainConfig, permuter: Permuter
) -> Floats:
    """Each test sentence's surprisal under a transformer that nobody wants to keep."""
    from glotlab.learners.pico.scoring import token_nats

    model = learn(train, validation, vocab_size, config, permuter).model
    return _by_sentence(token_nats(model, permuter.permute(test, "test")), test)


@dataclass(frozen=True)
class Trained:
    """A checkpoint, with the cleaning and the order of the text that it learned."""

    checkpoint: "Checkpoint"
    cleaning: CleaningConfig
    permuter: Permuter

    @classmethod
    def load(cls, folder: Path) -> "Trained":
        from glotlab.learners.pico.checkpoint import load_checkpoint

        checkpoint = load_checkpoint(folder)
        record = checkpoint.provenance
        try:
            table = parse_table(checkpoint.extras["permutation.tsv"].decode())
            permuter = Permuter(Variant(**record["variant"]), record["language"], table)
            return cls(checkpoint, CleaningConfig(**record["cleaning"]), permuter)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"the checkpoint {folder} cannot be used: {error}") from error

    def word_nats(self, sentences: Sequence[str], *, permute: bool = True) -> tuple[Tokens, Floats, Floats]:
        """The tokens, each word's surprisal in the order given, and each end token's."""
        from glotlab.learners.pico.scoring import token_nats

        text = encode(self.checkpoint.tokenizer, sentences)
        order = self.permuter.token_order(text, "test") if permute else np.arange(len(text.ids))
        nats = token_nats(self.checkpoint.model, Sentences(text.ids[order], text.lengths))
        ends = np.cumsum(text.lengths + 1) - 1
        in_place = np.empty(len(order))
        in_place[order] = np.delete(nats, ends)
        return text, np.add.reduceat(in_place, starts(text.word_sizes)), nats[ends]


def checkpoint_nats(
    folder: Path, language: str, corpus_sha256: str, tokenizer_json: str, variant: Variant, test: Sequence[str]
) -> Floats:
    """Each test sentence's surprisal, provided that the checkpoint is the one that the study means."""
    from glotlab.learners.pico.hardware import tune_process

    tune_process()
    trained = Trained.load(folder)
    matches = {
        "language": trained.permuter.language == language,
        "variant": trained.permuter.variant == variant,
        "training split": trained.checkpoint.provenance["corpus_sha256"] == corpus_sha256,
        "tokenizer": trained.checkpoint.tokenizer.to_str() == tokenizer_json,
    }
    for name, same in matches.items():
        if not same:
            raise InputError(f"the checkpoint {folder} is from another run: it has another {name}")
    text, words, ends = trained.word_nats(test)
    return np.add.reduceat(words, starts(text.sentence_words)) + ends


def _by_sentence(nats: Floats, text: Sentences) -> Floats:
    return np.add.reduceat(nats, starts(text.lengths + 1))
