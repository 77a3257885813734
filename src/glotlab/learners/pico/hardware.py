"""Where and how a model trains. On a machine without a GPU, finding that out does not import torch."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from glotlab.errors import InputError
from glotlab.learners.pico.config import TrainConfig

if TYPE_CHECKING:
    import torch

COMPILED_FROM = 1_000_000  # With fewer parameters in its layers, a model is trained before the compiler is done.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # These are options of glibc's mallopt.
GPU_VARIABLES = ["CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"]  # The first one that is set decides.
_undo: list[Callable[[], object]] = []  # These put torch back as it was before a learner changed it.


class Hardware(NamedTuple):
    device: str  # It is cpu or cuda.
    precision: str  # It is float32 or bfloat16.
    compiled: bool

    @classmethod
    def choose(cls, config: TrainConfig) -> "Hardware":
        """`auto` is CUDA where it works. From Ampere on, that also means bfloat16, and compiling a large model."""
        device, recent = device_name(config.device), False
        if device == "cuda":
            import torch

            recent = torch.cuda.get_device_capability() >= (8, 0)
        precision = config.precision if config.precision != "auto" else "bfloat16" if recent else "float32"
        worthwhile = recent and config.model.parameters(0) >= COMPILED_FROM
        return cls(device, precision, worthwhile if config.compile == "auto" else bool(config.compile))

    @property
    def name(self) -> str:
        """Such as `cuda bfloat16`."""
        return f"{self.device} {self.precision}"


def find_device(setting: str) -> "torch.device":
    import torch

    return torch.device(device_name(setting))


@cache
def device_name(setting: str) -> Literal["cpu", "cuda"]:
    """Turn the setting `device` into cpu or cuda. A process decides once, and says which unless it was told cpu."""
    if setting == "cpu":
        return "cpu"
    given = _given_gpu()
    if setting == "cuda" or given or _has_gpu_driver():
        try:
            _announce(f"cuda ({_try_gpu()})")
            return "cuda"
        except Exception as error:  # Its kind depends on whether the build, the driver or the GPU is at fault.
            import torch

            cause = f"torch {torch.__version__} finds no GPU that it can use ({first_line(error)})"
            fix = "Install a build of torch that suits the GPU and its driver, or set the device to cpu"
            if setting == "cuda":
                raise InputError(f"train.device is cuda, but {cause}. {fix}") from error
            if given:
                hide = "An empty CUDA_VISIBLE_DEVICES also chooses the CPU"
                raise InputError(f"this process was given a GPU ({given}), but {cause}. {fix}. {hide}") from error
            print(f"warning: this machine has a GPU driver, but {cause}", file=sys.stderr)
    _announce("cpu")
    return "cpu"


def _announce(device: str) -> None:
    clear_line = "\r\x1b[K" if sys.stderr.isatty() else ""  # A worker shares the line with its parent's progress bar.
    sys.stderr.write(f"{clear_line}Device: {device}\n")


def _given_gpu() -> str | None:
    """The variable by which a scheduler or the user gave this process a GPU, with its value."""
    for name in GPU_VARIABLES:
        if (value := os.environ.get(name)) is not None:
            return None if value in ("", "-1", "NoDevFiles") else f"{name}={value}"
    return None


def _has_gpu_driver() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") is not None:
        return False  # It names no GPU, so it hides them all.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # This is AMD's driver, whose GPUs torch also calls cuda.
    return True


def _try_gpu() -> str:
    """Run kernels on the GPU, and return its name. torch calls a GPU available even if it has no kernels for it."""
    import torch

    ones = torch.ones(2, 2, device="cuda")
    (ones @ ones).sum().item()
    return torch.cuda.get_device_name()


def first_line(error: Exception) -> str:
    """torch's messages go on for many lines of advice on debugging."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def tune_process() -> None:
    """Give torch one thread, as the order of floating-point sums, and so the result, depends on their number."""
    import torch

    _remember_torch()
    torch.set_num_threads(1)
    torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each shape, and flash attention does not.
    keep_freed_memory()


@contextmanager
def leaving_torch_as_it_was() -> Iterator[None]:
    """Learners set torch's threads and its seed, which belong to the user's session too.

    torch is not imported for this. If a learner is the first to import it, `tune_process` remembers what it found.
    """
    _undo.clear()
    if sys.modules.get("torch"):
        _remember_torch()
    try:
        yield
    finally:
        while _undo:
            _undo.pop()()


def _remember_torch() -> None:
    import torch

    if not _undo:
        _undo.append(partial(torch.set_num_threads, torch.get_num_threads()))
        _undo.append(partial(torch.set_rng_state, torch.get_rng_state()))
        _undo.append(partial(torch.backends.cuda.enable_cudnn_sdp, torch.backends.cuda.cudnn_sdp_enabled()))


def seed_torch(seed: int, device: "torch.device") -> None:
    """Seed torch's generators for the CPU and for this device. `torch.manual_seed` would seed every GPU."""
    import torch

    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back to the system at once, and the next step faults them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_TRIM_THRESHOLD, 2**28)
