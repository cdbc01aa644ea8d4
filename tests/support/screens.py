"""Small studies for the tests of the screens, and functions that read and answer their sessions."""

from tests.support.lab import SETTINGS

PEN_SETTINGS = "format: 1\nodorants:\n  butanol: {kit: sniffin-sticks}\n"


def build_tray_settings(pause_seconds=0, trials=3, blocks="astm", bench="{}"):
    """Return a study.yaml for trays, or with `blocks="live"` for a rack."""
    return (
        f"{SETTINGS}session: {{blocks: {blocks}, trials: {trials}, pause_seconds: {pause_seconds}}}\nbench: {bench}\n"
    )


def build_kit_settings(pause_seconds=0, trials=3, blocks="live"):
    """Return a study.yaml for sixteen pens."""
    return f"{PEN_SETTINGS}session: {{blocks: {blocks}, trials: {trials}, pause_seconds: {pause_seconds}}}\n"


def get_open_plan(context):
    """Return the only open plan of the server `context`."""
    (progress,) = context.sessions.list_progress().plans
    return progress.plan


def get_tray_code(context, tray=1):
    """Return the code on the card of the number `tray` in the open plan."""
    return context.access.issue_tray_codes(get_open_plan(context).id)[tray]


def start_tray_session(context, tray=1):
    """Return the session id of the number `tray` in the open plan."""
    return context.sessions.start_tray_session(get_open_plan(context).id, tray).id


def answer_trials(context, session_id, outcomes):
    """Record each of `outcomes`, True for correct, for the next trials of `session_id`."""
    for correct in outcomes:
        context.sessions.record_outcome(session_id, context.sessions.get_trial(session_id).trial, correct)


def list_outcomes(context, session_id):
    """Return whether each response of `session_id` was correct, with None for a skipped trial."""
    return [response.correct for response in context.sessions.list_responses(session_id)]


def list_stored_outcomes(lab, panellist):
    """Return whether each stored trial of `panellist` was correct, with None for a skipped trial."""
    return [trial.correct for trial in lab.study.trials if trial.panellist == panellist]
