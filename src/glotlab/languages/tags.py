"""Split a BCP 47 tag into the parts that bear on which language it is. `langcodes` knows the grammar and registry."""

from typing import NamedTuple

from glotlab.languages.conventions import EDITION_TAGS

SIGN_LANGUAGES = "sgn"


class Tag(NamedTuple):
    """A part that the tag lacks is empty."""

    language: str  # An ISO 639 code or a Glottocode. In `zh-yue` it is the extended language, `yue`.
    script: str  # The tag's own, or the one that its region implies.
    region: str
    variants: tuple[str, ...]  # Private use, such as `x-tara`, counts as a variant. Extensions are dropped.
    unregistered: tuple[str, ...]  # The variants that are well formed, but not in IANA's registry.

    @property
    def variety(self) -> str:
        """What sets the tag apart from others of its language and script, such as `CH-1996`."""
        return "-".join(filter(None, [self.region, *self.variants]))


def parse_tag(text: str) -> Tag | None:
    """None for a bare code, and for text that is no tag. Underscores may stand for hyphens, as in FLORES."""
    tag = text.strip().lower().rstrip(".").replace("_", "-")
    tag = EDITION_TAGS.get(tag, tag)
    if "-" not in tag:
        return None
    # Importing langcodes takes some hundredths of a second, which bare codes and names are spared.
    from langcodes import Language, tag_is_valid, tag_parser
    from langcodes.data_dicts import LIKELY_SUBTAGS, MACROLANGUAGES

    try:
        if tag in tag_parser.EXCEPTIONS or tag.startswith(f"{SIGN_LANGUAGES}-"):  # such as i-klingon and sgn-US
            tag = str(Language.get(tag)).lower()
        language, *rest = tag.split("-")
        # The language is set aside, because the grammar has no place for a Glottocode.
        parts = Language.get("-".join(["und", *rest]), normalize=False)
        shortest_code = Language.get(language).language if language.isalpha() and len(language) in (2, 3) else language
    except tag_parser.LanguageTagError:
        return None
    if parts.extlangs:
        extended, *others = parts.extlangs
        if others or shortest_code not in (SIGN_LANGUAGES, MACROLANGUAGES.get(extended)):
            return None  # `eng-deu` is a pair of languages.
        language = shortest_code = extended

    unregistered = tuple(variant for variant in parts.variants or () if not tag_is_valid(f"und-{variant}"))
    if unregistered and "_" in text:
        return None  # `de_error` is a column's header, and not a well-formed tag.
    region, script = parts.territory or "", parts.script or ""
    for code in shortest_code, MACROLANGUAGES.get(shortest_code or ""):
        # CLDR lists a language with a region only where the script there is not the usual one.
        if not script and (likely := LIKELY_SUBTAGS.get(f"{code}-{region}")):
            script = likely.split("-")[1]
    variants = (*(parts.variants or ()), *filter(None, [parts.private]))
    return Tag(language, script, region, variants, unregistered)
