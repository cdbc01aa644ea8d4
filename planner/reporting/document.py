"""The document model in which every report is written.

A report builds a `Document` from the blocks below. `terminal_renderer` prints it, and `html_renderer` turns it into a
self-contained page. Blocks hold plain text, which the renderers escape.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from planner.reporting.interval_bars import IntervalAxis, IntervalBar
    from planner.reporting.svg import Drawing


class Medium(Enum):
    """Where a document is shown."""

    PAGE = auto()
    TERMINAL = auto()


@dataclass(frozen=True)
class Span:
    """Part of a text that the page highlights. The terminal prints it like the rest."""

    text: str
    style: Literal["flag", "minor-flag", "strong"]


type Text = str | tuple[str | Span, ...]
"""A plain string, or pieces that are concatenated without a separator."""


@dataclass(frozen=True)
class Heading:
    """A heading. `level` 1 is reserved for the document's title."""

    text: str
    level: Literal[2, 3] = 3


@dataclass(frozen=True)
class Paragraph:
    """Text that is wrapped to the available width.

    `style` applies to the page: 'answer' is a report's main finding, 'detail' is small print, and the 'lead' styles
    stay on the same printed page as the next block. With `hanging_indent`, the terminal indents all but the first line.
    """

    text: Text
    style: Literal["body", "answer", "detail", "lead", "detail-lead"] = "body"
    hanging_indent: bool = False


@dataclass(frozen=True)
class Note:
    """A paragraph that needs the reader's attention, which the page marks with a rule."""

    text: Text
    hanging_indent: bool = True


@dataclass(frozen=True)
class Verbatim:
    """Text that is never wrapped, so that a path or a command can be copied whole."""

    text: str


@dataclass(frozen=True)
class BlankLine:
    """An empty line in the terminal. The page takes its spacing from the style sheet."""


@dataclass(frozen=True)
class IntervalColumn:
    """A table column of bars on a common `axis`, inserted before the column at `index`.

    `bars` has one item per row; None leaves the cell empty. The terminal gives the bars the width that the other
    columns leave, and drops columns that are entirely empty to make room.
    """

    index: int
    axis: IntervalAxis
    bars: Sequence[IntervalBar | None]


@dataclass(frozen=True)
class StepColumns:
    """The adjacent table columns at `indices`, whose cells are single characters.

    The terminal packs them into one column, and prints `terminal_title` above the table. If their headers do not fit,
    it numbers the columns and appends the headers to that title.
    """

    indices: range
    terminal_title: str


@dataclass(frozen=True)
class Table:
    """A table. `right_aligned` holds column indices. With `has_row_headers`, each row's first cell is its label."""

    header: Sequence[str]
    rows: Sequence[Sequence[Text]]
    right_aligned: Collection[int] = ()
    has_row_headers: bool = False
    special_columns: IntervalColumn | StepColumns | None = None


@dataclass(frozen=True)
class Figure:
    """A drawing and its caption, for the page only. With `has_title`, the drawing's title starts the caption."""

    drawing: Drawing
    caption: Text
    has_title: bool = True


@dataclass(frozen=True)
class Section:
    """A group of blocks, shown in both media unless `medium` names one.

    `blocks` may be a function, which is called only if the section is shown: figures are slow to draw.

    `layout` applies to the page: 'flow' adds nothing, 'chapter' starts a printed page, 'pair' is two columns, 'column'
    keeps several blocks in one column of a pair, and 'grid' is for many small figures.
    """

    blocks: Sequence[Block] | Callable[[], Iterable[Block]]
    layout: Literal["flow", "chapter", "pair", "column", "grid"] = "flow"
    medium: Medium | None = None

    def iter_blocks(self, medium: Medium) -> Iterator[Block]:
        """Yield the direct children, or nothing if the section is not shown in `medium`."""
        if self.medium in (None, medium):
            yield from self.blocks() if callable(self.blocks) else self.blocks


type Block = Heading | Paragraph | Note | Verbatim | BlankLine | Table | Figure | Section


@dataclass(frozen=True)
class Document:
    """A report. The page shows `title` and `subject` (such as the study's name) above the `blocks`."""

    title: str
    subject: str
    blocks: Sequence[Block]


def restrict_to_page(*blocks: Block) -> Section:
    """Return a section that shows `blocks` on the page only."""
    return Section(blocks, medium=Medium.PAGE)


def restrict_to_terminal(*blocks: Block) -> Section:
    """Return a section that shows `blocks` in the terminal only."""
    return Section(blocks, medium=Medium.TERMINAL)


def to_plain_text(text: Text) -> str:
    """Return `text` without its styles."""
    if isinstance(text, str):
        return text
    return "".join(piece if isinstance(piece, str) else piece.text for piece in text)
