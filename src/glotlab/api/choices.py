"""Turn what a user chose, in Python or on the command line, into a learner and perturbations."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from glotlab.api.arguments import listed
from glotlab.errors import InputError, naming
from glotlab.learners.ngram import Ngram
from glotlab.learners.protocol import Learner, Resizable
from glotlab.learners.registry import learner_class
from glotlab.messages import Option
from glotlab.order.rules import Rule, is_built_in, own_path, perturbation_name
from glotlab.order.variants import Variant
from glotlab.pipeline.params import default, read_yaml, validate, with_changes
from glotlab.pipeline.presets import PRESETS
from glotlab.text.tokens import SMALLEST_VOCABULARY
from glotlab.usercode import REFERENCE

P = ParamSpec("P")
T = TypeVar("T")
Perturbation = str | Rule  # A name, FILE.py:FUNCTION, copy:PATH, or the function itself.

LEARNER, SETTINGS = Option("--learner", "learner"), Option("--set", "settings")
LAYERS, WIDTH = Option("--layers", "layers"), Option("--width", "width")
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
    with naming(LEARNER.name):
        kind = learner_class(name)
    learner = default(kind.section, kind, changes, SETTINGS.name)
    if layers is None and width is None:
        return learner
    if not isinstance(learner, Resizable):
        raise InputError(f"the {name} has no {LAYERS.name} or {WIDTH.name}. Change its settings with {SETTINGS}")
    resized = asdict(learner.resized(layers, width))  # type: ignore[call-overload]
    return validate(with_changes(resized, changes, kind.section), kind, kind.section, origin=SETTINGS.name)


def choose_vocab_size(asked: object, learner: Learner[Any]) -> int:
    """By default a neural learner gets the study's size, and the n-gram the paper's, or the most that its order allows.

    A small vocabulary cuts words into pieces, and that makes reversed text easier for an n-gram than the original.
    """
    if isinstance(asked, Integral):
        return int(asked)
    if asked is not None:
        raise InputError(f"vocab_size must be one whole number, and is {asked!r}")
    if isinstance(learner, Ngram):
        papers = read_yaml(PRESETS / "paper.yaml")["tokenizer"]["vocab_size"]
        return int(min(papers, max(learner.largest_vocabulary, SMALLEST_VOCABULARY)))
    return default("tokenizer.vocab_size", int)


def name_perturbations(chosen: Iterable[Perturbation]) -> dict[str, Perturbation]:
    """Each by its name in the results. A function goes by its own name, unless a built-in perturbation has that."""
    named: dict[str, Perturbation] = {}
    for one in chosen:
        if callable(one):
            name = getattr(one, "__name__", type(one).__name__).strip("<>")
            name = f"own_{name}" if is_built_in(name) else name
        elif isinstance(one, str):
            name = perturbation_name(one)
        else:
            raise InputError(f"{PERTURBATION.name} has {one!r}, but takes names and functions")
        if named.setdefault(name, one) != one:
            raise InputError(f"two perturbations are named {name}. Rename one of them")
    return named


def own_rules(named: Mapping[str, Perturbation], load: Callable[[str], Rule]) -> dict[str, Rule]:
    """The rules among them that are not built in. `load` reads one from the user's files."""
    return {name: one if callable(one) else load(one) for name, one in named.items() if callable(one) or own_path(one)}


@dataclass(frozen=True)
class OneOrder:
    """The one perturbation that a function such as `perturb` or `train` applies."""

    name: str
    theta: float | None
    chosen: Perturbation

    @classmethod
    def of(cls, perturbation: Perturbation | None, theta: float | None, otherwise: str | None) -> "OneOrder":
        """A θ alone means Mallows. `otherwise` is the perturbation if neither is given."""
        if perturbation is None:
            perturbation = "mallows" if theta is not None or otherwise is None else otherwise
        [(name, chosen)] = name_perturbations([perturbation]).items()
        if (name == "mallows") != (theta is not None):
            raise InputError(f"give either {THETA}, or a {PERTURBATION} such as reverse, to say which order you want")
        return cls(name, None if theta is None else only(THETA, numbers(THETA, theta, Real)) + 0.0, chosen)

    def variant(self, seed: int) -> Variant:
        return Variant(self.name, self.theta, only(SEED, seeds_of(seed)))


def numbers(option: Option, value: object, kind: type) -> list[Any]:
    """One number or several, as Python's own, with none repeated."""
    for one in (values := listed(value)):
        if not isinstance(one, kind) or isinstance(one, bool) or math.isnan(one):  # type: ignore[arg-type]
            raise InputError(f"{option.name} must be a {'whole ' * (kind is Integral)}number, and is {one!r}")
    return list(dict.fromkeys(map(int if kind is Integral else float, values)))


def only(option: Option, values: Sequence[T]) -> T:
    if len(values) != 1:
        raise InputError(f"{option.name} must be one number here, and is {list(values)}")
    return values[0]


def seeds_of(seed: object) -> tuple[int, ...]:
    if not (seeds := numbers(SEED, seed, Integral)) or min(seeds) < 0:
        raise InputError(f"{SEED.name} is {seed!r}, but must be 0 or more")
    return tuple(seeds)


def repeated_seeds(seed: object, repeats: object) -> tuple[int, ...]:
    """The seeds as they are given, or as many as there are repeats, counted up from the one that is given."""
    seeds = seeds_of(seed)
    if repeats is None:
        return seeds
    if not isinstance(repeats, Integral) or int(repeats) < 2:
        raise InputError(f"{REPEATS.name} is {repeats!r}, but must be a whole number, 2 or more")
    if len(seeds) > 1:
        raise InputError(f"give either {REPEATS}, which draws a seed for each repeat, or several of {SEED}")
    return tuple(range(seeds[0], seeds[0] + int(repeats)))


class Inline(Executor):
    """Runs each task at once, in the caller's own process, which needs no guard in a script or a notebook."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = Future[T]()
        future.set_result(fn(*args, **kwargs))
        return future
