"""The parameter recovery of a simulated model file, as a document and as JSON."""

import math
from collections.abc import Iterator

from planner.formatting import format_count, format_list
from planner.reporting.document import BlankLine, Block, Document, Table, Verbatim
from planner.services.simulate_model import ModelRecovery
from planner.simulation.model_experiment import ParameterScore

_NOMINAL_COVERAGE = 0.95
# Coverage is flagged only if it is this many binomial standard errors too low, so that sampling noise is not.
_COVERAGE_TOLERANCE = 4


def build_json(recovery: ModelRecovery) -> dict[str, object]:
    """Return `recovery` as a JSON object, with one record for each method and parameter."""
    experiment = recovery.experiment
    trial_count, block_length, goal = experiment.schedule
    log_parameters = {axis.name for axis in experiment.spec.parameters if axis.is_log}
    records = [
        {
            "method": method,
            "parameter": parameter,
            "scale": "log10" if parameter in log_parameters else "linear",
            "rmse": score.rmse[-1],
            "rmse_error": score.rmse_error,
            "bias": score.bias,
            "coverage": score.coverage,
            "rmse_after": dict(zip(experiment.checkpoints, score.rmse, strict=True)),
        }
        for method, scores in recovery.scores.items()
        for parameter, score in scores.items()
    ]
    return {
        "model": recovery.model_path,
        "people": experiment.participant_count,
        "trials": trial_count,
        "block": block_length,
        "goal": goal,
        "seed": experiment.seed,
        "truth": experiment.true_values,
        "methods": records,
    }


def build_document(recovery: ModelRecovery) -> Document:
    """Return the conditions of `recovery`, and a table of each method's errors for each parameter of interest."""
    blocks: list[Block] = [
        *map(Verbatim, _describe_experiment(recovery)),
        *_iter_parameter_tables(recovery),
        BlankLine(),
        Verbatim("SE: of the last RMSE. 'In 95%': final intervals that held the truth."),
    ]
    if parameters := _find_undercovered_parameters(recovery):
        blocks.append(Verbatim(f"Intervals for {format_list(parameters)} miss too often. Use finer or wider grids."))
    return Document("Parameter recovery", recovery.model_path.name, blocks)


def _describe_experiment(recovery: ModelRecovery) -> list[str]:
    experiment = recovery.experiment
    trial_count, block_length, goal = experiment.schedule
    participants = format_count(experiment.participant_count, "simulated person", "simulated people")
    true_values = ", ".join(f"{name} = {value:g}" for name, value in experiment.true_values.items())
    return [
        f"{recovery.model_path}: {participants}, {format_count(trial_count, 'trial')} each.",
        f"True values: {true_values}; any others from the prior."
        if true_values
        else "True values are drawn from the prior.",
        f"Optimal stimuli are planned {block_length} at a time, for the goal {goal}.",
    ]


def _iter_parameter_tables(recovery: ModelRecovery) -> Iterator[Block]:
    spec, checkpoints = recovery.experiment.spec, recovery.experiment.checkpoints
    header = ["Method", *(f"RMSE at {trial_count}" for trial_count in checkpoints), "SE", "Bias", "In 95%"]
    for axis in spec.parameters:
        if axis.name in spec.parameters_of_interest:
            rows = [[method, *_format_score(scores[axis.name])] for method, scores in recovery.scores.items()]
            yield BlankLine()
            yield Verbatim(f"{axis.name} (errors in log10 units)" if axis.is_log else axis.name)
            yield Table(header, rows, right_aligned=range(1, len(header)))


def _format_score(score: ParameterScore) -> list[str]:
    standard_error = "" if score.rmse_error is None else f"{score.rmse_error:.2g}"
    return [*(f"{rmse:.3g}" for rmse in score.rmse), standard_error, f"{score.bias:+.2g}", f"{score.coverage:.0%}"]


def _find_undercovered_parameters(recovery: ModelRecovery) -> list[str]:
    """Return the sorted names of the parameters whose 95% intervals have too low a coverage under any method."""
    standard_error = math.sqrt(_NOMINAL_COVERAGE * (1 - _NOMINAL_COVERAGE) / recovery.experiment.participant_count)
    min_coverage = _NOMINAL_COVERAGE - _COVERAGE_TOLERANCE * standard_error
    return sorted(
        {name for scores in recovery.scores.values() for name, score in scores.items() if score.coverage < min_coverage}
    )
