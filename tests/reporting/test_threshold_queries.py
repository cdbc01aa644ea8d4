"""The threshold report's percentiles, limits, periods and events, through `planner posterior`."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from planner.analysis.thresholds import odorant as odorant_analysis
from planner.simulation.panels import NormalPopulation, SessionConditions, SimulatedPanel
from tests.support.lab import read_rows
from tests.support.report_checks import index_panellists, read_page_text
from tests.support.synthetic_studies import SETTINGS, create_study, make_block, simulate_panel, simulate_panellist

WIDE_LEVELS = tuple(0.1 * 5.0**step for step in range(8))
NO_CARRY_OVER_SETTINGS = SETTINGS.replace("}", ", prior: {carry_over: 0}}")
SVG = "{http://www.w3.org/2000/svg}"


def simulate_thresholds(log10_thresholds, session_count=4, prefix="P"):
    rng = np.random.default_rng(0)
    panel = enumerate(log10_thresholds, 1)
    return [
        trial
        for number, threshold in panel
        for trial in simulate_panellist(f"{prefix}{number:02}", threshold, rng, session_count, WIDE_LEVELS)
    ]


def compute_normal_quantiles(count, center, sd):
    return stats.norm.ppf((np.arange(count) + 0.5) / count, center, sd).tolist()


def add_dates(trials):
    return [trial._replace(date=f"2026-03-{trial.session:02}") for trial in trials]


def read_figure(result, kind):
    return ElementTree.parse(result["files"][f"rose_{kind}_svg"]).getroot()


@pytest.fixture
def run_posterior(run_cli, tmp_path):
    """Return a function that runs the command on the study in `tmp_path`, and returns its JSON."""
    return lambda *options: run_cli("posterior", "--study", tmp_path, *options, "--json").json


@pytest.fixture
def run_text(run_cli, tmp_path):
    """Return a function that runs the command on the study in `tmp_path`, and returns its output as one line."""
    return lambda *options: " ".join(run_cli("posterior", "--study", tmp_path, *options).stdout.split())


def test_percentiles_and_concentration_agree_in_all_outputs(run_posterior, run_text, tmp_path):
    create_study(
        tmp_path,
        simulate_thresholds(compute_normal_quantiles(40, 1.5, 0.8)),
        NO_CARRY_OVER_SETTINGS.replace("carry_over: 0", "carry_over: 0, change: 0, off_days: 0"),
    )
    options = "--percentile", "25", "--percentile", "97,5%", "--at", "0.01 ppm"
    result = run_posterior(*options)
    (group,) = result["groups"]
    percentiles, at_concentration = group["percentiles"], group["at"]
    assert [record["percent"] for record in percentiles] == [10, 25, 50, 90, 97.5]
    for record in percentiles:
        expected = stats.norm.ppf(record["percent"] / 100, 1.5, 0.8)
        assert (
            record["lower"] < 10**expected < record["upper"] and abs(math.log10(record["threshold"]) - expected) < 0.25
        )
    assert [percentiles[2][key] for key in ("threshold", "lower")] == [group["threshold"], group["lower"]]
    assert [(kind["share"], kind["threshold"]) for kind in group["components"]] == [(1, group["threshold"])]
    assert at_concentration["concentration"] == 10
    assert at_concentration["share_lower"] < stats.norm.cdf(1, 1.5, 0.8) < at_concentration["share_upper"] < 0.5
    assert at_concentration["odour_activity_value"] == pytest.approx(10 / group["threshold"])
    assert at_concentration["odour_activity_value_lower"] == pytest.approx(10 / group["upper"])

    exported = read_rows(result["files"]["percentiles_csv"])
    assert [float(row["upper"]) for row in exported] == [record["upper"] for record in percentiles]
    assert float(read_rows(result["files"]["groups_csv"])[0]["at_share"]) == at_concentration["share"]
    for output in (read_page_text(result), run_text(*options)):
        assert f"10% of people have reached their threshold at {percentiles[0]['threshold']:.3g} ppb" in output
        assert f"At 10 ppb, {at_concentration['share']:.0%} of people are past" in output
        assert output.index("The median threshold is") < output.index("Threshold reached by 25%") < output.index("P01")

    # The curve's dots rise to the right, and lie where the axis's own labels say.
    svg = read_figure(result, "population")
    labels = {text.text: float(text.get("x")) for text in svg.iter(f"{SVG}text") if text.get("y") == "207"}
    dots = np.array([[float(dot.get("cx")), float(dot.get("cy"))] for dot in svg.iter(f"{SVG}circle")])
    plotted_levels = (dots[:, 0] - labels["1"]) / (labels["10"] - labels["1"])
    assert plotted_levels == pytest.approx(np.log10([record["threshold"] for record in percentiles]), abs=0.02)
    assert labels["1"] < labels["10"] and (np.diff(dots[:, 1]) < 0).all()


def test_proportion_beyond_ladder_is_a_bound(run_posterior, run_text, tmp_path):
    create_study(tmp_path, simulate_thresholds([1, 2, 99]), NO_CARRY_OVER_SETTINGS)
    highest, beyond = (run_posterior("--at", level)["groups"][0]["at"] for level in ("10000", "1e6"))
    assert (beyond["range"], beyond["share"], beyond["share_upper"]) == ("above", highest["share"], 1)
    assert "which is below the ladder, at most" in run_text("--at", "0.001")


def test_bimodal_headline_gives_both_modes(run_posterior, run_text, tmp_path):
    create_study(
        tmp_path,
        simulate_thresholds(compute_normal_quantiles(12, 0.3, 0.25) + compute_normal_quantiles(16, 2.8, 0.25)),
        NO_CARRY_OVER_SETTINGS,
    )
    result = run_posterior()
    lower_mode, upper_mode = result["groups"][0]["components"]
    assert (lower_mode["share"], upper_mode["share"]) == pytest.approx((12 / 28, 16 / 28), abs=0.06)
    assert np.log10([lower_mode["threshold"], upper_mode["threshold"]]) == pytest.approx([0.3, 2.8], abs=0.25)
    assert len(read_rows(result["files"]["components_csv"])) == 2
    for output in (read_page_text(result), run_text()):
        assert "There are two kinds of people" in output and "The median threshold is" not in output


def test_anosmics_form_a_subpopulation(run_posterior, tmp_path):
    create_study(
        tmp_path,
        simulate_thresholds(compute_normal_quantiles(14, 1, 0.4) + [99] * 6, session_count=8),
        NO_CARRY_OVER_SETTINGS,
    )
    (group,) = run_posterior()["groups"]
    assert 0.1 < group["share_above_lower"] < 0.3 < group["share_above_upper"] < 0.6
    assert group["share_above"] == pytest.approx(0.3, abs=0.05)
    assert [record["range"] for record in group["percentiles"]] == ["within", "within", "above"]
    assert [kind["range"] for kind in group["components"]] == ["within", "above"]


def test_definition_is_distinguished_from_percentile(run_posterior, run_text, tmp_path):
    create_study(tmp_path, simulate_thresholds(compute_normal_quantiles(8, 1.5, 0.8)), NO_CARRY_OVER_SETTINGS)
    tenth, result = run_posterior()["groups"][0]["percentiles"][0]["threshold"], run_posterior("--definition", "10%")
    for output in (read_page_text(result), run_text("--definition", "10%"), " ".join(result["groups"][0]["summary"])):
        assert "The median threshold (10% detected) is" in output and "NOT a share of people" in output
        assert f"(their usual threshold) is {tenth:.3g} ppb" in output and "--percentile 10" in output


def test_verdict_ignores_panel_and_configured_prior(run_posterior, run_text, tmp_path):
    new = make_block("New", "+", (7812.5,))
    create_study(
        tmp_path,
        simulate_thresholds([0] * 8, 6) + simulate_thresholds([3.3], prefix="High") + new,
        NO_CARRY_OVER_SETTINGS,
    )
    result = run_posterior("--limit", "40")
    verdicts = {name: person["verdict"] for name, person in index_panellists(result).items()}
    assert [verdicts[name] for name in ("P01", "High01", "New")] == ["pass", "fail", "undecided"]
    svg = read_figure(result, "limit")
    dots = [float(dot.get("cx")) for dot in svg.iter(f"{SVG}circle")]
    assert dots == sorted(dots) and dots[0] < dots[-1]
    assert [row["verdict"] for row in read_rows(result["files"]["csv"])] == list(verdicts.values())
    assert re.search(r"High01 \S+ \S+ to (> )?\S+ fail", read_page_text(result))
    assert "Against the limit of 40 ppb, High01 fails" in run_text("--limit", "40", "--panellist", "High01")
    assert "Dashes mark the limit of 40 ppb" in read_figure(result, "limit").find(f"{SVG}desc").text

    # The panel alone would have passed the newcomer at a limit on which their own answers are uninformative.
    loose_limit = 1.01 * index_panellists(result)["New"]["upper"]
    assert (
        loose_limit < 10000
        and index_panellists(run_posterior("--limit", f"{loose_limit:.6g}"))["New"]["verdict"] == "undecided"
    )

    narrow_prior = NO_CARRY_OVER_SETTINGS.replace(
        "carry_over: 0", "carry_over: 0, threshold: {median: 2, log10_sd: 0.1, max: 20}"
    )
    (tmp_path / "study.yaml").write_text(narrow_prior, encoding="utf-8")
    assert {
        name: person["verdict"] for name, person in index_panellists(run_posterior("--limit", "40")).items()
    } == verdicts


def test_limit_needs_unit_if_units_differ(run_cli, run_posterior, tmp_path):
    musk = [trial._replace(odorant="musk", unit="ppm") for trial in simulate_panel(1)]
    create_study(
        tmp_path, simulate_panel(1) + musk, NO_CARRY_OVER_SETTINGS + "  musk: {unit: ppm, lowest: 1, highest: 3000}\n"
    )
    error = run_cli("posterior", "--study", tmp_path, "--limit", "5").error
    assert error.code == "missing_unit" and "different units (ppb and ppm)" in str(error)
    assert [person["limit"] for person in run_posterior("--limit", "5ppm")["panellists"]] == [5000, 5]


def test_period_equals_study_of_its_sessions(run_cli, run_posterior, tmp_path):
    """Late joined in the third session, and Gap skipped every trial of the second."""
    late = [trial for trial in simulate_thresholds([2], prefix="Late") if trial.session > 2]
    gap = [
        trial._replace(correct=None) if trial.session == 2 else trial
        for trial in simulate_thresholds([1], prefix="Gap")
    ]
    trials = add_dates(simulate_thresholds([1, 2]) + late + gap) + make_block("Old", "000+++++")
    create_study(tmp_path, trials, NO_CARRY_OVER_SETTINGS)
    second = {"P01": 2, "P02": 2, "Late01": 4, "Gap01": 3}
    periods = {
        ("--sessions", "2", "--count-per-panellist"): [
            trial for trial in trials if trial.session == second.get(trial.panellist)
        ],
        ("--since", "2026-03-02", "--until", "3 March 2026"): [trial for trial in trials if trial.session in (2, 3)],
    }
    for number, (options, period_trials) in enumerate(periods.items()):
        expected = run_cli(
            "posterior",
            "--study",
            create_study(tmp_path / str(number), period_trials, NO_CARRY_OVER_SETTINGS),
            "--json",
        ).json
        result = run_posterior(*options)
        assert result["panellists"] == expected["panellists"]
        assert result["groups"][0]["threshold"] == expected["groups"][0]["threshold"]
    assert result["files"]["html"].endswith("thresholds-from-2026-03-02-until-2026-03-03.html")
    assert result["notes"] == ["Left out for having no date: 1 individual session of rose."]
    (person,) = run_posterior("--sessions", "2-", "--panellist", "Gap01")["panellists"]
    assert [(record["sitting"], record["session"]) for record in person["by_session"]] == [(2, 3), (3, 4)]


def test_lasting_change_is_reported(run_posterior, run_text, tmp_path):
    strong = (7812.5,) * 8
    lost = simulate_thresholds([0.5], 5, "Lost") + [
        trial for day in (6, 7, 8) for trial in make_block("Lost01", "0+000+00", strong, day)
    ]
    create_study(tmp_path, add_dates(simulate_thresholds([0.4, 0.6, 0.8], 8) + lost), NO_CARRY_OVER_SETTINGS)
    result = run_posterior("--panellist", "Lost01")
    (person,) = result["panellists"]
    assert "changed" in person["flags"] and person["range"] == "above"
    assert (person["changed_session"], person["changed_date"]) == (6, "2026-03-06")
    assert person["earlier_lower"] < 10**0.5 < person["earlier_upper"] < 50
    assert read_rows(result["files"]["csv"])[-1]["changed_session"] == "6"
    for output in (read_page_text(result), run_text()):
        assert (
            f"Lost01 changed in their session 6 (2026-03-06): the threshold was {person['earlier_threshold']:.3g}"
            in output
        )
    assert [record["range"] for record in person["by_session"]] == ["within"] * 5 + ["above"] * 3
    assert [row["date"] for row in read_rows(result["files"]["sessions_csv"])][-1] == "2026-03-08"
    svg = read_figure(result, "sessions")
    (highest,) = (float(text.get("y")) for text in svg.iter(f"{SVG}text") if text.text == "10000")
    assert all(float(dot.get("cy")) > highest + 60 for dot in svg.iter(f"{SVG}circle"))
    (later,) = run_posterior("--panellist", "Lost01", "--sessions", "2-", "--definition", "90%")["panellists"]
    assert later["changed_session"] == 6 and later["earlier_threshold"] > 1.5 * person["earlier_threshold"]
    # A session's estimate does not depend on the other sessions.
    assert (
        run_posterior("--panellist", "Lost01", "--sessions", "3")["panellists"][0]["by_session"]
        == person["by_session"][2:3]
    )


def test_nuisance_effects_are_reported(run_posterior, run_text, tmp_path):
    population = NormalPopulation(
        1, 0.2, day_sd=0.1, width=0.5, center_spread=0, conditions=SessionConditions(carry_over=0.8)
    )
    panel, rng = SimulatedPanel(population, 12, 16, 1 / 3, np.random.SeedSequence(0)), np.random.default_rng(0)
    panel.parameters.lapses[0], trials = 0.3, []
    for person, day in np.ndindex(12, 6):
        levels = rng.permutation([3, 10, 30, 100, 1000, 10000, 30, 10] * 2).tolist()
        responses = (
            panel.simulate_responses(person, day, np.log10(levels))
            if (person, day) != (1, 3)
            else np.arange(16) % 4 == 0
        )
        trials += make_block(f"P{person}", ["0+"[int(mark)] for mark in responses], levels, day + 1)
    create_study(tmp_path, trials)
    result = run_posterior()
    group, panellists = result["groups"][0], index_panellists(result)
    assert group["carry_over"] > 0.5 and group["carry_over_chance"] > 0.99
    assert panellists["P0"]["careless_chance"] > 0.9 > 0.2 > panellists["P2"]["careless_chance"]
    assert group["careless_share_lower"] < 1 / 12 < group["careless_share_upper"] < 0.5
    assert panellists["P1"]["off_days"] == index_panellists(run_posterior("--sessions", "2-"))["P1"]["off_days"] == [4]
    for output in (read_page_text(result), run_text()):
        assert "Lengthen the pauses" in output and "clearly P0" in output and "P1 (session 4)" in output


def test_long_session_is_reported_as_precise(run_posterior, run_text, tmp_path):
    day = simulate_thresholds([1.5], session_count=100)
    create_study(tmp_path, [trial._replace(session=1, trial=n, is_from_counts=True) for n, trial in enumerate(day, 1)])
    result = run_posterior()
    (person,) = result["panellists"]
    assert person["lower"] < person["day_lower"] < 10**1.5 < person["day_upper"] < 3 * person["day_lower"]
    for output in (read_page_text(result), run_text()):
        assert "give that day's threshold well" in output and "vary from day to day" in output


def test_negative_trend_withholds_thresholds(run_posterior, run_text, tmp_path):
    create_study(tmp_path, [trial._replace(correct=not trial.correct) for trial in simulate_panel(6)])
    result = run_posterior("--limit", "10")
    assert {(record["threshold"], record["verdict"]) for record in result["panellists"]} == {(None, None)}
    assert (result["groups"][0]["threshold"], result["groups"][0]["advice"]) == (None, [])
    for output in (read_page_text(result), run_text(), result["notes"][0]):
        assert "dilution" in output and "inverted" in output and "95%" not in output


def test_negative_trend_in_other_cohort_withholds_thresholds(run_posterior, tmp_path):
    reversed_trials = [trial._replace(correct=not trial.correct) for trial in simulate_panel(8, prefix="Q", cohort="B")]
    create_study(tmp_path, simulate_panel(1) + reversed_trials)
    assert run_posterior("--cohort", "A")["groups"][0]["threshold"] is None


def test_d_prime_uses_main_protocol(run_posterior, run_text, tmp_path):
    create_study(
        tmp_path,
        [trial._replace(protocol="triangle") if trial.session > 1 else trial for trial in simulate_panel(1)],
        NO_CARRY_OVER_SETTINGS,
    )
    assert "41.8% correct in triangle, the protocol of most trials" in run_text("--definition", "d-prime")


def test_settings_edit_does_not_change_report(create_lab):
    odorant = "  rose: {unit: ppb, lowest: 0.5, highest: 1093.5, stock: 1000000, solvent: ethanol, diluent: %s}\n"
    lab = create_lab(settings="format: 1\nprotocol: triangle\nodorants:\n" + odorant % "red wine, route: taste")
    lab.run_session()

    def run_report():
        result = lab("posterior", "--definition", "d-prime")
        return result, {key: Path(path).read_bytes() for key, path in result["files"].items()}

    before = run_report()
    methods, day = before[0]["groups"][0]["methods"], lab.study.trials[0].date
    (plan,) = lab.study.plans_by_session.values()
    solvent = f"contained {100 * plan.recipe.solvent_fraction:.2g}% (v/v) of ethanol"
    for part in ("triangle tests", "20 mL of red wine", "retronasal", solvent, "Watson, 2017", day):
        assert part in methods
    assert "QUEST+" in read_page_text(before[0]) and "no stored plan" not in read_page_text(before[0])
    edits = "protocol: 2-AFC\nsession: {blocks: astm, trials: 6}\nbench: {glass_ml: 5}\nodorants:\n"
    lab.write_file("study.yaml", "format: 1\n" + edits + odorant % "water")
    assert run_report() == before


def test_extra_panel_columns_and_dates_are_exported(run_posterior, tmp_path):
    create_study(tmp_path, add_dates(simulate_panel(2)), NO_CARRY_OVER_SETTINGS)
    lines = "panellist,cohort,genotype,Threshold,panel_threshold\nP01,A,=GG,5,x\nP02,A,,6,y\n"
    (tmp_path / "panel.csv").write_text(lines, encoding="utf-8")
    result = run_posterior()
    first, second = read_rows(result["files"]["csv"])
    assert list(first.items())[-3:] == [("genotype", "'=GG"), ("panel_panel_Threshold", "5"), ("panel_threshold", "x")]
    assert (second["genotype"], second["first_date"], second["last_date"]) == ("", "2026-03-01", "2026-03-04")
    trial = read_rows(result["files"]["trials_csv"])[8]
    assert (trial["date"], trial["sitting"], trial["genotype"]) == ("2026-03-02", "2", "'=GG")
    assert result["panellists"][0]["genotype"] == "=GG"


def test_figures_are_standalone_and_limited_in_number(run_posterior, tmp_path, monkeypatch):
    monkeypatch.setattr(odorant_analysis, "MAX_CHARTED_PANELLISTS", 3)
    create_study(tmp_path, simulate_panel(7) + make_block("<b>&Zoë", "000+++++"), NO_CARRY_OVER_SETTINGS)
    result = run_posterior("--panellist", "<b>&Zoë")
    files = [path for key, path in result["files"].items() if key.endswith("_svg")]
    assert sorted(files) == sorted(map(str, tmp_path.glob("reports/*.svg"))) and len(files) == 7
    for path in files:
        svg = ElementTree.parse(path).getroot()
        assert svg.get("width") in ("85mm", "174mm") and svg.find(f"{SVG}desc").text
        assert not any({"class", "style"} & set(mark.attrib) for mark in svg.iter())
    names = {text.text for text in read_figure(result, "ranking").iter(f"{SVG}text")}
    assert {"P01", "P03", "P06", "<b>&Zoë"} == {name for name in names if name[0] in "P<"}
    assert "for 4 of 8 people" in read_page_text(result) and "P07" in read_page_text(result)
