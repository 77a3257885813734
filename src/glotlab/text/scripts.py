"""Scripts that are written without spaces between words, and the refusal of text that nobody has segmented."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

from glotlab.errors import InputError

# By the first word of a character's name in Unicode: what the language is called, and what segments it.
JAPANESE = "Japanese", "fugashi or SudachiPy"
SEGMENTERS = {
    "CJK": ("Chinese", "jieba or pkuseg"),
    "HIRAGANA": JAPANESE,
    "KATAKANA": JAPANESE,
    "THAI": ("Thai", "PyThaiNLP"),
    "LAO": ("Lao", "LaoNLP"),
    "KHMER": ("Khmer", "khmer-nltk"),
    "MYANMAR": ("Burmese", "Pyidaungsu or ICU's word breaker"),
    "TIBETAN": ("Tibetan", "botok"),
}
# Segmented Chinese has about 2 characters a word, and segmented Thai about 5. Lines as short as subtitles stay under
# the first limit though nobody segmented them, so the second holds where most lines have no space at all.
LONGEST_MEAN_WORD, LONGEST_MEAN_LINE = 7, 4
FEWEST_WORDS_A_LINE = 1.5


@cache
def unspaced_script(char: str) -> str:
    """The character's key in `SEGMENTERS`, or nothing if its script has spaces between words."""
    name = unicodedata.name(char, "")
    return next((script for script in SEGMENTERS if name.startswith(script)), "")


def is_unspaced(char: str) -> bool:
    return bool(unspaced_script(char))


def check_segmentation(sentences: Sequence[str], words: int) -> None:
    """`words` counts what spaces part in these sentences. Punctuation parts only the clauses of unsegmented text."""
    scripts = Counter[str]()
    for char, count in Counter("".join(sentences)).items():
        if char not in " \u0f0b":  # the tsheg ends every Tibetan syllable
            scripts[unspaced_script(char)] += count
    characters, spaced = scripts.total(), scripts.pop("", 0)
    limit = LONGEST_MEAN_LINE if words < FEWEST_WORDS_A_LINE * len(sentences) else LONGEST_MEAN_WORD
    if spaced >= characters / 2 or characters <= limit * words:
        return
    has_kana = scripts["HIRAGANA"] + scripts["KATAKANA"] > characters / 10
    language, segmenter = JAPANESE if has_kana else SEGMENTERS[scripts.most_common(1)[0][0]]
    raise InputError(
        f"the text is unsegmented ({characters / words:.0f} characters between spaces), so it has no words to permute. "
        f"Put spaces between its words with a segmenter, such as {segmenter} for {language}, or use a treebank. "
        "The choice of what counts as a word changes ΔS, so report the segmenter with your results"
    )
