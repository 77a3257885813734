"""Train a transformer on one variant: the work of one task in a worker.

torch is imported inside the functions, so that the process that hands out the work does not pay for it. Training
runs on one thread, because the order of floating-point sums, and so the result, depends on the thread count.
"""

import hashlib
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from glotlab.errors import naming
from glotlab.lm.config import TrainConfig
from glotlab.order.permutations import Permuter, parse_table
from glotlab.order.variants import Variant
from glotlab.seeds import stream
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokenizer import parse_tokenizer
from glotlab.text.tokens import Tokens

if TYPE_CHECKING:
    from glotlab.lm.model import Pico
    from glotlab.lm.training import Evaluation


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

    def description(self) -> dict[str, object]:
        """Every field, as JSON values."""
        texts = {"train": self.train.sha256(), "validation": self.validation.sha256()}
        return vars(self) | texts | {"cleaning": asdict(self.cleaning), "config": asdict(self.config)}


def learn(
    train: Tokens, validation: Tokens, vocab_size: int, config: TrainConfig, permuter: Permuter
) -> tuple["Pico", list["Evaluation"]]:
    import torch

    from glotlab.lm import training

    torch.set_num_threads(1)
    # The key leaves θ out: all variants of a language and seed share initial weights and batch order.
    rng = stream("training", permuter.variant.seed, permuter.language)
    texts = permuter.permute(train, "train"), permuter.permute(validation, "validation")
    with naming(f"{permuter.language} {permuter.variant.name}"):
        return training.train(*texts, vocab_size, config, rng)


def train_checkpoint(lesson: Lesson, variant: Variant, table_tsv: str) -> dict[str, bytes]:
    """Train one model, and return the files of its folder by name."""
    from glotlab.lm.checkpoint import Checkpoint, checkpoint_files

    tokenizer = parse_tokenizer(lesson.tokenizer_json)
    permuter = Permuter(variant, lesson.language, parse_table(table_tsv))
    model, history = learn(lesson.train, lesson.validation, tokenizer.get_vocab_size(), lesson.config, permuter)
    provenance = {
        "language": lesson.language,
        "variant": asdict(variant),
        "corpus_sha256": lesson.corpus_sha256,
        "permutation_sha256": hashlib.sha256(table_tsv.encode()).hexdigest(),
        "cleaning": asdict(lesson.cleaning),
        "train": asdict(lesson.config),
    }
    rows = [history[0]._fields, *history]
    return checkpoint_files(Checkpoint(model, tokenizer, provenance)) | {
        "permutation.tsv": table_tsv.encode(),
        "history.csv": "".join(",".join(map(str, row)) + "\n" for row in rows).encode(),
    }
