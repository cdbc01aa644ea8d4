"""The hierarchical fit: pooled priors, the fitted population and the group estimate."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import Odorant, Settings
from planner.errors import LimitExceededError
from planner.inference.hierarchical import fitting
from planner.inference.hierarchical.group import estimate_group
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.hierarchical.panel_likelihoods import iter_likelihood_batches
from planner.inference.hierarchical.quadrature import fit_nuisance_populations
from planner.inference.psychometric.grid import build_grid
from planner.inference.psychometric.likelihood import iter_session_likelihoods
from planner.inference.psychometric.person import compute_person_belief, estimate_threshold
from planner.simulation.methods import serve_random_blocks
from planner.simulation.panels import SimulatedPanel, build_named_populations
from planner.simulation.study_setup import StudySetup, fit_panel, simulate_session
from tests.support.observers import GRID, ODORANT, PLAIN_PRIOR, build_panel_fit, simulate_panel, simulate_sessions

# The people of `simulate_panel` have no off days. The default model takes some of their poor sessions for such days.
GRID_WITHOUT_OFF_DAYS = build_grid(Settings({"x": ODORANT}), replace(ODORANT, prior=Prior(off_days=0)))


def estimate_log10_thresholds(fit):
    return np.log10([estimate_threshold(fit.compute_belief(name)).threshold for name in sorted(fit.sessions)])


def test_fit_is_independent_of_insertion_order():
    people = simulate_panel(np.linspace(1, 3, 12))
    incremental = PanelFit(GRID, True)
    for session in range(4):
        for name in reversed(people):
            incremental.add_sessions(name, people[name][session : session + 1])
        incremental.compute_population_distribution()
    assert (
        estimate_log10_thresholds(incremental).tolist() == estimate_log10_thresholds(build_panel_fit(people)).tolist()
    )


def test_single_person_gets_configured_prior():
    fit = build_panel_fit(simulate_panel([2]))
    assert fit.compute_belief("P000").mass == pytest.approx(
        compute_person_belief(fit.grid, fit.grid.priors, fit.sessions["P000"]).mass
    )


@pytest.mark.parametrize("size", [2, 5, 40])
def test_prior_equals_fit_to_other_people(size):
    people = simulate_panel(np.linspace(1, 2.5, size))
    others = build_panel_fit({name: sessions for name, sessions in people.items() if name != "P000"})
    for with_person, without_person in zip(
        build_panel_fit(people).get_priors("P000"), others.get_priors("P000", entry_group_size=size), strict=True
    ):
        assert np.abs(np.subtract(with_person, without_person, dtype=float)).sum() < 0.06


def test_leave_one_out_equals_refit():
    likelihoods, flat = np.random.default_rng(0).random((6, 7)) ** 4, np.full(7, 1 / 7)
    refitted = fit_nuisance_populations("width", flat, likelihoods[1:]).compute_mean()
    assert fit_nuisance_populations("width", flat, likelihoods).compute_leave_one_out_means()[0] == pytest.approx(
        refitted, rel=1e-4
    )


def test_pooling_reduces_error_and_can_be_disabled():
    true_thresholds = np.random.default_rng(1).normal(2, 0.3, 80)
    people = simulate_panel(true_thresholds, sessions=2)
    pooled, unpooled = build_panel_fit(people), build_panel_fit(people, pooling=False)
    assert np.std(estimate_log10_thresholds(pooled) - true_thresholds) < 0.8 * np.std(
        estimate_log10_thresholds(unpooled) - true_thresholds
    )
    assert unpooled.compute_belief("P001").mass == pytest.approx(
        compute_person_belief(pooled.grid, pooled.grid.priors, pooled.sessions["P001"]).mass
    )
    assert estimate_group(unpooled) == estimate_group(pooled)
    for fit in (pooled, unpooled):
        exact = [estimate_threshold(fit.compute_belief(name)).median for name in people]
        assert np.abs(np.log10(fit.approximate_medians()) - np.log10(exact)).mean() < 0.07


def test_second_mode_and_outlier_are_not_shrunk():
    majority = np.random.default_rng(2).normal(1, 0.2, 60)
    with_outlier = build_panel_fit(simulate_panel([*majority, 3.2], sessions=8))
    assert estimate_log10_thresholds(with_outlier)[-1] == pytest.approx(3.2, abs=0.3)
    with_second_mode = build_panel_fit(simulate_panel([*majority, *[3.2] * 15]))
    assert estimate_log10_thresholds(with_second_mode)[-15:].mean() == pytest.approx(3.2, abs=0.12)


def test_population_sd_is_recovered():
    true_thresholds = np.random.default_rng(3).normal(2, 0.45, 400)
    fit = build_panel_fit(simulate_panel(true_thresholds, sessions=2, day_sd=0.3), grid=GRID_WITHOUT_OFF_DAYS)
    group = estimate_group(fit)
    assert group.lower < 10 ** np.median(true_thresholds) < group.upper < 1.8 * group.lower
    assert group.log10_sd == pytest.approx(true_thresholds.std(), abs=0.05)
    assert estimate_log10_thresholds(fit).std() < 0.95 * group.log10_sd
    assert fit.compute_population_distribution().day_sd @ GRID.day_sds == pytest.approx(0.3, abs=0.08)


def test_anosmic_people_are_counted_without_biasing_median():
    fit = build_panel_fit(simulate_panel([*np.linspace(1.5, 2.5, 30), *[40] * 10], sessions=12))
    group = estimate_group(fit, [estimate_threshold(fit.compute_belief(name)).range for name in fit.sessions])
    assert (group.above, group.below, group.range, group.log10_sd_is_lower_bound) == (10, 0, "within", True)
    assert np.log10(group.threshold) == pytest.approx(2.17, abs=0.15)


@pytest.mark.parametrize("points", [1, 2, 11])
def test_pooling_supports_any_grid_size(points):
    prior = Prior(ThresholdPrior(10, 1000, points), (0.8,), (0, 0.02, 0.1), (0.2,))
    odorant = replace(Odorant("ppb", 1, 1e4), prior=prior)
    fit = build_panel_fit(simulate_panel([1.8, 2, 2.2]), grid=build_grid(Settings({"x": odorant}), odorant))
    group = estimate_group(fit)
    assert 9.99 < group.lower <= group.upper < 1001
    assert fit.compute_belief("P000").mass.sum() == pytest.approx(1)


def test_median_is_recovered_with_two_modes_and_anosmia():
    rng = np.random.default_rng(4)
    true_thresholds = [*rng.normal(0.8, 0.3, 120), *rng.normal(2.8, 0.3, 120), *[40] * 60]
    group = estimate_group(build_panel_fit(simulate_panel(true_thresholds), grid=GRID_WITHOUT_OFF_DAYS), ["above"])
    assert np.log10(group.threshold) == pytest.approx(np.median(true_thresholds), abs=0.1)
    assert group.lower < 10 ** np.median(true_thresholds) < group.upper


def test_only_single_newcomer_gets_heavy_tail():
    fit = build_panel_fit(simulate_panel(np.random.default_rng(5).normal(2, 0.1, 40), sessions=8))
    priors = fit.get_priors("new"), fit.get_priors("new", entry_group_size=40), fit.get_priors("P000")
    single_entrant, in_large_group, member = (prior.threshold[GRID.thresholds > 2.9].sum() for prior in priors)
    assert single_entrant > 0.1
    assert max(in_large_group, member) < 0.02


@pytest.mark.parametrize(("name", "carry_over"), [("wide", 0), ("adapting-fast", 0.8), ("careless", 0)])
def test_carry_over_and_lapses_are_distinguished(name, carry_over):
    setup = StudySetup(Settings({"x": ODORANT}), ODORANT, panellist_count=150)
    panel = SimulatedPanel(
        build_named_populations(2, 0.5)[name], setup.panellist_count, 8, 1 / 3, np.random.SeedSequence(0)
    )
    fit = fit_panel(setup, serve_random_blocks(setup, panel, 2))
    # Carry-over is identifiable only if some sessions are not in ascending order.
    for person, day in product(range(setup.panellist_count), (2, 3)):
        fit.add_sessions(
            str(person), [simulate_session(setup, panel, person, day, 10 ** np.array([4, 2.6, 1.5, 2, 4, 2.3, 3, 3.5]))]
        )
    population = fit.compute_population_distribution()
    assert population.carry_over @ GRID.carry_overs == pytest.approx(carry_over, abs=0.1)
    assert population.lapse[1] == pytest.approx(np.mean(panel.parameters.lapses > 0.1), abs=0.04)
    errors = (
        np.log10([estimate_threshold(fit.compute_belief(name)).threshold for name in fit.sessions])
        - panel.parameters.thresholds
    )
    assert abs(errors.mean()) < 0.1


def test_approximate_likelihoods_match_exact_model():
    rng = np.random.default_rng(6)
    people = [
        simulate_sessions(rng, 2, rng.uniform(0, 4, 8), 2)
        + simulate_sessions(rng, 1, np.linspace(0, 4, 3 + extra_trials), 3)
        for extra_trials in (1, 2)
    ]
    people[1][0] = people[1][0]._replace(is_ordered=False)
    (batch,) = iter_likelihood_batches(GRID, people)
    for sessions, approximate in zip(people, batch.compute_initial_threshold_likelihoods(np.eye(5)[2]), strict=True):
        exact = 1
        for session in reversed(sessions):
            later = (
                next(iter_session_likelihoods(GRID, [session]))
                .reshape(*GRID.shape[:2], 5, -1)[:, :, 2]
                .reshape(approximate.shape)
            )
            exact = later * (GRID.transition.matrix @ exact if np.ndim(exact) else 1)
        assert approximate == pytest.approx(exact / exact.max(), rel=0.05, abs=1e-4)


def test_subsampled_fit_matches_full_fit(monkeypatch):
    people = simulate_panel(np.random.default_rng(7).normal(2, 0.6, 120), sessions=2)
    full_estimate = estimate_group(build_panel_fit(people))
    monkeypatch.setattr(fitting, "_MAX_SUBSAMPLE_ELEMENTS", 1_000_000)
    assert np.log10(estimate_group(build_panel_fit(people))[:3]) == pytest.approx(np.log10(full_estimate[:3]), abs=0.05)


def test_shared_solutions_widen_group_interval():
    people = simulate_panel(np.random.default_rng(8).normal(2, 0.3, 100), sessions=1)

    def estimate_with_batches(get_batch):
        fit = build_panel_fit({name: [session._replace(batch=get_batch(name))] for name, (session,) in people.items()})
        group = estimate_group(fit)
        return fit.solution_sd, group.upper / group.lower

    shared_sd, shared_ratio = estimate_with_batches(lambda name: "all")
    separate_sd, separate_ratio = estimate_with_batches(lambda name: name)
    assert (shared_sd, separate_sd) == pytest.approx((0.05, 0.005))
    assert shared_ratio > 1.1 * separate_ratio


def test_fit_rejects_too_many_cells(monkeypatch):
    monkeypatch.setattr("planner.inference.hierarchical.panel.MAX_PEOPLE_TIMES_CELLS", 1)
    with pytest.raises(LimitExceededError, match="too fine for 2 people") as raised:
        build_panel_fit(simulate_panel([1, 2])).get_priors("P000")
    assert raised.value.code == "grid_too_large_for_panel"
    assert raised.value.details == {"cell_count": np.prod(GRID.shape), "person_count": 2}


def test_shared_sd_is_zero_only_in_plain_model():
    people, plain = simulate_panel([1.8, 2, 2.2]), replace(ODORANT, prior=Prior(**PLAIN_PRIOR))
    assert build_panel_fit(people).shared_sd > 0.05
    assert build_panel_fit(people, grid=build_grid(Settings({"x": plain}), plain)).shared_sd == pytest.approx(
        0, abs=1e-4
    )
