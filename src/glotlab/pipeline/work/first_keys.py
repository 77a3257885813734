"""The keys under which the first release stored its models, so that its work stores and checkpoints are reused.

That release hashed its source code into each key. Those hashes are constants here. They stand for a learner only while
its version is the one that the release had, and for a perturbation only while it draws what it drew then.
"""

import hashlib
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

import numpy as np

from glotlab.learners.registry import name_of
from glotlab.order.learning import Task
from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from glotlab.pipeline.work.store import work_key
from glotlab.settings import deciding

TRANSFORMER_CODE = "6d8080a1f0b78b0cc7682bc901e6562143f6ed65a418e3360d9e2c7b142154a8"
NGRAM_CODE = "ccc16b07efd82610b7266f30606dbb5d069adc7e530a96b78c5ad09b9b544bf3"
# What `_version_digest` and `_draws_digest` give for the release's learners and perturbations.
VERSIONS = {"transformer": "a24b2072d59409f8", "ngram": "05730cf723fd912e"}
DRAWS = {
    "original": "5ccf2b281e4b7a94",
    "mallows": "97e8953cb6dc4d50",
    "reverse": "19ce628b7894c9bf",
    "even_odd": "f6b8119ed22d535f",
    "local_5": "d014baaa382fc110",
    "partial_reverse": "c569b5d951430064",
    "fresh_shuffle": "42f14eb0295d2f8c",
}


def first_key(task: Task) -> str | None:
    """None if the first release cannot have made this model."""
    name, rule = name_of(task.learner), task.permuter.variant.perturbation
    rule = "local_5" if rule.startswith("local_") else rule  # One function draws for every size of window.
    if VERSIONS.get(name) != _version_digest(task) or rule not in DRAWS or DRAWS[rule] != _draws_digest(rule):
        return None
    return _transformer_key(task) if name == "transformer" else _ngram_key(task)


def _transformer_key(task: Task) -> str:
    corpus, learner, permuter = task
    shared = work_key(
        code=TRANSFORMER_CODE,
        language=permuter.language,
        texts=[corpus.text_sha256["train"], corpus.text_sha256["validation"]],
        cleaning=deciding(corpus.cleaning),
        config=deciding(learner) | {"compile": None},
    )
    shared = work_key(shared=shared, tokenizer=corpus.tokenizer_json)
    return work_key(shared=shared, table=task.permutation_table(), **asdict(permuter.variant))


def _ngram_key(task: Task) -> str:
    corpus, learner, permuter = task
    shared = work_key(
        code=[NGRAM_CODE, _numpy_version()],
        language=permuter.language,
        texts=[corpus.tokens_sha256["train"], corpus.tokens_sha256["test"]],
        size=corpus.vocab_size,
        **deciding(learner),
    )
    return work_key(shared=shared, **asdict(permuter.variant))


def _version_digest(task: Task) -> str:
    return work_key(version=task.learner.version)[:16]


@cache
def _draws_digest(rule: str) -> str:
    sizes = np.array([*range(1, 25), 40, 80, 150])
    thetas = [-1, 0, 0.05, 0.3, 2.5] if rule == "mallows" else [None]
    orders = [Permuter(Variant(rule, theta, 1), "xx").order(sizes, "train") for theta in thetas]
    return hashlib.sha256(np.concatenate(orders).astype("<i4").data).hexdigest()[:16]


@cache
def _numpy_version() -> str:
    return version("numpy")
