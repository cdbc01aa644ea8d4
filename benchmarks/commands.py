"""Each command's time relative to a bare Python start-up, and its peak memory: python -m benchmarks.commands"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import create_default_panel, print_table
from planner.config.document import read_document
from planner.config.validation import validate_settings
from planner.engine.blas_threads import limit_blas_threads
from planner.services.create_study import generate_numbered_panel
from planner.simulation.methods import serve_e679_series, serve_planned_blocks
from planner.simulation.panels import NormalPopulation
from planner.simulation.study_setup import StudySetup

PLANNER = shutil.which("planner", path=Path(sys.executable).parent)
BASELINE_COMMAND = [sys.executable, "-c", "import numpy, typer, rich.table, yaml"]
# (unit, lowest, highest)
ODORANTS = {"first": ("ppb", 0.03, 20000), "second": ("µg/L", 2, 90000), "third": ("ppm", 0.001, 300)}
# (panellist count, odorant count)
STUDY_SIZES = {
    "1 person": (1, 1),
    "100 people": (100, 1),
    "100 people, 3 odorants": (100, 3),
    "1,000 people": (1000, 1),
}
SESSION_COUNT = 4
ROWS_PER_SHEET = 160_000
# A child's peak memory starts from its parent's, so a small intermediate process takes the reading.
PEAK_MEMORY_SCRIPT = (
    "import resource,subprocess,sys;subprocess.run(sys.argv[1:],capture_output=True);print(resource.getrusage(-1)[2])"
)


def run_planner(study_directory, *arguments):
    """Run a command on the study in `study_directory`, and return its standard output."""
    command = [PLANNER, *map(str, arguments), "--study", study_directory]
    return subprocess.run(command, check=True, capture_output=True).stdout


def create_study(directory, panellist_count, odorant_count, serve_sessions=serve_planned_blocks):
    """Create a simulated study that lacks only the last cohort's last session of the last odorant."""
    directory.mkdir()
    odorant_lines = [
        f"  {name}: {{unit: {unit}, lowest: {lowest}, highest: {highest}, stock: {highest * 1000}}}"
        for name, (unit, lowest, highest) in ODORANTS.items()
    ]
    settings_text = "\n".join(["format: 1", "odorants:", *odorant_lines[:odorant_count]])
    (directory / "study.yaml").write_text(settings_text, encoding="utf-8")
    members = generate_numbered_panel(panellist_count)
    panel_text = "panellist,cohort\n" + "".join(f"{member.panellist},{member.cohort}\n" for member in members)
    (directory / "panel.csv").write_text(panel_text, encoding="utf-8")

    settings, rows = validate_settings(read_document(directory / "study.yaml")), []
    for odorant_number, (name, odorant) in enumerate(settings.odorants.items(), 1):
        setup = StudySetup(settings, odorant, panellist_count)
        panel = create_default_panel(NormalPopulation(np.mean(setup.grid.ladder_ends)), panellist_count, odorant_number)
        for member, sessions in zip(members, serve_sessions(setup, panel, SESSION_COUNT), strict=True):
            has_pending_session = odorant_number == odorant_count and member.cohort == members[-1].cohort
            for number, session in enumerate(sessions[:-1] if has_pending_session else sessions, 1):
                trials = zip(session.log10_concentration, session.correct, strict=True)
                rows += [f"{member.panellist},{name},{number},{10**level:.6g},{correct}" for level, correct in trials]
    sheet, header = directory / "history.csv", "panellist,odorant,session,concentration,correct"
    for start in range(0, len(rows), ROWS_PER_SHEET):
        sheet.write_text("\n".join([header, *rows[start : start + ROWS_PER_SHEET]]), encoding="utf-8")
        run_planner(directory, "ingest", sheet)


def write_filled_sheet(directory):
    """Issue the pending session, and write its entry sheet as filled.csv with the first code chosen on each trial."""
    files = json.loads(run_planner(directory, "design", "--json"))["files"]
    with (
        Path(files["plan"]).open(encoding="utf-8-sig") as plan,
        Path(files["entry"]).open(encoding="utf-8-sig") as entry,
    ):
        pairs = zip(csv.DictReader(entry), csv.DictReader(plan), strict=True)
        rows = [entry_row | {"answer": plan_row["code_1"]} for entry_row, plan_row in pairs]
    with (directory / "filled.csv").open("w", encoding="utf-8", newline="") as sheet:
        writer = csv.DictWriter(sheet, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def time_process(command, directory):
    """Return the seconds that `command` takes in `directory`."""
    start = time.perf_counter()
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start


def copy_study(source):
    """Return a new copy of the study in `source`, which replaces the previous copy."""
    directory = source.with_name("copy")
    shutil.rmtree(directory, ignore_errors=True)
    return shutil.copytree(source, directory)


def measure_command(arguments, study_directory, repeat_count, measure_memory):
    """Return a table cell with the command's median time over the baseline's and, on Linux, its peak memory."""
    durations, baseline_durations = [], []
    for _ in range(repeat_count):
        directory = copy_study(study_directory)
        baseline_durations.append(time_process(BASELINE_COMMAND, directory))
        durations.append(time_process([PLANNER, *arguments], directory))
    cell = f"{np.median(durations) / np.median(baseline_durations):.1f}x"
    if measure_memory and sys.platform == "linux":
        command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, PLANNER, *arguments]
        cell += f", {int(subprocess.check_output(command, cwd=copy_study(study_directory))) // 1024} MB"
    return cell


def main(study_sizes=STUDY_SIZES, survey_size=10_000, repeat_count=5, measure_memory=True, include_size_command=True):
    """Print the tables. One of `study_sizes` must have three odorants, and the survey always measures memory."""
    with tempfile.TemporaryDirectory() as scratch:
        # Each study before and after its last session is issued.
        pending, issued = {}, {}
        for index, (label, size) in enumerate(study_sizes.items()):
            pending[label] = Path(scratch, f"pending-{index}")
            create_study(pending[label], *size)
            issued[label] = shutil.copytree(pending[label], Path(scratch, f"issued-{index}"))
            write_filled_sheet(issued[label])

        def measure_row(arguments, directories, repeat_count=repeat_count, measure_memory=measure_memory):
            cells = (measure_command(arguments, directory, repeat_count, measure_memory) for directory in directories)
            return f"`{arguments[0]}`", *cells

        commands = [
            (["--help"], pending),
            (["design"], pending),
            (["ingest", "filled.csv"], issued),
            (["status"], issued),
            (["posterior"], pending),
            (["astm-baseline"], pending),
        ]
        baseline = np.median([time_process(BASELINE_COMMAND, scratch) for _ in range(2 * repeat_count - 1)])
        print_table(
            f"Time over a bare start-up of {baseline * 1e3:.0f} ms, and peak memory",
            ("Command", *study_sizes),
            (measure_row(arguments, studies.values()) for arguments, studies in commands),
        )

        label = next(label for label, (_, odorant_count) in study_sizes.items() if odorant_count == 3)
        rows = [measure_row(["compare", "--odorant", "first", "--odorant", "third"], [pending[label]])]
        if include_size_command:
            rows.append(measure_row(["size", "--ratio", "2"], [pending[label]], repeat_count=1))
        print_table("The same", ("Command", label), rows)

        survey = Path(scratch, "survey")
        create_study(survey, survey_size, 1, serve_e679_series)
        print_table(
            "The same, with the largest process's memory",
            ("Command", f"{survey_size:,} people, fixed series"),
            [measure_row(["posterior"], [survey], repeat_count=1, measure_memory=True)],
        )


if __name__ == "__main__":
    with limit_blas_threads():
        main()
