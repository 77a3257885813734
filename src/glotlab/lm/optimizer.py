"""AdamW with gradient clipping.

The class in `torch.optim` imports the compiler, which takes as long as training a small model. This calls the
same fused kernel through torch's functional interface.
"""

import torch
from torch import nn
from torch.optim.adamw import adamw

BETAS = (0.9, 0.95)
EPS = 1e-8
MAX_GRADIENT_NORM = 1.0


class AdamW:
    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        self.weights: list[torch.Tensor] = list(model.parameters())
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in self.weights]
        # Matrices decay, and the norms' gains do not.
        self.groups = [
            (decay, [i for i, weight in enumerate(self.weights) if weight.ndim == ndim])
            for ndim, decay in ((2, weight_decay), (1, 0.0))
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the gradients, and clear them."""
        nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM, foreach=True)
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        for decay, members in self.groups:
            weights, grads, means, squares, steps = (
                [tensors[i] for i in members]
                for tensors in (self.weights, gradients, self.means, self.squares, self.steps)
            )
            adamw(
                *(weights, grads, means, squares, [], steps),
                fused=True,
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=learning_rate,
                weight_decay=decay,
                eps=EPS,
                maximize=False,
            )
        for weight in self.weights:
            weight.grad = None
