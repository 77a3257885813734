"""The whole of `params.yaml`, and the checks that span its sections."""

import re
from dataclasses import dataclass
from pathlib import Path

from glotlab.errors import InputError, require
from glotlab.languages.cldf import DatabaseName, find_cldf
from glotlab.lm.config import TrainConfig
from glotlab.order.analysis import AnalysisConfig
from glotlab.order.variants import GridConfig
from glotlab.run.params import PARAMS
from glotlab.run.workers import RunConfig
from glotlab.text.corpus import CorpusConfig
from glotlab.text.reading import find_corpus
from glotlab.text.tokenizer import TokenizerConfig
from glotlab.text.vocabulary import VocabularyConfig
from glotlab.transfer.atlas import MatrixConfig
from glotlab.transfer.features import FeaturesConfig
from glotlab.transfer.lolo import LoloConfig


@dataclass(frozen=True)
class Params:
    languages: tuple[str, ...]
    corpus: CorpusConfig
    permutations: GridConfig
    tokenizer: TokenizerConfig
    train: TrainConfig
    vocabulary: VocabularyConfig
    analysis: AnalysisConfig
    matrix: MatrixConfig
    cldf: dict[DatabaseName, str]
    features: FeaturesConfig
    lolo: LoloConfig
    run: RunConfig

    def __post_init__(self) -> None:
        # These names become file names, on systems that ignore case too, and words of stage commands.
        distinct = len({language.casefold() for language in self.languages})
        require(self, "languages", 0 < distinct == len(self.languages), "one or more names, none repeated")
        plain = all(re.fullmatch(r"\w[\w-]*", language) for language in self.languages)
        require(self, "languages", plain, "names made of letters, digits, _ and -")


def check_inputs(params: Params) -> None:
    """Look for the files that the parameters name."""
    key = "corpus.path"
    try:
        if not Path(params.corpus.path).is_dir():
            raise InputError(f"{params.corpus.path} is not a folder")
        for language in params.languages:
            find_corpus(Path(params.corpus.path), language)
        for name, folder in params.cldf.items():
            key = f"cldf.{name}"
            find_cldf(Path(folder))
    except InputError as error:
        raise InputError(f"{PARAMS}: {key}: {error}") from error
