"""Curves for a user's own files in one step, with sizes chosen to fit them."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glotlab.errors import InputError, naming
from glotlab.learners.protocol import Learner
from glotlab.learners.registry import name_of
from glotlab.order.grid import Curve
from glotlab.order.learning import LanguageData, fit_and_score, sentence_scores
from glotlab.order.surprisal import sentence_table
from glotlab.order.variants import Model
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.corpus import Corpus, split_spool
from glotlab.text.splitting import SplitConfig
from glotlab.text.spool import Spool
from glotlab.text.tokenizer import train_tokenizers

MIN_SENTENCES = 100
MAX_TEST_SENTENCES = 5000


@dataclass(frozen=True)
class QuickConfig:
    learner: Learner[Any]
    curve: Curve
    vocab_size: int
    cleaning: CleaningConfig


def equal_splits(spools: Mapping[str, Spool]) -> dict[str, Corpus]:
    """A tenth of the smallest corpus for testing, and as much training text as all can match."""
    distinct = {name: len(np.unique(spool.texts[spool.kept])) for name, spool in spools.items()}
    smallest = min(distinct, key=distinct.__getitem__)
    if (size := distinct[smallest]) < MIN_SENTENCES:
        raise InputError(f"{smallest}: too small: a curve needs {MIN_SENTENCES} distinct sentences, and it has {size}")
    test, validation = min(size // 10, MAX_TEST_SENTENCES), min(size // 100, 100)
    config = SplitConfig(
        size - test - validation, validation, test, allow_short=False, by_document=False, aligned=False, seed=0
    )
    corpora = {}
    for name, spool in spools.items():
        with naming(name):
            corpora[name] = split_spool(spool, config)
    return corpora


def quick_scores(language: str, corpus: Corpus, config: QuickConfig, executor: Executor) -> pd.DataFrame:
    """The per-sentence table of one language's curve."""
    # Random draws are keyed by the text, so that languages share none and a file's name changes nothing.
    key = hashlib.sha256("\n".join(corpus.splits["test"]).encode()).hexdigest()[:12]
    tokenizers = train_tokenizers(corpus.splits["train"], [config.vocab_size])
    name = name_of(config.learner)
    models = [Model(name, config.vocab_size, variant) for variant in config.curve.variants()]
    data = LanguageData(key, corpus.splits, config.cleaning, tokenizers)
    scores = sentence_scores(data, models, {name: config.learner}, partial(fit_and_score, executor))
    return sentence_table(language, corpus.splits["test"], scores)
