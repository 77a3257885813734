"""`glotlab perturb` and `glotlab score`."""

import csv
import math
import sys
from pathlib import Path

from glotlab.cli.options import check_encoding, default, warn_dropped
from glotlab.errors import InputError, naming
from glotlab.order.permutations import Permuter
from glotlab.order.perturbations import perturbation
from glotlab.order.scoring import Trained
from glotlab.order.variants import Variant
from glotlab.text.cleaning import Cleaner, CleaningConfig
from glotlab.text.reading import read_corpus
from glotlab.text.tokenizer import EOS_TOKEN


def print_perturbed(file: Path, name: str, theta: float | None, seed: int, language: str, encoding: str) -> None:
    perturbation(name)
    if (name == "mallows") != (theta is not None):
        raise InputError("give either --theta, or a --perturbation other than mallows")
    if theta is not None and math.isnan(theta):
        raise InputError("--theta must be a number")
    sentences = list(_sentences(file, encoding, default("corpus.cleaning", CleaningConfig)).values())
    for sentence in Permuter(Variant(name, theta, seed), language).permute_words(sentences, "train"):
        print(sentence)


def print_scores(folder: Path, file: Path, encoding: str, *, permute: bool, end_token: bool) -> None:
    """Rows follow the file's own word order, also where the model read the words in another."""
    trained = Trained.load(folder)
    sentences = _sentences(file, encoding, trained.cleaning)
    text, word_nats, end_nats = trained.word_nats(list(sentences.values()), permute=permute)
    if permute and trained.permuter.variant.perturbation != "original":
        print(f"Scored in the model's own order, {trained.permuter.variant.name}; see --as-is.", file=sys.stderr)

    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["sentence", "position", "word", "tokens", "surprisal"])
    scores = zip(text.word_sizes, word_nats, strict=True)
    for (number, sentence), end in zip(sentences.items(), end_nats, strict=True):
        rows = [(word, *next(scores)) for word in sentence.split()] + [(EOS_TOKEN, 1, end)] * end_token
        for position, (word, tokens, nats) in enumerate(rows, start=1):
            cell = f"'{word}" if word[0] in "=+-@" else word  # a spreadsheet would run it as a formula
            table.writerow([number, position, cell, tokens, f"{nats:.6f}"])


def _sentences(file: Path, encoding: str, config: CleaningConfig) -> dict[int, str]:
    """The cleaned sentences, by their number in the file."""
    check_encoding(encoding)
    cleaner = Cleaner(config)
    with naming(file):
        lines = enumerate(read_corpus(file, encoding), start=1)
        sentences = {number: sentence for number, (_, line) in lines if (sentence := cleaner(line))}
        cleaner.check()
    warn_dropped(file, cleaner.dropped)
    return sentences
