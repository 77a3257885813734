"""The work that a worker does for one variant: train its model, or score it.

torch is imported inside the functions, so that the process that hands out the work does not pay for it. Both
run on one thread, because the order of floating-point sums, and so the result, depends on the thread count.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from glotlab.errors import InputError
from glotlab.lm.config import TrainConfig
from glotlab.order.permutations import parse_table, permute
from glotlab.order.variants import Variant
from glotlab.seeds import stream
from glotlab.text.tokenizer import encode, parse_tokenizer
from glotlab.text.tokens import Tokens, starts


@dataclass(frozen=True)
class Lesson:
    """What all variants of a language share."""

    language: str
    corpus_sha256: str  # of the training split
    tokenizer_json: str
    train: Tokens
    validation: Tokens
    config: TrainConfig

    def description(self) -> dict[str, object]:
        """Every field, as JSON values."""
        texts = {"train": self.train.sha256(), "validation": self.validation.sha256()}
        return vars(self) | texts | {"config": asdict(self.config)}


@dataclass(frozen=True)
class Scores:
    vocab_size: int
    tokens: NDArray[np.int64]  # of each sentence, its end token included
    nats: NDArray[np.float64]  # of each sentence


def identity(language: str, corpus_sha256: str, variant: Variant) -> dict[str, object]:
    """What a checkpoint records, and must match, about the text it learned from."""
    return {"language": language, "corpus_sha256": corpus_sha256, **asdict(variant)}


def train_variant(lesson: Lesson, variant: Variant, table_tsv: str) -> dict[str, bytes]:
    """Train one model, and return the files of its folder by name."""
    import torch

    from glotlab.lm.checkpoint import Checkpoint, checkpoint_files
    from glotlab.lm.training import Evaluation, train

    torch.set_num_threads(1)
    table, tokenizer = parse_table(table_tsv), parse_tokenizer(lesson.tokenizer_json)
    # The key leaves θ out: all variants of a language and seed share initial weights and batch order.
    rng = stream("training", variant.seed, lesson.language)
    text, validation = permute(lesson.train, table), permute(lesson.validation, table)
    try:
        model, history = train(text, validation, tokenizer.get_vocab_size(), lesson.config, rng)
    except InputError as error:
        raise InputError(f"{lesson.language} {variant.name}: {error}") from error
    provenance = identity(lesson.language, lesson.corpus_sha256, variant) | {"train": asdict(lesson.config)}
    return checkpoint_files(Checkpoint(model, tokenizer, provenance)) | {
        "permutation.tsv": table_tsv.encode(),
        "history.csv": "".join(",".join(map(str, row)) + "\n" for row in [Evaluation._fields, *history]).encode(),
    }


def score_variant(folder: Path, expected: Mapping[str, object], sentences: Sequence[str]) -> Scores:
    """Score cleaned sentences in the order that the checkpoint learned, with its own tokenizer."""
    import torch

    from glotlab.lm.checkpoint import load_checkpoint
    from glotlab.lm.scoring import token_nats

    torch.set_num_threads(1)
    checkpoint = load_checkpoint(folder)
    for key, value in expected.items():
        if (found := checkpoint.provenance.get(key)) != value:
            raise InputError(f"the checkpoint {folder} is from another run: its {key} is {found!r}, not {value!r}")
    try:
        table = parse_table((folder / "permutation.tsv").read_text("utf-8"))
        text = permute(encode(checkpoint.tokenizer, sentences), table)
    except (OSError, ValueError) as error:
        raise InputError(f"the checkpoint {folder} cannot be used: {error}") from error
    tokens = text.lengths.astype(np.int64) + 1
    nats = np.add.reduceat(token_nats(checkpoint.model, text), starts(tokens))
    return Scores(checkpoint.model.vocab_size, tokens, nats)
