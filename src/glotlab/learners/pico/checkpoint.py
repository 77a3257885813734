"""Checkpoints that `transformers` loads as `LlamaForCausalLM`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from glotlab.errors import InputError
from glotlab.learners.pico.attention import ROPE_BASE
from glotlab.learners.pico.config import Shape
from glotlab.learners.pico.folder import CONFIG, FORMAT, read_checkpoint, seal
from glotlab.learners.pico.layers import NORM_EPS
from glotlab.learners.pico.model import Pico, weight_sizes
from glotlab.text.tokenizer import parse_tokenizer
from glotlab.text.tokens import BOS, EOS

LLAMA_NAMES = {
    "layers": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "kv_heads": "num_key_value_heads",
    "feed_forward": "intermediate_size",
}


@dataclass(frozen=True)
class Checkpoint:
    model: Pico
    tokenizer: Tokenizer
    provenance: Mapping[str, Any]  # what the model was trained on, and how
    extras: Mapping[str, bytes]  # further files, by name


def llama_config(model: Pico) -> dict[str, Any]:
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        **{theirs: getattr(model.shape, ours) for ours, theirs in LLAMA_NAMES.items()},
        "vocab_size": model.vocab_size,
        "hidden_act": "silu",
        "rms_norm_eps": NORM_EPS,
        "rope_theta": ROPE_BASE,
        "tie_word_embeddings": False,
        "bos_token_id": BOS,
        "eos_token_id": EOS,
        "dtype": "float32",
    }


def llama_weights(model: Pico) -> dict[str, torch.Tensor]:
    keys = model.shape.kv_heads * model.shape.head_dim
    named: dict[str, torch.Tensor] = {}
    for name, weight in zip(weight_sizes(model.shape, model.vocab_size), model.weights, strict=True):
        parts = weight.split([model.shape.width, keys, keys]) if "qkv" in name else [weight]
        named |= {llama: part.to("cpu", copy=True) for llama, part in zip(_llama_names(name), parts, strict=True)}
    return named


def checkpoint_files(checkpoint: Checkpoint) -> dict[str, bytes]:
    """The files of a checkpoint's folder, by name."""
    model = checkpoint.model
    files = {
        # One metadata entry only: several are written in a random order, which would change the bytes.
        "model.safetensors": safetensors.torch.save(llama_weights(model), {"format": "pt"}),
        "tokenizer.json": checkpoint.tokenizer.to_str().encode(),
        **checkpoint.extras,
    }
    record = {
        "format": FORMAT,
        "parameters": model.shape.parameters(model.vocab_size),
        **checkpoint.provenance,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    config = llama_config(model) | {"glotlab": record}
    record["seal"] = seal(config)
    return files | {CONFIG: (json.dumps(config, indent=2) + "\n").encode()}


def load_checkpoint(folder: Path) -> Checkpoint:
    config, files = read_checkpoint(folder)
    try:
        shape = Shape(**{ours: config[theirs] for ours, theirs in LLAMA_NAMES.items()})
        named, sizes = safetensors.torch.load(files.pop("model.safetensors")), weight_sizes(shape, config["vocab_size"])
        weights = [torch.cat([named.pop(llama) for llama in _llama_names(name)]) for name in sizes]
        if named or [weight.shape for weight in weights] != list(sizes.values()):
            raise InputError(f"its weights do not have the shape in {CONFIG}")
        tokenizer = parse_tokenizer(files.pop("tokenizer.json").decode())
    except KeyError as error:
        raise InputError(f"the checkpoint {folder} cannot be loaded: it lacks {error}") from error
    except (ValueError, TypeError, SafetensorError) as error:
        raise InputError(f"the checkpoint {folder} cannot be loaded: {error}") from error
    return Checkpoint(Pico(shape, weights), tokenizer, config["glotlab"], files)


def _llama_names(name: str) -> list[str]:
    return [name.replace("qkv", part) for part in "qkv"] if "qkv" in name else [name]
