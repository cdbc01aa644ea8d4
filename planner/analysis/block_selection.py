"""Choosing and rating the next session's blocks from a study's stored trials."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from planner.analysis.ladder_advice import get_ladder_advice
from planner.analysis.panel_fits import fit_odorant
from planner.design.cohort import Concentrations, compute_block_loss, compute_expected_log10_sd, get_posterior_key
from planner.design.next_session import plan_next_blocks, predict_next_posteriors
from planner.inference.hierarchical.cross_odorant import ResponseCounts
from planner.inference.hierarchical.panel import PanelFit
from planner.inference.psychometric.sequential import PersonPosterior
from planner.storage.repository import Study

_RESPONSE_FIELDS = attrgetter("unit", "panellist", "concentration", "correct", "excluded")


class BlockSelection(NamedTuple):
    """Each panellist's next block and its expected result, by name, and any `advice` on extending the ladder."""

    blocks: dict[str, Concentrations]
    expected_loss: dict[str, float]
    expected_log10_sd: dict[str, float]
    advice: list[str]


def choose_blocks(
    study: Study, odorant: str, panellists: Sequence[str], solutions: Sequence[float] = ()
) -> BlockSelection:
    """Return the next blocks of `odorant` for `panellists`, who attend one session.

    If `solutions` lists the concentrations that are already prepared, the blocks are individual and use only those.
    """
    rules, odorant_settings = study.settings.get_session_rules(odorant), study.settings.odorants[odorant]
    fit = fit_odorant(study, odorant)
    if solutions:
        ladder = tuple(sorted(set(solutions)))
        odorant_settings = replace(odorant_settings, levels=ladder)
        # A few solutions may need more repeats than the settings allow to fill a block.
        max_repeats = rules.max_repeats and max(rules.max_repeats, -(-rules.trials // len(ladder)))
        rules = replace(rules, blocks="individual", solutions="any", max_repeats=max_repeats)
    posteriors = predict_next_posteriors(fit, panellists, count_other_odorant_responses(study, odorant))
    blocks = plan_next_blocks(posteriors, odorant_settings, rules)
    return _build_selection(study, odorant, fit, posteriors, {name: blocks[name] for name in panellists})


def assess_blocks(study: Study, odorant: str, blocks: Mapping[str, Sequence[float]]) -> BlockSelection:
    """Return the expected results of `blocks`, which gives the concentrations of `odorant` for each panellist."""
    fit = fit_odorant(study, odorant)
    posteriors = predict_next_posteriors(fit, blocks, count_other_odorant_responses(study, odorant))
    return _build_selection(study, odorant, fit, posteriors, {name: tuple(block) for name, block in blocks.items()})


def count_other_odorant_responses(study: Study, odorant: str) -> list[ResponseCounts]:
    """Return the counts of included responses to the odorants other than `odorant`: one for each odorant and unit."""
    response_counts: defaultdict[tuple[str, str], dict[tuple[str, float, bool], int]] = defaultdict(dict)
    for other_odorant in set(study.settings.odorants) - {odorant}:
        counts = Counter(map(_RESPONSE_FIELDS, study.trials_by_odorant.get(other_odorant, ())))
        for (unit, panellist, concentration, correct, excluded), count in counts.items():
            if correct is not None and not excluded and panellist not in study.excluded_panellists:
                response_counts[other_odorant, unit][panellist, concentration, correct] = count
    return [response_counts[key] for key in sorted(response_counts)]


def _build_selection(
    study: Study,
    odorant: str,
    fit: PanelFit,
    posteriors: Mapping[str, PersonPosterior],
    blocks: dict[str, Concentrations],
) -> BlockSelection:
    goal = study.settings.session.goal
    # Panellists who have the same posterior and the same block are rated once.
    key_by_name = {name: (get_posterior_key(posteriors[name]), block) for name, block in blocks.items()}
    name_by_key = {key: name for name, key in key_by_name.items()}
    losses = {key: compute_block_loss(posteriors[name], blocks[name], goal)[0] for key, name in name_by_key.items()}
    sds = {key: compute_expected_log10_sd(posteriors[name], blocks[name]) for key, name in name_by_key.items()}
    return BlockSelection(
        blocks,
        {name: losses[key] for name, key in key_by_name.items()},
        {name: sds[key] for name, key in key_by_name.items()},
        get_ladder_advice(study.settings.odorants[odorant], fit),
    )
