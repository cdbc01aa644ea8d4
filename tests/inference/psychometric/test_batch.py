"""`Engine.thresholds` on many data sets, compared with one `Engine` for each."""

import numpy as np
import pytest

from planner import Engine, UserError

STUDY = "format: 1\nfamily: {}\nodorants:\n  x: {{unit: ppb, lowest: 1, highest: 1000, prior: {}}}\n"
STEEP = "{threshold: {min: 1, max: 1000, points: 11}, width: 0.05, lapse: 0, day_to_day_sd: 0}"


@pytest.mark.parametrize(
    ("family", "prior", "trials"), [("logistic", "{}", 8), ("gaussian", "{}", 3), ("gumbel", STEEP, 64)]
)
def test_batch_thresholds_match_single_updates(tmp_path, family, prior, trials):
    (path := tmp_path / "study.yaml").write_text(STUDY.format(family, prior), encoding="utf-8")
    rng = np.random.default_rng(0)
    concentrations, correct = 1000 ** rng.random((200, trials)), rng.random((200, trials)) < 0.7
    actual = Engine.from_file(path).thresholds(concentrations, correct)
    for index in range(0, 200, 33):
        engine = Engine.from_file(path)
        engine.update(concentrations[index], correct[index])
        assert actual[index] == pytest.approx(engine.estimate().threshold, rel=1e-4)


@pytest.mark.parametrize(
    ("concentrations", "correct"), [([1, 2], [0, 1]), ([1, 2, 3], [[0, 1]]), ([0, 2], [[0, 1]]), ([1, 2], [[0, None]])]
)
def test_batch_rejects_invalid_tables(tmp_path, concentrations, correct):
    (path := tmp_path / "study.yaml").write_text(STUDY.format("logistic", "{}"), encoding="utf-8")
    with pytest.raises(UserError):
        Engine.from_file(path).thresholds(concentrations, correct)
