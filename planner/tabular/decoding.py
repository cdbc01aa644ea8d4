"""Decoding the bytes of a text file."""

import codecs
from pathlib import Path

from planner.errors import InvalidInputError
from planner.hints import format_parameter

ASSUMED_ENCODING = "cp1252"


def get_unicode_encoding(data: bytes) -> str | None:
    """Return the codec of `data` if it is UTF-8, or UTF-16 with a byte-order mark, and otherwise None."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    is_utf8 = b"\0" not in data and (data.isascii() or data.decode(errors="ignore").encode() == data)
    return "utf-8-sig" if is_utf8 else None


def decode_text(data: bytes, path: Path, encoding: str | None = None) -> str:
    """Return `data`, the content of `path`, as text. `encoding` applies if it is not Unicode; the default is cp1252."""
    codec = get_unicode_encoding(data) or encoding or ASSUMED_ENCODING
    try:
        text = data.decode(codec)
    except UnicodeError:
        text = None
    # NUL characters show that `data` has a wider encoding than `codec`, in which case Ł would read as A.
    if text is None or "\0" in text:
        raise InvalidInputError(
            f"{path}: is not readable text in the encoding {codec}. Save it again as UTF-8; or, for a file that you "
            f"name on the command line, give its encoding, as in {format_parameter('encoding', 'cp1250')}.",
            "undecodable_text",
            path=path,
            encoding=codec,
        )
    return text
