"""Warnings about stored trials that are missing, unused, or possibly attributed to the wrong panellist."""

import unicodedata
from operator import attrgetter

from planner.formatting import format_count, format_list
from planner.hints import format_action, format_action_name
from planner.storage.audit_log import EventType
from planner.storage.data_loss import describe_data_loss
from planner.storage.layout import PANEL_FILE, SETTINGS_FILE
from planner.storage.name_checks import get_name_warnings
from planner.storage.repository import Study


def list_study_warnings(study: Study) -> list[str]:
    """Return all warnings about the stored data of `study`, each as one message."""
    warnings = [
        *describe_data_loss(study),
        *describe_unconfigured_odorants(study),
        *_describe_unlisted_panellists(study),
        *_describe_cohort_file_copies(study),
        *get_name_warnings(study),
    ]
    if study.panel_file.cohort_column_warning:
        warnings.append(study.panel_file.cohort_column_warning)
    return warnings


def describe_unconfigured_odorants(study: Study) -> list[str]:
    """Return a warning for each odorant that has stored trials in `study` but is not in its settings."""
    return [
        f"{format_count(len(trials), 'stored trial')} of {odorant} cannot be used, because {SETTINGS_FILE} has no "
        "odorant of that name. If it has a new one, type that for NEW: "
        f"{format_action('rename', odorant=odorant, to='NEW')}"
        for odorant, trials in study.trials_by_odorant.items()
        if odorant not in study.settings.odorants
    ]


def _describe_unlisted_panellists(study: Study) -> list[str]:
    """Warn of panellists with included trials who are not in the panel, as after a name is edited only there."""
    included = {trial.panellist for trial in study.trials if not trial.excluded}
    unlisted = sorted(included - study.cohort_by_panellist.keys() - study.excluded_panellists)
    if not unlisted:
        return []
    # Only accents and case are ignored: P05 is more likely a new panellist than a correction of P03.
    variants = [name for name in study.cohort_by_panellist if _strip_accents(name) == _strip_accents(unlisted[0])]
    new_name = variants[0] if len(variants) == 1 and variants[0] not in included else "NEW"
    instruction = "type that name for NEW" if new_name == "NEW" else "run"
    return [
        f"Not in {PANEL_FILE}, but their stored answers count, each as one more person: {format_list(unlisted)}. Put "
        f"them back in {PANEL_FILE}, or leave them out with {format_action_name('exclude')}. Only if the same person "
        f"is there under another name, {instruction}: {format_action('rename', panellist=unlisted[0], to=new_name)}"
    ]


def _strip_accents(name: str) -> str:
    """Return `name` in lower case and without combining marks."""
    return "".join(char for char in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(char))


def _describe_cohort_file_copies(study: Study) -> list[str]:
    """Return a warning for each ignored file in cohorts/, with the number of trials that only it holds."""
    if not study.cohort_file_copies:
        return []
    get_key = attrgetter("panellist", "odorant", "session", "trial")
    stored_keys = set(map(get_key, study.trials))
    current_names = {
        row.old: row.panellist or row.odorant
        for row in study.audit_log.rows
        if row.event_type == EventType.RENAMED and (row.panellist or row.odorant)
    }
    warnings = []
    for file in study.cohort_file_copies:
        warning = f"cohorts/{file.path.name} is taken for a copy, and is not read."
        copy_keys = {
            (current_names.get(panellist, panellist), current_names.get(odorant, odorant), session, trial)
            for panellist, odorant, session, trial in map(get_key, file.trials)
        }
        if unstored_count := len(copy_keys - stored_keys):
            warning += f" It holds {format_count(unstored_count, 'trial')} that the study does not."
            warning += " If they should count, ingest it."
        warnings.append(warning)
    return warnings
