"""The Pico decoder: pre-norm RMSNorm, RoPE, grouped-query attention, SwiGLU, no biases, untied head."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from glotlab.learners.pico.attention import Positions, attend
from glotlab.learners.pico.config import Shape
from glotlab.learners.pico.layers import Back, Part, cast, chain, embed, linear, norm, residual, swiglu
from glotlab.learners.pico.loss import head_loss

EMBEDDING_STD = 1.0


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
    weights: Sequence[Tensor]  # float32, as `weight_sizes` lists them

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
            weights.append(torch.ones(size) if gain else torch.tensor(std * rng.standard_normal(size, np.float32)))
        return cls(shape, weights)

    @property
    def head(self) -> Tensor:
        return self.weights[-1]

    @property
    def vocab_size(self) -> int:
        return len(self.head)

    def to(self, device: torch.device) -> "Pico":
        return Pico(self.shape, [weight.to(device) for weight in self.weights])

    def states(self, ids: Tensor, at: Positions, precision: torch.dtype = torch.float32) -> tuple[Tensor, Back]:
        """Rows of ids, end to end, to the [tokens, width] states that the head reads."""
        table, *layers, last_gain, _ = self.weights
        blocks: list[Part] = []
        for i in range(0, len(layers), 7):
            gain, qkv, out, mlp_gain, gate, up, down = layers[i : i + 7]
            blocks += [
                (residual, [(norm, gain, precision), (linear, qkv), (attend, self.shape, at), (linear, out)]),
                (residual, [(norm, mlp_gain, precision), (swiglu, gate, up), (linear, down)]),
            ]
        return chain(ids, (embed, table), *blocks, (norm, last_gain, precision))


def gradients(
    model: Pico, ids: Tensor, targets: Tensor, shares: Tensor, at: Positions, precision: torch.dtype
) -> tuple[Tensor, list[Tensor]]:
    """A batch's loss, and its gradient for each weight."""
    states, back = model.states(ids, at, precision)
    loss, dstates, dhead = head_loss(states, model.head, targets, shares)
    return loss, [cast(gradient, torch.float32).contiguous() for gradient in (*back(dstates)[1:], dhead)]
