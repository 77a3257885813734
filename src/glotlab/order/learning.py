"""Train a transformer on one variant: the work of one task in a worker.

torch is imported inside the functions, so that the process that hands out the work does not pay for it.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Protocol

from glotlab.learners.pico.config import Diverged, TrainConfig
from glotlab.order.permutations import Permuter, parse_table
from glotlab.order.variants import Variant
from glotlab.seeds import stream
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokenizer import parse_tokenizer
from glotlab.text.tokens import Tokens

if TYPE_CHECKING:
    from glotlab.learners.pico.training import Trainer


@dataclass(frozen=True)
class Lesson:
    """What all variants of a language and vocabulary share."""

    language: str
    corpus_sha256: str  # of the training split
    cleaning: CleaningConfig
    tokenizer_json: str
    train: Tokens
    validation: Tokens
    config: TrainConfig


class Saves(Protocol):
    """Where an unfinished model waits out an interruption."""

    def load(self) -> bytes | None: ...

    def offer(self, state: Callable[[], bytes]) -> None:
        """Called after each step. It takes the state when one is due."""


def learn(
    train: Tokens,
    validation: Tokens,
    vocab_size: int,
    config: TrainConfig,
    permuter: Permuter,
    saves: Saves | None = None,
) -> "Trainer":
    from glotlab.learners.pico.hardware import tune_process
    from glotlab.learners.pico.training import Trainer

    tune_process()
    # The key leaves θ out: all variants of a language and seed share initial weights and batch order.
    rng = stream("training", permuter.variant.seed, permuter.language)
    texts = permuter.permute(train, "train"), permuter.permute(validation, "validation")
    trainer = Trainer(*texts, vocab_size, config, rng)
    if saves and (state := saves.load()):
        trainer.restore(state)
    while not trainer.finished:
        try:
            trainer.advance()
        except Diverged as error:
            raise Diverged(f"{permuter.language} {permuter.variant.name}, {vocab_size:,} entries: {error}") from None
        if saves:
            saves.offer(trainer.state)
    return trainer


def train_checkpoint(
    lesson: Lesson, variant: Variant, table_tsv: str, key: str, saves: Saves | None = None
) -> dict[str, bytes]:
    """Train one model, and return the files of its folder by name. `key` is the hash of all that decides it."""
    from glotlab.learners.pico.checkpoint import Checkpoint, checkpoint_files

    tokenizer = parse_tokenizer(lesson.tokenizer_json)
    permuter = Permuter(variant, lesson.language, parse_table(table_tsv))
    trainer = learn(lesson.train, lesson.validation, tokenizer.get_vocab_size(), lesson.config, permuter, saves)
    provenance = {
        "key": key,
        "language": lesson.language,
        "variant": asdict(variant),
        "corpus_sha256": lesson.corpus_sha256,
        "cleaning": asdict(lesson.cleaning),
        "train": asdict(lesson.config),
        "hardware": trainer.hardware.name,
        "versions": {name: version(name) for name in ("torch", "numpy")},
    }
    history = trainer.history()
    extras = {
        "permutation.tsv": table_tsv.encode(),
        "history.csv": "".join(",".join(map(str, row)) + "\n" for row in (history[0]._fields, *history)).encode(),
    }
    return checkpoint_files(Checkpoint(trainer.model, tokenizer, provenance, extras))
