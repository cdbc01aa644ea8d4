"""The expected loss of a live trial, against direct enumeration."""

from dataclasses import replace

import numpy as np
import pytest

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import GOALS, Odorant, Settings
from planner.design import live_trial
from planner.design.cohort import compute_block_loss
from planner.design.live_trial import choose_live_trial, list_live_concentrations, score_live_trials
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior
from tests.support.brute_force import BruteForceModel

STEADY_PRIOR = Prior(ThresholdPrior(0.5, 200, 12), (0.7, 1.5), (0.01, 0.1), (0,), off_days=0, change=0, carry_over=(0,))
PRIORS = {
    "steady": STEADY_PRIOR,
    "carry_over": replace(STEADY_PRIOR, carry_over=(0, 0.7)),
    "everything": replace(STEADY_PRIOR, carry_over=(0, 0.7), day_to_day_sd=(0.15, 0.3), off_days=0.05, change=0.05),
}
CANDIDATES = [1, 4, 15, 100]
EARLIER_BLOCK, EARLIER_RESPONSES = [2, 10, 50], [0, 1, 1]
CURRENT_BLOCK, CURRENT_RESPONSES = [5, 100, 60], [0, 1, 1]


def create_posterior(odorant, has_current_session=True):
    grid = build_grid(Settings({"x": odorant}), odorant)
    earlier = Session(np.log10(EARLIER_BLOCK), np.array(EARLIER_RESPONSES), 1 / 3)
    posterior = compute_person_posterior(grid, grid.priors, [earlier]).advance_session()
    if has_current_session:
        return posterior.condition_on_responses(np.log10(CURRENT_BLOCK), np.array(CURRENT_RESPONSES))
    return posterior


def compute_reference_loss(odorant, concentration, goal):
    reference = BruteForceModel(Settings({"x": odorant}), odorant)
    reference.add_session(EARLIER_BLOCK, EARLIER_RESPONSES)
    probabilities = reference.compute_correct_probabilities([*CURRENT_BLOCK, concentration])
    likelihoods = [reference.compute_likelihood(probabilities, [*CURRENT_RESPONSES, response]) for response in (0, 1)]
    joints = (reference.predict_next_session() * np.array(likelihoods)).sum(axis=-1)
    return sum(joint.sum() * reference.compute_loss(joint / joint.sum(), goal) for joint in joints) / joints.sum()


@pytest.mark.parametrize(
    ("prior_name", "goal"),
    # With day-to-day variation, joint-entropy is taken over the day's threshold, which the reference does not hold.
    [(name, goal) for name in PRIORS for goal in GOALS if (name, goal) != ("everything", "joint-entropy")],
)
def test_scores_match_brute_force(prior_name, goal):
    odorant = Odorant("ppb", 1, 100, prior=PRIORS[prior_name])
    expected = [compute_reference_loss(odorant, concentration, goal) for concentration in CANDIDATES]
    tolerance = 2e-3 if prior_name == "everything" else 1e-5
    assert score_live_trials(create_posterior(odorant), CANDIDATES, goal) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("goal", GOALS)
def test_first_trial_has_loss_of_block(goal):
    posterior = create_posterior(Odorant("ppb", 1, 100), has_current_session=False)
    expected = [compute_block_loss(posterior, [concentration], goal)[0] for concentration in CANDIDATES]
    assert score_live_trials(posterior, CANDIDATES, goal) == pytest.approx(expected, rel=1e-5)


def test_scores_do_not_depend_on_chunk_size(monkeypatch):
    posterior = create_posterior(Odorant("ppb", 1, 100))
    expected = score_live_trials(posterior, CANDIDATES, "variance")
    monkeypatch.setattr(live_trial, "CHUNK_SIZE", 1)
    assert score_live_trials(posterior, CANDIDATES, "variance") == pytest.approx(expected)


def test_choice_is_first_copy_of_best_concentration():
    posterior = create_posterior(Odorant("ppb", 1, 100))
    assert choose_live_trial(posterior, [0.001, 0.001, 30, 1e6, 30], "variance") == 2


def test_variance_breaks_ties_of_mode_error():
    odorant = Odorant("ppb", 1, 100, prior=replace(STEADY_PRIOR, threshold=ThresholdPrior(1, 100, 3)))
    posterior = create_posterior(odorant).condition_on_responses(np.log10([3, 30] * 3), np.array([0, 1] * 3))
    assert np.ptp(score_live_trials(posterior, CANDIDATES, "mode-error")) < 1e-9
    expected_index = score_live_trials(posterior, CANDIDATES, "variance").argmin()
    assert choose_live_trial(posterior, CANDIDATES, "mode-error") == expected_index != 0


def test_continuous_range_has_fine_ladder():
    concentrations = list_live_concentrations(Odorant("ppb", 1.2345, 98.765, levels="continuous"))
    assert (concentrations[0], concentrations[-1]) == (1.2345, 98.765)
    assert 0 < np.diff(np.log10(concentrations)).min() <= np.diff(np.log10(concentrations)).max() < 0.06
