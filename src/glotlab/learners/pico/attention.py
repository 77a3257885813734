"""Causal grouped-query attention with rotary positions, as a part of the kind in `layers`.

A row holds one sentence and is padded on the right, so the causal mask is the only one needed.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from glotlab.learners.pico.config import Shape
from glotlab.learners.pico.layers import LOG2_E, Back, cast

ROPE_BASE = 10_000.0


class Positions(NamedTuple):
    """A batch's layout, and tables that are at least as long as its rows."""

    rows: Tensor  # [rows, time], of which only the shape matters: the compiler takes its symbols from shapes
    cos: Tensor  # [time, heads, head_dim], for queries, keys and values. It scales the first, and leaves the last
    sin: Tensor
    quarter_turn: Tensor  # [head_dim, head_dim]
    mask: Tensor  # [key's time, query's time × queries a key]: 0, or −∞ for the future


def positions(shape: Shape, rows: tuple[int, ...], device: torch.device) -> Positions:
    tables = _tables(shape, max(512, 1 << rows[1].bit_length()), device)
    return Positions(torch.empty(rows, dtype=torch.bool, device=device), *tables)


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _tables(shape: Shape, time: int, device: torch.device) -> list[Tensor]:
    frequencies = ROPE_BASE ** -(torch.arange(0, shape.head_dim, 2) / shape.head_dim)
    angles = torch.outer(torch.arange(time), frequencies).repeat(1, 2)[:, None]  # [time, 1, head_dim]
    scales = torch.tensor([shape.head_dim**-0.5] * shape.heads + [1] * 2 * shape.kv_heads)[:, None]
    turned = torch.arange(len(scales))[:, None] < shape.heads + shape.kv_heads
    cos, sin = scales * (angles * turned).cos(), scales * (angles * turned).sin()
    first, second = torch.eye(shape.head_dim).chunk(2, dim=1)
    mask = torch.full((time, time), -math.inf).tril(-1).repeat_interleave(shape.heads // shape.kv_heads, dim=1)
    return [table.to(device) for table in (cos, sin, torch.cat((-second, first), dim=1), mask)]


def attend(x: Tensor, shape: Shape, at: Positions) -> tuple[Tensor, Back]:
    """[tokens, heads × head_dim] of queries, keys and values to [tokens, width]. Tokens past the rows are padding."""
    (rows, time), tokens = at.rows.shape, x.shape[0]
    cos, sin, quarter_turn = at.cos[:time], at.sin[:time], cast(at.quarter_turn, x.dtype)
    padded = torch.compiler.is_compiling() or tokens > rows * time

    def to_rows(x: Tensor) -> Tensor:
        return (x[: rows * time] if padded else x).view(rows, time, -1, shape.head_dim)

    def to_tokens(x: Tensor) -> Tensor:
        x = x.reshape(rows * time, -1)
        return F.pad(x, (0, 0, 0, tokens - rows * time)) if padded else x

    x = to_rows(x)
    rotated = cast((x * cos).addcmul_(x @ quarter_turn, sin), x.dtype)
    q, k, v = rotated.split_with_sizes([shape.heads, shape.kv_heads, shape.kv_heads], dim=2)
    y, back_heads = _by_products(q, k, v, at.mask) if x.dtype is torch.float32 else _fused(q, k, v)

    def back(dy: Tensor) -> tuple[Tensor]:
        dy = torch.cat(back_heads(to_rows(dy)), dim=2)
        return (to_tokens((dy * cos).addcmul_(dy @ quarter_turn, sin, value=-1)),)  # turned the other way

    return to_tokens(y), back


def _fused(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Back]:
    """torch's own kernels, for bfloat16."""
    kernel = partial(F.scaled_dot_product_attention, is_causal=True, scale=1.0, enable_gqa=True)
    y, back_kernel = torch.func.vjp(kernel, q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2))[:2]

    def back(dy: Tensor) -> tuple[Tensor, ...]:
        return tuple(gradient.transpose(1, 2) for gradient in back_kernel(dy.transpose(1, 2)))

    return y.transpose(1, 2), back


def _by_products(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> tuple[Tensor, Back]:
    """In float32 on a CPU, and at the length of a sentence, this is faster than the fused kernel."""
    rows, time, groups, head_dim = k.shape

    def gather(x: Tensor) -> Tensor:  # to [rows × groups, time × heads of a group, head_dim]
        x = x.view(rows, time, groups, -1).transpose(1, 2) if groups > 1 else x
        return x.reshape(rows * groups, -1, head_dim)

    def scatter(x: Tensor) -> Tensor:
        x = x.view(rows, groups, time, -1).transpose(1, 2) if groups > 1 else x
        return x.reshape(rows, time, -1, head_dim)

    q, k, v = gather(q), gather(k), gather(v)
    shares = torch.baddbmm(mask[:time, : q.shape[1]], k, q.mT, alpha=LOG2_E)  # keys first: a short last axis is slow
    shares.sub_(shares.amax(1, keepdim=True)).exp2_()
    shares.div_(shares.sum(1, keepdim=True))

    def back(dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dy = gather(dy)
        dscores = v.bmm(dy.mT).mul_(shares)
        dscores.addcmul_(shares, dscores.sum(1, keepdim=True), value=-1)
        return scatter(dscores.mT.bmm(k)), scatter(dscores.bmm(q)), scatter(shares.bmm(dy))

    return scatter(shares.mT.bmm(v)), back
