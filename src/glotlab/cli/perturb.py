"""`glotlab perturb`."""

import math
from pathlib import Path

from glotlab.cli.options import default, read_clean
from glotlab.errors import InputError
from glotlab.order.permutations import Permuter
from glotlab.order.perturbations import perturbation
from glotlab.order.variants import Variant
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.words import with_spaces


def print_perturbed(
    file: Path, name: str, theta: float | None, seed: int, language: str, encoding: str, column: str | None
) -> None:
    perturbation(name)
    if (name == "mallows") != (theta is not None):
        raise InputError("give either --theta, or a --perturbation other than mallows")
    if theta is not None and math.isnan(theta):
        raise InputError("--theta must be a number")
    cleaning = default("corpus.cleaning", CleaningConfig)
    sentences = list(read_clean(file, encoding, cleaning, column=column, language=language).values())
    for sentence in Permuter(Variant(name, theta, seed), language).permute_words(sentences, "train"):
        print(with_spaces(sentence))
