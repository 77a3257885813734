"""The Pico transformer as a learner."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import ClassVar, Self

from glotlab.arrays import Flags, Floats
from glotlab.learners.pico.backends import token_nats
from glotlab.learners.pico.config import Shape, TrainConfig
from glotlab.learners.pico.hardware import keep_freed_memory
from glotlab.learners.pico.llama import load_llama, save_llama
from glotlab.learners.pico.model import Pico
from glotlab.learners.pico.training import Trainer, tokens_per_second
from glotlab.learners.protocol import Cost, Fitted, SavedModel, SavedState, TrainingData, Version
from glotlab.learners.schedule import describe_training, tokens_in_training
from glotlab.text.tokens import Ints, Sentences


@dataclass(frozen=True)
class Transformer(TrainConfig):
    title: ClassVar[str] = "Transformer"
    section: ClassVar[str] = "train"
    version: ClassVar[Version] = Version(1, (24.3724, 62.008, 97.6992, 12.7636, 46.8386, 80.171, 118.485, 31.8237))

    @classmethod
    def tiny(cls) -> Self:
        """No setting has a value that would hide its code, as an `embedding_rate` of 1 would."""
        return cls(
            Shape(layers=2, width=32, heads=4, kv_heads=2, feed_forward=48),
            epochs=2,
            batch_tokens=512,
            learning_rate=0.01,
            warmup=0.2,
            weight_decay=1,
            weight_decay_steps=8,
            evaluations=2,
            max_steps=None,
            device="cpu",
            precision="float32",
            compile=False,
            embedding_rate=15,
            momentum=0.5,
        )

    def fit(self, data: TrainingData, state: SavedState | None = None) -> Fitted[Pico]:
        keep_freed_memory()
        trainer = Trainer(data.train, data.validation, data.vocab_size, self, data.rng)
        if state and (saved := state.load()):
            trainer.restore(saved)
        while not trainer.finished:
            trainer.advance()
            if state:
                state.save_if_due(trainer.state)
        versions = {name: version(name) for name in ("torch", "numpy", "numba")}
        return Fitted(trainer.model, trainer.history(), {"hardware": trainer.hardware.name, "versions": versions})

    @staticmethod
    def score(model: Pico, text: Sentences, any_of: Flags | None = None) -> Floats:
        keep_freed_memory()
        return token_nats(model, text, any_of)

    @staticmethod
    def save(model: Pico) -> SavedModel:
        return save_llama(model)

    @staticmethod
    def load(saved: SavedModel) -> Pico:
        return load_llama(saved)

    def describe(self, *vocab_sizes: int) -> str:
        return describe_training("transformer", self, [self.model.parameters(size) for size in vocab_sizes])

    def check_vocab_size(self, vocab_size: int) -> None:
        """Any size will do."""

    def resized(self, layers: int | None, width: int | None) -> Self:
        """A new width brings heads of 32 dimensions where it allows them, and a feed-forward twice as wide.

        A step moves the output of a wider or deeper model further, so the learning rate falls as the model grows.
        """
        shape = self.model if layers is None else replace(self.model, layers=layers)
        if width is not None:
            shape = Shape(shape.layers, width, 1 if width % 32 else width // 32, 1, 2 * width)
        growth = shape.layers * shape.width / (self.model.layers * self.model.width)
        return replace(self, model=shape, learning_rate=self.learning_rate / max(growth, 1))

    def may_use_gpu(self) -> bool:
        return self.device != "cpu"

    def cost(self, train_lengths: Ints, validation_lengths: Ints, vocab_size: int) -> Cost:
        return Cost(*tokens_in_training(self, train_lengths, validation_lengths), 4 * self.model.parameters(vocab_size))

    def tokens_per_second(self, lengths: Ints, vocab_size: int) -> float:
        keep_freed_memory()
        return tokens_per_second(self, vocab_size, lengths)
