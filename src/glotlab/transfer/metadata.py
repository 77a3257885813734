"""What is known of a language without its typology: script, family, genus, place, and the size of its Wikipedia."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from glotlab.arrays import Flags, Floats
from glotlab.transfer.design import ends

REGIONS = 6


def descriptors(languages: pd.DataFrame) -> pd.DataFrame:
    """Five features, to be treated as typological ones are. An unknown family or genus is empty."""
    places = languages[["latitude", "longitude"]].to_numpy(float)
    clusters = KMeans(min(REGIONS, len(np.unique(places, axis=0))), n_init=50, random_state=0).fit_predict(places)
    return (
        languages[["script", "family", "genus"]]
        .assign(
            region=pd.factorize(clusters)[0],  # numbered as they appear, not as k-means happened to find them
            articles=pd.qcut(languages["wikipedia_articles"], 4, labels=False, duplicates="drop").fillna(0),
        )
        .astype(str)
    )


def metadata_designs(languages: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, Floats]:
    """The designs of the ridge regressions. Two unknown families or genera do not count as the same."""
    source, target = ends(pairs, languages.index)

    def same(column: str) -> Flags:
        values = languages[column].to_numpy()
        return np.asarray((values[source] == values[target]) & (values[source] != ""))

    designs = {
        "script": np.column_stack([same("script")]).astype(float),
        "family": np.column_stack([same("family"), same("genus")]).astype(float),
        "articles": log_articles(languages, pairs),
    }
    return designs | {"metadata": np.hstack(list(designs.values()))}


def log_articles(languages: pd.DataFrame, pairs: pd.DataFrame) -> Floats:
    """[pairs, 2]: the logarithm of the number of articles in the source's Wikipedia, and in the target's."""
    articles = languages["wikipedia_articles"].to_numpy(float)
    return np.asarray(np.log1p(articles[np.column_stack(ends(pairs, languages.index))]))
