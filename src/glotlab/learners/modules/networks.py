"""The networks that come with glotlab. Each takes token ids as [rows, time], and returns each next token's logits."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from glotlab.errors import InputError
from glotlab.text.tokens import BOS, EOS

# These entries of a configuration can make `transformers` fetch and run code, which a checkpoint must never cause.
UNSAFE = ("auto_map", "implementation", "quantization", "kernel", "_name_or_path", "custom_", "trust_")


class LstmNetwork(nn.Module):
    def __init__(self, vocab_size: int, layers: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True, dropout=dropout if layers > 1 else 0)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(width, vocab_size)

    def forward(self, ids: Tensor) -> Tensor:
        states, _ = self.lstm(self.dropout(self.embedding(ids)))
        logits: Tensor = self.head(self.dropout(states))
        return logits


def transformers_network(values: Mapping[str, Any], vocab_size: int) -> Any:
    """A causal language model with new weights, from the values of a `config.json`."""
    try:
        from transformers import AutoConfig, AutoModelForCausalLM
    except ImportError as error:
        raise InputError(
            "a configuration of transformers needs that package. Run `pip install transformers`"
        ) from error
    ours: dict[str, Any] = {
        "vocab_size": vocab_size,
        "bos_token_id": BOS,
        "eos_token_id": EOS,
        "pad_token_id": None,
        "use_cache": False,
    }
    try:
        config = AutoConfig.for_model(**_without_code(values) | ours)
        return AutoModelForCausalLM.from_config(config, trust_remote_code=False).to(torch.float32)
    except Exception as error:  # transformers raises errors of many kinds for values that do not fit together.
        raise InputError(f"transformers makes no causal language model of it: {str(error)[:200]}") from error


def _without_code(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_code(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if key != "glotlab" and not (any(word in key for word in UNSAFE) and not isinstance(value, int))
    }
