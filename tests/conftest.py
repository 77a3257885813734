import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from clones import finished_run, smoke_run
from glotlab.text.tokens import TokenizerConfig, train_tokenizer
from support import clean, sample_lines

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    """Tests of the pipeline go first, so that one worker builds their run while the others do the rest."""
    items.sort(key=lambda item: "runs_folder" not in item.fixturenames)
    for item in items:
        if "runs_folder" in item.fixturenames:
            item.add_marker("slow")


def pytest_collection_finish():
    """The libraries that the tests import make millions of objects, which every garbage collection would scan."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def runs_folder(tmp_path_factory):
    """Where the shared runs are. They are kept between calls of pytest if GLOTLAB_TEST_RUNS names a folder."""
    if kept := os.environ.get("GLOTLAB_TEST_RUNS"):
        return Path(kept).resolve()
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def finished(runs_folder):
    """A finished run of two languages and two θ, which all workers share. Only read it: DVC locks its folder."""
    return finished_run(runs_folder / "finished")


@pytest.fixture
def clone(finished, tmp_path):
    """A copy of the finished run, for a test to change."""
    return finished.copy(tmp_path / "clone")


@pytest.fixture(scope="session")
def smoke(runs_folder, finished):
    """A finished run of the smoke preset. Only read it."""
    return smoke_run(runs_folder / "smoke", finished)


@pytest.fixture(scope="module")
def one_thread():
    """For tests with small matrices, on which more BLAS threads take several times the CPU time."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def reference_data():
    if not (folder := os.environ.get("GLOTLAB_TEST_DATA")):
        pytest.skip("GLOTLAB_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def finnish():
    return clean(sample_lines("fi", 400))


@pytest.fixture(scope="session")
def tokenizer(finnish):
    return train_tokenizer(finnish[:300], TokenizerConfig(400, prefix_space=True))
