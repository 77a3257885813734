"""Turn the arguments of the word-order functions into a learner, word orders, seeds and an executor."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from glotlab.api.arguments import listed
from glotlab.errors import InputError, naming
from glotlab.learners.devices import find_gpus
from glotlab.learners.ngram import Ngram
from glotlab.learners.protocol import Checkpointed, Learner, Resizable
from glotlab.learners.registry import learner_class
from glotlab.messages import Interface, Option, current_interface, report_notes
from glotlab.order.grid import Curve
from glotlab.order.rules import Rule, function_name, own_path, perturbation_name, unit_of
from glotlab.order.variants import Unit, Variant
from glotlab.pipeline.executors import Inline, RunConfig, workers
from glotlab.pipeline.params import default, read_yaml, validate, with_changes
from glotlab.pipeline.presets import PRESETS
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokens import SMALLEST_VOCABULARY
from glotlab.usercode import REFERENCE

T = TypeVar("T")
Perturbation = str | Rule  # A name, FILE.py:FUNCTION, copy:PATH, or the function itself.

LEARNER, SETTINGS = Option("--learner", "learner"), Option("--set", "settings")
LAYERS, WIDTH = Option("--layers", "layers"), Option("--width", "width")
UNIT, PRETRAINED = Option("--unit", "unit"), Option("--pretrained", "pretrained")
THETA, SEED = Option("--theta", "theta"), Option("--seed", "seed")
PERTURBATION, REPEATS = Option("--perturbation", "perturbation"), Option("--repeats", "repeats")


def choose_learner(
    name: str | os.PathLike[str],
    layers: int | None = None,
    width: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> Learner[Any]:
    """The learner with its defaults, resized, and with `settings` changed by their dotted keys."""
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{LEARNER.name} is {name!r}, but must be a learner's name, FILE.py:CLASS or a config.json")
    name, changes = os.fspath(name), dict(settings or {})
    if REFERENCE.fullmatch(name) or name.endswith(".json"):
        name, changes["source"] = "module", name
        _warn_of_unused_weights(Path(str(changes["source"])))
    with naming(LEARNER.name):
        kind = learner_class(name)
    learner = default(kind.section, kind, changes, SETTINGS.name)
    if layers is None and width is None:
        return learner
    if not isinstance(learner, Resizable):
        raise InputError(f"the {name} has no {LAYERS.name} or {WIDTH.name}. Change its settings with {SETTINGS}")
    resized = asdict(learner.resized(layers, width))  # type: ignore[call-overload]
    return validate(with_changes(resized, changes, kind.section), kind, kind.section, origin=SETTINGS.name)


def _warn_of_unused_weights(source: Path) -> None:
    if source.suffix == ".json" and any(any(source.parent.glob(x)) for x in ("*.safetensors", "pytorch_model*.bin")):
        use = f"To use them, give the folder to {PRETRAINED} of `curve`, or to `score` or `pairs`"
        report_notes([f"{source} is trained from scratch, and the weights beside it are ignored. {use}"], stacklevel=5)


def choose_vocab_size(asked: object, learner: Learner[Any]) -> int:
    """The size asked for, or the learner's default.

    A neural learner gets a study's default. The n-gram gets the paper's size, or the most that its order allows,
    because a small vocabulary cuts words into pieces, which makes reversed text easier for it than the original.
    """
    if isinstance(asked, Integral):
        return int(asked)
    if asked is not None:
        raise InputError(f"vocab_size must be one whole number, and is {asked!r}")
    if isinstance(learner, Ngram):
        in_paper = read_yaml(PRESETS / "paper.yaml")["tokenizer"]["vocab_size"]
        return int(min(in_paper, max(learner.largest_vocabulary, SMALLEST_VOCABULARY)))
    return default("tokenizer.vocab_size", int)


def name_perturbations(chosen: Iterable[Perturbation]) -> dict[str, Perturbation]:
    """The perturbations by their names in the results. A function with a built-in one's name gets the prefix own_."""
    named: dict[str, Perturbation] = {}
    for one in chosen:
        if callable(one):
            name = function_name(one)
        elif isinstance(one, str):
            name = perturbation_name(one)
        else:
            raise InputError(f"{PERTURBATION.name} has {one!r}, but takes names and functions")
        if named.setdefault(name, one) != one:
            raise InputError(f"two perturbations are named {name}. Rename one of them")
    return named


def own_rules(perturbations: Mapping[str, Perturbation], load: Callable[[str], Rule]) -> dict[str, Rule]:
    """The functions of the perturbations that are not built in. `load` reads one from the user's files."""
    own = {name: one for name, one in perturbations.items() if callable(one) or own_path(one)}
    return {name: one if callable(one) else load(one) for name, one in own.items()}


@dataclass(frozen=True)
class WordOrder:
    """The one word order that `perturb`, `explain`, `train` or `score` applies."""

    name: str
    theta: float | None
    perturbation: Perturbation  # As the user gave it.
    unit: Unit = "word"

    def variant(self, seed: int) -> Variant:
        return Variant(self.name, self.theta, _only(SEED, choose_seeds(seed)), self.unit)


def choose_order(perturbation: Perturbation | None, theta: float | None, unit: str = "word") -> WordOrder:
    """The order that a perturbation names, or the Mallows order at θ."""
    if perturbation is None:
        perturbation = "mallows"
    [name] = name_perturbations([perturbation])
    if (name == "mallows") != (theta is not None):
        raise InputError(f"give either {THETA}, or a {PERTURBATION} such as reverse, to say which order you want")
    if theta is not None:
        theta = _only(THETA, _numbers(THETA, theta, Real)) + 0.0  # The sum turns -0.0 into 0.0.
    return WordOrder(name, theta, perturbation, unit_of(name, choose_unit(unit)))


def choose_unit(unit: str) -> Unit:
    if unit not in ("word", "subword"):
        raise InputError(f"{UNIT.name} is {unit!r}, but must be word or subword")
    return "word" if unit == "word" else "subword"


def choose_cleaning(keep_case: bool = False, keep_punctuation: bool = False) -> CleaningConfig:
    changes = {"lowercase": not keep_case, "strip_punctuation": not keep_punctuation}
    return default("corpus.cleaning", CleaningConfig, changes)


def choose_curve(theta: object, perturbations: Mapping[str, Perturbation], seed: object, repeats: object) -> Curve:
    """The θ values and seeds of a curve. By default it has a study's θ values, or only 0 beside perturbations."""
    if "mallows" in perturbations and theta is None:
        raise InputError(f"mallows needs {THETA}")
    usual = [0.0] if perturbations else default("grid.transformer.thetas", list[float])
    thetas, seeds = _numbers(THETA, theta, Real) or usual, choose_seeds(seed, repeats)
    with naming(THETA.name):
        return Curve(tuple(thetas), seeds, redraw_split=repeats is not None)


def choose_seeds(seed: object, repeats: object = None) -> tuple[int, ...]:
    """The given seeds. With `repeats`, that many consecutive seeds, starting from the given one."""
    if not (seeds := _numbers(SEED, seed, Integral)) or min(seeds) < 0:
        raise InputError(f"{SEED.name} is {seed!r}, but must be 0 or more")
    if repeats is None:
        return tuple(seeds)
    if not isinstance(repeats, Integral) or int(repeats) < 2:
        raise InputError(f"{REPEATS.name} is {repeats!r}, but must be a whole number, 2 or more")
    if len(seeds) > 1:
        raise InputError(f"give either {REPEATS}, which draws a seed for each repeat, or several of {SEED}")
    return tuple(range(seeds[0], seeds[0] + int(repeats)))


def _numbers(option: Option, value: object, kind: type) -> list[Any]:
    """One number or several, as a list of distinct ints or floats. `kind` is `Integral` or `Real`."""
    for one in (values := listed(value)):
        if not isinstance(one, kind) or isinstance(one, bool) or math.isnan(one):  # type: ignore[arg-type]
            raise InputError(f"{option.name} must be a {'whole ' * (kind is Integral)}number, and is {one!r}")
    return list(dict.fromkeys(map(int if kind is Integral else float, values)))


def _only(option: Option, values: Sequence[T]) -> T:
    if len(values) != 1:
        raise InputError(f"{option.name} must be one number here, and is {list(values)}")
    return values[0]


def choose_executor(learner: Learner[Any], models: int) -> AbstractContextManager[Executor]:
    """Where the models are trained: in the caller's process in Python, and in parallel for a command.

    Worker processes would make a user's script need an `if __name__ == "__main__"` guard. A command uses them only for
    a neural learner, since an n-gram is fitted in less time than a process takes to start.
    """
    if current_interface() is Interface.PYTHON:
        return Inline()
    if isinstance(learner, Checkpointed):
        gpus = find_gpus() if learner.may_use_gpu() else ()
        return workers(RunConfig.local("auto"), "Training", tasks=models, gpus=gpus)
    return ThreadPoolExecutor(2)
