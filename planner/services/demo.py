"""The use case of creating the demo study, which compares an odorant's threshold in water and in wine."""

from itertools import count
from pathlib import Path

from planner.errors import ConflictError
from planner.services.import_sheets import import_sheets
from planner.services.issue_plan.service import issue_plan
from planner.services.sample_study import TWO_MATRICES, SampleStudy

PANELLIST_COUNT = 30
WATER_ODORANT, WINE_ODORANT = TWO_MATRICES
TRUE_THRESHOLD_RATIO = TWO_MATRICES[WINE_ODORANT].threshold_ratio

# Two cohorts, two odorants and four sessions. The third cohort is left for the user.
_SIMULATED_SESSION_COUNT = 16
_DEFAULT_DIRECTORY_NAME = "planner-demo"


class DemoStudy:
    """A new study in `study_directory`, which is simulated session by session so that an interface can show each step.

    `DemoStudy(choose_demo_directory(None)).ingest_remaining_sessions()` creates the whole demo at once.
    """

    def __init__(self, study_directory: Path) -> None:
        self.study_directory = study_directory
        self._sample_study = SampleStudy(study_directory, PANELLIST_COUNT, TWO_MATRICES)
        self._session_count = 0

    def write_next_sheet(self) -> Path:
        """Issue the next plan unless one is open, and return the path of a sheet with simulated answers to it."""
        issued = issue_plan(self.study_directory, rng=self._sample_study.random)
        # The path starts with `study_directory` as given, because messages about the sheet repeat it.
        pack_directory = self.study_directory / issued.directory.relative_to(issued.study_directory)
        sheet_path = pack_directory / "simulated-answers.csv"
        self._sample_study.write_simulated_sheet(issued.plan, sheet_path)
        self._session_count += 1
        return sheet_path

    def ingest_next_session(self) -> None:
        """Simulate the next session and store its answers."""
        import_sheets(self.study_directory, [self.write_next_sheet()])

    def ingest_remaining_sessions(self) -> None:
        """Simulate and store sessions until cohorts A and B have completed both odorants."""
        while self._session_count < _SIMULATED_SESSION_COUNT:
            self.ingest_next_session()


def choose_demo_directory(directory: Path | None) -> Path:
    """Return `directory`, which must be absent or empty. For None, return an unused name in the working directory."""
    if directory is None:
        suffixes = ("" if number == 1 else f"-{number}" for number in count(1))
        candidates = (Path(_DEFAULT_DIRECTORY_NAME + suffix) for suffix in suffixes)
        return next(candidate for candidate in candidates if not candidate.exists())
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        message = f"{directory}: is not empty. Name a new folder for the demo, or none."
        raise ConflictError(message, "directory_not_empty", path=directory)
    return directory
