"""Score one language's test split under its checkpoints, and under n-gram models counted here."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.learners.pico.config import NgramConfig
from glotlab.order import scoring
from glotlab.order.permutations import Permuter
from glotlab.order.surprisal import Scores, model_columns, model_table, sentence_table
from glotlab.order.variants import LEARNERS, Model
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import workers
from glotlab.pipeline.files import read_sentences, read_table, read_text, require_file, sha256, write_table
from glotlab.pipeline.models import read_models
from glotlab.pipeline.params import section
from glotlab.pipeline.work.code import fingerprint
from glotlab.pipeline.work.store import WorkStore, project_root, work_key
from glotlab.text.tokenizer import encode, parse_tokenizer

HISTORY = ["step", "tokens", "train_loss", "validation_loss"]


def checkpoint_scores(language: str, models: Sequence[Model], tokenizer_json: str, pool: Executor) -> list[Floats]:
    test = read_sentences(f"data/corpus/{language}/test.txt")
    corpus = sha256(f"data/corpus/{language}/train.txt")  # a model of another split may have seen these sentences
    tasks = []
    for model in models:
        folder = require_file(f"data/checkpoints/{language}/{model.name}")
        tasks.append(
            pool.submit(scoring.checkpoint_nats, folder, language, corpus, tokenizer_json, model.variant, test)
        )
    return [task.result() for task in tasks]


def ngram_scores(language: str, models: Sequence[Model], tokenizer_json: str, pool: Executor) -> list[Floats]:
    config, tokenizer = section("ngram", NgramConfig), parse_tokenizer(tokenizer_json)
    size = tokenizer.get_vocab_size()
    train, test = (
        encode(tokenizer, read_sentences(f"data/corpus/{language}/{split}.txt")) for split in ("train", "test")
    )
    shared = work_key(
        code=code(), language=language, texts=[train.sha256(), test.sha256()], size=size, **asdict(config)
    )
    keys = [work_key(shared=shared, **asdict(model.variant)) for model in models]
    count = partial(scoring.ngram_files, train, test, size, config)
    store = WorkStore(project_root())
    store.complete({k: partial(count, Permuter(m.variant, language)) for k, m in zip(keys, models, strict=True)}, pool)
    return [np.frombuffer(store.read(key, "nats.f64"), "<f8") for key in keys]


@cache
def code() -> list[str]:
    return [fingerprint(Path(scoring.__file__)), version("numpy")]


SCORERS = {"transformer": checkpoint_scores, "ngram": ngram_scores}


def loss_table(language: str) -> pd.DataFrame:
    """The loss curves of all checkpoints in one table, so that later stages need no checkpoint."""
    models = read_models("transformer")
    columns = model_columns(models).assign(language=language, model=[model.name for model in models])
    histories = [read_table(f"data/checkpoints/{language}/{m.name}/history.csv").assign(model=m.name) for m in models]
    return columns.merge(pd.concat(histories), on="model") if models else columns.reindex(columns=[*columns, *HISTORY])


def main(language: str) -> None:
    test = read_sentences(f"data/corpus/{language}/test.txt")
    scores: dict[Model, Scores] = {}
    groups = groupby(read_models(*LEARNERS), lambda model: (model.learner, model.vocab_asked))
    with workers(section("run", RunConfig), f"Scoring {language}", fork=True) as pool:
        for (learner, vocab_size), group in groups:
            models, tokenizer_json = list(group), read_text(f"data/tokenizers/{language}/{vocab_size}.json")
            nats = SCORERS[learner](language, models, tokenizer_json, pool)
            tokenizer = parse_tokenizer(tokenizer_json)
            scored = partial(Scores, tokenizer.get_vocab_size(), encode(tokenizer, test).lengths)
            scores.update(zip(models, map(scored, nats), strict=True))
    sentences = sentence_table(language, test, scores)
    write_table(f"data/sentences/{language}.csv", sentences)
    write_table(f"data/surprisal/{language}.csv", model_table(sentences))
    write_table(f"data/losses/{language}.csv", loss_table(language))
