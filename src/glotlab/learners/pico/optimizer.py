"""AdamW with gradient clipping.

The class in `torch.optim` imports the compiler, which takes as long as training a small model, and its bookkeeping
takes longer than the update. This calls the same fused kernel directly.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

BETAS = (0.9, 0.95)
EPS = 1e-8
MAX_GRADIENT_NORM = 1.0


class AdamW:
    def __init__(self, weights: Sequence[Tensor], weight_decay: float) -> None:
        self.weights = weights
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = weights[0].new_zeros(())
        # Matrices decay, and the norms' gains do not.
        self.groups = [
            (decay, [i for i, weight in enumerate(weights) if weight.ndim == ndim])
            for ndim, decay in ((2, weight_decay), (1, 0.0))
        ]

    def step(self, gradients: list[Tensor], learning_rate: float) -> None:
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        excess = norm.div_(MAX_GRADIENT_NORM).clamp_min_(1)
        self.steps += 1
        for decay, members in self.groups:
            weights, grads, means, squares = (
                [tensors[i] for i in members] for tensors in (self.weights, gradients, self.means, self.squares)
            )
            torch._fused_adamw_(
                *(weights, grads, means, squares, [], [self.steps] * len(members)),
                lr=learning_rate,
                beta1=BETAS[0],
                beta2=BETAS[1],
                weight_decay=decay,
                eps=EPS,
                amsgrad=False,
                maximize=False,
                grad_scale=excess,  # which divides the gradients
            )
