"""`Engine` under a general model, against brute force."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.special import entr, expit

from planner import Engine
from planner.config.settings import GOALS
from planner.errors import InvalidInputError

GRIDS = {"a": [0.5, 1.0, 2.5], "m": [-1.0, 0.0, 0.4, 1.0], "lapse": [0.01, 0.1]}
LEVELS = [-1.5, -0.5, 0.1, 0.7, 2.0]
CELLS = dict(zip(GRIDS, np.meshgrid(*GRIDS.values(), indexing="ij"), strict=True))


def predict_binary(x, a, m, lapse):
    return lapse + (1 - 2 * lapse) * expit(2 * a * (x - m))


def predict_ternary(x, a, m, lapse):
    above_low, above_high = predict_binary(x + 0.5, a, m, lapse), predict_binary(x - 0.5, a, m, lapse)
    return [1 - above_low, above_low - above_high, above_high]


def tabulate_responses(model, level):
    """Return P(response | level, cell) as [response][a, m, lapse]."""
    probabilities = model(level, **CELLS)
    return probabilities if model is predict_ternary else [1 - probabilities, probabilities]


def compute_loss(mass, goal, interest):
    if goal == "joint-entropy":
        return entr(mass).sum()
    if goal in ("entropy", "mode-error"):
        marginal = mass.sum(axis=tuple(axis for axis, name in enumerate(GRIDS) if name not in interest))
        return entr(marginal).sum() if goal == "entropy" else 1 - marginal.max()
    targets = [CELLS[name] / (np.std(GRIDS[name]) if len(interest) > 1 else 1) for name in interest]
    if goal == "variance":
        return sum((mass * (values - (mass * values).sum()) ** 2).sum() for values in targets)
    return sum(min((mass * abs(values - estimate)).sum() for estimate in np.unique(values)) for values in targets)


def compute_expected_loss(model, mass, block, goal, interest):
    joints = [mass * np.prod(rows, axis=0) for rows in product(*(tabulate_responses(model, level) for level in block))]
    return sum(joint.sum() * compute_loss(joint / joint.sum(), goal, interest) for joint in joints)


def create_updated_engine(model, interest):
    """Return an engine and its expected posterior after two trials, of which one is off the grid."""
    responses = [0, 1, 2] if model is predict_ternary else None
    engine = Engine.from_function(
        model, stimuli={"x": LEVELS}, parameters=GRIDS, interest=interest, responses=responses
    )
    engine.update([0.1, 0.33, 2.0], [1, 0, None])
    mass = tabulate_responses(model, 0.1)[1] * tabulate_responses(model, 0.33)[0]
    return engine, mass / mass.sum()


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("interest", [["m"], ["lapse", "m"], list(GRIDS)])
@pytest.mark.parametrize(("model", "trial_count"), [(predict_binary, 1), (predict_binary, 3), (predict_ternary, 1)])
def test_design_matches_exhaustive_search(model, trial_count, interest, goal):
    engine, mass = create_updated_engine(model, interest)
    np.testing.assert_allclose(engine.posterior()[1], mass)
    blocks = combinations_with_replacement(LEVELS, trial_count)
    losses = {block: compute_expected_loss(model, mass, block, goal, interest) for block in blocks}
    designed = engine.design(trial_count, goal=goal)
    assert designed.expected_loss == pytest.approx(losses[tuple(designed.stimuli)], rel=1e-9)
    assert designed.expected_loss == pytest.approx(min(losses.values()), rel=1e-4)
    off_grid_block = [0.25] * trial_count
    expected = compute_expected_loss(model, mass, off_grid_block, goal, interest)
    assert engine.assess(off_grid_block, goal=goal).expected_loss == pytest.approx(expected)


@pytest.mark.parametrize("goal", ["variance", "absolute-error"])
@pytest.mark.parametrize("trial_count", [1, 4])
def test_design_is_invariant_to_parameter_unit(goal, trial_count):
    def design_block(unit):
        grids = GRIDS | {"a": {"values": np.multiply(GRIDS["a"], unit), "prior": [5, 2, 1]}}
        return Engine.from_function(
            lambda x, a, m, lapse: predict_binary(x, a / unit, m, lapse),
            stimuli={"x": LEVELS},
            parameters=grids,
            goal=goal,
        ).design(trial_count)

    for unit in (1e-6, 1e6):
        assert design_block(unit).stimuli == design_block(1).stimuli
        assert design_block(unit).expected_loss == pytest.approx(design_block(1).expected_loss)


@pytest.mark.parametrize(("goal", "exponent"), [("variance", 2), ("absolute-error", 1)])
def test_single_parameter_loss_scales_with_unit(goal, exponent):
    def design_block(unit):
        grids = {"m": np.multiply(GRIDS["m"], unit), "a": 2}
        return Engine.from_function(
            lambda x, m, a: predict_binary(x, a, m / unit, 0),
            stimuli={"x": LEVELS},
            parameters=grids,
            interest=["a", "m"],
        ).design(2, goal=goal)

    assert design_block(1e-18).stimuli == design_block(1).stimuli
    assert design_block(1e-18).expected_loss / 1e-18**exponent == pytest.approx(design_block(1).expected_loss)


def test_standard_error_has_unit_of_loss():
    grids = {"m": {"min": -1000, "max": 1000, "points": 5}}
    engine = Engine.from_function(lambda x, m: expit(x - m / 1000), stimuli={"x": LEVELS}, parameters=grids)
    _, loss, standard_error = engine.assess(np.linspace(-1, 1, 40), goal="variance")
    assert 1e-4 * loss < standard_error < 0.02 * loss


def test_scale_weights_parameter_loss():
    grids = GRIDS | {"a": {"values": GRIDS["a"], "scale": 10}, "m": {"values": GRIDS["m"], "scale": 0.5}}
    engine = Engine.from_function(
        predict_binary, stimuli={"x": LEVELS}, parameters=grids, interest=["a", "m"], goal="variance"
    )
    prior = np.full((3, 4, 2), 1 / 24)
    a_loss, m_loss = (compute_expected_loss(predict_binary, prior, [0.1], "variance", [name]) for name in "am")
    assert engine.assess(0.1).expected_loss == pytest.approx(a_loss / 100 + m_loss * 4)


def test_estimates_match_brute_force():
    engine, mass = create_updated_engine(predict_binary, ["m"])
    for name, estimate in engine.estimate().items():
        mean = (mass * CELLS[name]).sum()
        assert (estimate.value, estimate.sd**2) == pytest.approx((mean, compute_loss(mass, "variance", [name])))
        assert estimate.lower < estimate.median < estimate.upper
        assert estimate.joint_mode == CELLS[name].flat[mass.argmax()]


def test_long_block_beats_repeated_trial():
    engine, _ = create_updated_engine(predict_binary, ["m"])
    block = engine.design(40)
    assert len(block.stimuli) == 40
    assert block.expected_loss < engine.assess(engine.design(1).stimuli * 40).expected_loss


def test_multivariate_stimuli_are_constrained_dicts():
    engine = Engine.from_function(
        lambda x, y, z, m: expit(x - y + z - m),
        stimuli={"x": range(3), "y": np.arange(3), "z": 1},
        parameters={"m": {"min": 0, "max": 4, "step": 1}},
        constraints="x < y",
        responses=["no", "yes"],
    )
    assert all(stimulus["x"] < stimulus["y"] and stimulus["z"] == 1 for stimulus in engine.design(4).stimuli)
    engine.update({"x": 0.5, "y": 0}, "Yes")
    likelihood = expit(1.5 - np.arange(5))
    np.testing.assert_allclose(engine.posterior()[1], likelihood / likelihood.sum())
    for stimulus in (1, {"x": 1}, {"x": 1, "y": 2, "w": 3}, {"x": 1, "y": "2"}):
        with pytest.raises(InvalidInputError) as raised:
            engine.update(stimulus, 1)
        assert (raised.value.code, raised.value.details) == ("invalid_stimulus", {"variables": ["x", "y", "z"]})
    assert "a dict with a number for x, y, z" in str(raised.value)


@pytest.mark.parametrize(("stimuli", "responses"), [([0, np.nan], [1, 1]), ([0, 1], [1, 3]), ([0, 1], [1, "1"])])
def test_rejected_update_leaves_posterior_unchanged(stimuli, responses):
    engine, mass = create_updated_engine(predict_ternary, ["m"])
    with pytest.raises(InvalidInputError):
        engine.update(stimuli, responses)
    np.testing.assert_allclose(engine.posterior()[1], mass)


def test_block_requires_binary_responses():
    engine, _ = create_updated_engine(predict_ternary, ["m"])
    with pytest.raises(InvalidInputError, match="one at a time") as raised:
        engine.design(2)
    assert raised.value.details == {"response_count": 3, "trial_count": 2}


def test_d_optimal_requires_study():
    engine, _ = create_updated_engine(predict_ternary, ["m"])
    with pytest.raises(InvalidInputError, match="study") as raised:
        engine.d_optimal()
    assert (raised.value.code, raised.value.details) == ("study_engine_required", {"method": "d_optimal"})


def test_undeclared_responses_are_rejected():
    with pytest.raises(InvalidInputError, match="a list of 2 arrays") as raised:
        Engine.from_function(predict_ternary, stimuli={"x": LEVELS}, parameters=GRIDS)
    assert raised.value.code == "invalid_probability_shape"


def test_settings_error_names_function():
    with pytest.raises(InvalidInputError, match=r"the model predict_binary: parameters: m: .*twice") as raised:
        Engine.from_function(predict_binary, stimuli={"x": LEVELS}, parameters=GRIDS | {"m": [1, 1]})
    assert raised.value.code == "invalid_settings"
