"""The reading services, called with no interface: they return data, print nothing and write nothing."""

import pytest

from planner.errors import InvalidInputError
from planner.reporting.report_output import write_threshold_report
from planner.services.compare_thresholds import compare_thresholds
from planner.services.estimate_thresholds import estimate_thresholds
from planner.services.score_e679 import score_study_e679
from planner.services.simulate_study import simulate_study
from planner.services.size_study import estimate_sample_size
from planner.services.study_status import NextAction, get_study_status
from tests.support.lab import CLEAN_SHEET, read_directory_tree


def test_services_have_no_side_effects(lab, capsys):
    lab.ingest_sheet(CLEAN_SHEET)
    original_tree = read_directory_tree(lab.study_directory)

    assert get_study_status(lab.study_directory).answer_count == 24
    assert len(score_study_e679(lab.study_directory, use_prior=True).results) == 1
    simulation = simulate_study(lab.study_directory, methods=["e679"], study_count=2, worker_count=1)
    assert list(simulation.forecast.scores) == ["e679"]
    analysis = estimate_thresholds(lab.study_directory, odorant="Guaiacol", definition="75%")
    assert (analysis.odorant, analysis.detection_probability) == ("guaiacol", 0.75)

    assert capsys.readouterr() == ("", "")
    assert read_directory_tree(lab.study_directory) == original_tree
    assert write_threshold_report(analysis).files["html"].is_file()


def test_status_returns_next_action_as_data(lab):
    assert get_study_status(lab.study_directory).next_action == NextAction("design", cohort="A", odorant="guaiacol")
    plan = lab("design")
    next_action = get_study_status(lab.study_directory).next_action
    assert (next_action.name, str(next_action.sheet_path)) == ("ingest", plan["files"]["entry_xlsx"])


@pytest.mark.parametrize(
    ("service", "parameters", "code"),
    [
        (estimate_thresholds, {"percentiles": ["0.5"]}, "ambiguous_value"),
        (estimate_thresholds, {"limit": "5 mM"}, "incompatible_unit"),
        (compare_thresholds, {}, "missing_comparison"),
        (compare_thresholds, {"odorants": ["guaiacol", "Guaiacol"]}, "duplicate_odorant"),
        (score_study_e679, {"series": ["3,1"]}, "invalid_value"),
        (estimate_sample_size, {"ratio": "2", "within": "2"}, "incompatible_parameter"),
        (simulate_study, {"sd": float("nan")}, "invalid_value"),
    ],
)
def test_service_errors_name_no_option(lab, service, parameters, code):
    with pytest.raises(InvalidInputError) as error_info:
        service(lab.study_directory, **parameters)
    assert error_info.value.code == code
    assert "--" not in str(error_info.value)
