"""Where the stages keep their files, relative to the project's folder. `dvc.yaml` names the same paths."""

from pathlib import Path

DATA, METRICS, PLOTS = Path("data"), Path("metrics"), Path("plots")

CUSTOM = Path("custom")  # The user's own code and reordered corpora, which DVC watches.

# Both studies

CODE = DATA / "code"
FORMAT_STAMP = CODE / "format.json"
CHECKED = DATA / "checked"
TRACKED = DATA / "tracked.json"


def code_listing(stage: str) -> Path:
    return CODE / f"{stage}.txt"


def findings(name: str) -> Path:
    """The folder of an experiment's tables, metrics and skips."""
    return DATA / name


def page_figures(study: str) -> Path:
    """The folder of a study's figures as the report shows them, with their titles and notes as text."""
    return DATA / "figures" / study


def headline_metrics(name: str) -> Path:
    return METRICS / f"{name}.json"


# Word order

SOURCES = DATA / "sources"
EUROPARL = SOURCES / "europarl"  # Setting corpus.path to this folder asks for the download.
EBIBLE = SOURCES / "ebible"  # The same, for Bible translations.
DOWNLOADED_AS = {EUROPARL: ".zip", EBIBLE: ".txt"}  # The suffix of each language's file there.
TRANSLATIONS = EBIBLE / "translations.csv"
SPLITTING = DATA / "splitting.json"
GRID = DATA / "grid"
VOCAB_SIZES = GRID / "vocabularies.json"
CHECKPOINTED_MODELS = GRID / "checkpoints.json"
OWN_PERTURBATIONS = GRID / "perturbations.json"
CHECKPOINTS = DATA / "checkpoints"
LADDER_CHECKPOINTS = DATA / "ladder_checkpoints"
CHECKPOINT_FOLDERS = (CHECKPOINTS, LADDER_CHECKPOINTS)  # Each has a folder a language, and in that a folder a model.
ANALYSIS = DATA / "analysis"
POINTS = ANALYSIS / "points.csv"
COMPETENCE = ANALYSIS / "competence"
COVERAGE = ANALYSIS / "coverage.csv"
ORDER_EXPERIMENTS = DATA / "order_experiments"


def models(learner: str) -> Path:
    return GRID / f"{learner}.json"


def source_hashes(language: str) -> Path:
    return SOURCES / f"{language}.sha256"


def of_repeat(name: str, repeat: int) -> str:
    """A repeat's splits and tokenizers are named as the study's own, in a folder beside them."""
    return f"seed{repeat}/{name}" if repeat else name


def corpus(language: str) -> Path:
    return DATA / "corpus" / language


def split(language: str, name: str) -> Path:
    return corpus(language) / f"{name}.txt"


def trees(language: str, split_name: str) -> Path:
    """The same sentences as the split has, with their annotation. Only a treebank has these files."""
    return split(language, split_name).with_suffix(".conllu")


def counts(language: str) -> Path:
    return corpus(language) / "counts.json"


def tokenizers(language: str) -> Path:
    return DATA / "tokenizers" / language


def tokenizer(language: str, vocab_size: int, repeat: int = 0) -> Path:
    return tokenizers(language) / of_repeat(f"{vocab_size}.json", repeat)


def permutations(language: str) -> Path:
    return DATA / "permutations" / language


def surprisal(language: str) -> Path:
    return DATA / "surprisal" / f"{language}.csv"


def sentences(language: str) -> Path:
    return DATA / "sentences" / f"{language}.csv"


def breakdown(language: str) -> Path:
    return DATA / "breakdown" / f"{language}.csv"


def losses(language: str) -> Path:
    return DATA / "losses" / f"{language}.csv"


def scores_key(language: str) -> Path:
    """The file that has the work store's key of the four tables above, so that a pulled run can reuse them."""
    return DATA / "scored" / f"{language}.txt"


def vocabulary(language: str) -> Path:
    return DATA / "vocabulary" / f"{language}.json"


# Transfer

SCORES = DATA / "matrix" / "scores.csv"
SCORED_LANGUAGES = DATA / "matrix" / "languages.csv"
TYPOLOGY = DATA / "typology"
DEFAULT_TYPOLOGY = TYPOLOGY / "default"
FEATURES = DATA / "features" / "features.csv"
FEATURE_LANGUAGES = DATA / "features" / "languages.csv"
DISTANCES = DATA / "distances" / "pairs.csv"
DISTANCE_TEXTS = DATA / "distances" / "texts.csv"
EXPERIMENTS = DATA / "experiments"  # For the transfer experiments that have no folder directly under data/.
