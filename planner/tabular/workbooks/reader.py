"""Reading a workbook in any supported format. Each format's reader is imported only when it is needed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from planner.errors import InvalidInputError, LimitExceededError, UserError
from planner.tabular.workbooks.content import MAX_UNPACKED_BYTES, SizeLimiter, Workbook
from planner.tabular.worksheet import Row, format_column_letters

# Every element's text is searched in the archive members whose names contain one of these.
_TEXT_MEMBER_NAMES = ("drawing", "chart", "pivotCache", "threadedComment", "person")
# Only these elements are searched in the other members.
_METADATA_TAGS = (
    "oddHeader",
    "oddFooter",
    "creator",
    "lastModifiedBy",
    "initial-creator",
    "author",
    "title",
    "subject",
)


def read_workbook(path: Path, data: bytes) -> Workbook:
    """Return the worksheets and comments of `data`, the content of the XLSX, XLS or ODS file `path`, as text."""
    limiter = SizeLimiter(path)
    with _translate_read_errors(path):
        if not data.startswith(b"PK"):
            from planner.tabular.workbooks.xls import read_xls

            return read_xls(data, limiter)
        with ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise LimitExceededError(
                    f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB. "
                    "Copy the answers into a new workbook.",
                    "workbook_too_large",
                    path=path,
                )
            if "content.xml" in archive.namelist():
                from planner.tabular.workbooks.ods import read_ods

                return read_ods(archive, limiter)
            from planner.tabular.workbooks.xlsx import read_xlsx

            return read_xlsx(archive, data, limiter)


def read_worksheets(path: Path, data: bytes) -> list[tuple[str, list[Row]]]:
    """Return the name and the rows of each visible worksheet in `data`, the content of `path`."""
    worksheets = read_workbook(path, data).worksheets
    return [(worksheet.name, worksheet.rows) for worksheet in worksheets if not worksheet.is_hidden]


def extract_workbook_texts(path: Path, data: bytes) -> list[tuple[str, str]]:
    """Return (location, text) for every text in `data`, the content of `path`, including hidden text and metadata."""
    workbook = read_workbook(path, data)
    texts = [(f"the comment on cell {address}", text) for address, text in workbook.comments]
    for worksheet in workbook.worksheets:
        location = f"{'hidden ' if worksheet.is_hidden else ''}worksheet '{worksheet.name}'"
        texts.append((f"the name of {location}", worksheet.name))
        texts += [
            (f"{location}, cell {format_column_letters(column)}{line}", cell)
            for line, row in worksheet.rows
            for column, cell in enumerate(row)
            if cell
        ]
    if data.startswith(b"PK"):
        with _translate_read_errors(path), ZipFile(io.BytesIO(data)) as archive:
            texts += _iter_metadata_texts(archive, {text for _, text in texts})
    return texts


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    """Convert any exception from reading the workbook `path` to `InvalidInputError`."""
    try:
        yield
    except UserError:
        raise
    # The third-party readers raise exceptions of many types on a damaged file.
    except Exception as error:
        raise InvalidInputError(
            f"{path}: cannot be read as a workbook ({error}). Save it again as XLSX or CSV, without a password.",
            "unreadable_workbook",
            path=path,
        ) from None


def _iter_metadata_texts(archive: ZipFile, excluded_texts: set[str]) -> Iterator[tuple[str, str]]:
    """Yield (location, text) for authors, page headers, text boxes, charts and the caches of pivot tables."""
    for name in archive.namelist():
        if not name.endswith(".xml") or name == "content.xml":
            continue
        is_text_member = any(fragment in name for fragment in _TEXT_MEMBER_NAMES)
        content = archive.read(name)
        if is_text_member or any(f"{tag}>".encode() in content for tag in _METADATA_TAGS):
            for element in fromstring(content).iter():
                if is_text_member or element.tag.rpartition("}")[2] in _METADATA_TAGS:
                    texts = (element.text, element.get("v"), element.get("displayName"))
                    yield from ((f"its part {name}", text) for text in texts if text and text not in excluded_texts)
