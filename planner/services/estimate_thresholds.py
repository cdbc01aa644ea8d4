"""The use case of estimating each panellist's threshold and the population's."""

from collections.abc import Sequence
from pathlib import Path

from planner.analysis.periods import Period
from planner.analysis.selection import select_answers
from planner.analysis.thresholds.odorant import ThresholdQuery, analyze_odorant
from planner.analysis.thresholds.result import ThresholdAnalysis
from planner.analysis.thresholds.withheld import check_selection
from planner.services.parameter_checks import build_value_error
from planner.services.threshold_parameters import (
    parse_concentration_by_odorant,
    parse_percentile,
    parse_threshold_definition,
)
from planner.storage.repository import Study
from planner.storage.study_warnings import list_study_warnings


def estimate_thresholds(
    study_directory: Path,
    *,
    cohort: str | None = None,
    odorant: str | None = None,
    panellist: str | None = None,
    definition: str = "50%",
    fixed_width: float | None = None,
    percentiles: Sequence[str] = (),
    at: str | None = None,
    limit: str | None = None,
    sessions: str | None = None,
    count_per_panellist: bool = False,
    since: str | None = None,
    until: str | None = None,
) -> ThresholdAnalysis:
    """Return the threshold estimates for the study in `study_directory`. Text values are as a user types them.

    Args:
        cohort, odorant: Report only this cohort or odorant.
        panellist: Also analyse this panellist session by session.
        definition: The detection probability that defines a threshold, such as "75%", or "d-prime" for d' = 1.
        fixed_width: The curve width of the fixed-width maximum-likelihood fit, in log10 units.
        percentiles: Further percentiles of the population to estimate, such as "5".
        at: A concentration, such as "20 ng/L", at which to estimate the proportion of people above threshold.
        limit: A concentration to test each panellist's threshold against.
        sessions, count_per_panellist, since, until: The period to analyse, as for `Period.from_text`.
    """
    detection_probability = parse_threshold_definition(definition)
    period = Period.from_text(sessions, since, until, count_per_panellist)
    percents = [parse_percentile(text) for text in percentiles]
    if fixed_width is not None and not 0.001 <= fixed_width <= 100:
        remedy = "give a width from 0.001 to 100 log10 units, such as 0.9"
        raise build_value_error("fixed_width", f"{fixed_width:g}", remedy)

    study = Study.load_directory(study_directory)
    cohort = None if cohort is None else study.resolve_cohort(cohort)
    odorant = None if odorant is None else study.settings.resolve_odorant_name(odorant)
    panellist = None if panellist is None else study.resolve_panellist(panellist)

    odorants = [odorant] if odorant else list(study.settings.odorants)
    selections = [select_answers(study, name, cohort, period) for name in odorants]
    answered_selections = [selection for selection in selections if selection.trials_by_panellist]
    if not answered_selections:
        period.reject_if_empty(study, odorants)

    units = {selection.odorant_name: selection.odorant.unit for selection in answered_selections or selections}
    concentrations = parse_concentration_by_odorant("at", at, units)
    limits = parse_concentration_by_odorant("limit", limit, units)

    results, withheld, renumbering_notes = [], [], []
    for selection in answered_selections:
        name = selection.odorant_name
        renumbering_notes += period.describe_renumbering(study, name)
        if withheld_selection := check_selection(selection, study.directory):
            withheld.append(withheld_selection)
            continue
        query = ThresholdQuery(
            detection_probability, percents, concentrations.get(name), limits.get(name), panellist, fixed_width
        )
        results.append(analyze_odorant(study.settings, selection, query))

    return ThresholdAnalysis(
        study=study,
        odorant=odorant,
        cohort=cohort,
        panellist=panellist,
        period=period,
        detection_probability=detection_probability,
        selections=selections,
        results=results,
        withheld=withheld,
        notes=[*renumbering_notes, *(selection.reason for selection in withheld), *list_study_warnings(study)],
    )
