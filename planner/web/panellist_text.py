"""The text that a panellist reads on a screen or a card. The setting `bench.ballot` can override all of it."""

from planner.config.settings import Settings
from planner.services.live_session.views import PanellistView

DEFAULT_TEXT = {
    "language": "en",
    "trial": "Trial",
    "tray": "Tray",
    "cohort": "cohort",
    "session": "session",
    "plan": "plan",
    "start": "Start",
    "confirm": "Confirm",
    "take_set": "Take set",
    "return_set": "Put the set back before you confirm.",
    "waiting": "Please wait. Your next set will be free soon.",
    "finished": "Thank you. You have finished.",
    "offline": "No connection. Trying again…",
    "not_saved": "That answer was not saved. Please tell the technician.",
    "card": "Scan this card, or open the address and type the code.",
    "enter_code": "Type the code on your card",
    "wrong_code": "That code did not work. Check your card, or ask the technician.",
    "booth_idle": "Please wait for the technician.",
    "not_me": "Use another card",
    "unavailable": "This page is not available. Please ask the technician.",
}


def get_study_text(settings: Settings) -> dict[str, str]:
    """Return the text that is independent of any session, by key, with the overrides in `settings`."""
    return DEFAULT_TEXT | {key: value for key, value in vars(settings.bench.ballot).items() if value is not None}


def get_session_text(view: PanellistView) -> dict[str, str]:
    """Return all the text for the session in `view`, by key.

    The ballot's instructions for the route replace both `screen_instructions` and `question`, unless those are set too.
    """
    text = DEFAULT_TEXT | _build_task_text(view)
    if (ballot_instructions := view.ballot.get(view.route)) is not None:
        text |= {"screen_instructions": ballot_instructions, "question": ballot_instructions}
    return text | dict(view.ballot)


def _build_task_text(view: PanellistView) -> dict[str, str]:
    is_taste = view.route == "taste"
    sensation = "flavour" if is_taste else "smell"
    method = "taste the samples from left to right, and spit each one out"
    if not is_taste:
        method = "sniff the samples from left to right"
    if view.protocol == "triangle":
        task, question = "Two are the same and one is different.", "Which one is different?"
    else:
        task, question = f"Only one has an added {sensation}.", f"Which one has the added {sensation}?"
    return {
        "screen_instructions": f"In each trial, {method}. {task} Tap its code, and confirm. If you cannot tell, guess.",
        "question": f"{question} If you cannot tell, guess.",
        "pause": "Rinse with water, and pause." if is_taste else "Pause before the next trial.",
    }
