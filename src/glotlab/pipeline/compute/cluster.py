"""Where the heavy work runs: on this machine's workers, or on Dask's."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec

from glotlab.errors import InputError
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import find_gpus, workers


@contextmanager
def executor(config: RunConfig, title: str, *, gpus: bool = False) -> Iterator[Executor]:
    """With `gpus`, local workers get one each where there are any."""
    if not config.cluster:
        place = workers(config, title, fork=True, gpus=find_gpus() if gpus else ())
    elif find_spec("distributed") and find_spec("dask_jobqueue"):
        from glotlab.pipeline.compute.dask_workers import dask_workers

        place = dask_workers(config, title)
    else:
        raise InputError("run.cluster needs Dask. Install glotlab's extra `cluster`, as with pip install '.[cluster]'")
    with place as pool:
        yield pool
