"""The gradients through torch's compiler."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from glotlab.learners.pico.attention import Positions
from glotlab.learners.pico.model import Pico, gradients


def compiled_gradients(
    model: Pico, ids: Tensor, targets: Tensor, shares: Tensor, at: Positions, precision: torch.dtype
) -> tuple[Tensor, list[Tensor]]:
    """Batches come padded to one number of tokens, so only attention sees their shape, and sees it as symbols.

    The weights are arguments, so one compilation serves every batch of every variant.
    """
    torch._dynamo.mark_dynamic(at.rows, (0, 1))
    return _compile()(model, ids, targets, shares, at, precision)


@cache
def _compile() -> Callable[..., tuple[Tensor, list[Tensor]]]:
    torch._dynamo.config.recompile_limit = 64  # each vocabulary size is a compilation
    return torch.compile(gradients, dynamic=False, fullgraph=True)
