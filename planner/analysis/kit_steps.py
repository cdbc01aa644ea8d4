"""Results as steps of a kit: fractional pen numbers, where 1 is the strongest, and the scores of staircases."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from planner.config.settings import Odorant
from planner.domain.staircase import score_staircase
from planner.domain.trial import PanellistSessionKey, Trial

if TYPE_CHECKING:
    from planner.inference.estimates import Estimate


class StepInterval(NamedTuple):
    """A threshold and its 95% interval as steps. `lower` is the step of the upper concentration, and conversely."""

    value: float
    lower: float
    upper: float

    @classmethod
    def from_concentrations(cls, odorant: Odorant, threshold: float, lower: float, upper: float) -> StepInterval:
        """Return the steps of `odorant` for a `threshold` whose bounds are the concentrations `lower` and `upper`."""
        return cls(*map(odorant.convert_to_step, (threshold, upper, lower)))

    @classmethod
    def from_estimate(cls, odorant: Odorant, estimate: Estimate) -> StepInterval:
        """Return `estimate` as steps of `odorant`."""
        return cls.from_concentrations(odorant, estimate.threshold, estimate.lower, estimate.upper)


def get_step_count(odorant: Odorant) -> int:
    """Return the number of steps in the kit `odorant`, which is also the number of its weakest step."""
    return len(odorant.ladder or ())


def find_staircase_scores(odorant: Odorant, trials: Iterable[Trial]) -> dict[PanellistSessionKey, float]:
    """Return the score of each individual session among `trials` that is a whole staircase on the kit `odorant`.

    `trials` are in the order of `Study.get_included_trials`. The responses are replayed, so a staircase that was run
    on paper is recognised, and one that was cut short or whose amended responses break its rules has no score.
    """
    if not odorant.kit:
        return {}
    scores, step_count = {}, get_step_count(odorant)
    steps_by_concentration: dict[float, float] = {}
    answered = (trial for trial in trials if trial.correct is not None and not trial.is_from_counts)
    for key, group in groupby(answered, attrgetter("panellist_session_key")):
        steps, responses = [], []
        for trial in group:
            if (concentration := trial.entered_concentration) not in steps_by_concentration:
                steps_by_concentration[concentration] = odorant.convert_to_step(concentration)
            steps.append(steps_by_concentration[concentration])
            responses.append(bool(trial.correct))
        if (score := score_staircase(steps, responses, step_count)) is not None:
            scores[key] = score
    return scores
