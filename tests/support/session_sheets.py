"""A default study file, and response sheets with one row per trial."""


def format_session_sheet(people):
    """Return CSV text for `people`, a mapping from panellist to a list of (concentrations, responses)."""
    rows = [
        f"{name},{session},{trial},{level:g},{is_correct}\n"
        for name, sessions in people.items()
        for session, (block, responses) in enumerate(sessions, 1)
        for trial, (level, is_correct) in enumerate(zip(block, responses, strict=True), 1)
    ]
    return "panellist,session,trial,concentration,correct\n" + "".join(rows)


DEFAULT_SETTINGS = "format: 1\nodorants:\n  x: {unit: ppb, lowest: 1, highest: 1000000}\n"
