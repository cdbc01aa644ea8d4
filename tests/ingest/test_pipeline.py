"""The structure of the pipeline: the direction of its imports, and the sources of metadata values."""

import ast
from pathlib import Path

import pytest

from planner import ingest
from planner.ingest.context import ReadContext
from planner.ingest.metadata.values import SourceKind
from planner.ingest.options import SheetOptions
from planner.ingest.pipeline import read_sheets
from planner.tabular.problems import ProblemCollector
from tests.support.sheets import catch_error, run_dry_import, save_sheet

STAGES = ["cells", "layout", "columns", "metadata", "rows", "matching", "merge", "pipeline", "standalone"]
TABLE = "Judge,1,3,9\nP01,0,+,+\n"


def get_stage_rank(name):
    """Return the position of the stage `name`, or -1 for a shared module, which may import no stage."""
    return STAGES.index(name) if name in STAGES else -1


def test_no_stage_imports_a_later_one():
    root = Path(ingest.__file__).parent
    violations = []
    for path in root.rglob("*.py"):
        rank = get_stage_rank(path.relative_to(root).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("planner.ingest"):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
                violations += [(path.name, name) for name in names if get_stage_rank(name.split(".")[2]) > rank]
    assert violations == []


@pytest.mark.parametrize(
    ("content", "options", "field", "value", "kind", "text"),
    [
        ("Odorant: guaiacol\n" + TABLE, {}, "odorant", "guaiacol", SourceKind.REMARK, "Odorant: guaiacol"),
        ({"Session 2": TABLE}, {}, "session", 2, SourceKind.WORKSHEET_NAME, "Session 2"),
        ("Judge,Rep,1,3\nP01,4,0,+\n", {}, "session", 4, SourceKind.COLUMN, "Rep"),
        ("Judge,Conc (ppb),Correct\nP01,1,0\n", {"unit": "ppm"}, "unit", "ppb", SourceKind.HEADER, "Conc (ppb)"),
        ("Unit: ppb\n" + TABLE, {"unit": "ppm"}, "unit", "ppm", SourceKind.OPTION, "unit"),
        (TABLE, {"date": "2026-03-05"}, "date", "2026-03-05", SourceKind.OPTION, "date"),
        ("Judge,Date,1,3\nP01,5 Mar 26,0,+\n", {"date": "2026-01-01"}, "date", "2026-03-05", SourceKind.COLUMN, "Date"),
        ("conc,correct\n1,0\n", {"panellist": "P09"}, "panellist", "P09", SourceKind.OPTION, "panellist"),
        (TABLE, {}, "panellist", "P01", SourceKind.COLUMN, "Judge"),
        (TABLE, {}, "cohort", "", SourceKind.UNSPECIFIED, ""),
    ],
)
def test_metadata_value_has_source(tmp_path, content, options, field, value, kind, text):
    context = ReadContext(SheetOptions(**options), ProblemCollector(), ["guaiacol"])
    (sheet,) = read_sheets(save_sheet(tmp_path, content), context)
    row = sheet.rows[0]
    source = getattr(sheet.metadata[0], field).get_source(row.line)
    assert (getattr(row, field), source.kind, source.text) == (value, kind, text)


def test_problem_has_location(study_directory, tmp_path):
    path = save_sheet(tmp_path, "Judge,1,3,9\nP01,0,maybe,+\n")
    (problem,) = catch_error(run_dry_import, study_directory, path).details["problems"]
    assert (problem.code, problem.source, problem.line) == ("invalid_mark", str(path), 2)
    assert problem.details == {"column": "3", "cell": "maybe"}
