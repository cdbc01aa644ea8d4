"""Sessions on a kit of 16 pens, written as runs such as "16- 14+", where + is a correct response."""

from planner.domain.trial import Trial

KIT_SETTINGS = "format: 1\nodorants:\n  butanol:\n    kit: sniffin-sticks\n"
WORKED_EXAMPLE = "16- 14- 12+ 12- 10- 8+ 8+ 9+ 9+ 10- 9+ 9+ 10- 9- 8+ 8+ 9- 8+ 8+"


def parse_run(run):
    """Return the steps and the responses of `run`."""
    return [int(item[:-1]) for item in run.split()], [item.endswith("+") for item in run.split()]


def make_visit(panellist, run, session=1, date="2027-01-04", **fields):
    """Return the trials of `run` as one session of `panellist`."""
    return [
        Trial(
            panellist, "A", "butanol", session, number, 4 / 2 ** (step - 1), "%", "3-AFC", correct, date=date, **fields
        )
        for number, (step, correct) in enumerate(zip(*parse_run(run), strict=True), 1)
    ]
