"""`glotlab score`."""

import csv
import math
import sys
from pathlib import Path

from glotlab.cli.options import read_clean
from glotlab.order.checkpoints import Checkpoint
from glotlab.spreadsheets import escape_formula
from glotlab.text.tokenizer import EOS_TOKEN
from glotlab.text.words import with_spaces


def print_scores(
    folder: Path, file: Path, encoding: str, column: str | None, *, permute: bool, end_token: bool
) -> None:
    """Rows follow the file's own word order, also where the model read the words in another."""
    checkpoint = Checkpoint.load(folder)
    sentences = read_clean(file, encoding, checkpoint.cleaning, column=column, language=checkpoint.permuter.language)
    scores = zip(*checkpoint.word_scores(list(sentences.values()), permute=permute), strict=True)
    if permute and (variant := checkpoint.permuter.variant).perturbation != "original":
        print(f"Scored in the model's own order, {variant.name}; see --as-is.", file=sys.stderr)

    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["sentence", "position", "word", "tokens", "surprisal", "word_surprisal"])
    for number, sentence in sentences.items():
        words = list(map(with_spaces, sentence.split()))
        for position, word in enumerate([*words, EOS_TOKEN], start=1):
            tokens, *nats = next(scores)
            if position <= len(words) or end_token:
                cell = escape_formula(word)
                table.writerow([number, position, cell, tokens, *("" if math.isnan(x) else f"{x:.6f}" for x in nats)])
