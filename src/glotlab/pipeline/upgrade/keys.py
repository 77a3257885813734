"""The keys that a model had in format 1. The two releases that wrote that format keyed their models differently."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np

from glotlab.fingerprints import file_fingerprint
from glotlab.learners.protocol import FromOwnFiles
from glotlab.learners.registry import name_of
from glotlab.order.learning import Task
from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from glotlab.pipeline.work.models import key_parts
from glotlab.pipeline.work.store import work_key
from glotlab.settings import key_fields

# These keys were left out while they had these values, or did not exist yet.
UNSTATED = {"embedding_rate": 1.0, "momentum": 0.9, "weight_decay_steps": None, "rules": "simple"}
# The result of each learner's reference run in the second release. Both releases had version 1 of each learner.
REFERENCES = {
    "transformer": (34.7829, 79.4913, 126.1194, 18.3197, 59.0136, 104.5054, 147.327, 40.9225),
    "ngram": (13.5317, 28.333, 26.5345, 5.3308, 21.279, 27.3198, 38.3406, 14.6964),
    "lstm": (63.7749, 171.3346, 368.898, 27.3027, 146.641, 235.7325, 284.6219, 83.3129),
    "module": (61.0495, 157.3141, 310.6604, 29.4208, 130.132, 211.3541, 266.0256, 79.3733),
}
# The first release hashed its source code into each key, and not the orders that a model learned. So its models count
# only while their perturbation draws what it drew then, which `_draws` checks.
TRANSFORMER_CODE = "6d8080a1f0b78b0cc7682bc901e6562143f6ed65a418e3360d9e2c7b142154a8"
NGRAM_CODE = "ccc16b07efd82610b7266f30606dbb5d069adc7e530a96b78c5ad09b9b544bf3"
DRAWS = {
    "original": "5ccf2b281e4b7a94",
    "mallows": "97e8953cb6dc4d50",
    "reverse": "19ce628b7894c9bf",
    "even_odd": "f6b8119ed22d535f",
    "local_5": "d014baaa382fc110",
    "partial_reverse": "c569b5d951430064",
    "fresh_shuffle": "42f14eb0295d2f8c",
}


def older_keys(task: Task, numpy_versions: Collection[str]) -> Iterator[str]:
    """Each key under which an earlier release may have stored this very model."""
    corpus, learner, permuter = task
    if (name := name_of(learner)) not in REFERENCES or learner.version.number != 1:
        return
    settings, cleaning = _stated(learner), _stated(corpus.cleaning)
    code = list(map(file_fingerprint, learner.own_files())) if isinstance(learner, FromOwnFiles) else []
    then = {"version": [1, REFERENCES[name]], "settings": settings, "cleaning": cleaning, "own_files": code}
    yield work_key(**key_parts(task) | then)

    variant, language = asdict(permuter.variant), permuter.language
    rule = "local_5" if variant["perturbation"].startswith("local_") else variant["perturbation"]
    if rule not in DRAWS or DRAWS[rule] != _draws(rule):
        return
    if name == "transformer":
        texts, config = [corpus.text_sha256["train"], corpus.text_sha256["validation"]], settings | {"compile": None}
        shared = work_key(code=TRANSFORMER_CODE, language=language, texts=texts, cleaning=cleaning, config=config)
        shared = work_key(shared=shared, tokenizer=corpus.tokenizer_json)
        yield work_key(shared=shared, table=task.permutation_table(), **variant)
    elif name == "ngram":
        data = {"texts": [corpus.tokens_sha256["train"], corpus.tokens_sha256["test"]], "size": corpus.vocab_size}
        for numpy in numpy_versions:
            yield work_key(shared=work_key(code=[NGRAM_CODE, numpy], language=language, **data, **settings), **variant)


def _stated(settings: object) -> dict[str, Any]:
    return {key: value for key, value in key_fields(settings).items() if key not in UNSTATED or value != UNSTATED[key]}


@cache
def _draws(rule: str) -> str:
    sizes = np.array([*range(1, 25), 40, 80, 150])
    thetas = [-1, 0, 0.05, 0.3, 2.5] if rule == "mallows" else [None]
    orders = [Permuter(Variant(rule, theta, 1), "xx").order(sizes, "train") for theta in thetas]
    return hashlib.sha256(np.concatenate(orders).astype("<i4").data).hexdigest()[:16]
