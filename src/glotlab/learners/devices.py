"""Find the GPUs, choose the device to train on, and set up the process for it.

On a machine without a GPU driver, finding that out does not import torch.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from glotlab.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # These are options of glibc's mallopt.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
GPU_VARIABLES = ["CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"]  # The first one that is set decides.
NO_GPU = ("", "-1", "NoDevFiles")  # The values with which those variables name no GPU.
# With fewer parameters than this in its layers, a model's steps on a GPU are mostly torch's overhead. Each core can
# train such a model of its own, so together they are at least as fast.
GPU_FROM = 250_000
MAY_USE_GPU = ("auto", "cuda")
AMD_DRIVER = Path("/dev/kfd")
_undo: list[Callable[[], object]] = []  # These put torch back as it was before a learner changed it.


def find_gpus() -> list[str]:
    """The name of each GPU that this process can use, as CUDA_VISIBLE_DEVICES would give it to a worker."""
    if _gpus_are_hidden() or not _has_gpu_driver():
        return []
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


def setting_for(device: str, layer_parameters: int) -> str:
    """The setting `device`, with `small` in place of `auto` for a model that stays on the CPU.

    Neither the vocabulary, the text nor the machine counts, since those differ between the models of one study.
    """
    return "small" if device == "auto" and layer_parameters < GPU_FROM else device


@cache
def device_name(setting: str) -> Literal["cpu", "cuda"]:
    """Resolve what `setting_for` gave to cpu or cuda, once in each process. Unless it is cpu, the choice is printed."""
    if setting == "cpu":
        return "cpu"
    given = _given_gpu()
    has_gpu = bool(given) or (not _gpus_are_hidden() and _has_gpu_driver())
    if setting == "small":
        _announce("cpu, as the model is small. To use the GPU, set the device to cuda" if has_gpu else "cpu")
        return "cpu"
    if setting == "cuda" or has_gpu:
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
            return None if value in NO_GPU else f"{name}={value}"
    return None


def _gpus_are_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in NO_GPU


def _has_gpu_driver() -> bool:
    """Whether NVIDIA's driver is installed, or AMD's together with a ROCm build of torch, which calls its GPUs cuda.

    AMD's driver alone shows nothing, since every laptop with Radeon graphics has it.
    """
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return AMD_DRIVER.exists() and _torch_is_for_rocm()
    return True


def _torch_is_for_rocm() -> bool:
    torch = find_spec("torch")
    return bool(torch and torch.origin and (Path(torch.origin).parent / "lib/libtorch_hip.so").exists())


def _try_gpu() -> str:
    """Run kernels on the GPU, and return its name. torch calls a GPU available even if it has no kernels for it."""
    import torch

    ones = torch.ones(2, 2, device="cuda")
    (ones @ ones).sum().item()
    return torch.cuda.get_device_name()


def first_line(error: Exception) -> str:
    """The cause of an error of torch's, without the many lines of advice on debugging that follow it."""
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
    """Restore torch's thread count and random state afterwards, since learners change them in the user's session.

    torch is not imported for this. If a learner is the first to import it, `tune_process` records its settings.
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


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back to the system at once, and the next step faults them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_TRIM_THRESHOLD, 2**28)
