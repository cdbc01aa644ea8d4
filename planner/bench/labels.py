"""Glass labels, and the geometry of label sheets. Lengths are in millimetres."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from planner.bench.codes import get_glass_set_codes
from planner.bench.pack_layout import Pack
from planner.bench.pouring import Glass


class LabelSheet(NamedTuple):
    """A grid of labels, offset by `left` and `top`. Rows are contiguous. `paper` is a CSS page size."""

    name: str
    paper: str
    columns: int
    rows: int
    left: float
    top: float
    width: float
    height: float
    column_pitch: float


# The Avery dimensions are from gLabels' templates. The plain grid fits both A4 and Letter.
LABEL_SHEETS = {
    "plain": LabelSheet("plain paper", "auto", 6, 19, 15, 16, 30, 13, 30),
    "L7651": LabelSheet("Avery L7651 (A4)", "A4", 5, 13, 4.7, 10.9, 38.1, 21.2, 40.6),
    "5167": LabelSheet("Avery 5167 (Letter)", "letter", 4, 20, 7.144, 12.7, 44.45, 12.7, 52.388),
}


class Label(NamedTuple):
    """A glass's label; or, if `code` is None, that of a `container`: "flask", or "rack" for a set's number."""

    code: int | None
    text: str
    plan_id: str
    container: str = "flask"


def iter_labels(
    pack: Pack, pour_list: Mapping[float, Sequence[Glass]], solution_names: Mapping[float, str]
) -> Iterator[Label]:
    """Yield the labels of `pack` in the order of `pour_list`, or set by set for reused glasses.

    `solution_names` are by concentration, and appear only on flask labels: a glass's label never reveals its content.
    """
    if pack.trays[0].glass_set:
        for tray in pack.trays:
            for code in get_glass_set_codes(tray.glass_set, sum(map(len, tray.codes))):
                yield Label(code, f"set {tray.glass_set}", "")
        return
    plan_id_by_tray = {tray.number: plan.id for plan in pack.plans for tray in plan.trays}
    for concentration, glasses in pour_list.items():
        yield Label(None, solution_names[concentration], pack.plans[0].id)
        for glass in glasses:
            if pack.has_rack:
                yield Label(glass.code, f"set {glass.tray}", pack.plans[0].rack_id)
            else:
                yield Label(glass.code, f"tray {glass.tray}, trial {glass.trial}", plan_id_by_tray[glass.tray])
    for rack_set in pack.rack_sets:
        yield Label(None, str(rack_set.number), pack.plans[0].rack_id, "rack")
