"""The use case of letting panellists in: by the code on a tray's card, or at a booth that the technician assigns.

A code and a credential are keyed hashes of a subject, which identifies a tray or a booth and holds no person's name.
They therefore survive a restart and a renaming, and they are void once the tray is erased or its plan is closed. A
code is short enough to type, so guesses must be throttled. It is exchanged for a credential, which cannot be guessed.
"""

import hmac
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from planner.domain.plan import Plan, Tray
from planner.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from planner.services.live_session.service import LiveSessionService
from planner.storage.access_file import AccessRecord, BoothRecord, read_access_record, write_access_record
from planner.storage.repository import Study
from planner.text import normalize_name

# Without 0, 1, I, L and O, which are confused in print. Eight characters have 39 bits.
CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
CODE_LENGTH = 8
MAX_BOOTH_COUNT = 200
MAX_BOOTH_NAME_LENGTH = 40
# The last response closes the plan. Its device keeps access this long, to retry it and to show the last screen.
GRACE_PERIOD_SECONDS = 120


class OpenTray(NamedTuple):
    """A tray of an open plan. `panellist` is the person who has it now, who may be a substitute."""

    plan_id: str
    number: int
    panellist: str
    odorant: str


class Booth(NamedTuple):
    """A booth, with the `code` that signs a tablet in as it. `tray` is None if nobody is assigned."""

    name: str
    code: str
    tray: OpenTray | None


class PanellistAccess(NamedTuple):
    """What a device may show. `booth_name` is None unless it is a booth, and `tray` is None only for a vacant booth."""

    booth_name: str | None
    tray: OpenTray | None


class AccessService:
    """The codes and booths of the study in `study_directory`, whose live `sessions` say which plans are open.

    It is thread-safe. `clock` returns monotonic seconds.
    """

    def __init__(
        self, study_directory: Path, sessions: LiveSessionService, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._directory, self._sessions, self._clock = study_directory, sessions, clock
        stored_record = read_access_record(study_directory)
        # The record is replaced whole, so that readers need no lock. It is stored when the first code is issued.
        self._record = stored_record or AccessRecord(secrets.token_hex(32), [])
        self._is_stored = stored_record is not None
        self._write_lock = threading.RLock()
        self._tray_index: tuple[Study | None, dict[str, tuple[str, int]]] = None, {}
        # By (subject, tray id): the tray as it was when last found open, and the time of that.
        self._recent_trays: dict[tuple[str, str], tuple[OpenTray, float]] = {}

    # Codes and credentials

    def issue_tray_codes(self, plan_id: str) -> dict[int, str]:
        """Return the code of each tray of the open plan `plan_id`, by tray number. Every call returns the same."""
        plan = self._get_open_plan(plan_id)
        with self._write_lock:
            if not self._is_stored:
                self._store_booths(self._record.booths)
        return {tray.number: self._derive_code(_get_tray_id(plan, tray)) for tray in plan.trays}

    def redeem_code(self, code: str) -> str | None:
        """Return the credential for `code`, or None unless it is of a booth or of an open plan's tray.

        Case, spaces and hyphens in `code` are ignored.
        """
        entered = _normalize_code(code)
        plans = (progress.plan for progress in self._sessions.list_progress().plans)
        subjects = [_get_tray_id(plan, tray) for plan in plans for tray in plan.trays]
        subjects += [booth.id for booth in self._record.booths]
        matches = {item for item in subjects if hmac.compare_digest(entered, _normalize_code(self._derive_code(item)))}
        # Two subjects with one code are all but impossible. Neither may then see the other's trials.
        return self._derive_credential(matches.pop()) if len(matches) == 1 else None

    def is_credential_authentic(self, credential: str) -> bool:
        """Return whether this study issued `credential`, even if it has expired. This never blocks."""
        expected = self._derive_credential(credential.partition(".")[0])
        return hmac.compare_digest(credential.encode(errors="replace"), expected.encode())

    def resolve_credential(self, credential: str) -> PanellistAccess | None:
        """Return what the holder of `credential` may show now, or None if it is forged or has expired."""
        if not self.is_credential_authentic(credential):
            return None
        subject = credential.partition(".")[0]
        for booth in self._record.booths:
            if booth.id == subject:
                return PanellistAccess(booth.name, self._find_recent_tray(subject, booth.tray_id))
        tray = self._find_recent_tray(subject, subject)
        return PanellistAccess(None, tray) if tray else None

    # Booths

    def list_booths(self) -> list[Booth]:
        """Return the booths in the order in which they were added."""
        return list(map(self._describe_booth, self._record.booths))

    def add_booth(self, name: str) -> Booth:
        """Add a vacant booth called `name`, and return it."""
        name = " ".join(name.split())
        if not 0 < len(name) <= MAX_BOOTH_NAME_LENGTH or not name.isprintable():
            message = f"A booth's name must have 1 to {MAX_BOOTH_NAME_LENGTH} printable characters."
            raise InvalidInputError(message, "invalid_booth_name", limit=MAX_BOOTH_NAME_LENGTH)
        with self._write_lock:
            booths = self._record.booths
            if any(normalize_name(booth.name) == normalize_name(name) for booth in booths):
                raise ConflictError(f"There is already a booth '{name}'. Choose another name.", "booth_exists")
            if len(booths) >= MAX_BOOTH_COUNT:
                message = f"A study can have {MAX_BOOTH_COUNT} booths. Remove one first."
                raise LimitExceededError(message, "too_many_booths", limit=MAX_BOOTH_COUNT)
            booth = BoothRecord(secrets.token_hex(12), name)
            self._store_booths([*booths, booth])
        return self._describe_booth(booth)

    def remove_booth(self, name: str) -> None:
        """Remove the booth `name`. Its code is void, and its tablet is signed out."""
        with self._write_lock:
            removed = self._get_booth(name)
            self._store_booths(booth for booth in self._record.booths if booth != removed)

    def assign_booth(self, name: str, plan_id: str, tray_number: int) -> None:
        """Make the booth `name` show the tray `tray_number` of the open plan `plan_id`, and vacate any that did."""
        plan = self._get_open_plan(plan_id)
        tray = next((tray for tray in plan.trays if tray.number == tray_number), None)
        if tray is None:
            raise NotFoundError(f"{plan.label}: has no tray {tray_number}.", "unknown_tray", tray=tray_number)
        self._set_booth_tray(name, _get_tray_id(plan, tray))

    def release_booth(self, name: str) -> None:
        """Vacate the booth `name`. Its tablet stays signed in."""
        self._set_booth_tray(name, "")

    def _set_booth_tray(self, name: str, tray_id: str) -> None:
        with self._write_lock:
            target = self._get_booth(name)
            self._store_booths(
                booth._replace(tray_id=tray_id if booth == target else "")
                if booth == target or booth.tray_id == tray_id
                else booth
                for booth in self._record.booths
            )

    def _get_booth(self, name: str) -> BoothRecord:
        for booth in self._record.booths:
            if normalize_name(booth.name) == normalize_name(name):
                return booth
        raise NotFoundError(f"There is no booth '{name}'.", "unknown_booth", booth=name)

    def _describe_booth(self, booth: BoothRecord) -> Booth:
        return Booth(booth.name, self._derive_code(booth.id), self._find_open_tray(booth.tray_id))

    def _store_booths(self, booths: Iterable[BoothRecord]) -> None:
        record = replace(self._record, booths=list(booths))
        write_access_record(self._directory, record)
        self._record, self._is_stored = record, True

    # Trays

    def _get_open_plan(self, plan_id: str) -> Plan:
        for progress in self._sessions.list_progress().plans:
            if progress.plan.id == plan_id:
                return progress.plan
        raise NotFoundError(f"No open plan has the id '{plan_id}'. It may have been closed.", "unknown_plan")

    def _get_tray_index(self) -> dict[str, tuple[str, int]]:
        """Return the plan id and the number of every tray in the study, by tray id."""
        study = self._sessions.get_study()
        indexed_study, index = self._tray_index
        if study is not indexed_study:
            plans = study.plans_by_directory.values()
            index = {_get_tray_id(plan, tray): (plan.id, tray.number) for plan in plans for tray in plan.trays}
            self._tray_index = study, index
        return index

    def _find_open_tray(self, tray_id: str) -> OpenTray | None:
        location = self._get_tray_index().get(tray_id)
        if location is None or (progress := self._sessions.get_tray_progress(*location)) is None:
            return None
        return OpenTray(*location, progress.panellist, progress.odorant)

    def _find_recent_tray(self, subject: str, tray_id: str) -> OpenTray | None:
        """Return the tray `tray_id` if it is open, or still exists and was open to `subject` in the grace period."""
        now = self._clock()
        if tray := self._find_open_tray(tray_id):
            self._recent_trays[subject, tray_id] = tray, now
            return tray
        tray, last_open_time = self._recent_trays.get((subject, tray_id), (None, now))
        if now - last_open_time < GRACE_PERIOD_SECONDS and tray_id in self._get_tray_index():
            return tray
        self._recent_trays.pop((subject, tray_id), None)
        return None

    # Keyed hashes

    def _sign_subject(self, purpose: str, subject: str) -> bytes:
        return hmac.digest(self._record.secret.encode(), f"{purpose}:{subject}".encode(errors="replace"), "sha256")

    def _derive_code(self, subject: str) -> str:
        number, base = int.from_bytes(self._sign_subject("code", subject)), len(CODE_ALPHABET)
        code = "".join(CODE_ALPHABET[number // base**index % base] for index in range(CODE_LENGTH))
        return f"{code[: CODE_LENGTH // 2]}-{code[CODE_LENGTH // 2 :]}"

    def _derive_credential(self, subject: str) -> str:
        return f"{subject.encode(errors='replace').decode()}.{self._sign_subject('credential', subject).hex()}"


def _get_tray_id(plan: Plan, tray: Tray) -> str:
    """Return an identifier that is valid in a cookie. A walk-in who gets an erased tray's number gets another."""
    return f"{plan.id.encode().hex()}-{tray.number}-{tray.walk_in_number}"


def _normalize_code(code: str) -> bytes:
    return "".join(filter(str.isalnum, code)).upper().encode()
