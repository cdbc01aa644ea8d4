"""The options with which `ingest` and `astm-baseline` describe a sheet."""

from typing import Annotated

import typer

from planner.errors import InvalidInputError

ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADER", help="Which header holds a field; repeat for each field."),
]
ValueOption = Annotated[
    list[str] | None,
    typer.Option("--value", metavar="OLD=NEW", help="Read cells that hold OLD as NEW; repeat for each."),
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore", metavar="HEADER", help="A column, worksheet or 'line N' that does not matter; repeatable."
    ),
]
UnitOption = Annotated[
    str | None, typer.Option("--unit", metavar="UNIT", help="For a sheet that names none; 'dilution' for dilutions.")
]
DateOption = Annotated[str | None, typer.Option("--date", metavar="YYYY-MM-DD", help="For a sheet with no dates.")]
SheetPanellistOption = Annotated[
    str | None, typer.Option("--panellist", metavar="NAME", help="Whose answers a sheet with no such column holds.")
]
IgnoreOtherColumnsOption = Annotated[
    bool, typer.Option("--ignore-other-columns", help="Use only the columns named by --column or by a known header.")
]


def _validate_encoding(encoding: str | None) -> str | None:
    """Return `encoding`, or raise `InvalidInputError` if Python has no text codec of that name."""
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except LookupError, ValueError:
        message = f"--encoding {encoding} is not a known encoding. Give one such as cp1252 or cp1250."
        raise InvalidInputError(message, "unknown_encoding", encoding=encoding) from None
    return encoding


EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        callback=_validate_encoding,
        help="The encoding of a text file that is not Unicode, such as cp1250.",
    ),
]
