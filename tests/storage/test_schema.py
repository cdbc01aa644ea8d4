"""The stored names of every record, round trips through the derived codecs, and migrations."""

import json
from pathlib import Path

import pytest

from planner.domain.concentration_corrections import ConcentrationCorrection
from planner.domain.panellist import Panellist
from planner.domain.plan import Plan, RackSet, Tray
from planner.domain.preparation import UNNAMED_SOLVENT, DilutionStep, NeatCompound, Preparation, Recipe, StockByWeight
from planner.domain.trial import PanellistSessionKey, Trial
from planner.errors import StorageError, UnsupportedVersionError
from planner.storage import cohort_file
from planner.storage.audit_log import LOG_COLUMNS, Change, EventType
from planner.storage.ingest_history import IngestRecord, TrialRevision, parse_ingest_record
from planner.storage.plan_file import parse_plan, serialize_plan
from planner.storage.schema import list_stored_fields, list_stored_names

FIXTURES = Path(__file__).parents[1] / "fixtures"
PLAN_PATH = FIXTURES / "format-1-0.2/study/sessions/A/guaiacol/session-1/plan.json"
LEGACY_PLAN_PATH = FIXTURES / "format-1/study/sessions/A/guaiacol/session-1/plan.json"
INGEST_PATH = FIXTURES / "format-1-0.2/study/planner-history/ingest-1.json"

# Users' files contain these names. A name may be appended, but never changed or removed.
STORED_NAMES = {
    Trial: "panellist cohort odorant session trial concentration unit protocol correct excluded target_position "
    "chosen_position tray nominal excluded_with moves date counted amended_from amended_alone plan label "
    "procedure response_seconds rack_set live_session",
    PanellistSessionKey: "panellist cohort odorant session",
    Panellist: "panellist cohort excluded",
    Plan: "id cohort odorant session unit protocol blocks stock bench trays advice replaces recipe top_ups together "
    "is_make_up chosen_under issued rack rack_trials",
    RackSet: "number concentration codes target odd_is_blank walk_in_plan walk_in",
    Tray: "number panellist block codes targets odd_is_blank expected_loss expected_log10_sd walk_in glass_set",
    Preparation: "glass_ml spare_percent min_pipette_ml diluent solvent route flasks_ml neat labels ballot "
    "stock_by_weight diluent_density pause_seconds",
    NeatCompound: "purity density molar_mass",
    StockByWeight: "label density",
    Recipe: "stock stock_ml steps blanks blank_ml blank_solvent_ml blank_flasks diluent_ml solvent_ml solvent_share",
    DilutionStep: "name concentration source take_ml solvent_ml total_ml glasses flasks",
    ConcentrationCorrection: "cohort odorant session plan planned made unit",
    Change: "panellist cohort odorant session trial field old new time reason",
    IngestRecord: "time sheets added revised joined dates closed",
    TrialRevision: "before after",
}


def parse_edited_plan(edit, path=PLAN_PATH):
    """Return the plan at `path` after `edit` has modified its JSON object in place."""
    json_object = json.loads(path.read_bytes())
    edit(json_object)
    return parse_plan(path, json.dumps(json_object).encode())


@pytest.mark.parametrize("record_type", STORED_NAMES)
def test_stored_names_are_fixed(record_type):
    assert list(list_stored_names(record_type)) == STORED_NAMES[record_type].split()


@pytest.mark.parametrize("record_type", STORED_NAMES)
def test_every_field_has_stored_name(record_type):
    stored_attributes = {field.attribute for field in list_stored_fields(record_type)}
    assert record_type.__annotations__.keys() - stored_attributes <= {"extra", "extra_cells"}


def test_csv_headers_are_fixed():
    assert ",".join(LOG_COLUMNS) == "time,panellist,cohort,odorant,session,trial,field,old,new,reason"
    assert cohort_file.COLUMNS[:3] == ("cohort", "panellist", "odorant")
    assert (
        ",".join(cohort_file.REQUIRED_COLUMNS) == "panellist,odorant,session,trial,concentration,unit,protocol,correct"
    )


def test_event_types_are_fixed():
    assert (
        " ".join(EventType) == "concentration correct chosen_position tray date solution excluded renamed undone erased"
        " retracted closed"
    )


def test_plan_round_trip_preserves_bytes():
    json_object = json.loads(PLAN_PATH.read_bytes())
    json_object["bench"] |= {"stock_by_weight": {"label": "1% w/w", "density": 0.79}, "diluent_density": 1}
    json_object["bench"]["neat"] = {"purity": 0.98, "density": None, "molar_mass": 124}
    data = json.dumps(json_object, ensure_ascii=False).encode() + b"\n"
    assert serialize_plan(parse_plan(PLAN_PATH, data)) == data


def test_ingest_record_round_trip():
    data = INGEST_PATH.read_bytes()
    record = parse_ingest_record(INGEST_PATH, data)
    assert record.content == data
    trial = Trial("P1", "A", "guaiacol", 1, 1, 4.5, "µg/L", "3-AFC", None)
    record = record._replace(
        revised=[TrialRevision(trial, trial._replace(correct=True))], added_panellists=[Panellist("P1", "A")]
    )
    assert parse_ingest_record(INGEST_PATH, record.content) == record


@pytest.mark.parametrize(("stock", "solvent"), [(1000.0, UNNAMED_SOLVENT), (None, None)])
def test_legacy_plan_migration_adds_solvent(stock, solvent):
    plan = parse_edited_plan(lambda json_object: json_object.update(stock=stock), LEGACY_PLAN_PATH)
    assert (plan.is_legacy, plan.bench.solvent) == (True, solvent)


def test_migration_preserves_recorded_solvent():
    plan = parse_edited_plan(lambda json_object: json_object["bench"].update(solvent=None))
    assert (plan.is_legacy, plan.bench.solvent) == (False, None)


@pytest.mark.parametrize(
    "edit",
    [
        lambda plan: plan.update(format=3, trays="changed"),
        lambda plan: plan.update(new_key=1),
        lambda plan: plan["bench"].update(new_key=1),
        lambda plan: plan["trays"][0].update(new_key=1),
        lambda plan: plan["recipe"]["steps"][0].update(new_key=1),
    ],
    ids=["format", "plan_key", "bench_key", "tray_key", "step_key"],
)
def test_newer_plan_raises_unsupported_version(edit):
    with pytest.raises(UnsupportedVersionError, match="newer planner"):
        parse_edited_plan(edit)


def test_newer_ingest_record_raises_unsupported_version():
    json_object = json.loads(INGEST_PATH.read_bytes()) | {"joined": [{"panellist": "P1", "cohort": "A", "new_key": 1}]}
    with pytest.raises(UnsupportedVersionError):
        parse_ingest_record(INGEST_PATH, json.dumps(json_object).encode())


@pytest.mark.parametrize(
    "edit",
    [
        lambda plan: plan.pop("format"),
        lambda plan: plan.update(misspelled=plan.pop("trays")),
        lambda plan: plan["trays"][0].update(codes="123"),
    ],
    ids=["no_format", "misspelled_key", "wrong_type"],
)
def test_invalid_plan_raises_storage_error(edit):
    with pytest.raises(StorageError) as raised:
        parse_edited_plan(edit)
    assert (raised.value.code, raised.value.details["path"]) == ("damaged_plan", PLAN_PATH)


def test_command_reports_damaged_or_newer_plan(lab):
    lab("design")
    name = "sessions/A/guaiacol/session-1/plan.json"
    content = (lab.study_directory / name).read_text(encoding="utf-8")
    lab.write_file(name, content[:50])
    assert "plan.json: is damaged" in lab.run_rejected("design")
    lab.write_file(name, content.replace('"format": 1', '"format": 3'))
    assert isinstance(lab.catch_error("design"), UnsupportedVersionError)
