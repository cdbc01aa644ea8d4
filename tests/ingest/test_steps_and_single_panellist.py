"""Step numbers, trials that are numbered from 0, and files with no panellist column."""

import pytest

from tests.support.sheets import list_problems

SETTINGS = 'format: 1\nodorants:\n  butanol: {unit: "%", lowest: 0.000122, highest: 4, stock: 4}\n'
PEN_NUMBERS = "subject,trial,Dilution,correct\nP01,1,16,0\nP01,2,8,1\nP01,3,9,0\nP01,4,1,1\n"
PEN_CONCENTRATIONS = [4 / 2**15, 4 / 2**7, 4 / 2**8, 4]


@pytest.fixture
def lab(create_lab):
    return create_lab(settings=SETTINGS, panel="panellist,cohort\nP01,A\n")


def get_concentrations(lab):
    return [trial.concentration for trial in lab.get_trials(odorant="butanol")]


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--column step=Dilution", PEN_CONCENTRATIONS), ("--unit dilution", [4 / 16, 4 / 8, 4 / 9, 4])],
)
def test_pen_numbers_need_an_option(lab, option, expected):
    assert option in lab.run_rejected("ingest", lab.write_sheet(PEN_NUMBERS))
    lab.ingest_sheet(PEN_NUMBERS, *option.split())
    assert get_concentrations(lab) == pytest.approx(expected)


def test_geometric_dilutions_need_no_option(lab):
    lab.ingest_sheet("subject,dilution,correct\nP01,1,1\nP01,2,1\nP01,4,0\nP01,8,0\n")
    assert get_concentrations(lab) == [0.5, 1, 2, 4]


def test_step_header_is_known(lab):
    lab.ingest_sheet(PEN_NUMBERS.replace("Dilution", "Step"))
    assert get_concentrations(lab) == pytest.approx(PEN_CONCENTRATIONS)


def test_steps_index_listed_levels(create_lab):
    odorant = "  butanol: {unit: ppb, lowest: 1, highest: 30, levels: [1, 5, 7, 30]}\n"
    lab = create_lab(settings="format: 1\nodorants:\n" + odorant)
    lab.ingest_sheet("Judge,1,2,3,4\nP03,+,+,0,0\n", "--column", "step=header")
    assert {trial.concentration: trial.correct for trial in lab.get_trials(odorant="butanol")} == {
        30: 1,
        7: 1,
        5: 0,
        1: 0,
    }


@pytest.mark.parametrize(
    ("step", "code"), [("17", "step_out_of_range"), ("0", "invalid_integer"), ("2.5", "invalid_integer")]
)
def test_invalid_step_is_rejected(lab, step, code):
    error = lab.catch_error("ingest", lab.write_sheet(f"subject,step,correct\nP01,3,1\nP01,{step},0\n"))
    assert list_problems(error) == [(code, 3)]


def test_steps_need_a_study(lab, run_cli):
    assert (
        "planner ingest" in run_cli("astm-baseline", lab.write_sheet(PEN_NUMBERS), "--column", "step=Dilution").stderr
    )


@pytest.mark.parametrize(
    "first_row", ["P01,0,4,1\nP01,1,1,0\nP01,2,2,1", "P01,0,blank,1\nP01,1,4,1\nP01,2,1,0\nP01,3,2,1"]
)
def test_trials_are_stored_from_one(lab, first_row):
    lab.ingest_sheet("participant,trial,concentration,correct\n" + first_row)
    assert [(trial.trial, trial.concentration) for trial in lab.get_trials(odorant="butanol")] == [
        (1, 4),
        (2, 1),
        (3, 2),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "concentration,correct\n1,0\n2,1\n4,1\n",
        "Butanol\n\nconc;correct;trials\n1;0;1\n2;1;1\n4;1;1\nTotal;2;3\n",
        "panellist,conc,correct\n,1,0\n,2,1\n,4,1\n",
        "1,2,4\n0,+,+\n",
        "Session,1,2,4\n1,0,+,+\n",
    ],
)
def test_panellist_option_names_the_rows(lab, run_cli, text):
    lab.ingest_sheet(text, "--panellist", "P01")
    stored = [(trial.panellist, trial.concentration, trial.correct) for trial in lab.get_trials(odorant="butanol")]
    assert stored == [("P01", 1, False), ("P01", 2, True), ("P01", 4, True)]
    output = run_cli("astm-baseline", lab.write_sheet(text), "--panellist", "Dora").stdout
    assert "Dora" in output and "1.41" in output


def test_single_panellists_count_needs_a_concentration(lab):
    path = lab.write_sheet("concentration,correct,trials\n,3,10\n2,4,10\n4,6,10\n")
    assert list_problems(lab.catch_error("ingest", path, "--panellist", "P01")) == [("invalid_concentration", 2)]


def test_panellist_column_overrides_option(lab):
    result = lab("ingest", lab.write_sheet("subject,conc,correct\nP01,1,0\n"), "--panellist", "P02")
    assert result["added"] == 1 and "--panellist was not used" in " ".join(result["notes"])


def test_cell_that_reads_as_a_header_is_data(create_lab):
    odorants = "".join(f"  {name}: {{unit: ppb, lowest: 1, highest: 32}}\n" for name in ("DET", "ID"))
    lab = create_lab(settings="format: 1\nodorants:\n" + odorants)
    text = "conc,task,Correct,Incorrect\n1,DET,3,7\n1,ID,3,7\n2,DET,4,6\n2,ID,4,6\n"
    message = lab.run_rejected("ingest", lab.write_sheet(text))
    assert "no panellist column" in message and "--panellist NAME" in message
    lab.ingest_sheet(text, "--panellist", "P03")
    assert len(lab.get_trials(odorant="DET")) == len(lab.get_trials(odorant="ID")) == 20
