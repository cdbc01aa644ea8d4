"""The files of a pack, parsed and checked against the answer key."""

import random
import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import openpyxl
import pytest

from planner.bench.entry_sheets import render_entry_csv, render_entry_xlsx
from planner.bench.pack_files import render_generated_files
from planner.bench.pack_layout import list_packs
from tests.support.lab import ASTM_SESSION, SETTINGS, fill_entry_rows, read_rows

LABEL_PATTERN = re.compile(r"<b>(\d+)</b><small>(.*?)</small>")


def read_page(plan, role):
    return Path(plan["files"][role]).read_text(encoding="utf-8")


def parse_recipe_table(html):
    rows = re.findall(r"<tr>(<td>.*?)</tr>", html.partition('id="recipe"')[2].partition("</table>")[0])
    return [[re.sub("<.*?>", "", cell) for cell in re.findall(r"<td.*?>(.*?)</td>", row)] for row in rows]


@pytest.mark.parametrize("seed", range(12))
def test_printed_recipe_gives_planned_solutions(create_lab, seed):
    rng = random.Random(seed)
    stock, glass_ml = rng.choice(["100000", "2 mg/mL", "1093.5"]), rng.choice([2, 20, 125])
    flasks = rng.choice([[10, 25, 50, 100, 200, 250, 500, 1000, 2000], [20, 100]])
    odorant = f"stock: {stock}, solvent: ethanol, diluent: red wine, glass_ml: {glass_ml}"
    plan = create_lab(
        settings=f"{SETTINGS.replace('stock: 100000', odorant)}{ASTM_SESSION}bench: {{flasks_ml: {flasks}}}"
    )("design")
    html = read_page(plan, "bench")
    concentration, solvent, prepared_ml = (
        {"stock": 2e6 if "mg" in stock else float(stock), "": 0},
        {"stock": 1, "": 0},
        {},
    )
    for flask, _, take, source, added, total, liquid, glasses, _ in parse_recipe_table(html):
        number, _, size = total.rpartition(" × ")
        take, added, size = (float(cell.removeprefix(f"{number} × ") or 0) for cell in (take, added, size))
        assert size in flasks
        assert liquid == ("ethanol" if glasses == "none" else "red wine")
        concentration[flask], prepared_ml[flask] = concentration[source] * take / size, int(number or 1) * size
        solvent[flask] = (solvent[source] * take + (size - take if liquid == "ethanol" else added)) / size
    solvent_fraction = float(re.search(r"<b>(\S+)% of ethanol", html)[1]) / 100
    for flask, planned in [("Blank", 0), *((f"S{number}", value) for number, value in enumerate(plan["solutions"], 1))]:
        assert concentration[flask] == pytest.approx(planned, rel=0.005)
        assert solvent[flask] == pytest.approx(solvent_fraction, rel=0.01)
        assert prepared_ml[flask] >= (3 if planned else 48) * glass_ml * 1.0999
    assert "water" not in html


@pytest.mark.parametrize("protocol", ["3-AFC", "triangle"])
def test_pour_list_and_tray_map_match_key(create_lab, protocol):
    plan = create_lab(settings=f"{SETTINGS}{ASTM_SESSION}protocol: {protocol}\n")("design")
    html, key = read_page(plan, "bench"), read_rows(plan["files"]["plan"])
    poured = {
        code: float(concentration or 0)
        for concentration, codes in re.findall(r"</i> (?:S\d+: (\S+)|Blank)(.*?)</div>", html, re.DOTALL)
        for code in re.findall(r"<b>(\d+)</b>", codes)
    }
    assert len(poured) == 72
    assert set(re.findall(r'class="odorous">(\d+)', html)) == {code for code in poured if poured[code]}
    for row in key:
        codes = [row[f"code_{position}"] for position in (1, 2, 3)]
        contents = [poured[code] for code in codes]
        assert contents.count(poured[row["target"]]) == 1
        assert set(contents) == {0, float(row["concentration"])}
        if protocol == "triangle":
            assert row["order"] == "".join("A" if concentration else "B" for concentration in contents)
        else:
            assert poured[row["target"]]
    if protocol == "triangle":
        assert {row["order"] for row in key[:8]} == {"AAB", "ABA", "BAA", "ABB", "BAB", "BBA"}
        assert "the odd one" in read_page(plan, "ballots")


def test_blinded_files_do_not_depend_on_key(lab):
    lab("design")
    (plan,) = lab.study.plans_by_session.values()
    trays = [
        tray._replace(target_positions=[target % 3 + 1 for target in tray.target_positions], block=tray.block[::-1])
        for tray in plan.trays
    ]
    other = replace(plan, trays=trays)
    first, second = (render_generated_files(*list_packs({Path(): variant})) for variant in (plan, other))
    assert first["ballots.html"] == second["ballots.html"]
    assert first["labels.html"] != second["labels.html"]
    assert sorted(LABEL_PATTERN.findall(first["labels.html"].decode())) == sorted(
        LABEL_PATTERN.findall(second["labels.html"].decode())
    )
    assert (render_entry_csv(other), render_entry_xlsx(other)) == (render_entry_csv(plan), render_entry_xlsx(plan))


def test_labels_follow_pour_list_and_omit_odorant(lab):
    plan = lab("design")
    pour_list_html = read_page(plan, "bench").partition("<h2>2.")[2].partition("<h2>3.")[0]
    pour_order = re.findall(r"</i> (\w+)|<b>(\d+)</b>", pour_list_html)
    assert re.findall(r"<i>(\w+)</i>|<b>(\d+)</b>", read_page(plan, "labels")) == pour_order
    assert [name for name, _ in pour_order if name] == ["Blank", *(f"S{number}" for number in range(1, 9))]
    assert [plan["plan"] in text for _, text in LABEL_PATTERN.findall(read_page(plan, "labels"))] == [True] * 72
    assert "guaiacol" not in read_page(plan, "labels") + read_page(plan, "ballots")


@pytest.mark.parametrize(
    ("route", "protocol", "expected", "unexpected"),
    [
        ("sniff", "3-AFC", ["sniff", "odd one", "Pause for 30 seconds"], ["taste", "strongest"]),
        ("taste", "3-AFC", ["taste", "odd one", "Rinse with water and pause"], ["sniff", "smell"]),
        ("sniff", "2-AFC", ["one of the two"], ["odd"]),
    ],
)
def test_ballot_text_matches_route(create_lab, route, protocol, expected, unexpected):
    settings = SETTINGS.replace("stock:", f"route: {route}, stock:") + ASTM_SESSION + f"protocol: {protocol}\n"
    ballots = read_page(create_lab(settings=settings)("design"), "ballots")
    assert [word for word in expected + unexpected if word in ballots] == expected


def test_reprint_uses_custom_ballot_text_and_labels(lab):
    plan = lab("design")
    key = Path(plan["files"]["plan"]).read_bytes()
    overrides = "sniff: Riechen Sie <b>, pause: Warten, name: Wer, date: Datum, trial: Probe, tray: Tablett, "
    overrides += "cohort: Gruppe, session: Sitzung, plan: Nr"
    lab.write_file("study.yaml", f"{SETTINGS}{ASTM_SESSION}bench: {{labels: 5167, ballot: {{{overrides}}}}}")
    assert lab("design") == plan | {"reprint": True}
    text = re.sub("<.*?>", " ", read_page(plan, "ballots").partition("<body>")[2])
    expected_words = {"Riechen", "Sie", "Warten", "Wer", "Datum", "Probe", "Tablett", "Gruppe", "Sitzung", "Nr", "Zoë"}
    assert set(re.findall(r"[^\W\d_]{2,}", text.replace("&lt;b&gt;", "").replace("&ensp;", ""))) == expected_words | {
        plan["plan"]
    }
    assert "Avery 5167" in read_page(plan, "labels")
    assert Path(plan["files"]["plan"]).read_bytes() == key


def test_entry_sheet_formats_names_and_date(create_lab):
    lab = create_lab(panel="panellist\n1-2\n1E3\n007\n")
    plan = lab("design")
    assert Path(plan["files"]["entry"]).read_bytes().startswith(b"\xef\xbb\xbf")
    sheet = openpyxl.load_workbook(plan["files"]["entry_xlsx"]).active
    assert {(cell.value, cell.number_format) for cell in sheet["B"][1:]} == {("1-2", "@"), ("1E3", "@"), ("007", "@")}
    assert (sheet["I1"].value, sheet["I2"].value, sheet["I2"].number_format) == ("date", None, "yyyy-mm-dd")
    excel_forms = {"1-2": "02-Jan", "1E3": "1.00E+03", "007": "7"}
    rows = [row | {"panellist": excel_forms[row["panellist"]]} for row in fill_entry_rows(plan)]
    lab.ingest_sheet([rows[0] | {"date": "2026-03-02"}, *rows[1:]])
    assert {(trial.panellist, trial.date) for trial in lab.get_trials()} == {
        (name, "2026-03-02") for name in excel_forms
    }


def test_ballots_and_drop_downs_follow_serving_order(lab):
    plan = lab("design")
    codes = [[row[f"code_{position}"] for position in (1, 2, 3)] for row in read_rows(plan["files"]["plan"])]
    assert re.findall(r"<td>(\d+)</td>", read_page(plan, "ballots")) == list(chain(*codes))
    sheet = openpyxl.load_workbook(plan["files"]["entry_xlsx"]).active
    drop_downs = {
        str(rule.sqref): rule.formula1 for rule in sheet.data_validations.dataValidation if rule.type == "list"
    }
    assert drop_downs == {f"D{line}": f'"{",".join(trial)},skipped"' for line, trial in enumerate(codes, 2)}
    workbook_rows = [[str(cell or "") for cell in row] for row in sheet.values]
    assert workbook_rows[1:] == [list(row.values()) for row in read_rows(plan["files"]["entry"])]
    for role in ("bench", "labels", "ballots"):
        assert not re.search(r"\b(src|href)=|url\(|@import", read_page(plan, role))
