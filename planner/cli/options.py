"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CURRENT_DIRECTORY = Path()

StudyOption = Annotated[
    Path, typer.Option("--study", metavar="DIR", show_default=False, help="The study folder; by default, this one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
CohortOption = Annotated[str | None, typer.Option("--cohort", metavar="NAME", help="Only this cohort.")]
OdorantOption = Annotated[str | None, typer.Option("--odorant", metavar="NAME", help="Only this odorant.")]
PanellistOption = Annotated[str | None, typer.Option("--panellist", metavar="NAME", help="Only this person.")]
SessionOption = Annotated[int | None, typer.Option("--session", metavar="N", min=1, help="Only this session.")]
ReasonOption = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why; it is kept in changes.csv.")]
CountPerPanellistOption = Annotated[
    bool,
    typer.Option(
        "--count-per-panellist", help="Make --sessions 3 each person's third session, not the same one for everyone."
    ),
]
