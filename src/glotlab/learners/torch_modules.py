"""The torch code behind the learners of `modules.py`: build, train, score and save any causal `nn.Module`.

A module takes token ids as [rows, time], and returns the logits of each next token. It is trained with autograd, on the
same batches and schedule as the transformer.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from glotlab.arrays import Flags, Floats
from glotlab.errors import InputError
from glotlab.learners.devices import device_name, tune_process
from glotlab.learners.protocol import SavedModel, TrainingData
from glotlab.learners.schedule import (
    BETAS,
    EPS,
    MAX_GRADIENT_NORM,
    Batch,
    Schedule,
    decay_per_step,
    score_in_batches,
)
from glotlab.learners.trainer import Trainer
from glotlab.text.tokens import BOS, EOS, Sentences
from glotlab.usercode import UserCode, users_faults

WEIGHTS = "model.safetensors"
SCORING_BATCH_TOKENS = 1024
PADDING = -1
# These entries of a configuration can make `transformers` fetch and run code, which a checkpoint must never cause.
UNSAFE = (
    "auto_map",
    "implementation",
    "quantization",
    "kernel",
    "_name_or_path",
    "custom_",
    "trust_",
    "transformers_w",
)


class Network(NamedTuple):
    module: nn.Module
    config: Mapping[str, Any]  # What it takes to build the module again, apart from any code.

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self.module.parameters())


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


def own_network(code: UserCode, config: Mapping[str, Any], name: str) -> Network:
    """Call the user's class or function with the config's `vocab_size` and `options`. Messages call it `name`."""
    build = code.load()
    with users_faults(name):
        module = build(config["vocab_size"], **config["options"])
    if not isinstance(module, nn.Module):
        raise InputError(f"{name} must return a torch.nn.Module, and returns a {type(module).__name__}")
    return Network(module, config)


def transformers_network(values: Mapping[str, Any], vocab_size: int) -> Network:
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
        config = AutoConfig.for_model(**without_code(values) | ours)
        module = AutoModelForCausalLM.from_config(config, trust_remote_code=False).to(torch.float32)
    except Exception as error:  # transformers raises errors of many kinds for values that do not fit together.
        raise InputError(f"transformers makes no causal language model of it: {str(error)[:200]}") from error
    return Network(module, json.loads(module.config.to_json_string()) | {"architectures": [type(module).__name__]})


def without_code(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: without_code(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if key != "glotlab" and not (any(word in key for word in UNSAFE) and not isinstance(value, int))
    }


def with_weights(network: Network, saved: SavedModel) -> Network:
    try:
        network.module.load_state_dict(safetensors.torch.load(saved.files[WEIGHTS]))
    except RuntimeError as error:
        raise ValueError(f"its weights do not fit the network: {' '.join(str(error).split())[:200]}") from error
    return network


def save_network(network: Network) -> SavedModel:
    # Each tensor is copied, since safetensors refuses those that share memory, as tied embeddings do.
    copies = {name: x.detach().to("cpu", copy=True).contiguous() for name, x in network.module.state_dict().items()}
    return SavedModel(network.config, {WEIGHTS: safetensors.torch.save(copies, {"format": "pt"})}, network.parameters)


class ModuleTrainer(Trainer):
    """`build` makes a network for a vocabulary size. The data's `rng` decides the dropout too."""

    def __init__(self, build: Callable[[int], Network], data: TrainingData, schedule: Schedule) -> None:
        super().__init__(data, schedule)
        tune_process()
        self.device = torch.device(device_name(schedule.device_setting))
        self.hardware_name = f"{self.device.type} float32"
        self.seed = int(self.weights_rng.integers(2**62))
        self._seed_torch(self.seed)
        self.network = build(data.vocab_size)
        self.module = self.network.module.to(self.device)
        _check_causal(self.module, data.vocab_size)
        weights = [weight for weight in self.module.parameters() if weight.requires_grad]
        decay = decay_per_step(data.train.lengths, schedule)
        groups = [
            {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": decay},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        # The fused step takes a third of the time on a CPU, but refuses complex weights and is wrong for sliced ones.
        fused = self.device.type == "cpu" and all(one.is_floating_point() and one.is_contiguous() for one in weights)
        self.optimizer = torch.optim.AdamW(groups, betas=BETAS, eps=EPS, fused=fused or None)
        # AdamW would create these at a weight's first gradient, but a saved state has the same arrays at every step.
        for weight in weights:
            moments = {"exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
            self.optimizer.state[weight] = {"step": torch.tensor(0.0), **moments}
        self.losses = np.zeros(len(self.plan))

    def token_nats(self, text: Sentences) -> Floats:
        return token_nats(self.module, text)

    def train_losses(self) -> Floats:
        return self.losses

    def _descend(self, batch: Batch, rate: float) -> None:
        self._seed_torch(self.seed + self.step)  # So that dropout is the same after an interruption.
        inputs, targets, real = (torch.tensor(part, device=self.device) for part in batch)
        # Padding is ignored by its target. Picking out the real places would copy all logits, and their gradients.
        logits, targets = _logits(self.module.train(), inputs).flatten(0, 1), targets.where(real, PADDING).flatten()
        loss = F.cross_entropy(logits, targets, ignore_index=PADDING)
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.module.parameters(), MAX_GRADIENT_NORM)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.optimizer.step()
        self.losses[self.step - 1] = loss.item()
        self._check_finite(self.losses[self.step - 1])

    def _seed_torch(self, seed: int) -> None:
        """Seed torch's generators for the CPU and for this device. `torch.manual_seed` would seed every GPU."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _model_tensors(self) -> dict[str, Tensor]:
        tensors = {f"network.{name}": tensor for name, tensor in self.module.state_dict().items()}
        for number, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{number}.{name}": tensor for name, tensor in moments.items()}
        return tensors

    def _model_arrays(self) -> list[NDArray[Any]]:
        return list(map(_to_array, self._model_tensors().values()))

    def _load(self, model_arrays: Sequence[NDArray[Any]], train_losses: Floats) -> None:
        saved = map(torch.tensor, model_arrays)  # in the order of `_model_tensors`
        self.module.load_state_dict({name: next(saved) for name in self.module.state_dict()})
        for moments in self.optimizer.state.values():
            for tensor in moments.values():
                tensor.copy_(next(saved))
        self.losses = train_losses.copy()

    def _read_state(self, state: bytes) -> list[NDArray[Any]]:
        """Also read a state that release 0.2 saved: a SHA-256, and then named tensors with only the losses so far."""
        digest, content = state[:32], state[32:]
        if hashlib.sha256(content).digest() != digest:
            return super()._read_state(state)
        saved = safetensors.torch.load(content)
        train, validation = saved["losses.train"].numpy(), saved["losses.validation"].numpy()
        return [
            *(_to_array(saved.get(name, initial)) for name, initial in self._model_tensors().items()),
            np.array(len(train)),
            np.pad(train, (0, len(self.plan) - len(train))),
            np.pad(validation, (0, len(self.evaluate_at) - len(validation))),
        ]


def _to_array(tensor: Tensor) -> NDArray[Any]:
    """NumPy has no bfloat16, and float32 holds its values exactly."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().cpu().contiguous().numpy()


@torch.no_grad()
def token_nats(module: nn.Module, text: Sentences, any_of: Flags | None = None) -> Floats:
    """What `Learner.score` returns."""
    tune_process()
    device = next(module.parameters()).device

    def nats_of(batch: Batch) -> Floats:
        inputs, targets, real = (torch.tensor(part, device=device) for part in batch)
        log_p = _logits(module.eval(), inputs).log_softmax(2)
        chosen = log_p.gather(2, targets[..., None]) if any_of is None else log_p[..., torch.tensor(any_of)]
        return -chosen.logsumexp(2)[real].cpu().numpy()

    return score_in_batches(nats_of, text, SCORING_BATCH_TOKENS)


def _logits(module: nn.Module, ids: Tensor) -> Tensor:
    with users_faults(f"{type(module).__name__}, on {ids.shape[1]} tokens a row,"):
        output = module(ids)
    logits = getattr(output, "logits", output)
    if not isinstance(logits, Tensor) or logits.ndim != 3 or logits.shape[:2] != ids.shape:
        found = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise InputError(f"{type(module).__name__} must return logits as [rows, time, vocab_size], and returns {found}")
    return logits.float()


@torch.no_grad()
def _check_causal(module: nn.Module, vocab_size: int) -> None:
    """A network that sees later tokens, or other rows, would get a surprisal that is far too low."""
    if not (weights := list(module.parameters())):
        raise InputError(f"{type(module).__name__} has no parameters to train")
    ids = torch.arange(12, device=weights[0].device).view(2, 6) % vocab_size
    changed = ids.clone()
    changed[0, 3:], changed[1] = (ids[0, 3:] + 1) % vocab_size, (ids[1] + 1) % vocab_size
    before, after = (_logits(module.eval(), rows)[0, :3] for rows in (ids, changed))
    if before.shape[1] != vocab_size:
        raise InputError(f"{type(module).__name__} returns {before.shape[1]} logits a token, and not {vocab_size}")
    if not torch.allclose(before, after, rtol=0, atol=1e-5):
        raise InputError(
            f"{type(module).__name__} is not causal: its logits for a place change with later tokens or with other "
            "rows. Mask the future, use one direction only, and take the rows first, as `batch_first=True` does"
        )
