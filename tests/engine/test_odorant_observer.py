"""`Engine` under a study's settings."""

from collections import Counter

import numpy as np
import pytest

from planner import Engine
from planner.config.document import read_document
from planner.config.validation import validate_settings
from planner.errors import InvalidInputError, LimitExceededError
from tests.support.brute_force import BruteForceModel

SETTINGS = "format: 1\nodorants:\n  x:\n    unit: ppb\n    lowest: 1\n    highest: 1000\n"
WIDE_SETTINGS = SETTINGS.replace("1000", "1e6")
CUSTOM_GRID = """    prior: {threshold: {min: 1, max: 1000, points: 16}, width: [0.6, 1.2], day_to_day_sd: [0, 0.3],
      lapse: 0.02, off_days: 0, change: 0, carry_over: 0}
"""


@pytest.fixture
def create_engine(tmp_path):
    """A function that writes its settings text to study.yaml, and returns an engine for that file."""

    def load_settings_text(text=SETTINGS + CUSTOM_GRID):
        (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
        return Engine.from_file(tmp_path / "study.yaml")

    return load_settings_text


@pytest.mark.parametrize("same_session", [True, False])
def test_updates_match_brute_force(create_engine, tmp_path, same_session):
    engine = create_engine()
    settings = validate_settings(read_document(tmp_path / "study.yaml"))
    reference = BruteForceModel(settings, settings.odorants["x"])
    block, responses = [4, 11, 37, 90], [0, 0, 1, 1]
    for concentration, response in zip(block, responses, strict=True):
        engine.update(concentration, response, same_session=same_session)
        if not same_session:
            reference.add_session([concentration], [response])
    if same_session:
        reference.add_session(block, responses)
    assert engine.posterior()[1] == pytest.approx(reference.mass, abs=1e-6)
    mean = reference.mass.sum(axis=(1, 2, 3)) @ reference.thresholds
    assert engine.estimate().threshold == pytest.approx(10**mean, rel=1e-4)


def test_expected_loss_conditions_on_current_session(create_engine):
    def create_updated_engine(*responses):
        engine = create_engine()
        engine.update([10, 30, 100][: len(responses)], responses)
        return engine

    current, after_incorrect, after_correct = (
        create_updated_engine(*responses).estimate() for responses in ((0, 0), (0, 0, 0), (0, 0, 1))
    )
    # The current posterior mean is the average of the two possible next ones, which gives P(correct).
    probability = np.log(current.threshold / after_incorrect.threshold) / np.log(
        after_correct.threshold / after_incorrect.threshold
    )
    expected = probability * after_correct.log10_sd**2 + (1 - probability) * after_incorrect.log10_sd**2
    assert create_updated_engine(0, 0).assess([100]).expected_loss == pytest.approx(expected)
    assert create_updated_engine(0, 0).assess([100], same_session=False).expected_loss != pytest.approx(expected)


@pytest.mark.parametrize("trial_count", [1, 2])
def test_same_session_default_depends_on_length(create_engine, trial_count):
    def design_and_estimate(**options):
        engine = create_engine()
        engine.update([10, 30], [0, 1])
        block = engine.design(trial_count, **options)
        engine.update([20] * trial_count, [0, None][:trial_count], **options)
        return block, engine.estimate()

    default, opposite = design_and_estimate(), design_and_estimate(same_session=trial_count > 1)
    assert default == design_and_estimate(same_session=trial_count == 1)
    assert default[0] != opposite[0]
    assert default[1] != opposite[1]


@pytest.mark.parametrize("trial_count", [1, 2, 8, 16, 17, 64])
def test_block_ascends_within_range(create_engine, trial_count):
    block = create_engine().design(trial_count)
    assert len(block.stimuli) == trial_count
    assert block.stimuli == sorted(block.stimuli)
    assert 1 <= block.stimuli[0] <= block.stimuli[-1] <= 1000
    assert block.standard_error == 0 or trial_count > 16


def test_long_block_respects_max_repeats(create_engine):
    engine = create_engine(SETTINGS + CUSTOM_GRID + "session: {max_repeats: 5}\n")
    engine.update([10] * 20 + [100] * 20, [0, 0, 1, 0] * 5 + [1] * 20)
    assert max(Counter(engine.design(40).stimuli).values()) == 5


def test_joint_entropy_excludes_carry_over(create_engine):
    def compute_loss(carry_over):
        engine = create_engine(SETTINGS + f"    prior: {{day_to_day_sd: 0, carry_over: {carry_over}}}\n")
        return engine.design(1, goal="joint-entropy").expected_loss

    assert compute_loss([0, 0.4]) == pytest.approx(compute_loss(0), rel=1e-5)


def test_many_trials_refine_default_grid(create_engine):
    engine, rng = create_engine(SETTINGS + "    prior: {day_to_day_sd: 0}\n"), np.random.default_rng(0)
    for _ in range(1200):
        (concentration,) = engine.design(1).stimuli
        engine.update([concentration], [rng.random() < 1 / 3 + 0.647 / (1 + (35.5 / concentration) ** 3)])
    estimate = engine.estimate()
    assert 0.005 < estimate.log10_sd < 0.03
    assert abs(np.log10(estimate.threshold / 35.5)) < 3 * estimate.log10_sd


@pytest.mark.parametrize(
    ("stimuli", "responses", "code"),
    [
        ([1, 2], [1], "response_count_mismatch"),
        ([1], [2], "invalid_response"),
        ([-1], [1], "invalid_concentration"),
        ([float("nan")], [0], "invalid_concentration"),
        (["ten"], [1], "invalid_concentration"),
        ([1], [0.5], "invalid_response"),
    ],
)
def test_rejected_update_leaves_estimate_unchanged(create_engine, stimuli, responses, code):
    engine = create_engine()
    prior_estimate = engine.estimate()
    with pytest.raises(InvalidInputError) as raised:
        engine.update(stimuli, responses)
    assert raised.value.code == code
    engine.update([10], [None])
    assert engine.estimate() == pytest.approx(prior_estimate._replace(mode=engine.estimate().mode))


def test_search_terminates_at_zero_loss(create_engine):
    prior = "    prior: {day_to_day_sd: 0, width: 0.5, lapse: 0.02, threshold: {min: 1, max: 1e6, points: 13}}\n"
    engine = create_engine(WIDE_SETTINGS + prior)
    engine.update([1e6, 1e6, 5e5, 5e5] * 2, [0, 1, 0, 0] * 2)
    assert engine.design(goal="joint-entropy").expected_loss < 0.01


def test_continuous_levels_separate_below_range(create_engine):
    options = "    levels: continuous\n    prior: {day_to_day_sd: 0, lapse: 0, width: 0.3}\nprotocol: 10-AFC\n"
    engine = create_engine(WIDE_SETTINGS + options)
    engine.update(engine.design().stimuli, [1] * 8)
    assert engine.design(4).expected_loss <= 1.002 * engine.assess([1, 1, 2.75, 6.8]).expected_loss


@pytest.mark.parametrize("goal", ["variance", "entropy", "absolute-error", "mode-error"])
def test_anosmic_panellist_gets_highest_levels(create_engine, goal):
    engine = create_engine(WIDE_SETTINGS)
    for _ in range(2):
        engine.update([2.5e5] * 2 + [5e5] * 3 + [1e6] * 3, [0, 1, 0, 0, 1, 0, 0, 1])
    # Sensitivity may have returned, which a slightly lower concentration measures better.
    assert min(engine.design(goal=goal).stimuli) >= 1.25e5


def test_oversized_objective_is_rejected(create_engine):
    engine = create_engine(SETTINGS + "    prior: {threshold: {points: 1001}, width: {points: 41}}\n")
    with pytest.raises(LimitExceededError, match="82,164,082") as raised:
        engine.design(goal="entropy")
    assert (raised.value.code, raised.value.details["size"]) == ("objective_too_large", 82_164_082)
