"""The trial, which is a study's unit of data, and the keys that identify trials and sessions."""

from typing import Annotated, NamedTuple

from pydantic import Field

Number = float | int
"""A stored real number. Validation leaves an integer as it is, so that a rewritten file has 20 where it had 20."""

ExtraCells = tuple[tuple[str, str], ...]
"""The (header, cell) pairs of one row, for the columns that the lab has added to a file."""

OUTCOME_LABELS = {True: "right", False: "wrong", None: "skipped"}
"""The stored label for each value of `Trial.correct`."""

LIVE_COLUMNS = ("procedure", "response_seconds", "rack_set", "live_session")
"""The stored names of the fields that only a live session fills. A file has them only if one of its trials does."""


class SessionKey(NamedTuple):
    """Identifies one session of a cohort with one odorant. `session` counts from 1."""

    cohort: str
    odorant: str
    session: int


class TrialKey(NamedTuple):
    """Identifies one trial. `trial` counts from 1 within the panellist's session."""

    panellist: str
    cohort: str
    odorant: str
    session: int
    trial: int


class PanellistSessionKey(NamedTuple):
    """Identifies one panellist's part of a session."""

    panellist: Annotated[str, Field(alias="panellist")]
    cohort: Annotated[str, Field(alias="cohort")]
    odorant: Annotated[str, Field(alias="odorant")]
    session: Annotated[int, Field(alias="session")]


class Trial(NamedTuple):
    """One forced-choice trial and its response: a row of cohorts/<cohort>.csv."""

    panellist: Annotated[str, Field(alias="panellist")]
    cohort: Annotated[str, Field(alias="cohort")]
    odorant: Annotated[str, Field(alias="odorant")]
    session: Annotated[int, Field(alias="session")]
    trial: Annotated[int, Field(alias="trial")]
    # In the trial's `unit`, which may differ from the odorant's unit in the current settings.
    concentration: Annotated[Number, Field(alias="concentration")]
    unit: Annotated[str, Field(alias="unit")]
    protocol: Annotated[str, Field(alias="protocol")]
    # None if the trial was skipped.
    correct: Annotated[bool | None, Field(alias="correct")]
    excluded: Annotated[bool, Field(alias="excluded")] = False
    # Positions count glasses from 1. They and the tray number are known only for responses from an entry sheet.
    target_position: Annotated[int | None, Field(alias="target_position")] = None
    chosen_position: Annotated[int | None, Field(alias="chosen_position")] = None
    tray: Annotated[int | None, Field(alias="tray")] = None
    # The concentration as planned or entered; None unless the concentration has been amended.
    nominal_concentration: Annotated[Number | None, Field(alias="nominal")] = None
    # The scope of the exclusion: "panellist", "session" (the whole cohort's), or "sitting" (this panellist's part).
    exclusion_scope: Annotated[str, Field(alias="excluded_with")] = ""
    # The number of times that the panellist had changed cohort. Session numbers are per cohort, so this orders them.
    cohort_change_count: Annotated[int, Field(alias="moves")] = 0
    # The date of the session, as YYYY-MM-DD; "" if unknown.
    date: Annotated[str, Field(alias="date")] = ""
    # True for a trial that was expanded from a row of counts, and so has no serving order.
    is_from_counts: Annotated[bool, Field(alias="counted")] = False
    # The `response_label` before the first amendment; "" unless the response has been amended.
    original_response: Annotated[str, Field(alias="amended_from")] = ""
    # True if the concentration was amended for this trial only. Corrections of the session's solutions then skip it.
    is_amended_individually: Annotated[bool, Field(alias="amended_alone")] = False
    # The id of the trial's plan; "" where the session number and the tray determine the plan.
    plan_id: Annotated[str, Field(alias="plan")] = ""
    # The session's name in the source sheet, such as "Before".
    session_label: Annotated[str, Field(alias="label")] = ""
    # How a live session served the trial: "tablet" (from a tray), "rack", "kit" or "staircase". "" for a sheet's trial.
    procedure: Annotated[str, Field(alias="procedure")] = ""
    # The time to the response, from the presentation or the end of the pause, whichever is later.
    response_seconds: Annotated[Number | None, Field(alias="response_seconds")] = None
    # The number of the rack's set.
    rack_set: Annotated[int | None, Field(alias="rack_set")] = None
    live_session_id: Annotated[str, Field(alias="live_session")] = ""
    extra_cells: ExtraCells = ()

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.panellist, self.cohort, self.odorant, self.session, self.trial)

    @property
    def session_key(self) -> SessionKey:
        return SessionKey(self.cohort, self.odorant, self.session)

    @property
    def panellist_session_key(self) -> PanellistSessionKey:
        return PanellistSessionKey(self.panellist, self.cohort, self.odorant, self.session)

    @property
    def sort_key(self) -> tuple[str, str, int, str, int, int]:
        """A key that sorts by odorant, panellist, session (across changes of cohort) and trial number."""
        return self.odorant, self.panellist, self.cohort_change_count, self.cohort, self.session, self.trial

    @property
    def unnumbered_sort_key(self) -> tuple[float, int]:
        """A key for unnumbered trials that ignores row order: by concentration, then wrong, right and skipped."""
        return self.concentration, 2 if self.correct is None else self.correct

    @property
    def entered_concentration(self) -> float:
        """The concentration before any amendment, in `unit`."""
        return self.nominal_concentration or self.concentration

    @property
    def response_label(self) -> str:
        """The response as text: "glass 2" if the chosen position is known, and otherwise one of `OUTCOME_LABELS`."""
        return f"glass {self.chosen_position}" if self.chosen_position else OUTCOME_LABELS[self.correct]

    @property
    def with_original_response(self) -> Trial:
        """This trial with the response that it had before any amendment."""
        if not self.original_response:
            return self
        if self.original_response.startswith("glass"):
            position = int(self.original_response.removeprefix("glass"))
            return self._replace(
                correct=position == self.target_position, chosen_position=position, original_response=""
            )
        correct = next(outcome for outcome, label in OUTCOME_LABELS.items() if label == self.original_response)
        return self._replace(correct=correct, chosen_position=None, original_response="")

    def copy_live_fields(self, source: Trial) -> Trial:
        """Return this trial with the values that `source` has in `LIVE_COLUMNS`."""
        return self._replace(
            procedure=source.procedure,
            response_seconds=source.response_seconds,
            rack_set=source.rack_set,
            live_session_id=source.live_session_id,
        )

    def replace_ballot(self, source: Trial) -> Trial:
        """Return `source`, with its tray, concentration, response and amendments, as this panellist's trial."""
        return source._replace(
            panellist=self.panellist,
            excluded=self.excluded,
            exclusion_scope=self.exclusion_scope,
            cohort_change_count=self.cohort_change_count,
            plan_id=self.plan_id,
            date=self.date or source.date,
            extra_cells=self.extra_cells,
        )

    def amend_concentration(self, concentration: float, is_individual: bool = False) -> Trial:
        """Return this trial at `concentration`, in `unit`. `is_individual` marks an amendment of this trial only."""
        nominal = None if concentration == self.entered_concentration else self.entered_concentration
        return self._replace(
            concentration=concentration, nominal_concentration=nominal, is_amended_individually=is_individual
        )
