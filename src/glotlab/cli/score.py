"""`glotlab score`."""

import csv
import sys
from pathlib import Path

from glotlab.cli.options import read_clean
from glotlab.order.scoring import Trained
from glotlab.text.tokenizer import EOS_TOKEN


def print_scores(folder: Path, file: Path, encoding: str, *, permute: bool, end_token: bool) -> None:
    """Rows follow the file's own word order, also where the model read the words in another."""
    trained = Trained.load(folder)
    sentences = read_clean(file, encoding, trained.cleaning)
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
