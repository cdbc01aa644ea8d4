"""The location, reader and writer of a session's plan.json."""

import json
from pathlib import Path
from typing import Any

from planner.domain.plan import Plan
from planner.domain.preparation import Preparation
from planner.filesystem import sanitize_filename
from planner.storage.layout import SESSIONS_DIRECTORY
from planner.storage.migrations import RACK_PLAN_FORMAT_VERSION, TRAY_PLAN_FORMAT_VERSION, migrate_plan
from planner.storage.schema import dump_record, load_record, translate_parse_errors

PLAN_FILE = "plan.json"

# Keeps the whole path within Windows' limit of 260 characters.
_MAX_DIRECTORY_NAME_LENGTH = 40


def get_session_directory(
    study_directory: Path, cohort: str, odorant: str, session: int, replacement_count: int = 0
) -> Path:
    """Return the directory of the plan that follows `replacement_count` earlier plans for the same session.

    Each replacement has a new directory, so that it never overwrites an entry sheet that holds responses.
    """
    cohort_name = sanitize_filename(cohort, _MAX_DIRECTORY_NAME_LENGTH)
    odorant_name = sanitize_filename(odorant, _MAX_DIRECTORY_NAME_LENGTH)
    session_name = f"session-{session}" + (f"-v{replacement_count + 1}" if replacement_count else "")
    return study_directory / SESSIONS_DIRECTORY / cohort_name / odorant_name / session_name


def serialize_plan(plan: Plan) -> bytes:
    """Return the content of the plan.json for `plan`, in the oldest format that can hold it."""
    json_object: dict[str, Any] = {"format": RACK_PLAN_FORMAT_VERSION, **dump_record(plan)}
    if not plan.has_rack:
        json_object["format"] = TRAY_PLAN_FORMAT_VERSION
        del json_object["rack"], json_object["rack_trials"]
    # planner 0.2 rejects keys that it does not declare, so this one is omitted at its default.
    if plan.bench.pause_seconds == Preparation.pause_seconds:
        del json_object["bench"]["pause_seconds"]
    return json.dumps(json_object, ensure_ascii=False, allow_nan=False).encode("utf-8") + b"\n"


def parse_plan(path: Path, data: bytes) -> Plan:
    """Return the plan in `data`, the content of the plan.json at `path`, migrated to the current format."""
    remedy = "Restore it from a backup, or delete this one file to give that plan up."
    with translate_parse_errors(path, "damaged_plan", remedy):
        return load_record(Plan, migrate_plan(path, json.loads(data)))
