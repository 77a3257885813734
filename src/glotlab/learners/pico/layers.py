"""The transformer's parts. Each returns its output, and the function that takes a gradient back through it.

At this study's sizes, autograd's bookkeeping and its extra passes over memory cost as much as the matrix products.
So the gradients are written out, and the tests compare them with autograd's on transformers' Llama.

States are [tokens, features]. A part multiplies in the precision of its input, and a norm sets that precision.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from glotlab.learners.pico.products import product

Back = Callable[[Tensor], tuple[Tensor, ...]]  # from the output's gradient to the input's, then the weights'
Part = tuple[Any, ...]  # a function of this kind, then its arguments after the input

NORM_EPS = 1e-6
LOG2_E = math.log2(math.e)  # softmaxes work in base 2, since torch's exp2 takes half the time of its exp


def chain(x: Tensor, *parts: Part) -> tuple[Tensor, Back]:
    """The parts in turn. The weights' gradients come back in the order in which the weights were used."""
    backs = []
    for part, *arguments in parts:
        x, back_part = part(x, *arguments)
        backs.append(back_part)

    def back(dy: Tensor) -> tuple[Tensor, ...]:
        dweights: list[Tensor] = []
        while backs:  # popped, which frees each part's activations once they have served
            dy, *own = backs.pop()(dy)
            dweights = own + dweights
        return dy, *dweights

    return x, back


def residual(x: Tensor, parts: Iterable[Part]) -> tuple[Tensor, Back]:
    y, back_chain = chain(x, *parts)

    def back(dy: Tensor) -> tuple[Tensor, ...]:
        dx, *dweights = back_chain(dy)
        return dx.add_(dy), *dweights

    return x + y, back


def embed(ids: Tensor, table: Tensor) -> tuple[Tensor, Back]:
    def back(dy: Tensor) -> tuple[Tensor, Tensor]:
        return ids, torch.zeros_like(table).index_add_(0, ids, dy)  # ids have no gradient, and hold its place

    return table.index_select(0, ids), back


def norm(x: Tensor, gain: Tensor, precision: torch.dtype) -> tuple[Tensor, Back]:
    """RMSNorm, always in float32."""
    per_feature = 1 / x.shape[1]
    scale = torch.add(NORM_EPS, (x * x).sum(1, keepdim=True), alpha=per_feature).rsqrt_()
    unit = x * scale

    def back(dy: Tensor) -> tuple[Tensor, Tensor]:
        dgains = dy * unit
        along = dgains.mv(gain).unsqueeze(1)
        return (dy * gain).addcmul_(unit, along, value=-per_feature).mul_(scale), dgains.sum(0)

    return cast(unit * gain, precision), back


def linear(x: Tensor, weight: Tensor) -> tuple[Tensor, Back]:
    weight = cast(weight, x.dtype)

    def back(dy: Tensor) -> tuple[Tensor, Tensor]:
        dy = cast(dy, x.dtype)
        return product(dy, weight), product(dy.t(), x)

    return product(x, weight.t()), back


def swiglu(x: Tensor, gate_weight: Tensor, up_weight: Tensor) -> tuple[Tensor, Back]:
    gate_weight, up_weight = cast(gate_weight, x.dtype), cast(up_weight, x.dtype)
    gate, up = product(x, gate_weight.t()), product(x, up_weight.t())
    sigmoid = gate.sigmoid()
    silu = gate.mul_(sigmoid)
    y = silu * up

    def back(dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dgate = y.lerp_(up, sigmoid).mul_(dy)  # up · silu′ = up · σ + y · (1 − σ)
        dup = dy.mul_(silu)
        return product(dup, up_weight, product(dgate, gate_weight)), product(dgate.t(), x), product(dup.t(), x)

    return y, back


def cast(x: Tensor, precision: torch.dtype) -> Tensor:
    return x if x.dtype is precision else x.to(precision)  # a call into torch costs, even one that does nothing
