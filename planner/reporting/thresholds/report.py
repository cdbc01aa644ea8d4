"""The interface of the threshold report: its document, its JSON object and its files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from planner.analysis.thresholds.odorant import OdorantResult
from planner.analysis.thresholds.result import ThresholdAnalysis
from planner.analysis.thresholds.withheld import WithheldSelection
from planner.reporting.document import Document
from planner.reporting.export import (
    Record,
    ReportFile,
    format_file_suffix,
    serialize_figure,
    serialize_records,
    write_report_files,
)
from planner.reporting.html_renderer import render_page
from planner.reporting.thresholds import columns, kit_steps, panellist_text, population_text, records
from planner.reporting.thresholds.columns import ExtraPanelColumns
from planner.reporting.thresholds.layout import OdorantFigures, compose_document
from planner.reporting.thresholds.methods import describe_methods
from planner.storage.repository import Study
from planner.tabular.csv_format import serialize_csv


def build_document(analysis: ThresholdAnalysis, with_ml_fits: bool = False) -> Document:
    """Return the report on `analysis`. With `with_ml_fits`, the terminal also shows maximum-likelihood thresholds."""
    return compose_document(analysis, list(map(OdorantFigures, analysis.results)), with_ml_fits)


def build_json(analysis: ThresholdAnalysis, files: Mapping[str, Path], write_notes: Sequence[str]) -> Record:
    """Return the JSON object for `analysis`, listing the written `files` and any `write_notes` on writing them.

    If a panellist was requested, it has only that panellist's records, each with their sessions.
    """
    panellists = _build_panellist_records(analysis, ExtraPanelColumns(analysis.study.members, analysis.has_kit))
    if analysis.panellist:
        details: dict[object, Record] = {
            result.name: {
                "history": records.build_history_records(result),
                "by_session": records.build_session_records(result),
            }
            for result in analysis.results
        }
        panellists = [
            record | details.get(record["odorant"], {"history": [], "by_session": []})
            for record in panellists
            if record["panellist"] == analysis.panellist
        ]
    groups = [_build_group_object(analysis.study, result) for result in analysis.results]
    groups += map(_build_withheld_group_object, analysis.withheld)
    notes = [*analysis.notes, *write_notes]
    for selection in analysis.selections:
        notes += panellist_text.describe_undated_sessions(selection)
    return {"panellists": panellists, "groups": groups, "notes": notes, "files": files}


def write_report(analysis: ThresholdAnalysis) -> dict[str, Path]:
    """Write the page, the CSV files and the SVG figures of `analysis` into its study. Return their paths by key."""
    figures = list(map(OdorantFigures, analysis.results))
    page = render_page(compose_document(analysis, figures, with_ml_fits=False))
    files = {"html": ReportFile("thresholds.html", page), **_build_csv_files(analysis)}
    for odorant_figures in figures:
        name = odorant_figures.result.name
        # If one odorant was requested, the suffix already names it.
        prefix = "figure" if analysis.odorant else f"figure-{name}"
        for kind, figure in odorant_figures.by_kind.items():
            files[f"{name}_{kind}_svg"] = ReportFile(f"{prefix}-{kind}.svg", serialize_figure(figure))
    labels = [analysis.period.file_label, _format_definition_label(analysis.detection_probability)]
    suffix = format_file_suffix(analysis.odorant, analysis.cohort, "-".join(filter(None, labels)))
    return write_report_files(analysis.study, files, suffix)


def _format_definition_label(detection_probability: float | None) -> str:
    """Return the threshold's definition as part of a file name, or "" for the default."""
    if detection_probability is None:
        return "d-prime"
    return "" if detection_probability == 0.5 else f"{detection_probability * 100:g}-percent"


def _build_panellist_records(analysis: ThresholdAnalysis, extra_columns: ExtraPanelColumns) -> list[Record]:
    panellists = [
        records.build_panellist_record(result, person) for result in analysis.results for person in result.panellists
    ]
    for withheld in analysis.withheld:
        panellists += records.build_withheld_panellist_records(withheld)
    return [record | extra_columns.get_cells(str(record["panellist"])) for record in panellists]


def _build_group_object(study: Study, result: OdorantResult) -> Record:
    return {
        **records.build_group_record(result),
        "percentiles": records.build_percentile_records(result),
        "components": records.build_component_records(result),
        "at": records.build_concentration_record(result),
        "summary": [
            population_text.format_headline(result),
            *kit_steps.describe_median_step(result),
            *kit_steps.describe_out_of_range(result.odorant, result.panellists),
            *population_text.warn_about_definition(result),
            *population_text.describe_distribution(result),
            *population_text.describe_nuisance_effects(result),
            *panellist_text.describe_events(result, result.panellists),
        ],
        "methods": describe_methods(study, result),
        "session_flags": records.build_session_flag_records(result.session_flags),
        "advice": result.ladder_advice,
        "waiting": result.selection.untested_panellists,
        "undated": result.selection.undated_session_count,
    }


def _build_withheld_group_object(withheld: WithheldSelection) -> Record:
    return {
        **records.build_withheld_group_record(withheld),
        "percentiles": [],
        "components": [],
        "summary": [],
        "advice": [],
        "session_flags": records.build_session_flag_records(withheld.get_session_flags()),
        "at": None,
        "methods": None,
        "waiting": withheld.selection.untested_panellists,
        "undated": withheld.selection.undated_session_count,
    }


def _build_csv_files(analysis: ThresholdAnalysis) -> dict[str, ReportFile]:
    def serialize_results(names: Sequence[str], build_records: Callable[[OdorantResult], list[Record]]) -> bytes:
        rows = [
            kit_defaults | records.build_odorant_fields(result) | record
            for result in analysis.results
            for record in build_records(result)
        ]
        return serialize_records(names, rows)

    has_kit = analysis.has_kit
    kit_defaults: Record = dict.fromkeys(columns.KIT_PANELLIST_COLUMNS if has_kit else ())
    extra_columns = ExtraPanelColumns(analysis.study.members, has_kit)
    extra_names = extra_columns.export_names.values()
    selections = [result.selection for result in analysis.results] + [item.selection for item in analysis.withheld]
    trial_rows = (row for selection in selections for row in records.iter_trial_rows(selection, extra_columns, has_kit))
    panellists = [kit_defaults | record for record in _build_panellist_records(analysis, extra_columns)]
    panellist_names = [*columns.PANELLIST_COLUMNS, *kit_defaults, *extra_names]
    session_names = [*columns.SESSION_COLUMNS, *(columns.KIT_COLUMNS if has_kit else ())]
    trial_names = [*columns.TRIAL_COLUMNS, *(columns.KIT_TRIAL_COLUMNS if has_kit else ()), *extra_names]
    return {
        "csv": ReportFile("thresholds.csv", serialize_records(panellist_names, panellists)),
        "groups_csv": ReportFile("groups.csv", _serialize_groups(analysis)),
        "percentiles_csv": ReportFile(
            "percentiles.csv", serialize_results(columns.PERCENTILE_COLUMNS, records.build_percentile_records)
        ),
        "components_csv": ReportFile(
            "components.csv", serialize_results(columns.COMPONENT_COLUMNS, records.build_component_records)
        ),
        "sessions_csv": ReportFile("sessions.csv", serialize_results(session_names, _build_session_rows)),
        "trials_csv": ReportFile("trials.csv", serialize_csv(trial_names, trial_rows)),
    }


def _serialize_groups(analysis: ThresholdAnalysis) -> bytes:
    rows = [
        records.build_group_record(result) | records.add_prefix("at_", records.build_concentration_record(result) or {})
        for result in analysis.results
    ]
    rows += map(records.build_withheld_group_record, analysis.withheld)
    defaults: Record = dict.fromkeys(
        columns.AT_CONCENTRATION_COLUMNS + (columns.STEP_COLUMNS if analysis.has_kit else ())
    )
    return serialize_records([*columns.GROUP_COLUMNS, *defaults], [defaults | row for row in rows])


def _build_session_rows(result: OdorantResult) -> list[Record]:
    return [record | {"panellist": result.detail.panellist.name} for record in records.build_session_records(result)]
