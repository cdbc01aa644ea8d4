"""Upgrades of the JSON that earlier versions stored, applied in memory before validation.

A new optional key needs only a default in its record. It needs a migration if its value in older files depends on
other keys. Any other change also needs a higher format version, and a frozen study under tests/fixtures.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from planner.domain.preparation import UNNAMED_SOLVENT
from planner.storage.schema import create_newer_version_error

JsonObject = dict[str, Any]

TRAY_PLAN_FORMAT_VERSION = 1
# The trays of a plan with a rack are empty, which a reader of format 1 would misinterpret.
RACK_PLAN_FORMAT_VERSION = 2


def migrate_plan(path: Path, stored_plan: JsonObject) -> JsonObject:
    """Return `stored_plan`, the content of the plan.json at `path`, in the current format and without "format"."""
    format_version = stored_plan["format"]
    if format_version > RACK_PLAN_FORMAT_VERSION:
        raise create_newer_version_error(path)
    plan = {key: value for key, value in stored_plan.items() if key != "format"}
    for last_format_version, migrate in _PLAN_MIGRATIONS:
        if format_version <= last_format_version:
            plan = migrate(plan)
    return plan


def _add_solvent(plan: JsonObject) -> JsonObject:
    """Return `plan` with bench.solvent, which planner 0.1 did not record. Every stock is assumed to have a solvent."""
    return plan | {"bench": {"solvent": UNNAMED_SOLVENT if plan["stock"] else None} | plan["bench"]}


# Oldest first, each with the last format that can need it. A migration leaves a plan that does not need it unchanged.
_PLAN_MIGRATIONS: tuple[tuple[int, Callable[[JsonObject], JsonObject]], ...] = ((1, _add_solvent),)
