"""Checkpoints that `transformers` loads as `LlamaForCausalLM`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from glotlab.errors import InputError
from glotlab.lm.config import Shape
from glotlab.lm.model import NORM_EPS, ROPE_BASE, Pico
from glotlab.text.tokenizer import parse_tokenizer
from glotlab.text.tokens import BOS, EOS

FORMAT = 1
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


def checkpoint_files(checkpoint: Checkpoint) -> dict[str, bytes]:
    """The files of a checkpoint's folder, by name."""
    model = checkpoint.model
    config = {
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
        "glotlab": {"format": FORMAT, "parameters": model.shape.parameters(model.vocab_size), **checkpoint.provenance},
    }
    return {
        # One metadata entry only: several are written in a random order, which would change the bytes.
        "model.safetensors": safetensors.torch.save(model.state_dict(), {"format": "pt"}),
        "config.json": (json.dumps(config, indent=2) + "\n").encode(),
        "tokenizer.json": checkpoint.tokenizer.to_str().encode(),
    }


def load_checkpoint(folder: Path) -> Checkpoint:
    if inside := sorted(folder.glob("*/config.json")):
        raise InputError(f"{folder} holds several checkpoints. Name one, such as {inside[0].parent}")
    try:
        config = json.loads((folder / "config.json").read_bytes())
        provenance = config["glotlab"]
        if provenance["format"] > FORMAT:
            raise InputError(f"it has format {provenance['format']}, and needs a newer glotlab")
        shape = Shape(**{ours: config[theirs] for ours, theirs in LLAMA_NAMES.items()})
        model = Pico(shape, config["vocab_size"])
        model.load_state_dict(safetensors.torch.load((folder / "model.safetensors").read_bytes()))
        tokenizer = parse_tokenizer((folder / "tokenizer.json").read_text("utf-8"))
    except KeyError as error:
        raise InputError(f"{folder} is not a glotlab checkpoint: its config.json lacks {error}") from error
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"the checkpoint {folder} cannot be loaded: {error}") from error
    return Checkpoint(model, tokenizer, provenance)
