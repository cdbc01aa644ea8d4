"""A test driver for one study: it runs commands, and fills in entry sheets as a technician would."""

import csv
import io
import zipfile
from pathlib import Path

from planner.storage.repository import Study

SHEET_FIXTURES = Path(__file__).parents[1] / "fixtures" / "sheets"
CLEAN_SHEET = (SHEET_FIXTURES / "clean.csv").read_text(encoding="utf-8")
PANEL = "panellist,cohort\n007,A\nZoë,A\nP03,A\n"
GUAIACOL = "  guaiacol: {unit: µg/L, lowest: 0.5, highest: 1093.5, dilution_factor: 3, stock: 100000}\n"
VANILLIN = "  vanillin: {unit: µg/L, lowest: 0.5, highest: 1093.5, dilution_factor: 3}\n"
SETTINGS = "format: 1\nodorants:\n" + GUAIACOL
ASTM_SESSION = "session: {blocks: astm}\n"


def read_rows(path):
    """Return the rows of the CSV file at `path`, as dictionaries."""
    return list(csv.DictReader(io.StringIO(Path(path).read_text(encoding="utf-8-sig"))))


def write_rows(path, rows, separator=","):
    """Write the dictionaries `rows` as a CSV file, and return its `path`."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


def read_directory_tree(directory):
    """Return the content of each path below `directory`, with False for a subdirectory."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def find_files_containing(lab, name):
    """Return the sorted names of the files in the study of `lab` that contain `name`, even inside a workbook."""
    file_names = []
    for path in filter(lambda path: path.is_file(), lab.study_directory.rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".xlsx":
            archive = zipfile.ZipFile(io.BytesIO(data))
            data = b"".join(map(archive.read, archive.namelist()))
        encoded_names = name.encode(), name.encode("ascii", "xmlcharrefreplace")
        if any(encoded_name in data for encoded_name in encoded_names):
            file_names.append(path.name)
    return sorted(file_names)


def fill_entry_rows(plan, is_correct=lambda row: float(row["concentration"]) > 10):
    """Return the entry sheet rows of `plan`, the JSON of `design`, with an answer in each.

    `is_correct` takes the trial's row of plan.csv, and returns whether to answer with the target code.
    """
    rows = read_rows(plan["files"]["entry"])
    for row, plan_row in zip(rows, read_rows(plan["files"]["plan"]), strict=True):
        blank_code = next(
            code for name, code in plan_row.items() if name.startswith("code_") and code != plan_row["target"]
        )
        row["answer"] = plan_row["target"] if is_correct(plan_row) else blank_code
    return rows


class Lab:
    """Creates a study below `root_directory`, and runs commands on it. `lab("status")` returns the parsed JSON."""

    def __init__(self, run_cli, root_directory, settings=SETTINGS + ASTM_SESSION, panel=PANEL):
        self.run_cli, self.root_directory, self.study_directory = run_cli, root_directory, root_directory / "study"
        self.study_directory.mkdir(parents=True)
        self.write_file("study.yaml", settings)
        self.write_file("panel.csv", panel)

    def __call__(self, *arguments):
        return self.run_cli(*arguments, "--study", self.study_directory, "--json").json

    def run_text(self, *arguments):
        """Return the standard output of a command that must succeed."""
        result = self.run_cli(*arguments, "--study", self.study_directory)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def run_rejected(self, *arguments):
        """Return the error message of a command that must fail and change nothing."""
        return self._run_rejected_command(arguments).stderr

    def catch_error(self, *arguments):
        """Return the `UserError` of a command that must fail and change nothing."""
        return self._run_rejected_command(arguments).error

    def _run_rejected_command(self, arguments):
        original_tree = read_directory_tree(self.study_directory)
        result = self.run_cli(*arguments, "--study", self.study_directory, "--json")
        assert result.exit_code != 0
        assert result.stdout == ""
        assert read_directory_tree(self.study_directory) == original_tree
        return result

    def write_file(self, name, text):
        """Write `text` to the file `name` in the study directory."""
        (self.study_directory / name).write_bytes(text.encode())

    def write_sheet(self, content, name="sheet.csv"):
        """Write `content`, text or a list of rows, to a file outside the study, and return its path."""
        if not isinstance(content, str):
            return write_rows(self.root_directory / name, content)
        (self.root_directory / name).write_bytes(content.encode())
        return self.root_directory / name

    def ingest_sheet(self, content, *options):
        """Ingest `content`, a path, text or a list of rows, and return the counts (added, unchanged, missing)."""
        result = self("ingest", content if isinstance(content, Path) else self.write_sheet(content), *options)
        return result["added"], result["unchanged"], result["missing"]

    def run_session(self, *options, absent=()):
        """Plan a session, ingest answers from all but the `absent` panellists, and return the JSON of `design`."""
        plan = self("design", *options)
        self.ingest_sheet(
            [row | {"answer": ""} if row["panellist"] in absent else row for row in fill_entry_rows(plan)]
        )
        return plan

    @property
    def study(self):
        """The study as it is stored now."""
        return Study.load_directory(self.study_directory)

    def get_trials(self, panellist=None, odorant="guaiacol"):
        """Return the included trials of `odorant`, for one `panellist` or for all."""
        return [trial for trial in self.study.get_included_trials(odorant) if panellist in (None, trial.panellist)]

    def read_cohort_file(self, cohort="A"):
        return (self.study_directory / "cohorts" / f"{cohort}.csv").read_bytes()
