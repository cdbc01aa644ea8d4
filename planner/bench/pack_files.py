"""Rendering the files of a pack.

The answer key is in plan.csv, in bench.html and in the order of labels.html. Ballots and entry sheets do not reveal it.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from planner.bench.ballots import get_ballot_text
from planner.bench.entry_sheets import render_entry_csv, render_entry_xlsx
from planner.bench.labels import LABEL_SHEETS, iter_labels
from planner.bench.legacy_plans import get_plan_recipe
from planner.bench.pack_layout import GENERATED_FILE_NAMES, PACK_FILE_NAMES, Pack, list_packs
from planner.bench.pouring import BLANK, build_pour_list, iter_glasses
from planner.bench.recipe import get_solution_names
from planner.bench.stock import Weighing, compute_weighing
from planner.config.stock_units import get_basis
from planner.domain import units
from planner.domain.plan import Plan
from planner.domain.preparation import UNNAMED_SOLVENT, Recipe
from planner.filesystem import FileWrites
from planner.formatting import format_concentration
from planner.tabular.csv_format import serialize_csv
from planner.templating import render_template

# The solvent fraction from which a warning is given: 0.5% of ethanol can be smelled.
_SOLVENT_WARNING_FRACTION = 0.005


def get_pack_recipe(pack: Pack) -> Recipe:
    """Return the recipe of `pack`. That of a walk-in pack makes only what the existing flasks cannot supply."""
    plan = pack.complete_plans[0]
    return plan.walk_in_recipes[pack.walk_in - 1] if pack.walk_in else get_plan_recipe(plan)


def compute_pack_weighing(pack: Pack) -> Weighing | None:
    """Return how to make the stock of `pack`; None for a walk-in pack, or if its plan has no neat compound."""
    plan, recipe = pack.plans[0], get_pack_recipe(pack)
    if plan.bench.neat is None or pack.walk_in:
        return None
    return compute_weighing(recipe.stock, recipe.stock_ml, plan.unit, plan.bench.neat, plan.bench)


def _format_percentage(fraction: float) -> str:
    """Return `fraction` as a percentage with three significant digits."""
    return f"{format_concentration(100 * fraction, 3)}%"


def _format_with_digit_groups(value: float, digit_count: int = 6) -> str:
    """Return the concentration `value` with spaces between thousands, from 10 000 upwards."""
    text = format_concentration(value, digit_count)
    return re.sub(r"(?<=\d)(?=(\d{3})+(\.|$))", "\N{NO-BREAK SPACE}", text) if value >= 1e4 else text


def get_solvent_warning(pack: Pack) -> str | None:
    """Return a warning, with its remedy, if the glasses of the main `pack` hold a perceptible fraction of solvent."""
    recipe, preparation = get_plan_recipe(pack.complete_plans[0]), pack.plans[0].bench
    if recipe.solvent_fraction < _SOLVENT_WARNING_FRACTION or pack.walk_in:
        return None
    # The last step is the highest concentration, whose stock alone brings concentration / stock of solvent.
    is_limited_by_stock = recipe.solvent_fraction <= 1.001 * recipe.steps[-1].concentration / recipe.stock
    remedy = "A stronger stock" if is_limited_by_stock else "A finer pipette (min_pipette_ml), or larger flasks,"
    percentage = _format_percentage(recipe.solvent_fraction)
    warning = f"{percentage} of {preparation.solvent} may mask the odorant. {remedy} would need less."
    if preparation.solvent == UNNAMED_SOLVENT:
        warning += (
            f" If the stock is dissolved in {preparation.diluent}, give the odorant `solvent: {preparation.diluent}`."
        )
    return warning


def render_key_csv(pack: Pack) -> bytes:
    """Return the answer key of `pack` as CSV. A triangle test adds its order, with A for odorant and B for blank."""
    trays = pack.poured_trays
    positions = range(1, len(trays[0].codes[0]) + 1)
    header = ["set"] if pack.has_rack else ["panellist", "trial"]
    header += ["concentration", *(f"code_{position}" for position in positions), "target"]
    rows: list[list[object]] = [
        [
            *([tray.number] if pack.has_rack else [tray.panellist, trial]),
            tray.block[trial - 1],
            *codes,
            codes[tray.target_positions[trial - 1] - 1],
        ]
        for tray in trays
        for trial, codes in enumerate(tray.codes, 1)
    ]
    if pack.plans[0].protocol == "triangle":
        header.append("order")
        letters = "".join("A" if glass.concentration else "B" for glass in iter_glasses(trays))
        for index, row in enumerate(rows):
            row.append(letters[3 * index : 3 * index + 3])
    return serialize_csv(header, rows)


def _format_in_label_unit(stock: float, unit: str) -> str | None:
    """Return the concentration `stock` in the unit that its bottle probably bears; None if that is `unit`."""
    for label_unit in ("mg/mL", "mg/L", "µg/L"):
        if (factor := units.get_conversion_factor(unit, label_unit)) and stock * factor >= 0.1:
            return None if factor == 1 else f"{format_concentration(stock * factor)} {label_unit}"
    return None


def render_generated_files(pack: Pack) -> dict[str, bytes]:
    """Return the content of each of the `GENERATED_FILE_NAMES` that `pack` has."""
    if not pack.files:
        return {}
    plan, pour_list, recipe = pack.plans[0], build_pour_list(pack.poured_trays), get_pack_recipe(pack)
    solution_names = {BLANK: "Blank"} | get_solution_names(get_plan_recipe(pack.complete_plans[0]))
    basis = get_basis(plan.unit)
    bench_page = render_template(
        "bench",
        "bench_rack.html" if pack.has_rack else "bench_trays.html",
        pack=pack,
        plan=plan,
        recipe=recipe,
        weighing=compute_pack_weighing(pack),
        solvent_percentage=_format_percentage(recipe.solvent_fraction),
        stock_in_label_unit=_format_in_label_unit(recipe.stock, plan.unit),
        is_unit_per_litre=basis is not None and basis.per == "L",
        # A unit such as ppb does not say whether it is per litre or per kilogram.
        is_unit_ambiguous=basis is not None and not basis.per,
        warning=get_solvent_warning(pack),
        format_grouped=_format_with_digit_groups,
        pour_list=pour_list,
        solution_names=solution_names,
        odorant_glasses={
            (glass.tray, glass.trial, glass.position) for value in pack.concentrations for glass in pour_list[value]
        },
    )
    sheet = LABEL_SHEETS[plan.bench.labels]
    contents = {
        PACK_FILE_NAMES["plan"]: render_key_csv(pack),
        PACK_FILE_NAMES["bench"]: bench_page,
        PACK_FILE_NAMES["labels"]: render_template(
            "bench", "labels.html", pack=pack, sheet=sheet, labels=list(iter_labels(pack, pour_list, solution_names))
        ),
    }
    if "ballots" in pack.files:
        ballots = render_template("bench", "ballots.html", pack=pack, text=get_ballot_text(plan))
        contents[PACK_FILE_NAMES["ballots"]] = ballots
    return contents


def build_pack_writes(pack: Pack, separator: str, is_open: bool = True) -> FileWrites:
    """Return the writes that complete `pack` on disk. `separator` is that of entry.csv.

    An existing entry sheet is never overwritten. Other existing files are updated only if the plan `is_open`;
    afterwards they are the record of what was served.
    """
    writes: FileWrites = {
        path: content
        for name, content in render_generated_files(pack).items()
        if not (path := pack.directory / name).exists() or (is_open and path.read_bytes() != content)
    }
    if pack.has_rack:
        return writes
    renderers: dict[Path, Callable[..., bytes]] = {
        pack.files["entry"]: partial(render_entry_csv, separator=separator),
        pack.files["entry_xlsx"]: render_entry_xlsx,
    }
    return writes | {path: render(*pack.plans) for path, render in renderers.items() if not path.exists()}


def build_regeneration_writes(before: Mapping[Path, Plan], after: Mapping[Path, Plan]) -> FileWrites:
    """Return the new content of each existing generated file whose plans differ between `before` and `after`.

    Both map directories to plans. The content is None, a deletion, if its pack has no trays left.
    """
    new_packs = {pack.directory: pack for pack in list_packs(after)}
    writes: FileWrites = {}
    for old_pack in list_packs(before):
        new_pack = new_packs.get(old_pack.directory)
        if new_pack is None or (new_pack.plans, new_pack.rack_sets) != (old_pack.plans, old_pack.rack_sets):
            contents = render_generated_files(new_pack) if new_pack else {}
            writes |= {
                path: contents.get(name)
                for name in GENERATED_FILE_NAMES
                if (path := old_pack.directory / name).exists()
            }
    return writes
