"""Detecting names in a panel or in study.yaml that were decoded wrongly, or that are spreadsheet error values."""

from collections.abc import Iterable
from pathlib import Path

from planner.domain.panellist import Panellist
from planner.errors import InvalidInputError
from planner.filesystem import read_bytes
from planner.formatting import format_list
from planner.storage.layout import MAX_STORED_BYTES, PANEL_FILE, SETTINGS_FILE
from planner.storage.panel_file import list_member_names, parse_initial_panel
from planner.storage.repository import Study
from planner.tabular.decoding import decode_text
from planner.tabular.error_values import is_error_value
from planner.tabular.tables import is_workbook
from planner.tabular.text_encoding import is_encoding_assumed, require_verified_names


def read_initial_panel(path: Path, encoding: str | None) -> list[Panellist]:
    """Return the members that the file at `path` lists for a new study. `encoding` applies if it is not Unicode."""
    data = read_bytes(path, MAX_STORED_BYTES)
    members = parse_initial_panel(path, data if is_workbook(data) else decode_text(data, path, encoding).encode())
    names = list_member_names(members)
    if error_value := next(filter(is_error_value, names), ""):
        raise InvalidInputError(
            f"{path}: '{error_value}' is a spreadsheet's error value. Replace it with the name.",
            "spreadsheet_error_value",
            path=path,
            cell=error_value,
        )
    require_verified_names(path, data, encoding, names)
    return members


def get_unverified_names(study: Study, file_name: str) -> list[str]:
    """Return the non-ASCII names in `file_name` that no stored trial confirms; [] if the file is Unicode.

    `file_name` is `PANEL_FILE` or `SETTINGS_FILE`.
    """
    if not is_encoding_assumed(study.files[study.directory / file_name]):
        return []
    names = list_member_names(study.members) if file_name == PANEL_FILE else study.settings.odorants
    stored_names = {name for trial in study.trials for name in (trial.panellist, trial.cohort, trial.odorant)}
    return [name for name in names if not name.isascii() and name not in stored_names]


def describe_unverified_file(file_name: str, names: list[str]) -> str:
    """Return the cause and the remedy for the unverified `names` of the study's file `file_name`."""
    file_format = "CSV UTF-8" if file_name == PANEL_FILE else "UTF-8"
    return (
        f"{file_name} is not Unicode, so the names that are read as {format_list(names)} may have wrong letters. "
        f"Open it, and save it again as {file_format}."
    )


def require_verified_session_names(study: Study, cohort: str, odorant: str, panellists: Iterable[str]) -> None:
    """Raise InvalidInputError if a new session of `panellists`, `cohort` and `odorant` first uses an unverified name.

    A name that a plan of `study` already has is accepted, as is one that a stored trial has.
    """
    for file_name, names in ((PANEL_FILE, {cohort, *panellists}), (SETTINGS_FILE, {odorant})):
        unverified_names = names.intersection(get_unverified_names(study, file_name))
        if unverified_names and (new_names := sorted(unverified_names - _collect_planned_names(study))):
            message = describe_unverified_file(file_name, new_names)
            raise InvalidInputError(message, "unverified_name", path=study.directory / file_name, names=new_names)


def get_name_warnings(study: Study) -> list[str]:
    """Return a warning for each file of `study` whose names may be wrongly decoded, or are error values."""
    warnings = [
        describe_unverified_file(file_name, names)
        for file_name in (PANEL_FILE, SETTINGS_FILE)
        if (names := get_unverified_names(study, file_name))
    ]
    if error_values := list(filter(is_error_value, list_member_names(study.members))):
        warnings.append(
            f"{PANEL_FILE} has a spreadsheet's error value as a name: {format_list(error_values)}. Correct it."
        )
    return warnings


def _collect_planned_names(study: Study) -> set[str]:
    return {
        name
        for plan in study.plans_by_directory.values()
        for name in (plan.cohort, plan.odorant, *(study.normalize_panellist(tray.panellist) for tray in plan.trays))
    }
