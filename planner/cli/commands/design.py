"""`planner design`: plan the next session, and write its bench pack."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli.options import CURRENT_DIRECTORY, JsonOption, OdorantOption, StudyOption
from planner.cli.output import print_json
from planner.formatting import format_concentration, format_count, format_list
from planner.hints import format_action
from planner.reporting.console import print_lines, print_table, show_progress
from planner.reporting.display_paths import get_display_path

if TYPE_CHECKING:
    from planner.services.issue_plan.service import IssueResult

_MAX_TABLE_ROWS = 40


def run_command(
    study: StudyOption = CURRENT_DIRECTORY,
    cohort: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this cohort; repeat to plan several under one recipe."),
    ] = None,
    odorant: OdorantOption = None,
    panellist: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A tray for this person, in the open plan if there is one; repeat for each."),
    ] = None,
    make_up: Annotated[
        bool, typer.Option("--make-up", help="Give these people a session of their own, even if a plan is open.")
    ] = False,
    session: Annotated[int | None, typer.Option(metavar="N", min=1, help="The plan of this session.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Plan the open session anew, with new solutions and codes.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Plan the next session and write its bench pack.

    Until its answers are ingested, running this again gives the same plan. With `blocks: live`, the pack is for one
    shared rack of sniff bottles. An odorant with a kit needs no plan.

    \b
    Examples:
      planner design
      planner design --cohort B --odorant guaiacol
      planner design --cohort A --cohort B     (one recipe for both)
      planner design --panellist P11           (a walk-in; with no plan open, a make-up)
    """
    from planner.services.issue_plan.service import issue_plan

    with show_progress("Planning"):
        result = issue_plan(
            study,
            cohort=cohort,
            odorant=odorant,
            panellists=panellist or (),
            session=session,
            replace=replace,
            make_up=make_up,
        )
    if as_json:
        print_json(_build_json(result))
    else:
        (_print_rack if result.pack.has_rack else _print_trays)(result)
        _print_instructions(result)


def _build_json(result: IssueResult) -> dict[str, object]:
    plan, pack = result.plan, result.pack
    block_trays = [tray for tray in pack.trays if tray.block]
    return {
        "odorant": plan.odorant,
        "cohort": plan.cohort,
        "session": plan.session,
        "unit": plan.unit,
        "protocol": plan.protocol,
        "plan": plan.id,
        "reprint": result.is_reprint,
        "walk_in": bool(pack.walk_in),
        "make_up": bool(plan.is_make_up),
        "plans": [
            {"cohort": cohort_plan.cohort, "session": cohort_plan.session, "plan": cohort_plan.id}
            for cohort_plan in pack.plans
        ],
        "solutions": pack.concentrations,
        "blocks": {tray.panellist: tray.block for tray in block_trays},
        "expected_loss": {tray.panellist: tray.expected_loss for tray in block_trays},
        "expected_log10_sd": {tray.panellist: tray.expected_log10_sd for tray in block_trays},
        "mode": "rack" if pack.has_rack else "trays",
        "trials": plan.trial_count,
        "trays": {tray.panellist: tray.number for tray in pack.trays},
        "rack": [{"set": rack_set.number, "concentration": rack_set.concentration} for rack_set in pack.rack_sets],
        "recipe": _build_recipe_json(result),
        "advice": result.advice,
        "notes": result.notes,
        "warnings": result.warnings,
        "files": result.files,
    }


def _build_recipe_json(result: IssueResult) -> dict[str, object]:
    from planner.storage.schema import dump_record

    weighing_record = None
    if weighing := result.weighing:
        weighing_record = {
            "name": weighing.name,
            "concentration": weighing.concentration,
            "mg": weighing.mg,
            "ml": weighing.ml,
            "flask_ml": weighing.flask_ml,
            "flasks": weighing.flasks,
            "steps": [dump_record(step) for step in weighing.steps],
        }
    return {
        **dump_record(result.recipe),
        "diluent": result.plan.bench.diluent,
        "solvent": result.plan.bench.solvent,
        "warning": result.solvent_warning,
        "neat": weighing_record,
    }


def _print_trays(result: IssueResult) -> None:
    """Print a heading, and a table of each tray's concentrations and expected uncertainty."""
    plan, pack, trays = result.plan, result.pack, result.pack.trays
    if pack.walk_in:
        plan_kind = "walk-in trays" if len(trays) > 1 else "walk-in tray"
    else:
        plan_kind = "make-up plan" if plan.is_make_up else "plan"
    labels = {concentration: format_concentration(concentration) for concentration in pack.concentrations}
    print_lines(
        f"{'Reprint of the' if result.is_reprint else 'New'} {plan_kind} for {pack.label}: "
        f"{format_count(len(trays), 'panellist')}, {format_count(len(labels), 'solution')}.",
        "",
    )
    rows = [
        (
            tray.number,
            tray.panellist,
            " ".join(labels[concentration] for concentration in tray.block),
            _format_uncertainty(tray.expected_log10_sd),
        )
        for tray in trays[:_MAX_TABLE_ROWS]
    ]
    print_table(["Tray", "Panellist", f"Concentrations ({plan.unit})", "Uncertainty"], rows, right_aligned=[0, 3])
    if len(trays) > _MAX_TABLE_ROWS:
        print_lines(f"... and {len(trays) - _MAX_TABLE_ROWS:,} more, in {result.files['plan'].name}.")
    print_lines(
        "",
        "Uncertainty: after this session, the true threshold may still be this many times",
        "higher or lower than its estimate (95% interval).",
    )


def _print_rack(result: IssueResult) -> None:
    """Print a heading, the panellists, and a table of the number of sets at each concentration."""
    plan, pack, rack_sets = result.plan, result.pack, result.pack.rack_sets
    plan_kind = "walk-in" if pack.walk_in else "make-up rack" if plan.is_make_up else "rack"
    counts = [format_count(len(pack.trays), "panellist")]
    if rack_sets:
        counts += [
            format_count(len(rack_sets), "more set" if pack.walk_in else "set"),
            format_count(sum(len(rack_set.codes) for rack_set in rack_sets), "bottle"),
            format_count(len(pack.concentrations), "solution"),
        ]
    print_lines(
        f"{'Reprint of the' if result.is_reprint else 'New'} {plan_kind} for {pack.label}: {', '.join(counts)}.",
        f"{format_count(plan.trial_count, 'trial')} each for: "
        f"{format_list([tray.panellist for tray in pack.trays], _MAX_TABLE_ROWS)}.",
    )
    if rack_sets:
        set_counts = sorted(Counter(rack_set.concentration for rack_set in rack_sets).items())
        rows = [(format_concentration(value), count) for value, count in set_counts[:_MAX_TABLE_ROWS]]
        print_lines("")
        print_table([f"Concentration ({plan.unit})", "Sets"], rows, right_aligned=[0, 1])
        if len(set_counts) > _MAX_TABLE_ROWS:
            print_lines(f"... and {len(set_counts) - _MAX_TABLE_ROWS:,} more, in {result.files['plan'].name}.")


def _print_instructions(result: IssueResult) -> None:
    """Print the advice and warnings, the pack's files, and the next command."""
    lines = [*result.advice, *([result.solvent_warning] if result.solvent_warning else []), *result.notes]
    lines += (f"\nWarning: {warning}" for warning in result.warnings)
    if files := [file for file in result.list_files() if file.role != "plan"]:
        lines += ["", f"In {get_display_path(result.pack.directory)}:"]
        lines += (f"  {file.path.name:<13} {file.description}" for file in files)
    if result.pack.has_rack:
        instruction = "print the panellists' cards from the console. If the server is not running yet, run"
        command = format_action("serve", lan=True, study=result.study_directory)
    else:
        instruction = "type the circled codes and the date into the entry sheet, save it, and run"
        command = format_action("ingest", get_display_path(result.files["entry_xlsx"]), study=result.study_directory)
    print_lines(*lines, "", f"Next: {instruction}", f"  {command}")


def _format_uncertainty(log10_sd: float | None) -> str:
    """Return the half-width of a normal 95% interval as a factor, `10 ** (1.96 * log10_sd)`, capped at 1e30."""
    if log10_sd is None:
        return ""
    return format_concentration(10 ** min(1.96 * log10_sd, 30), 2) + "-fold"
