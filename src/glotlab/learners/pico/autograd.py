"""Run the plain definition under torch's autograd: on a GPU, in bfloat16, compiled, or after it has been edited."""

import math
import sys
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glotlab.arrays import Flags, Floats
from glotlab.errors import InputError
from glotlab.learners.devices import first_line, tune_process
from glotlab.learners.pico import definition
from glotlab.learners.pico.config import Hardware, TrainConfig
from glotlab.learners.pico.model import Array, Pico, Progress, weight_sizes
from glotlab.learners.schedule import Batch

# The most logits that exist at once. A GPU takes the paper's batch whole, even with a vocabulary of 64,000.
MAX_LOGITS = {"cpu": 2**25, "cuda": 2**28}
RECOMPILE_LIMIT = 64  # Each vocabulary size is a compilation, and torch allows only 8.


class TorchNetwork:
    def __init__(self, model: Pico, device: str = "cpu") -> None:
        tune_process()
        self.shape, self.device = model.shape, device
        self.max_tokens = max(1, MAX_LOGITS[device] // model.vocab_size)
        named = zip(weight_sizes(model.shape, model.vocab_size), model.weights, strict=True)
        self.weights = {name: torch.tensor(weight, device=device, requires_grad=True) for name, weight in named}

    @torch.no_grad()
    def nats(self, batch: Batch, any_of: Flags | None = None) -> Floats:
        """The surprisal of each real target, in float32."""
        inputs, targets = self.send_batch(batch)
        states = definition.hidden_states(self.weights, self.shape, inputs).flatten(0, 1)
        mask = None if any_of is None else self.send(any_of)
        pairs = zip(states.split(self.max_tokens), targets.flatten().split(self.max_tokens), strict=True)
        nats = torch.cat([definition.head_nats(self.weights, *pair, mask) for pair in pairs])
        return nats.cpu().numpy()[batch.real.ravel()].astype(np.float64)

    def send_batch(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.send(batch.inputs), self.send(np.where(batch.real, batch.targets, definition.PADDING))

    def send(self, array: NDArray[np.generic]) -> Tensor:
        """Copy an array to the device, without waiting for the device to finish its work."""
        tensor = torch.from_numpy(np.array(array))
        return tensor if self.device == "cpu" else tensor.pin_memory().to(self.device, non_blocking=True)


class TorchTraining:
    """The plain definition as a `learner.Backend`."""

    compiler_failed = False  # After one failure, later models of this process do not try to compile.

    def __init__(self, start: Progress, config: TrainConfig, hardware: Hardware) -> None:
        self.network, self.config, self.hardware = TorchNetwork(start.model, hardware.device), config, hardware
        self.weights = list(self.network.weights.values())
        self.optimizer = definition.make_optimizer(self.weights, config)
        for weight, mean, square in zip(self.weights, start.means, start.squares, strict=True):
            state = {"step": start.step, "exp_avg": mean, "exp_avg_sq": square}
            self.optimizer.state[weight] = {name: weight.new_tensor(value) for name, value in state.items()}
        # Losses stay on the device until they are wanted, so that no step waits for it.
        self.losses, self.step = torch.tensor(start.losses, device=hardware.device), start.step

    def update(self, batch: Batch, rate: float) -> None:
        inputs, targets = self.network.send_batch(batch)
        # The compiler would start anew for a size of 1, and a lone sentence may be longer than a batch.
        if self.hardware.compiled and min(inputs.shape) > 1:
            self.losses[self.step] = self._backward_compiled(inputs, targets)
        else:
            self.losses[self.step] = self._backward(definition.loss, inputs, targets)
        definition.descend(self.optimizer, rate)
        self.step += 1

    def nats(self, batch: Batch) -> Floats:
        return self.network.nats(batch)

    def train_losses(self) -> Array:
        return self.losses.cpu().numpy()

    def progress(self) -> Progress:
        def arrays(tensors: Iterable[Tensor]) -> list[Array]:
            return [tensor.detach().to("cpu", copy=True).numpy() for tensor in tensors]

        states = [self.optimizer.state[weight] for weight in self.weights]
        means, squares = (arrays(state[name] for state in states) for name in ("exp_avg", "exp_avg_sq"))
        model = Pico(self.network.shape, arrays(self.weights))
        return Progress(model, means, squares, self.step, self.train_losses().copy())

    def _backward(self, loss_of: Callable[..., Tensor], inputs: Tensor, targets: Tensor) -> Tensor:
        """Return the loss, and leave its gradients with the weights."""
        chunks = math.ceil(max(self.config.batch_tokens, inputs.numel()) / self.network.max_tokens)
        with torch.autocast(self.hardware.device, torch.bfloat16, enabled=self.hardware.precision == "bfloat16"):
            loss = loss_of(self.network.weights, self.network.shape, inputs, targets, chunks)
        loss.backward()
        return loss.detach()

    def _backward_compiled(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """The weights are arguments and the batch's sizes are symbols, so one graph serves all variants' batches."""
        if not (self.compiler_failed and self.config.compile == "auto"):
            try:
                for tensor in inputs, targets:
                    torch._dynamo.mark_dynamic(tensor, (0, 1))
                # The limit is a context variable, which a Dask worker forgets after each task. So each call sets it.
                with torch._dynamo.config.patch(recompile_limit=RECOMPILE_LIMIT):
                    return self._backward(compiled_loss(), inputs, targets)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # A missing compiler, header or library each raise an error of another kind.
                self._give_up_compiling(error)
        return self._backward(definition.loss, inputs, targets)

    def _give_up_compiling(self, error: Exception) -> None:
        detail = first_line(getattr(error, "inner_exception", error))
        cause = f"torch cannot compile the model ({detail}). It needs a C compiler and Python's headers"
        if self.config.compile != "auto":
            raise InputError(f"train.compile is true, but {cause}. Install them, or set it to false") from error
        print(f"warning: {cause}. Training goes on without compiling, which is slower", file=sys.stderr)
        TorchTraining.compiler_failed = True
        self.optimizer.zero_grad()


@cache
def compiled_loss() -> Callable[..., Tensor]:
    return torch.compile(definition.loss, dynamic=False, fullgraph=True)
