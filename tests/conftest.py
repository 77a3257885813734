import os
from pathlib import Path

import pytest
from hypothesis import settings

from glotlab.text.tokenizer import TokenizerConfig, train_tokenizer
from support import clean, sample_lines

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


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
    return train_tokenizer(finnish[:300], TokenizerConfig(400))
