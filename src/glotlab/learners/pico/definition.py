"""What a Pico model computes and how it learns, in plain torch. This is the file to read, and to edit.

The model is Llama's: pre-norm RMSNorm, RoPE, grouped-query attention, SwiGLU, no biases, and an untied head.
`engine/` computes the same much faster on a CPU. It is used only while this file's code is what it was tested
against, so after an edit here every model is trained and scored by this file.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from glotlab.learners.pico.config import Shape, TrainConfig
from glotlab.learners.pico.model import NORM_EPS, ROPE_BASE
from glotlab.learners.schedule import BETAS, EPS, MAX_GRADIENT_NORM

Weights = Mapping[str, Tensor]  # Under the names of `model.weight_sizes`.
PADDING = -100  # A target that does not count.


def hidden_states(weights: Weights, shape: Shape, ids: Tensor) -> Tensor:
    """From [rows, time] ids to the [rows, time, width] states that the head reads.

    A row holds one sentence and is padded on the right, so the causal mask is the only one needed.
    """
    x = F.embedding(ids, weights["model.embed_tokens.weight"])
    frequencies = ROPE_BASE ** -(torch.arange(0, shape.head_dim, 2, device=ids.device) / shape.head_dim)
    angles = torch.arange(ids.shape[1], device=ids.device)[:, None] * frequencies
    cos, sin = angles.cos(), angles.sin()
    for number in range(shape.layers):
        prefix = f"model.layers.{number}."
        layer = {name.split(".")[-2]: weight for name, weight in weights.items() if name.startswith(prefix)}
        x = x + attention(norm(x, layer["input_layernorm"]), layer, shape, cos, sin)
        x = x + feed_forward(norm(x, layer["post_attention_layernorm"]), layer)
    return norm(x, weights["model.norm.weight"])


def norm(x: Tensor, gain: Tensor) -> Tensor:
    return F.rms_norm(x, gain.shape, gain, NORM_EPS)


def attention(x: Tensor, layer: Weights, shape: Shape, cos: Tensor, sin: Tensor) -> Tensor:
    heads = F.linear(x, layer["qkv_proj"]).unflatten(-1, (-1, shape.head_dim)).transpose(1, 2)
    q, k, v = heads.split([shape.heads, shape.kv_heads, shape.kv_heads], dim=1)  # [rows, heads, time, head_dim]
    y = F.scaled_dot_product_attention(rotate(q, cos, sin), rotate(k, cos, sin), v, is_causal=True, enable_gqa=True)
    return F.linear(y.transpose(1, 2).flatten(2), layer["o_proj"])


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """RoPE. Each dimension of a head's first half turns with the same one of its second half."""
    first, second = x.chunk(2, dim=-1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), dim=-1)


def feed_forward(x: Tensor, layer: Weights) -> Tensor:
    gate, up = F.linear(x, layer["gate_proj"]), F.linear(x, layer["up_proj"])
    return F.linear(F.silu(gate) * up, layer["down_proj"])


def head_nats(weights: Weights, states: Tensor, targets: Tensor, any_of: Tensor | None = None) -> Tensor:
    """From [tokens, width] states to the surprisal of each target, or of any token in a mask over the vocabulary."""
    logits = F.linear(states, weights["lm_head.weight"]).float()
    if any_of is not None:
        return logits.logsumexp(1) - logits[:, any_of].logsumexp(1)
    return F.cross_entropy(logits, targets, ignore_index=PADDING, reduction="none")


def loss(weights: Weights, shape: Shape, inputs: Tensor, targets: Tensor, chunks: int = 1) -> Tensor:
    """The mean surprisal of the targets that are not padding.

    Where the logits would not fit in memory, they are made in chunks of tokens, and made again for the gradients.
    """
    states, targets = hidden_states(weights, shape, inputs).flatten(0, 1), targets.flatten()
    if chunks == 1:
        nats = head_nats(weights, states, targets)
    else:
        pairs = [(states[i::chunks], targets[i::chunks]) for i in range(chunks)]
        nats = torch.cat([checkpoint(head_nats, weights, *pair, use_reentrant=False) for pair in pairs])
    return nats.sum() / (targets != PADDING).sum()


def make_optimizer(weights: Iterable[Tensor], config: TrainConfig) -> torch.optim.Optimizer:
    """The embeddings come first, and have a rate of their own. All matrices shrink alike, and the gains not at all."""
    embeddings, *others = weights
    faster, decay = config.embedding_rate, config.weight_decay
    groups: list[dict[str, Any]] = [
        {"params": [embeddings], "rate_factor": faster, "weight_decay": decay / faster},
        {"params": [w for w in others if w.ndim > 1], "rate_factor": 1.0, "weight_decay": decay},
        {"params": [w for w in others if w.ndim == 1], "rate_factor": 1.0, "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(config.momentum, BETAS[1]), eps=EPS, fused=True)


def descend(optimizer: torch.optim.Optimizer, rate: float) -> None:
    """Clip the weights' gradients, and take one step at this learning rate."""
    torch.nn.utils.clip_grad_norm_([w for group in optimizer.param_groups for w in group["params"]], MAX_GRADIENT_NORM)
    for group in optimizer.param_groups:
        group["lr"] = rate * group["rate_factor"]
    optimizer.step()
    optimizer.zero_grad()
