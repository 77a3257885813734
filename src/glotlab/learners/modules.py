"""The learners that train a plain `nn.Module`. They differ only in how they build it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from glotlab.arrays import Flags, Floats, Ints
from glotlab.errors import InputError, naming
from glotlab.learners.protocol import Cost, Fitted, SavedModel, SavedState, TrainingData, Version
from glotlab.learners.schedule import check_schedule, describe_training, tokens_in_training
from glotlab.settings import require, require_at_least
from glotlab.text.tokens import Sentences
from glotlab.usercode import REFERENCE, UserCode, users_faults

if TYPE_CHECKING:
    from torch import nn

WEIGHTS = "model.safetensors"
SOURCE_RULE = "a class such as model.py:MyModel, or a config.json of transformers"
TRIAL_SECONDS = 1.0
TINY_TRAINING: dict[str, Any] = {
    "epochs": 2,
    "batch_tokens": 512,
    "learning_rate": 0.01,
    "warmup": 0.1,
    "weight_decay": 1,
    "weight_decay_steps": 8,
    "evaluations": 2,
    "max_steps": None,
    "device": "cpu",
}


class Network(NamedTuple):
    module: "nn.Module"
    config: Mapping[str, Any]  # What it takes to build the module again, apart from any code.


@dataclass(frozen=True)
class ModuleLearner(ABC):
    """The settings mean what those of the transformer do."""

    epochs: int
    batch_tokens: int
    learning_rate: float
    warmup: float
    weight_decay: float
    weight_decay_steps: int | None
    evaluations: int
    max_steps: int | None
    device: Literal["auto", "cpu", "cuda"]

    def __post_init__(self) -> None:
        check_schedule(self)

    @abstractmethod
    def build(self, vocab_size: int) -> Network:
        """A network with new weights, which torch's own generator draws."""

    def fit(self, data: TrainingData, state: SavedState | None = None) -> Fitted[Network]:
        from glotlab.learners.torch_modules import ModuleTrainer

        trainer = ModuleTrainer(self.build, data, self)
        if state and (saved := state.load()):
            trainer.restore(saved)
        while not trainer.finished:
            trainer.advance()
            if state:
                state.save_if_due(trainer.state)
        details = {"hardware": f"{trainer.device.type} float32", "versions": {"torch": version("torch")}}
        return Fitted(Network(trainer.network, trainer.network_config), trainer.history(), details)

    @staticmethod
    def score(model: Network, text: Sentences, any_of: Flags | None = None) -> Floats:
        from glotlab.learners.torch_modules import token_nats

        return token_nats(model.module, text, any_of)

    @staticmethod
    def save(model: Network) -> SavedModel:
        from glotlab.learners.torch_modules import save_tensors

        parameters = sum(weight.numel() for weight in model.module.parameters())
        return SavedModel(model.config, {WEIGHTS: save_tensors(model.module.state_dict())}, parameters)

    def check_vocab_size(self, vocab_size: int) -> None:  # noqa: B027
        """Any size will do."""

    def may_use_gpu(self) -> bool:
        return self.device != "cpu"

    def parameters(self, vocab_size: int) -> int:
        return sum(weight.numel() for weight in self.build(vocab_size).module.parameters())

    def cost(self, train_lengths: Ints, validation_lengths: Ints, vocab_size: int) -> Cost:
        return Cost(*tokens_in_training(self, train_lengths, validation_lengths), 4 * self.parameters(vocab_size))

    def tokens_per_second(self, lengths: Ints, vocab_size: int) -> float:
        from glotlab.learners.torch_modules import ModuleTrainer

        rng = np.random.default_rng(0)
        text = Sentences(rng.integers(vocab_size, size=lengths.sum()), lengths)
        config = replace(self, epochs=100, max_steps=None, evaluations=1)
        trainer = ModuleTrainer(self.build, TrainingData(text, text, vocab_size, rng), config)
        trainer.advance()  # The first step is slow.
        started = perf_counter()
        while trainer.step < 2 or (not trainer.finished and perf_counter() - started < TRIAL_SECONDS):
            trainer.advance()
        return float(trainer.tokens[trainer.step] - trainer.tokens[1]) / (perf_counter() - started)


@dataclass(frozen=True)
class Lstm(ModuleLearner):
    layers: int
    width: int
    dropout: float

    title: ClassVar[str] = "LSTM"
    section: ClassVar[str] = "lstm"
    version: ClassVar[Version] = Version(
        1, (63.9751, 171.5557, 368.8218, 27.4541, 146.7707, 236.1104, 285.1584, 83.464)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, layers=1, width=1)
        require(self, "dropout", 0 <= self.dropout < 1, "a share, from 0 to below 1")

    @classmethod
    def tiny(cls) -> Self:
        # Dropout stays off, since torch does not promise the same draws on every machine.
        return cls(layers=2, width=24, dropout=0.0, **TINY_TRAINING)

    def resized(self, layers: int | None, width: int | None) -> Self:
        return replace(
            self, layers=self.layers if layers is None else layers, width=self.width if width is None else width
        )

    def build(self, vocab_size: int) -> Network:
        from glotlab.learners.torch_modules import LstmNetwork

        config = {"vocab_size": vocab_size, "layers": self.layers, "width": self.width}
        return Network(LstmNetwork(vocab_size, self.layers, self.width, self.dropout), config)

    @staticmethod
    def load(saved: SavedModel) -> Network:
        shape = Lstm.tiny().resized(saved.config["layers"], saved.config["width"])
        return _with_weights(shape.build(saved.config["vocab_size"]), saved)

    def parameters(self, vocab_size: int) -> int:
        return self.layers * 8 * self.width * (self.width + 1) + vocab_size * (2 * self.width + 1)

    def describe(self, *vocab_sizes: int) -> str:
        return describe_training("LSTM", self, [self.parameters(size) for size in vocab_sizes])


@dataclass(frozen=True)
class OwnModule(ModuleLearner):
    """The user's own network: `FILE.py:NAME`, or the `config.json` of a causal language model of `transformers`."""

    source: str  # It may be empty while the learner is turned off.
    options: dict[str, bool | int | float | str] = field(hash=False)

    title: ClassVar[str] = "Own module"
    section: ClassVar[str] = "module"
    version: ClassVar[Version] = Version(
        1, (62.1318, 159.9638, 317.4653, 29.7691, 132.4444, 215.7619, 270.8333, 80.6383)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        known = not self.source or bool(REFERENCE.fullmatch(self.source)) or self.source.endswith(".json")
        require(self, "source", known, SOURCE_RULE)

    @classmethod
    def tiny(cls) -> Self:
        source = f"{Path(__file__).with_name('torch_modules.py')}:LstmNetwork"
        return cls(source=source, options={"layers": 1, "width": 24, "dropout": 0.0}, **TINY_TRAINING)

    @cached_property
    def definition(self) -> UserCode | dict[str, Any]:
        """Once it is read, it travels with these settings to any worker."""
        if not self.source:
            raise InputError(f"module.source is empty, but must be {SOURCE_RULE}")
        if REFERENCE.fullmatch(self.source):
            return UserCode.read(self.source)
        try:
            return dict(json.loads(Path(self.source).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{self.source} cannot be read as a JSON object: {error}") from error

    def own_files(self) -> list[Path]:
        return self.definition.files() if isinstance(self.definition, UserCode) else [Path(self.source)]

    def build(self, vocab_size: int) -> Network:
        if isinstance(self.definition, UserCode):
            config = {"vocab_size": vocab_size, "own_code": str(self.definition), "options": self.options}
            return Network(_call(self.definition.load(), vocab_size, self.options, self.source), config)
        with naming(self.source):
            return _from_transformers(self.definition | self.options, vocab_size)

    @staticmethod
    def load(saved: SavedModel) -> Network:
        config, named = saved.config, saved.named_by_user
        if "own_code" not in config:
            return _with_weights(_from_transformers(config, config["vocab_size"]), saved)
        if not (isinstance(named, OwnModule) and isinstance(named.definition, UserCode)):
            raise InputError(
                f"its network is its author's own code, {config['own_code']!r}, and a checkpoint never makes glotlab "
                "run code. If you have that file and trust it, name it as the module"
            )
        if named.definition.name != config["own_code"].rpartition(":")[2]:
            raise InputError(f"its network is {config['own_code']}, and the module given is {named.definition}")
        module = _call(named.definition.load(), config["vocab_size"], config["options"], named.source)
        return _with_weights(Network(module, config), saved)

    def describe(self, *vocab_sizes: int) -> str:
        return describe_training(Path(self.source).name, self, [])


def _call(build: Callable[..., Any], vocab_size: int, options: Mapping[str, object], name: str) -> "nn.Module":
    from torch import nn

    with users_faults(name):
        module = build(vocab_size, **options)
    if not isinstance(module, nn.Module):
        raise InputError(f"{name} must return a torch.nn.Module, and returns a {type(module).__name__}")
    return module


def _from_transformers(values: Mapping[str, Any], vocab_size: int) -> Network:
    from glotlab.learners.torch_modules import transformers_network

    module = transformers_network(values, vocab_size)
    config = json.loads(module.config.to_json_string()) | {"architectures": [type(module).__name__]}
    return Network(module, config)


def _with_weights(network: Network, saved: SavedModel) -> Network:
    import safetensors.torch

    try:
        network.module.load_state_dict(safetensors.torch.load(saved.files[WEIGHTS]))
    except RuntimeError as error:
        raise ValueError(f"its weights do not fit the network: {' '.join(str(error).split())[:200]}") from error
    return network
