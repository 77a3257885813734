"""Where and how a model trains."""

import ctypes
import os
import shutil
import sys
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from glotlab.errors import InputError
from glotlab.learners.pico.config import TrainConfig

COMPILED_FROM = 1_000_000  # With fewer parameters in its layers, a model is trained before the compiler is done.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # options of glibc's mallopt


class Hardware(NamedTuple):
    device: torch.device
    precision: torch.dtype
    compiled: bool

    @classmethod
    def choose(cls, config: TrainConfig) -> "Hardware":
        """`auto` is CUDA where there is one. From Ampere on, that also means bfloat16, and compiling a large model."""
        device = find_device(config.device)
        recent = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
        bfloat16 = recent if config.precision == "auto" else config.precision == "bfloat16"
        worthwhile = recent and config.model.parameters(0) >= COMPILED_FROM and _can_compile()
        compiled = worthwhile if config.compile == "auto" else bool(config.compile)
        return cls(device, torch.bfloat16 if bfloat16 else torch.float32, compiled)

    @property
    def name(self) -> str:
        """Such as `cuda bfloat16`."""
        return f"{self.device.type} {str(self.precision).removeprefix('torch.')}"


def _can_compile() -> bool:
    """Triton builds its launchers with a C compiler, which a slim container lacks."""
    return bool(find_spec("triton")) and any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))


def find_device(name: str) -> torch.device:
    found = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not found:
        raise InputError(f"train.device is cuda, but torch {torch.__version__} finds no GPU. Set it to auto or cpu")
    return torch.device("cuda" if found else "cpu")


def send(array: NDArray[np.generic], device: torch.device) -> torch.Tensor:
    """Without waiting for the device to finish its work."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def tune_process() -> None:
    """Use one thread, because the order of floating-point sums, and so the result, depends on the number of threads."""
    torch.set_num_threads(1)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and flash attention does not
    # By default glibc hands large blocks back to the system at once, and the next step faults them in again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_TRIM_THRESHOLD, 2**28)
