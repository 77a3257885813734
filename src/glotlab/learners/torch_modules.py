"""The networks that come with glotlab. Each takes token ids as [rows, time], and returns each next token's logits."""

import hashlib
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional as F

from glotlab.arrays import Flags, Floats, Ints, span_indices
from glotlab.errors import InputError
from glotlab.learners.devices import device_name, seed_torch, tune_process
from glotlab.learners.protocol import Diverged, Evaluation, TrainingData
from glotlab.learners.schedule import (
    BETAS,
    EPS,
    MAX_GRADIENT_NORM,
    Batcher,
    PlannedTraining,
    decay_per_step,
    learning_rate,
    plan_batches,
)
from glotlab.text.tokens import BOS, EOS, Sentences
from glotlab.usercode import users_faults

# These entries of a configuration can make `transformers` fetch and run code, which a checkpoint must never cause.
UNSAFE = ("auto_map", "implementation", "quantization", "kernel", "_name_or_path", "custom_", "trust_")


class LstmNetwork(nn.Module):
    def __init__(self, vocab_size: int, layers: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True, dropout=dropout if layers > 1 else 0)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(width, vocab_size)

    def forward(self, ids: Tensor) -> Tensor:
        states, _ = self.lstm(self.dropout(self.embedding(ids)))
        logits: Tensor = self.head(self.dropout(states))
        return logits


def transformers_network(values: Mapping[str, Any], vocab_size: int) -> Any:
    """A causal language model with new weights, from the values of a `config.json`."""
    try:
        from transformers import AutoConfig, AutoModelForCausalLM
    except ImportError as error:
        raise InputError(
            "a configuration of transformers needs that package. Run `pip install transformers`"
        ) from error
    ours: dict[str, Any] = {
        "vocab_size": vocab_size,
        "bos_token_id": BOS,
        "eos_token_id": EOS,
        "pad_token_id": None,
        "use_cache": False,
    }
    try:
        config = AutoConfig.for_model(**_without_code(values) | ours)
        return AutoModelForCausalLM.from_config(config, trust_remote_code=False).to(torch.float32)
    except Exception as error:  # transformers raises errors of many kinds for values that do not fit together.
        raise InputError(f"transformers makes no causal language model of it: {str(error)[:200]}") from error


def _without_code(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_code(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if key != "glotlab" and not (any(word in key for word in UNSAFE) and not isinstance(value, int))
    }


if TYPE_CHECKING:
    from glotlab.learners.modules import ModuleLearner, Network

SCORING_BATCH_TOKENS = 1024


class ModuleTrainer(PlannedTraining):
    """Trains from scratch, a step at a time. The data's `rng` alone decides weights, batches and dropout."""

    def __init__(self, build: "Callable[[int], Network]", data: TrainingData, config: "ModuleLearner") -> None:
        tune_process()
        weights_rng, batches_rng = data.rng.spawn(2)
        self.config, self.validation, self.device = config, data.validation, torch.device(device_name(config.device))
        self.seed = int(weights_rng.integers(2**62))
        seed_torch(self.seed, self.device)
        self.network, self.network_config = build(data.vocab_size)
        self.network.to(self.device)
        _check_causal(self.network, data.vocab_size)
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        decay = decay_per_step(data.train.lengths, config)
        groups = [
            {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": decay},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=BETAS, eps=EPS)
        super().__init__(data.train, config, batches_rng)
        self.train_losses: list[float] = []
        self.validation_losses: list[float] = []

    def advance(self) -> None:
        seed_torch(self.seed + 1 + self.step, self.device)  # So that dropout is the same after an interruption.
        inputs, targets, real = (torch.tensor(part, device=self.device) for part in self.batcher(self.plan[self.step]))
        loss = F.cross_entropy(_logits(self.network.train(), inputs)[real], targets[real])
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.step + 1, len(self.plan), self.config)
        self.optimizer.step()
        self.train_losses.append(loss.item())
        self.step += 1
        if self.step in self.evaluate_at:
            self.validation_losses.append(float(token_nats(self.network, self.validation).mean()))
        if not all(map(math.isfinite, [self.train_losses[-1], *self.validation_losses[-1:]])):
            raise Diverged(f"the loss is not finite by step {self.step}")

    def history(self) -> list[Evaluation]:
        return self.learning_curves(self.train_losses, np.array(self.validation_losses))

    def state(self) -> bytes:
        """All that a trainer with the same arguments needs to go on from here: its SHA-256, and then safetensors."""
        tensors = {f"network.{name}": tensor for name, tensor in self.network.state_dict().items()}
        for number, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{number}.{name}": tensor for name, tensor in moments.items()}
        tensors["losses.train"] = torch.tensor(self.train_losses, dtype=torch.float64)
        tensors["losses.validation"] = torch.tensor(self.validation_losses, dtype=torch.float64)
        content = save_tensors(tensors)
        return hashlib.sha256(content).digest() + content

    def restore(self, state: bytes) -> None:
        """A state that is damaged is ignored."""
        digest, content = state[:32], state[32:]
        if hashlib.sha256(content).digest() != digest:
            return
        with suppress(SafetensorError):
            tensors = safetensors.torch.load(content)
            self.network.load_state_dict(_under("network", tensors))
            moments: dict[int, dict[str, Tensor]] = {}
            for key, tensor in _under("optimizer", tensors).items():
                number, name = key.split(".")
                moments.setdefault(int(number), {})[name] = tensor
            self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
            self.train_losses = tensors["losses.train"].tolist()
            self.validation_losses = tensors["losses.validation"].tolist()
            self.step = len(self.train_losses)


@torch.no_grad()
def token_nats(network: nn.Module, text: Sentences, any_of: Flags | None = None) -> Floats:
    """What `Learner.score` returns."""
    tune_process()
    batcher, device = Batcher(text), next(network.parameters()).device
    nats = np.empty(batcher.sizes.sum())
    for sentences in plan_batches(text.lengths, SCORING_BATCH_TOKENS):
        inputs, targets, real = (torch.tensor(part, device=device) for part in batcher(sentences))
        log_p = _logits(network.eval(), inputs)[real].log_softmax(1)
        chosen = log_p.gather(1, targets[real][:, None]) if any_of is None else log_p[:, torch.tensor(any_of)]
        places: Ints = span_indices(batcher.begins[sentences], batcher.sizes[sentences])
        nats[places] = -chosen.logsumexp(1).cpu().numpy()
    return nats


def save_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    """Each tensor is copied, since safetensors refuses those that share memory, as tied embeddings do."""
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {"format": "pt"})


def _logits(network: nn.Module, ids: Tensor) -> Tensor:
    with users_faults(f"{type(network).__name__}, on {ids.shape[1]} tokens a row,"):
        output = network(ids)
    logits = getattr(output, "logits", output)
    if not isinstance(logits, Tensor) or logits.ndim != 3 or logits.shape[:2] != ids.shape:
        found = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise InputError(
            f"{type(network).__name__} must return logits as [rows, time, vocab_size], and returns {found}"
        )
    return logits.float()


@torch.no_grad()
def _check_causal(network: nn.Module, vocab_size: int) -> None:
    """A network that sees later tokens, or other rows, would get a surprisal that is far too low."""
    if not (weights := list(network.parameters())):
        raise InputError(f"{type(network).__name__} has no parameters to train")
    ids = torch.arange(12, device=weights[0].device).view(2, 6) % vocab_size
    changed = ids.clone()
    changed[0, 3:], changed[1] = (ids[0, 3:] + 1) % vocab_size, (ids[1] + 1) % vocab_size
    before, after = (_logits(network.eval(), rows)[0, :3] for rows in (ids, changed))
    if before.shape[1] != vocab_size:
        raise InputError(f"{type(network).__name__} returns {before.shape[1]} logits a token, and not {vocab_size}")
    if not torch.allclose(before, after, rtol=0, atol=1e-5):
        raise InputError(
            f"{type(network).__name__} is not causal: its logits for a place change with later tokens or with other "
            "rows. Mask the future, use one direction only, and take the rows first, as `batch_first=True` does"
        )


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}."): x for name, x in tensors.items() if name.startswith(f"{prefix}.")}
