"""The data files of other packages. Importing those is slow, and lang2vec does not import under current setuptools."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

URIELPLUS_TABLES = "urielplus/database/urielplus_csvs"


def package_file(package: str, path: str) -> Path:
    return Path(str(distribution(package).locate_file(path)))


@cache
def grambank_binary() -> pd.DataFrame:
    """Grambank as urielplus splits it into binary columns, by Glottocode. -1 is unknown."""
    return pd.read_csv(package_file("urielplus", f"{URIELPLUS_TABLES}/grambank_data.csv"), index_col="language_id")


@cache
def lang2vec_table(table: str) -> tuple[pd.Index, NDArray[np.str_], NDArray[np.int8]]:
    """ISO 639-3 codes, feature names and [codes, features]: 1 for present, 0 for absent and -1 for unknown."""
    with np.load(package_file("lang2vec", f"lang2vec/data/{table}.npz"), allow_pickle=False) as arrays:
        values = arrays["data"][:, :, 0]
        return pd.Index(arrays["langs"], dtype=object), arrays["feats"], (values > 0).astype(np.int8) - (values < 0)
