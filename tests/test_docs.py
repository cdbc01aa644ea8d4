"""The commands and links in the documentation work as written."""

import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

from tests.support.lab import fill_entry_rows

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), ROOT / "sample_data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def fill_workbook(sheet):
    """Fill in an entry workbook, as the technician does between two commands."""
    rows = fill_entry_rows({"files": {"entry": sheet.with_suffix(".csv"), "plan": sheet.with_name("plan.csv")}})
    workbook = openpyxl.load_workbook(sheet)
    column = [cell.value for cell in workbook.active[1]].index("answer") + 1
    for row_number, row in enumerate(rows, 2):
        workbook.active.cell(row_number, column, int(row["answer"]))
    workbook.save(sheet)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "sample_data/README.md"])
def test_documented_commands_succeed(page, tmp_path, run_cli, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(console|yaml)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    command_count = 0
    for language, block in blocks:
        if language == "yaml":
            Path(block.splitlines()[0].removeprefix("# ")).write_text(block, encoding="utf-8")
            continue
        for line in re.split(r"\n| && ", block):
            program, *words = shlex.split(line.removeprefix("uv run "), comments=True) or [""]
            if program == "cd":
                monkeypatch.chdir(words[0])
            elif program == "planner":
                if words[-1].endswith("entry.xlsx"):
                    fill_workbook(Path(words[-1]))
                result = run_cli(*words)
                assert result.exit_code == 0, f"{line}\n{result.stderr}"
                command_count += 1
    assert command_count >= 4


def test_ci_runs_readme_test_command():
    (command,) = re.findall(r"(?m)^.*pytest$", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
