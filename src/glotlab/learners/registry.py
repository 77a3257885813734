"""The learners by name, in the order in which tables list them."""

from typing import Any

from glotlab.errors import InputError
from glotlab.learners.modules import Lstm, OwnModule
from glotlab.learners.ngram import Ngram
from glotlab.learners.pico.learner import Transformer
from glotlab.learners.protocol import Learner

LEARNERS: dict[str, type[Learner[Any]]] = {
    "transformer": Transformer,
    "ngram": Ngram,
    "lstm": Lstm,
    "module": OwnModule,
}
NGRAM = "ngram"  # The learner that the others are compared with.


def learner_class(name: str) -> type[Learner[Any]]:
    if name not in LEARNERS:
        raise InputError(f"{name!r} is not a learner. Choose from {', '.join(LEARNERS)}")
    return LEARNERS[name]


def name_of(learner: Learner[Any]) -> str:
    return next(name for name, kind in LEARNERS.items() if type(learner) is kind)
