"""Save and load a Pico model in the format that `transformers` loads as `LlamaForCausalLM`."""

from typing import Any

import numpy as np
import safetensors.numpy

from glotlab.learners.pico.config import Shape
from glotlab.learners.pico.model import NORM_EPS, ROPE_BASE, Array, Pico, weight_sizes
from glotlab.learners.protocol import SavedModel
from glotlab.text.tokens import BOS, EOS

WEIGHTS = "model.safetensors"
LLAMA_NAMES = {
    "layers": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "kv_heads": "num_key_value_heads",
    "feed_forward": "intermediate_size",
}
ARCHITECTURE = {"hidden_act": "silu", "rms_norm_eps": NORM_EPS, "rope_theta": ROPE_BASE}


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
