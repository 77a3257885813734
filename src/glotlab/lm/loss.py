"""The output head and the training loss in one step.

A small model spends much of its time on the [tokens, vocabulary] logits. The gradient of cross-entropy is the
softmax less the target, so one softmax serves both passes, where autograd would make three such arrays.
"""

from typing import Any

import torch
from torch import Tensor


def head_loss(hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
    """Summed nats, from [tokens, width] states, the [vocabulary, width] head and [tokens] targets."""
    nats: Tensor = _HeadLoss.apply(hidden, weight, targets)  # type: ignore[no-untyped-call]
    return nats


class _HeadLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        error = (hidden @ weight.T).softmax(dim=1)
        rows = torch.arange(len(targets), device=targets.device)
        right = error[rows, targets]
        error[rows, targets] = right - 1
        ctx.save_for_backward(error @ weight, error.T @ hidden)
        return -right.clamp_min(torch.finfo(right.dtype).tiny).log().sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None]:
        hidden_gradient, weight_gradient = ctx.saved_tensors
        return scale * hidden_gradient, scale * weight_gradient, None
