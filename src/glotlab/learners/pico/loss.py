"""The output head and the loss, a chunk of tokens at a time, so that the logits never exist all at once."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from glotlab.learners.pico.layers import LOG2_E, cast
from glotlab.learners.pico.products import prefers_onednn, product


def head_nats_of_any(states: Tensor, head: Tensor, any_of: Tensor) -> Tensor:
    """For each state, the surprisal of the next token being any of those in a mask over the vocabulary."""
    logits = (product(x, head.t()) for x in states.chunk(_chunk_count(states)))
    return torch.cat([chunk.logsumexp(1) - chunk[:, any_of].logsumexp(1) for chunk in logits])


def head_nats(states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
    """Each target's surprisal, from [tokens, width] states and the [vocabulary, width] head."""
    chunks = _chunk_count(states)
    pairs = zip(states.chunk(chunks), targets.chunk(chunks), strict=True)
    return torch.cat([F.cross_entropy(product(x, head.t()), target, reduction="none") for x, target in pairs])


def head_loss(states: Tensor, head: Tensor, targets: Tensor, shares: Tensor) -> tuple[Tensor, ...]:
    """The surprisals' sum, weighted by the shares, and its gradients for the states and the head.

    The logits' gradient is the softmax less the target. The softmax's denominator and the shares are applied to
    the narrow arrays, which leaves four passes over the wide one.
    """
    head, chunks = cast(head, states.dtype), _chunk_count(states)
    dhead: Tensor | None = None
    dstates, bits = [], []
    parts = (part.chunk(chunks) for part in (states, targets[:, None], shares[:, None]))
    for x, target, share in zip(*parts, strict=True):
        odds = cast(product(x * LOG2_E, head.t()), torch.float32)  # [chunk, vocabulary]
        right = odds.sub_(odds.amax(1, keepdim=True)).gather(1, target)
        total = odds.exp2_().sum(1, keepdim=True)
        error, share = cast(odds.scatter_add_(1, target, -total), x.dtype), share / total
        bits.append(total.log2().sub_(right))
        dstates.append(product(error, head) * share)
        dhead = product(error.t(), cast(x * share, x.dtype), dhead)
        del odds, error  # so that the next chunk takes the same memory, which is in the cache
    assert dhead is not None
    return torch.cat(bits).view(-1).dot(shares) / LOG2_E, torch.cat(dstates), dhead


def _chunk_count(states: Tensor) -> int:
    """A small model's chunk stays in the processor's cache, and a large one's is enough for fast products."""
    tokens, width = states.shape
    least = 512 if prefers_onednn(states) else 256  # a call of oneDNN costs more than leaving the cache
    return math.ceil(tokens / min(max(least, 3 * width), 1024))
