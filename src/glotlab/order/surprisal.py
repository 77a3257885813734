"""The surprisal tables: one row a sentence and model, and one row a model."""

import math
from collections.abc import Sequence

import pandas as pd

from glotlab.order.learning import Scores
from glotlab.order.variants import Variant

MODEL = ["language", "learner", "vocab_size", "perturbation", "unit", "theta", "seed"]  # what names a model


def sentence_table(language: str, variant: Variant, sentences: Sequence[str], scores: Scores) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "language": language,
            "learner": "transformer",
            "vocab_size": scores.vocab_size,
            "perturbation": variant.perturbation,
            "unit": "word",
            "theta": math.nan if variant.theta is None else variant.theta,
            "seed": variant.seed,
            "sentence": range(1, len(sentences) + 1),
            "tokens": scores.tokens,
            "words": [sentence.count(" ") + 1 for sentence in sentences],
            "characters": [len(sentence) for sentence in sentences],
            "nats": scores.nats,
        }
    )


def model_table(sentences: pd.DataFrame) -> pd.DataFrame:
    """Mean nats a token, and the same total in bits over units that do not depend on the tokenizer."""
    models = sentences.groupby(MODEL, sort=False, dropna=False)
    totals = models[["tokens", "words", "characters", "nats"]].sum()
    bits = totals["nats"] / math.log(2)
    return pd.DataFrame(
        {
            "surprisal": totals["nats"] / totals["tokens"],
            "bits_per_sentence": bits / models.size(),
            "bits_per_word": bits / totals["words"],
            "bits_per_character": bits / totals["characters"],
            "sentences": models.size(),
            "tokens": totals["tokens"],
        }
    ).reset_index()
