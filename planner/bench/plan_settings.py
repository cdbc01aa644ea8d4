"""The settings that a plan records when it is issued, and detection of later changes to them."""

from collections import Counter
from dataclasses import replace
from zlib import crc32

from planner.bench.legacy_plans import complete_preparation
from planner.bench.stock import choose_default_stock
from planner.config.settings import Settings
from planner.config.stock_density import describe_stock, get_densities, get_pipetted_stock, is_stock_by_weight
from planner.domain.plan import Plan
from planner.domain.preparation import UNNAMED_SOLVENT, NeatCompound, Preparation, StockByWeight
from planner.errors import InvalidInputError, UserError
from planner.formatting import format_concentration
from planner.text import normalize_name

# The results of `find_changed_settings` that mean that the available concentrations have changed.
LADDER_SETTINGS = frozenset({"the ladder", "astm_series"})


def build_preparation(settings: Settings, odorant_name: str) -> Preparation:
    """Return the bench settings that apply to `odorant_name`, with the odorant's overrides."""
    bench, odorant = settings.bench, settings.odorants[odorant_name]
    diluent, solvent = odorant.diluent or bench.diluent, odorant.solvent or UNNAMED_SOLVENT
    neat = NeatCompound(odorant.purity, odorant.density, odorant.molar_mass) if odorant.purity else None
    has_solvent = (odorant.stock or neat) and normalize_name(solvent) != normalize_name(diluent)
    stock_density, diluent_density = get_densities(settings, odorant_name)
    stock_by_weight = None
    if is_stock_by_weight(odorant) and stock_density:
        stock_by_weight = StockByWeight(describe_stock(odorant), stock_density)
    return Preparation(
        glass_ml=odorant.glass_ml or bench.glass_ml,
        spare_percent=bench.spare_percent,
        min_pipette_ml=bench.min_pipette_ml,
        diluent=diluent,
        solvent=solvent if has_solvent else None,
        route=odorant.route,
        flasks_ml=tuple(bench.flasks_ml),
        neat=neat,
        labels=bench.labels,
        ballot={key: text for key, text in vars(bench.ballot).items() if text},
        stock_by_weight=stock_by_weight,
        diluent_density=diluent_density,
        pause_seconds=settings.get_session_rules(odorant_name).pause_seconds,
    )


def get_stock_concentration(settings: Settings, odorant_name: str) -> float | None:
    """Return the concentration by volume of the stock of `odorant_name`, in the odorant's unit.

    If the settings give only the neat compound, this is the stock to make from it. If they give neither, it is None.
    """
    odorant, preparation = settings.odorants[odorant_name], build_preparation(settings, odorant_name)
    if odorant.stock is None and preparation.neat:
        return choose_default_stock(odorant.highest, odorant.unit, preparation.neat, bool(preparation.solvent))
    stock = get_pipetted_stock(settings, odorant_name)
    if stock is not None and stock < odorant.highest:
        raise InvalidInputError(
            f"By volume, the stock of {odorant_name} ({describe_stock(odorant)}) gives at most "
            f"{format_concentration(stock)} {odorant.unit}, which is below highest "
            f"({format_concentration(odorant.highest)}). In study.yaml, lower 'highest' or give a stronger 'stock'.",
            "stock_below_highest",
            odorant=odorant_name,
            stock=stock,
            highest=odorant.highest,
        )
    return stock


def compute_design_checksums(settings: Settings, odorant_name: str) -> dict[str, int]:
    """Return a checksum of each setting that determines the blocks of `odorant_name`, by its name in messages.

    Plans store the result, so the keys and the `repr` of each value are part of the file format.
    """
    session_settings, odorant = settings.get_session_rules(odorant_name), settings.odorants[odorant_name]
    if session_settings.blocks == "astm":
        return {}
    values: dict[str, object] = {
        "the ladder": [float(value) for value in odorant.ladder or odorant.ends],
        "prior": odorant.prior,
        "family": settings.family,
        "pooling": settings.pooling,
        "goal": session_settings.goal,
    }
    if session_settings.blocks == "live":
        values |= {"solutions": session_settings.solutions, "rack_sets": settings.bench.rack_sets}
    else:
        values["solutions or max_repeats"] = odorant.ladder and session_settings.get_block_limits(len(odorant.ladder))
    return {key: crc32(repr(value).encode()) for key, value in values.items()}


def refresh_print_settings(plan: Plan, settings: Settings) -> Plan:
    """Return the open `plan` with the label sheet and ballot text of `settings`, which do not affect its glasses."""
    current = build_preparation(settings, plan.odorant)
    preparation = replace(complete_preparation(plan, settings), pause_seconds=current.pause_seconds)
    return replace(plan, bench=replace(preparation, labels=current.labels, ballot=current.ballot))


def find_changed_settings(plan: Plan, settings: Settings) -> list[str]:
    """Return the names, for use in a message, of the `settings` that have changed since `plan` was issued."""
    session_settings, odorant = settings.get_session_rules(plan.odorant), settings.odorants[plan.odorant]
    current, tray = build_preparation(settings, plan.odorant), plan.trays[0]
    is_changed = {
        "protocol": plan.protocol != settings.protocol,
        "kit": bool(odorant.kit),
        "blocks": plan.block_method != session_settings.blocks,
        "trials": plan.trial_count != session_settings.trials,
        "unit": plan.unit != odorant.unit,
        "stock": _has_stock_changed(plan, settings),
        "the neat compound": plan.bench.neat != current.neat,
        "glasses": not plan.has_rack and bool(tray.glass_set) != (settings.bench.glasses == "reused"),
        "glass_ml": plan.bench.glass_ml != current.glass_ml,
        "spare_percent": plan.bench.spare_percent != current.spare_percent,
        "min_pipette_ml": plan.bench.min_pipette_ml != current.min_pipette_ml,
        "flasks_ml": plan.bench.flasks_ml != current.flasks_ml,
        "diluent": plan.bench.diluent != current.diluent,
        "solvent": plan.bench.solvent != current.solvent,
        "route": plan.bench.route != current.route,
    }
    if plan.block_method == session_settings.blocks:
        if plan.block_method == "astm":
            is_changed["astm_series"] = tray.block != list(odorant.compute_astm_series(len(tray.block)))
        elif plan.design_checksums:
            checksums = compute_design_checksums(settings, plan.odorant)
            is_changed |= {
                name: checksums.get(name, stored) != stored for name, stored in plan.design_checksums.items()
            }
        else:
            is_changed |= _infer_changes_from_blocks(plan, settings)
    return [name for name in is_changed if is_changed[name]]


def is_stock_density_ignored(plan: Plan, settings: Settings) -> bool:
    """Return whether the recipe of `plan` pipettes the configured stock by weight without allowing for its density."""
    odorant, densities = settings.odorants[plan.odorant], get_densities(settings, plan.odorant)
    is_same_stock = bool(plan.stock) and (plan.stock, plan.unit) == (odorant.stock, odorant.unit)
    return is_same_stock and plan.bench.stock_by_weight is None and densities.stock != densities.diluent


def _has_stock_changed(plan: Plan, settings: Settings) -> bool:
    # An ignored density is reported separately.
    if is_stock_density_ignored(plan, settings):
        return False
    try:
        return plan.stock != get_stock_concentration(settings, plan.odorant)
    except UserError:
        return True


def _infer_changes_from_blocks(plan: Plan, settings: Settings) -> dict[str, bool]:
    """Return, by setting, whether the blocks of `plan` violate it. This is for plans that have no checksums."""
    odorant, concentrations = settings.odorants[plan.odorant], plan.concentrations
    if odorant.ladder is None:
        return {"the ladder": not odorant.lowest <= concentrations[0] <= concentrations[-1] <= odorant.highest}
    max_solutions, max_repeats = settings.session.get_block_limits(len(odorant.ladder))
    return {
        "the ladder": not set(concentrations) <= set(odorant.ladder),
        "solutions": len(concentrations) > max_solutions,
        "max_repeats": any(max(Counter(tray.block).values()) > max_repeats for tray in plan.trays),
    }
