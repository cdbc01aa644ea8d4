"""Normalizing user-entered text, so that equivalent spellings compare equal."""

import re
import unicodedata
from functools import lru_cache


def normalize_text(text: str) -> str:
    """Return `text` in NFC form, with whitespace collapsed and zero-width and null characters removed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\u200b\u200e\u200f\u2060\ufeff]", "", text))
    return " ".join(text.replace("\0", "").split())


# A server indexes the same names again after every change to its study.
@lru_cache(maxsize=32_768)
def normalize_name(name: str) -> str:
    """Return the comparison key of `name`: its normalized text in NFKC form, case-folded. It is not for display."""
    return unicodedata.normalize("NFKC", normalize_text(name)).casefold()
