"""`planner simulate --model`."""

import pytest

from planner.errors import InvalidInputError, NotFoundError

RATING_MODEL = """
stimuli: {x: {min: -3, max: 3, step: 0.5}}
parameters: {m: {min: -2, max: 2, step: 0.1}}
probability: {left: expit(m - x - 1), unsure: rest, right: expit(x - m - 1)}
"""


@pytest.fixture
def run_simulation(run_cli, tmp_path):
    (path := tmp_path / "ratings.yaml").write_text(RATING_MODEL, encoding="utf-8")
    return lambda *options: run_cli("simulate", "--model", path, "--people", 20, "--workers", 1, *options)


def test_fixed_true_value_is_recovered(run_simulation):
    result = run_simulation("--trials", 80, "--truth", "m=1.03", "--json").json
    optimal, random = result["methods"]
    assert (optimal["method"], random["method"], result["truth"]) == ("optimal", "random", {"m": 1.03})
    assert list(optimal["rmse_after"]) == ["20", "40", "80"]
    assert abs(optimal["bias"]) < optimal["rmse"] < 0.3 < optimal["rmse_after"]["20"]


def test_table_fits_terminal_and_warns_of_low_coverage(run_simulation):
    assert "miss too often" not in run_simulation().stdout
    stdout = run_simulation("--truth", "m=3").stdout
    assert "Intervals for m miss too often" in stdout
    assert max(len(line) for line in stdout.splitlines()[1:]) <= 80


@pytest.mark.parametrize(
    ("options", "error_type", "code", "details"),
    [
        (["--block", 2], InvalidInputError, "block_needs_binary_responses", {"response_count": 3}),
        (["--block", 0], InvalidInputError, "invalid_value", {"parameter": "block"}),
        (["--trials", 10**9], InvalidInputError, "invalid_value", {"parameter": "trials"}),
        (["--method", "staircase"], InvalidInputError, "unsupported_method", {"method": "staircase"}),
        (["--method", "e679"], NotFoundError, "unknown_method", {"method": "e679"}),
        (["--goal", "speed"], NotFoundError, "unknown_goal", {"goal": "speed"}),
        (["--truth", "m"], InvalidInputError, "invalid_value", {"parameter": "truth"}),
        (["--truth", "m=1", "--truth", "m =2"], InvalidInputError, "duplicate_true_value", {"name": "m"}),
        (["--truth", "mm=1"], NotFoundError, "unknown_parameter", {"parameter": "mm"}),
        (["--truth", "m=nan"], InvalidInputError, "invalid_true_value", {"parameter": "m"}),
    ],
)
def test_invalid_options_are_rejected(run_simulation, options, error_type, code, details):
    result = run_simulation(*options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert (type(result.error), result.error.code) == (error_type, code)
    assert details.items() <= result.error.details.items()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--block", 0], "--block runs from 1"),
        (["--method", "e679"], "optimal, random"),
        (["--truth", "m"], "NAME=VALUE"),
        (["--truth", "mm=1"], "Did you mean m"),
    ],
)
def test_error_wording_gives_remedy(run_simulation, options, remedy):
    assert remedy in run_simulation(*options).stderr
