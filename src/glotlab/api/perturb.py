"""`glotlab.perturb`, and the steps that the command shares with it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from glotlab.api.choices import OneOrder, Perturbation, own_rules
from glotlab.api.notes import with_notes
from glotlab.api.texts import Reading, Text
from glotlab.order.learning import permuter_for
from glotlab.order.permutations import Permuter
from glotlab.pipeline.corpora import load_rule
from glotlab.pipeline.params import default
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import CleanedFile
from glotlab.text.words import with_spaces


def perturb(
    text: Text,
    *,
    theta: float | None = None,
    perturbation: Perturbation | None = None,
    seed: int = 0,
    language: str = "",
    encoding: str = "utf-8",
    column: str | None = None,
) -> pd.DataFrame:
    """Clean a file or a list of sentences, and reorder its words. Give a Mallows `theta` or a `perturbation`.

    `language` sets the spelling, and draws the permutations that the pipeline draws for it. A file that is named after
    a language with a spelling of its own gets that language, as in `curve`. A row is a sentence that cleaning kept:
    its number from 1 in `sentence`, the cleaned `original`, and the reordered `text`.

    >>> perturb(["The cat sat."], perturbation="reverse")["text"].tolist()
    ['sat cat the']
    """
    notes: list[str] = []
    reading = Reading(notes.append, encoding=encoding, column=column)
    return with_notes(reordered(text, OneOrder.of(perturbation, theta, None), seed, language, reading), notes)


def reordered(text: Text, order: OneOrder, seed: int, language: str, reading: Reading) -> pd.DataFrame:
    language = language or reading.language_in_name(text)
    read = partial(reading.whole, cleaning=default("corpus.cleaning", CleaningConfig), language=language)
    cleaned = read(text)
    sentences = list(cleaned.sentences.values())
    permuter = permuter_of(cleaned, "train", order, seed, language, reading, read)
    columns = {"original": sentences, "text": permuter.permute_words(sentences, "train")}
    return pd.DataFrame(
        {"sentence": list(cleaned.sentences)} | {k: list(map(with_spaces, x)) for k, x in columns.items()}
    )


def permuter_of(
    cleaned: CleanedFile,
    split: str,
    order: OneOrder,
    seed: int,
    language: str,
    reading: Reading,
    read_copy: Callable[[Path], CleanedFile],
) -> Permuter:
    """The permuter of a whole text, which it treats as that split."""
    sentences, trees = list(cleaned.sentences.values()), list(cleaned.trees.values())
    load = partial(load_rule, language=language, original=lambda: sentences, read=read_copy)
    rules = own_rules({order.name: order.chosen}, load)
    return permuter_for(order.variant(seed), language, {split: sentences}, {split: trees}, rules, reading.note)
