"""The Pico decoder's weights as NumPy arrays, and their checkpoint, which `transformers` loads as `LlamaForCausalLM`.

`definition.py` says what the model computes with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from glotlab.learners.pico.config import Shape
from glotlab.learners.protocol import SavedModel
from glotlab.text.tokens import BOS, EOS

EMBEDDING_STD = 1.0
NORM_EPS = 1e-6
ROPE_BASE = 10_000.0

WEIGHTS = "model.safetensors"
LLAMA_NAMES = {  # The name of each field of `Shape` in Llama's config.json.
    "layers": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "kv_heads": "num_key_value_heads",
    "feed_forward": "intermediate_size",
}
ARCHITECTURE = {"hidden_act": "silu", "rms_norm_eps": NORM_EPS, "rope_theta": ROPE_BASE}

Array = NDArray[np.float32]


def weight_sizes(shape: Shape, vocab_size: int) -> dict[str, tuple[int, ...]]:
    """In the order of use, and under Llama's names, except that queries, keys and values share one matrix."""
    layer = {
        "input_layernorm": (shape.width,),
        "self_attn.qkv_proj": (shape.width + 2 * shape.kv_heads * shape.head_dim, shape.width),
        "self_attn.o_proj": (shape.width, shape.width),
        "post_attention_layernorm": (shape.width,),
        "mlp.gate_proj": (shape.feed_forward, shape.width),
        "mlp.up_proj": (shape.feed_forward, shape.width),
        "mlp.down_proj": (shape.width, shape.feed_forward),
    }
    return {
        "model.embed_tokens.weight": (vocab_size, shape.width),
        **{f"model.layers.{i}.{name}.weight": size for i in range(shape.layers) for name, size in layer.items()},
        "model.norm.weight": (shape.width,),
        "lm_head.weight": (vocab_size, shape.width),
    }


@dataclass(frozen=True, eq=False)
class Pico:
    shape: Shape
    weights: Sequence[Array]  # In the order of `weight_sizes`.

    @classmethod
    def initial(cls, shape: Shape, vocab_size: int, rng: np.random.Generator) -> "Pico":
        """Normal weights, with the variances of torch's defaults.

        Embeddings must start large. At the customary 0.02 the first updates of the layers drown them, and some
        small models stall for most of their training: noise that is larger than the effect of word order.
        """
        weights = []
        for name, size in weight_sizes(shape, vocab_size).items():
            std = EMBEDDING_STD if "embed" in name else (3 * size[-1]) ** -0.5
            gain = len(size) == 1
            weights.append(np.ones(size, np.float32) if gain else std * rng.standard_normal(size, np.float32))
        return cls(shape, weights)

    @property
    def vocab_size(self) -> int:
        return len(self.weights[0])


class Progress(NamedTuple):
    """A model in training, with all that the next step needs."""

    model: Pico
    means: Sequence[Array]  # AdamW's running mean of each weight's gradient.
    squares: Sequence[Array]  # The same of the gradient's square.
    step: int  # The number of steps taken.
    losses: Array  # The training loss of each step, and zero for those still to come.

    @classmethod
    def start(cls, model: Pico, steps: int) -> "Progress":
        zeros = [np.zeros(weight.shape, np.float32) for weight in model.weights]
        return cls(model, zeros, zeros, 0, np.zeros(steps, np.float32))


def llama_config(model: Pico) -> dict[str, Any]:
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        **{theirs: getattr(model.shape, ours) for ours, theirs in LLAMA_NAMES.items()},
        "vocab_size": model.vocab_size,
        **ARCHITECTURE,
        "tie_word_embeddings": False,
        "bos_token_id": BOS,
        "eos_token_id": EOS,
        "dtype": "float32",
    }


def llama_weights(model: Pico) -> dict[str, Array]:
    keys = model.shape.kv_heads * model.shape.head_dim
    named: dict[str, Array] = {}
    for name, weight in zip(weight_sizes(model.shape, model.vocab_size), model.weights, strict=True):
        parts = np.split(weight, [model.shape.width, model.shape.width + keys]) if "qkv" in name else [weight]
        named |= dict(zip(_llama_names(name), parts, strict=True))
    return named


def save_llama(model: Pico) -> SavedModel:
    # There is one metadata entry only, since several are written in a random order, which would change the bytes.
    weights = safetensors.numpy.save(llama_weights(model), {"format": "pt"})
    return SavedModel(llama_config(model), {WEIGHTS: weights}, model.shape.parameters(model.vocab_size))


def load_llama(saved: SavedModel) -> Pico:
    for name, ours in ARCHITECTURE.items():
        if saved.config[name] != ours:
            raise ValueError(f"its {name} is {saved.config[name]}, and this code computes with {ours}")
    shape = Shape(**{ours: saved.config[theirs] for ours, theirs in LLAMA_NAMES.items()})
    named, sizes = safetensors.numpy.load(saved.files[WEIGHTS]), weight_sizes(shape, saved.config["vocab_size"])
    weights = [np.concatenate([named.pop(llama) for llama in _llama_names(name)]) for name in sizes]
    if named or [weight.shape for weight in weights] != list(sizes.values()):
        raise ValueError("its weights do not have the shape in config.json")
    return Pico(shape, weights)


def _llama_names(name: str) -> list[str]:
    return [name.replace("qkv", part) for part in "qkv"] if "qkv" in name else [name]
