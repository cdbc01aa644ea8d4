"""Random sequences of commands, checked against a reference model of the stored trials."""

import random
import re
import shutil

import pytest

from tests.support.lab import SETTINGS, fill_entry_rows, find_files_containing, read_rows, write_rows

SERIES = [1.5, 4.5, 13.5, 40.5]
SESSION_SETTINGS = "session: {blocks: astm, trials: 4, count: 99}\n"
STEP_COUNT = 30


class StudyModel:
    """Runs one command at a time on a study, and tracks the expected state.

    Panellists are identified by a number. Responses are a function of the seed, so a sheet is reproducible.
    """

    def __init__(self, lab, seed):
        self.lab, self.seed, self.random = lab, seed, random.Random(seed)
        self.names = dict(enumerate(lab.study.cohort_by_panellist))
        self.cohort, self.odorant = "A", "guaiacol"
        self.stored = set()  # (panellist id, session)
        self.ingests = []  # for each ingest: the pairs that it added, and any new panellist
        self.blocks, self.sheets = {}, {}  # by session: the planned concentrations, and any entry sheet's rows
        self.amended_responses, self.scales = {}, {}  # amendments by (panellist id, session, trial), and by session
        self.excluded_panellists, self.excluded_sessions = set(), set()
        self.last_id = 10

    def get_response(self, panellist_id, session, trial):
        return random.Random(f"{self.seed} {panellist_id} {session} {trial}").random() < 0.6

    def get_expected_trials(self):
        return {
            (self.names[panellist_id], self.cohort, self.odorant, session, trial): (
                pytest.approx(planned * self.scales.get(session, 1)),
                self.amended_responses.get(
                    (panellist_id, session, trial), self.get_response(panellist_id, session, trial)
                ),
                panellist_id in self.excluded_panellists or session in self.excluded_sessions,
            )
            for panellist_id, session in self.stored
            for trial, planned in enumerate(self.blocks[session], 1)
        }

    def assert_study_matches(self):
        study = self.lab.study
        assert {
            tuple(trial.key): (trial.concentration, trial.correct, trial.excluded) for trial in study.trials
        } == self.get_expected_trials()
        assert study.cohort_by_panellist == dict.fromkeys(self.names.values(), self.cohort)
        assert study.excluded_panellists == {self.names[panellist_id] for panellist_id in self.excluded_panellists}

    def allocate_id(self):
        self.last_id += 1
        return self.last_id

    def choose_stored_session(self):
        return self.random.choice(sorted(self.stored))

    def ingest_session(self, session, panellist_ids, new_id=None):
        if session in self.sheets:
            rows = [
                row | {"panellist": self.names[panellist_id]}
                for panellist_id, row in self.sheets[session]
                if panellist_id in panellist_ids
            ]
        else:
            scale = self.random.choice([1, self.scales.get(session, 1)])
            rows = [
                {
                    "judge": self.names[panellist_id],
                    "trial": number,
                    "conc": value * scale,
                    "correct": int(self.get_response(panellist_id, session, number)),
                }
                for panellist_id in panellist_ids
                for number, value in enumerate(SERIES, 1)
            ]
        if rows:
            self.lab.ingest_sheet(rows, "--session", session, "--add-panellists", "--cohort", self.cohort)
        tray_holders = (
            {panellist_id for panellist_id, _ in self.sheets[session]} if session in self.sheets else set(panellist_ids)
        )
        if (
            new := {(panellist_id, session) for panellist_id in panellist_ids if panellist_id in tray_holders}
            - self.stored
        ):
            self.ingests.append((new, new_id))
            self.stored |= new

    def run_planned_session(self):
        plan = self.lab("design")
        session, id_by_name = plan["session"], {name: panellist_id for panellist_id, name in self.names.items()}
        if session not in self.sheets and plan["blocks"].keys() <= id_by_name.keys():
            rows = fill_entry_rows(
                plan, lambda key: self.get_response(id_by_name[key["panellist"]], session, int(key["trial"]))
            )
            self.sheets[session] = [(id_by_name[row["panellist"]], row) for row in rows]
            self.blocks[session] = next(iter(plan["blocks"].values()))
            if self.random.random() < 0.3:
                self.lab("design", "--replace")
        self.ingest_session(session, self.random.sample(sorted(self.names), len(self.names) - 1))

    def ingest_table(self):
        session = 100 * self.allocate_id()
        self.blocks[session] = SERIES
        new_id = self.allocate_id() if self.random.random() < 0.4 else None
        if new_id:
            self.names[new_id] = f"new{new_id}"
        self.ingest_session(
            session,
            [panellist_id for panellist_id in self.names if panellist_id == new_id or panellist_id % 2 == 0],
            new_id,
        )

    def ingest_session_again(self):
        self.ingest_session(self.random.choice(sorted(self.blocks)), list(self.names))

    def amend_response(self):
        (panellist_id, session), trial = self.choose_stored_session(), self.random.randint(1, 4)
        self.amended_responses[panellist_id, session, trial] = response = self.random.choice([True, False, None])
        trial_options = ["--panellist", self.names[panellist_id], "--session", session, "--trial", trial]
        self.lab(
            "amend", *trial_options, "--correct", "skipped" if response is None else int(response), "--reason", "ballot"
        )

    def scale_session(self):
        _, session = self.choose_stored_session()
        self.scales[session] = self.random.choice([1, 3, 0.25])
        self.lab("amend", "--session", session, "--scale", self.scales[session], "--reason", "stock")

    def invert_panellist_exclusion(self):
        panellist_id = self.random.choice(sorted(self.names)[1:])
        self.excluded_panellists ^= {panellist_id}
        self.lab(
            "exclude" if panellist_id in self.excluded_panellists else "include",
            "--panellist",
            self.names[panellist_id],
            "--reason",
            "x",
        )

    def invert_session_exclusion(self):
        _, session = self.choose_stored_session()
        self.excluded_sessions ^= {session}
        self.lab("exclude" if session in self.excluded_sessions else "include", "--session", session, "--reason", "x")

    def undo_ingest(self):
        added, new_id = self.ingests.pop()
        assert self.lab("undo")["removed"] == sum(len(self.blocks[session]) for _, session in added & self.stored)
        self.stored -= added
        self.names.pop(new_id, None)
        self.excluded_panellists.discard(new_id)

    def rename_entity(self):
        kind, new = self.random.choice(["panellist", "cohort", "odorant"]), f"name{self.allocate_id()}"
        if kind == "panellist":
            panellist_id = self.random.choice(sorted(self.names))
            old, self.names[panellist_id] = self.names[panellist_id], new
        else:
            old = getattr(self, kind)
            setattr(self, kind, new)
        self.lab("rename", f"--{kind}", old, "--to", new)

    def erase_panellist(self):
        if len(self.names) > 3:
            panellist_id = self.random.choice(sorted(self.names)[1:])
            name = self.names.pop(panellist_id)
            reported_paths = self.lab("erase", "--panellist", name, "--yes")["remaining"]
            assert all(
                re.fullmatch(r"\d+\.csv", file) and file in str(reported_paths)
                for file in find_files_containing(self.lab, name)
            )
            self.stored = {pair for pair in self.stored if pair[0] != panellist_id}
            self.excluded_panellists.discard(panellist_id)

    def copy_cohort_file(self):
        path = self.lab.study_directory / "cohorts" / f"{self.cohort}.csv"
        shutil.copy(path, path.with_stem(f"2027{self.allocate_id():04}"))

    def simulate_excel_save(self):
        for name in ("panel.csv", f"cohorts/{self.cohort}.csv"):
            path = self.lab.study_directory / name
            if b";" not in path.read_bytes():
                rows = [{key: cell for key, cell in row.items() if key != "excluded"} for row in read_rows(path)]
                write_rows(path, rows, self.random.choice(",;"))

    def choose_step(self):
        choices = [
            self.run_planned_session,
            self.ingest_table,
            self.invert_panellist_exclusion,
            self.rename_entity,
            self.erase_panellist,
        ]
        if self.ingests:
            choices += [self.undo_ingest, self.undo_ingest, self.ingest_session_again, self.ingest_session_again]
        if self.stored:
            choices += [self.amend_response] * 2
            choices += [
                self.scale_session,
                self.invert_session_exclusion,
                self.copy_cohort_file,
                self.simulate_excel_save,
            ]
        return self.random.choice(choices)


@pytest.mark.parametrize("seed", range(3))
def test_random_commands_match_reference_model(create_lab, seed):
    lab = create_lab(settings=SETTINGS + SESSION_SETTINGS, panel="panellist,cohort\nAnn,A\nZoë,A\nP03,A\nKit,A\n")
    model = StudyModel(lab, seed)
    for _ in range(STEP_COUNT):
        model.choose_step()()
        model.assert_study_matches()
