"""The Pico decoder: pre-norm RMSNorm, RoPE, grouped-query attention, SwiGLU, no biases, untied head.

Attributes carry Llama's names, so that the state dict is a Llama checkpoint as it stands.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from glotlab.lm.config import Shape

NORM_EPS = 1e-6
ROPE_BASE = 10_000.0
EMBEDDING_STD = 1.0


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head_dim = shape.head_dim
        self.q_proj = nn.Linear(shape.width, shape.width, bias=False)
        self.k_proj = nn.Linear(shape.width, shape.kv_heads * shape.head_dim, bias=False)
        self.v_proj = nn.Linear(shape.width, shape.kv_heads * shape.head_dim, bias=False)
        self.o_proj = nn.Linear(shape.width, shape.width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        q, k, v = (
            project(x).unflatten(-1, (-1, self.head_dim)).transpose(1, 2)  # [batch, heads, time, head_dim]
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        q, k = _rotate(q, cos, sin), _rotate(k, cos, sin)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        out: Tensor = self.o_proj(mixed.transpose(1, 2).flatten(2))
        return out


class SwiGLU(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(shape.width, shape.feed_forward, bias=False)
        self.up_proj = nn.Linear(shape.width, shape.feed_forward, bias=False)
        self.down_proj = nn.Linear(shape.feed_forward, shape.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))
        return out


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.input_layernorm = nn.RMSNorm(shape.width, NORM_EPS)
        self.self_attn = Attention(shape)
        self.post_attention_layernorm = nn.RMSNorm(shape.width, NORM_EPS)
        self.mlp = SwiGLU(shape)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x = x + self.self_attn(self.input_layernorm(x), cos, sin)
        out: Tensor = x + self.mlp(self.post_attention_layernorm(x))
        return out


class Trunk(nn.Module):
    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__()
        self.head_dim = shape.head_dim
        self.embed_tokens = nn.Embedding(vocab_size, shape.width)
        self.layers = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.RMSNorm(shape.width, NORM_EPS)

    def forward(self, ids: Tensor) -> Tensor:
        frequencies = ROPE_BASE ** -(torch.arange(0, self.head_dim, 2, device=ids.device) / self.head_dim)
        angles = torch.outer(torch.arange(ids.shape[1], device=ids.device), frequencies)  # [time, head_dim / 2]
        cos, sin = angles.cos(), angles.sin()
        x = self.embed_tokens(ids)
        for layer in self.layers:
            x = layer(x, cos, sin)
        out: Tensor = self.norm(x)
        return out


class Pico(nn.Module):
    def __init__(self, shape: Shape, vocab_size: int) -> None:
        super().__init__()
        self.shape, self.vocab_size = shape, vocab_size
        self.model = Trunk(shape, vocab_size)
        self.lm_head = nn.Linear(shape.width, vocab_size, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        """[batch, time] ids to [batch, time, vocabulary] logits.

        A row holds one sentence and is padded on the right, so the causal mask is the only one needed.
        """
        logits: Tensor = self.lm_head(self.model(ids))
        return logits

    def initialize(self, rng: np.random.Generator) -> None:
        """Normal weights, with the variances of torch's defaults.

        Embeddings must start large. At the customary 0.02 the first updates of the layers drown them, and some
        small models stall for most of their training: noise that is larger than the effect of word order.
        """
        for module in self.modules():
            if isinstance(module, nn.Embedding | nn.Linear):
                std = EMBEDDING_STD if isinstance(module, nn.Embedding) else (3 * module.in_features) ** -0.5
                module.weight.data.copy_(torch.from_numpy(std * rng.standard_normal(module.weight.shape, np.float32)))


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), dim=-1)
