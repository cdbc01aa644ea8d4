"""The columns of the threshold report's CSV files, which are also its JSON keys. docs/reports.md describes them.

Users' programs depend on these names and on their order.
"""

from collections.abc import Sequence

from planner.domain.panellist import Panellist
from planner.reporting.export import Record
from planner.text import normalize_name

# fmt: off
PANELLIST_COLUMNS = (
    "panellist", "cohort", "odorant", "unit", "definition", "sessions", "trials",
    "threshold", "lower", "upper", "range", "lower_range", "upper_range", "median", "mode", "log10_sd",
    "own_threshold", "own_lower", "own_upper", "own_range", "own_lower_range", "own_upper_range",
    "own_median", "own_mode", "own_log10_sd",
    "width", "width_lower", "width_upper",
    "lapse", "lapse_lower", "lapse_upper",
    "day_to_day_sd", "day_to_day_sd_lower", "day_to_day_sd_upper",
    "ml_threshold", "ml_width", "ml_status", "ml_range",
    "ml_fixed_threshold", "ml_fixed_width", "ml_fixed_status", "ml_fixed_range",
    "flags", "favoured_position", "first_date", "last_date", "limit", "verdict", "careless_chance", "off_days",
    "changed_session", "changed_date", "changed_chance",
    "earlier_threshold", "earlier_lower", "earlier_upper",
    "earlier_range", "earlier_lower_range", "earlier_upper_range",
    "day_session", "day_threshold", "day_lower", "day_upper", "day_range", "day_lower_range", "day_upper_range",
)
GROUP_COLUMNS = (
    "odorant", "unit", "definition", "people",
    "threshold", "lower", "upper", "range", "lower_range", "upper_range",
    "log10_sd", "log10_sd_is_lower_bound", "above", "below",
    "share_above", "share_above_lower", "share_above_upper",
    "kinds", "period", "first_date", "last_date",
    "carry_over", "carry_over_lower", "carry_over_upper", "carry_over_chance",
    "careless_share", "careless_share_lower", "careless_share_upper",
    "off_days", "warning",
)
# These follow `GROUP_COLUMNS` in the CSV file. In JSON they are the object "at", without the prefix.
AT_CONCENTRATION_COLUMNS = (
    "at_concentration", "at_range", "at_share", "at_share_lower", "at_share_upper",
    "at_odour_activity_value", "at_odour_activity_value_lower", "at_odour_activity_value_upper",
    "at_odour_activity_value_range", "at_odour_activity_value_lower_range", "at_odour_activity_value_upper_range",
)
PERCENTILE_COLUMNS = (
    "odorant", "unit", "definition", "percent",
    "threshold", "lower", "upper", "range", "lower_range", "upper_range",
)
ODOUR_ACTIVITY_COLUMNS = (
    "odour_activity_value", "odour_activity_value_lower", "odour_activity_value_upper",
    "odour_activity_value_range", "odour_activity_value_lower_range", "odour_activity_value_upper_range",
)
COMPONENT_COLUMNS = (
    "odorant", "unit", "definition", "share", "share_lower", "share_upper",
    "threshold", "lower", "upper", "range", "lower_range", "upper_range",
    *ODOUR_ACTIVITY_COLUMNS,
)
SESSION_COLUMNS = (
    "panellist", "odorant", "unit", "definition", "sitting", "cohort", "session", "date", "trials", "correct",
    "threshold", "lower", "upper", "range", "lower_range", "upper_range", "off_day",
)
TRIAL_COLUMNS = (
    "panellist", "cohort", "odorant", "session", "trial", "concentration", "unit", "protocol", "correct",
    "log10_concentration", "sitting", "target_position", "chosen_position", "date",
)
# fmt: on
# If a report covers a kit, these follow the other columns of its groups, panellists and sessions, and trials.
STEP_COLUMNS = ("step", "step_lower", "step_upper")
KIT_COLUMNS = (*STEP_COLUMNS, "staircase_score")
VISIT_COLUMNS = tuple(f"visit_{name}" for name in ("threshold", "lower", "upper", "range", *STEP_COLUMNS))
KIT_PANELLIST_COLUMNS = (*KIT_COLUMNS, *VISIT_COLUMNS)
KIT_TRIAL_COLUMNS = ("step", "staircase_score")


class ExtraPanelColumns:
    """The columns that the lab added to panel.csv, which the exports append to each panellist's rows.

    `export_names` maps each header to its exported name: prefixed with 'panel_' if it clashes with a built-in one.
    With `has_kit`, the `KIT_PANELLIST_COLUMNS` are built in too.
    """

    def __init__(self, members: Sequence[Panellist], has_kit: bool = False) -> None:
        self._cells_by_panellist = {member.panellist: dict(member.extra_cells) for member in members}
        headers = dict.fromkeys(header for cells in self._cells_by_panellist.values() for header in cells)
        built_in = [
            *PANELLIST_COLUMNS,
            *TRIAL_COLUMNS,
            *(KIT_PANELLIST_COLUMNS if has_kit else ()),
            "history",
            "by_session",
        ]
        reserved_names = set(map(normalize_name, built_in))
        used_names = reserved_names | set(map(normalize_name, headers))
        self.export_names: dict[str, str] = {}
        # A clashing header gets the prefix repeatedly, until it also differs from the lab's other headers.
        for header in headers:
            name = header
            while normalize_name(header) in reserved_names and normalize_name(name) in used_names:
                name = f"panel_{name}"
            used_names.add(normalize_name(name))
            self.export_names[header] = name

    def get_cells(self, panellist: str) -> Record:
        """Return the cells of `panellist` by exported name, with None for an empty one."""
        cells = self._cells_by_panellist.get(panellist, {})
        return {name: cells.get(header) or None for header, name in self.export_names.items()}
