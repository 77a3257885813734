"""The surprisal tables: one row a sentence and model, and one row a model."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from glotlab.order.learning import Scores
from glotlab.order.variants import ModelSpec

MODEL = ["language", "learner", "vocab_size", "perturbation", "unit", "theta", "seed", "vocab_asked"]


def model_columns(models: Sequence[ModelSpec]) -> pd.DataFrame:
    rows = [vars(model.variant) | {"learner": model.learner, "vocab_asked": model.vocab_asked} for model in models]
    columns = ["learner", "perturbation", "unit", "theta", "seed", "vocab_asked"]
    return pd.DataFrame(rows, columns=columns).astype({"theta": float})


def sentence_table(language: str, sentences: Sequence[str], scores: Mapping[ModelSpec, Scores]) -> pd.DataFrame:
    """`sentences` is the study's test split. The columns `repeat` and `ngram_nats` are there if any model has them."""
    size, scored = len(sentences), list(scores.values())
    tests = {one.repeat: one.sentences or sentences for one in scored}
    words = {repeat: np.array([sentence.count(" ") + 1 for sentence in test]) for repeat, test in tests.items()}
    characters = {repeat: np.array(list(map(len, test))) for repeat, test in tests.items()}
    columns = {
        "sentence": np.tile(np.arange(1, size + 1), len(scored)),
        "tokens": np.concatenate([one.lengths + 1 for one in scored]),
        "words": np.concatenate([words[one.repeat] for one in scored]),
        "characters": np.concatenate([characters[one.repeat] for one in scored]),
        "nats": np.concatenate([one.nats for one in scored]),
    }
    if any(one.ngram_nats is not None for one in scored):
        absent = np.full(size, math.nan)
        columns["ngram_nats"] = np.concatenate([absent if one.ngram_nats is None else one.ngram_nats for one in scored])
    if any(tests):
        columns["repeat"] = np.repeat([one.repeat for one in scored], size)
    models = model_columns(list(scores)).assign(language=language, vocab_size=[one.vocab_size for one in scored])
    return models[MODEL].iloc[np.repeat(models.index, size)].assign(**columns).reset_index(drop=True)


def is_whole(sentences: pd.DataFrame, language: str, models: Sequence[ModelSpec], test_size: int) -> bool:
    """Whether a per-sentence table has each test sentence once for each model, and nothing else."""
    if len(sentences) != len(models) * test_size or sentences["nats"].isna().any():
        return False
    expected = model_columns(models).assign(language=language)
    expected = expected.iloc[np.repeat(expected.index, test_size)].reset_index(drop=True)
    expected["sentence"] = np.tile(np.arange(1, test_size + 1), len(models))
    exact = expected.columns.drop("theta")  # θ has been through ten digits of text
    same_theta = np.allclose(sentences["theta"], expected["theta"], rtol=1e-9, atol=0, equal_nan=True)
    return same_theta and bool((sentences[exact] == expected[exact]).all(axis=None))


def model_table(sentences: pd.DataFrame) -> pd.DataFrame:
    """Mean nats a token, and the same total in bits over units that do not depend on the tokenizer."""
    models = sentences.groupby(MODEL, sort=False, dropna=False)
    totals = models[["tokens", "words", "characters", "nats"]].sum()
    bits = totals["nats"] / math.log(2)
    table = pd.DataFrame(
        {
            "surprisal": totals["nats"] / totals["tokens"],
            "bits_per_sentence": bits / models.size(),
            "bits_per_word": bits / totals["words"],
            "bits_per_character": bits / totals["characters"],
            "sentences": models.size(),
            "tokens": totals["tokens"],
        }
    ).reset_index()
    return table[[*table.columns.drop("vocab_asked"), "vocab_asked"]]
