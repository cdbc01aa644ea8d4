"""A guard against storing a sheet twice after its odorant was renamed in study.yaml alone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from planner.domain.trial import PanellistSessionKey, Trial
from planner.errors import ConflictError
from planner.hints import format_action, format_parameter
from planner.storage.layout import SETTINGS_FILE
from planner.storage.repository import Study


def reject_renamed_odorant(study: Study, new_trials: Collection[Trial], named_odorants: Collection[str]) -> None:
    """Raise ConflictError if `new_trials` may belong with stored trials whose odorant is no longer in the settings.

    That is so if most of their sittings repeat such trials, or if their odorant has neither trials nor plans and is
    not among the `named_odorants`, which the sheets or the options give explicitly.
    """
    for former in (name for name in study.trials_by_odorant if name not in study.settings.odorants):
        stored = set(_get_fingerprints(study.trials_by_odorant[former]))
        used_odorants = {*study.trials_by_odorant, *(key.odorant for key in study.plans_by_session)}
        for odorant in sorted({trial.odorant for trial in new_trials}):
            sittings = _get_fingerprints(trial for trial in new_trials if trial.odorant == odorant)
            is_repeated = 2 * sum(sitting in stored for sitting in sittings) > len(sittings)
            if is_repeated or (odorant not in used_odorants and odorant not in named_odorants):
                evidence = "These answers repeat them" if is_repeated else f"Nothing is stored for {odorant} yet"
                alternative = f"put {former} back in {SETTINGS_FILE}, and " if is_repeated else ""
                raise ConflictError(
                    f"Nothing was stored. The study has answers for {former}, which is no longer in {SETTINGS_FILE}. "
                    f"{evidence}. If {odorant} is a different odorant, {alternative}name it with "
                    f"{format_parameter('odorant')}. If it is the new name of {former}, ingest the sheet again "
                    f"after: {format_action('rename', odorant=former, to=odorant)}",
                    "renamed_odorant",
                    former=former,
                    odorant=odorant,
                )


def _get_fingerprints(trials: Iterable[Trial]) -> list[object]:
    """Return, for each sitting in `trials`, a hashable value of its panellist and its original answers."""
    sittings: defaultdict[PanellistSessionKey, Counter[object]] = defaultdict(Counter)
    for trial in trials:
        if (correct := trial.with_original_response.correct) is not None:
            sittings[trial.panellist_session_key][trial.entered_concentration, correct] += 1
    return [(key.panellist, frozenset(answers.items())) for key, answers in sittings.items()]
