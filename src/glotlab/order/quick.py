"""Curves for a user's own files in one step, with sizes chosen to fit them."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from glotlab.errors import InputError, naming
from glotlab.learners.pico.config import NgramConfig, TrainConfig
from glotlab.order.grid import Curve
from glotlab.order.permutations import Permuter
from glotlab.order.scoring import ngram_nats, transformer_nats
from glotlab.order.surprisal import Scores, sentence_table
from glotlab.order.variants import Learner, Model
from glotlab.text.corpus import Corpus, split_spool
from glotlab.text.splitting import SplitConfig
from glotlab.text.spool import Spool
from glotlab.text.tokenizer import TokenizerConfig, encode, train_tokenizer

FEWEST_SENTENCES = 100
MOST_TEST_SENTENCES = 5000


@dataclass(frozen=True)
class QuickConfig:
    learner: Learner
    curve: Curve
    tokenizer: TokenizerConfig
    ngram: NgramConfig
    train: TrainConfig


def equal_splits(spools: Mapping[str, Spool]) -> dict[str, Corpus]:
    """A tenth of the smallest corpus for testing, and as much training text as all can match."""
    distinct = {name: len(np.unique(spool.texts[spool.kept])) for name, spool in spools.items()}
    smallest = min(distinct, key=distinct.__getitem__)
    if (size := distinct[smallest]) < FEWEST_SENTENCES:
        raise InputError(
            f"{smallest}: too small: a curve needs {FEWEST_SENTENCES} distinct sentences, and it has {size}"
        )
    test, validation = min(size // 10, MOST_TEST_SENTENCES), min(size // 100, 100)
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
    tokenizer = train_tokenizer(corpus.splits["train"], config.tokenizer)
    size = tokenizer.get_vocab_size()
    train, validation, test = (encode(tokenizer, corpus.splits[name]) for name in ("train", "validation", "test"))
    score = partial(ngram_nats, train, test, size, config.ngram)
    if config.learner == "transformer":
        score = partial(transformer_nats, train, validation, test, size, config.train)
    # Draws are keyed by the text, so that languages share none and a file's name changes nothing.
    key = hashlib.sha256("\n".join(corpus.splits["test"]).encode()).hexdigest()[:12]
    tasks = {variant: executor.submit(score, Permuter(variant, key)) for variant in config.curve.variants()}
    scores = {
        Model(config.learner, config.tokenizer.vocab_size, variant): Scores(size, test.lengths, task.result())
        for variant, task in tasks.items()
    }
    return sentence_table(language, corpus.splits["test"], scores)
