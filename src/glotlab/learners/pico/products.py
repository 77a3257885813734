"""Matrix products, by the faster of the two libraries that torch ships."""

import torch
from torch import Tensor

# torch's own choice, MKL, leaves AVX-512 unused on AMD's processors, where oneDNN is twice as fast. The two round
# differently, so the choice must follow from the machine and the sizes, and never from a timing.
PREFER_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.cpu, "get_capabilities")  # an older torch cannot name the processor
    and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
)
ONEDNN_FROM = 2_500_000  # A product of fewer multiplications does not repay oneDNN's more expensive call.


def product(a: Tensor, b: Tensor, total: Tensor | None = None) -> Tensor:
    """a @ b, added in place to the total if there is one. The result may be stored column by column."""
    if not prefers_onednn(a) or a.numel() * b.shape[1] < ONEDNN_FROM:
        return a.mm(b) if total is None else total.addmm_(a, b)
    # oneDNN copies a left factor that is stored by columns, so the smaller one goes on the left.
    swap = not a.is_contiguous() and b.numel() < a.numel()
    result = _linear(b.t(), a).t() if swap else _linear(a, b.t())
    return result if total is None else total.add_(result)


def token_multiple(weight: Tensor) -> int:
    """What to pad a batch's tokens to a multiple of. oneDNN generates code for each new size, and keeps it."""
    return 32 if prefers_onednn(weight) else 1


def prefers_onednn(x: Tensor) -> bool:
    return PREFER_ONEDNN and x.dtype is torch.float32 and x.is_cpu and not torch.compiler.is_compiling()


def _linear(x: Tensor, weight: Tensor) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, None, "none", [], "")
    return result
