"""The exclusions that apply to a session's trials, including trials that are not stored yet."""

from collections.abc import Sequence
from functools import cache, partial

from planner.domain.trial import SessionKey, Trial
from planner.storage.repository import Study


def is_session_excluded(study: Study, key: SessionKey, panellist: str = "") -> bool:
    """Return whether the session `key` is excluded as a whole or, given `panellist`, for that panellist alone.

    A trial records only its narrowest exclusion, so the stored trials may not show that of the session. The audit
    log does, and it applies unless a trial has since been included manually or the session's ingest has been undone.
    """
    is_logged = study.audit_state.has_exclusion(panellist, key)
    trials = [trial for trial in study.trials_by_session.get(key, ()) if panellist in ("", trial.panellist)]
    if not trials:
        return is_logged and (panellist, key) in study.audit_state.current_exclusions
    if is_logged and all(trial.excluded for trial in trials):
        return True
    if panellist:
        return all(trial.excluded and trial.exclusion_scope == "sitting" for trial in trials)
    return any(trial.excluded and trial.exclusion_scope == "session" for trial in trials)


class ExclusionScopes:
    """Looks up the exclusion that covers trials which are not stored in `study`."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._is_session_excluded = cache(partial(is_session_excluded, study))

    def get_scope(self, key: SessionKey, panellist: str) -> str:
        """Return the `excluded_with` value for a new trial of `panellist` in the session `key`; '' if none applies."""
        if self._study.audit_state.has_exclusion(panellist, key) and self._is_session_excluded(key, panellist):
            return "sitting"
        if self._is_session_excluded(key):
            return "session"
        return "panellist" if panellist in self._study.excluded_panellists else ""


def get_include_parameters(trial: Trial) -> Sequence[tuple[str, object]]:
    """Return the parameters of the action "include" that reverse the narrowest exclusion of `trial`."""
    panellist = [] if trial.exclusion_scope == "session" else [("panellist", trial.panellist)]
    session = [] if trial.exclusion_scope == "panellist" else trial.session_key._asdict().items()
    return (*panellist, *session)
