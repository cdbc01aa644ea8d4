"""The use case of importing sheets of answers into a study."""

from collections.abc import Sequence
from pathlib import Path

from planner.ingest.options import ImportOptions
from planner.ingest.pipeline import prepare_sheets
from planner.services.record_responses import ImportResult, commit_import

__all__ = ["ImportResult", "import_sheets"]


def import_sheets(
    study_directory: Path | str, paths: Sequence[Path], options: ImportOptions | None = None, dry_run: bool = False
) -> ImportResult:
    """Store the answers in the files at `paths`, all or none, and return what changed. `dry_run` writes nothing.

    Invalid lines raise one InvalidInputError, whose `details["problems"]` has a `Problem` for each.
    """
    files = [Path(path) for path in paths]
    return commit_import(
        study_directory, lambda study: prepare_sheets(study, files, options or ImportOptions()), dry_run
    )
