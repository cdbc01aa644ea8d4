"""The three simulations of the ADOpy paper's Appendix B: python -m benchmarks.papers_adopy [FRACTION]

FRACTION scales the number of simulated participants. ADO is adaptive design optimization, the goal `joint-entropy`.
"""

import sys
from dataclasses import replace
from itertools import cycle

import numpy as np

from benchmarks.common import CLAIM_HEADER, format_claim, print_table
from planner.config.bundled import MODELS_DIRECTORY
from planner.config.formula import compile_formula
from planner.models.model_file import load_model
from planner.models.spec import Axis
from planner.simulation.model_experiment import ModelExperiment, simulate_recovery
from planner.simulation.model_policies import Schedule, choose_optimal_stimuli, choose_random_stimuli

# Errors are recorded after this many trials, and at the end.
EARLY_CHECKPOINT = 10


def create_linear_axis(name, low, high, point_count):
    return Axis(name, tuple(np.linspace(low, high, point_count)))


def create_discounting_axes(rate_count):
    return Axis("k", tuple(np.geomspace(1e-5, 1, rate_count)), is_log=True), create_linear_axis("tau", 0, 5, 20)


RISK_AXES = (
    create_linear_axis("alpha", 0, 3, 11),
    create_linear_axis("beta", -3, 3, 11),
    create_linear_axis("gamma", 0, 5, 11),
)


def run_weighted_staircase(observer, schedule, rng):
    """A policy that steps down one after a correct response and up two after an incorrect one, from a random start."""
    max_index = len(observer.task.candidates.stimuli) - 1
    index = int(rng.integers(max_index + 1))
    while True:
        (is_correct,) = yield (index,)
        index = min(max(index + (-1 if is_correct else 2), 0), max_index)


def run_halving_staircase(observer, schedule, rng):
    """A policy with six trials for each delay, in random order: from $400 now, in steps that halve from $200."""
    stimuli = observer.task.candidates.stimuli
    index_by_offer = {(delay, amount): index for index, (_, delay, amount, _) in enumerate(stimuli.tolist())}
    for delay in rng.permutation(np.unique(stimuli[:, 1])):
        immediate_amount = 400
        for step in 200 / 2 ** np.arange(6):
            (chose_later,) = yield (index_by_offer[delay, immediate_amount],)
            immediate_amount += step if chose_later else -step


def run_fixed_design(observer, schedule, rng):
    """A policy that cycles through every stimulus, in one random order."""
    for index in cycle(rng.permutation(len(observer.task.candidates.stimuli)).tolist()):
        yield (index,)


def to_fixed_design_spec(spec):
    """Return the risk model `spec` with only the fixed design's 15 risky and 15 ambiguous choices."""
    grids = {
        "p_var": (0.13, 0.25, 0.38, 0.5),
        "a_var": (0, 0.25, 0.5, 0.75),
        "r_var": (5, 9.5, 18, 34, 65),
        "r_fix": (5,),
    }
    is_risky_or_ambiguous = compile_formula("(a_var == 0) == (p_var < 0.5)", grids)
    return replace(spec, stimuli=tuple(Axis(*grid) for grid in grids.items()), constraints=(is_risky_or_ambiguous,))


def compare_designs(model, true_values, trial_count, participant_count, other_policies, parameter_axes=None):
    """Print and return the posterior mean's RMSE and the posterior SD, as {design: {parameter: [checkpoint]}}."""
    spec = load_model(MODELS_DIRECTORY / f"{model}.yaml")
    spec = replace(spec, parameters=parameter_axes or spec.parameters)
    schedule, checkpoints = Schedule(trial_count, 1, "joint-entropy"), [EARLY_CHECKPOINT, trial_count]
    rmses, sds = {}, {}
    for design, policy in {"ADO": choose_optimal_stimuli, **other_policies, "random": choose_random_stimuli}.items():
        design_spec = to_fixed_design_spec(spec) if design == "fixed" else spec
        experiment = ModelExperiment(design_spec, schedule, checkpoints, participant_count, true_values)
        estimates = simulate_recovery(experiment, policy).estimates
        rmses[design] = {
            name: np.sqrt(np.square(estimates[name]["mean"] - value).mean(axis=0))
            for name, value in true_values.items()
        }
        sds[design] = {name: estimates[name]["sd"].mean(axis=0) for name in true_values}
    grid_shape = " x ".join(str(len(axis.values)) for axis in spec.parameters if len(axis.values) > 1)
    print_table(
        f"ADOpy: {model}, {grid_shape} grid, {participant_count:,} simulated people",
        ["Parameter", "Design", *(f"RMSE at {count}" for count in checkpoints), f"Posterior SD at {trial_count}"],
        (
            [f"{name} = {value}", design, *(f"{cell:.3g}" for cell in (*rmses[design][name], sds[design][name][-1]))]
            for name, value in true_values.items()
            for design in rmses
        ),
    )
    return rmses, sds


def check_ado_lowest(published, errors, parameter, checkpoint_index=-1):
    """Return the row for the claim that ADO has the lowest of `errors` for `parameter`."""
    by_design = {design: by_parameter[parameter][checkpoint_index] for design, by_parameter in errors.items()}
    measured = ", ".join(f"{design} {error:.3g}" for design, error in by_design.items())
    return format_claim(published, measured, min(by_design, key=by_design.get) == "ADO")


def check_slow_convergence(published, rmses, parameter, designs):
    """Return the row for a claim of little convergence, taken to mean that 75% of the early RMSE remains."""
    by_design = {design: rmses[design][parameter] for design in designs}
    measured = ", ".join(f"{design} {early:.3g} to {final:.3g}" for design, (early, final) in by_design.items())
    agreement = np.mean([final > 0.75 * early for early, final in by_design.values()])
    return format_claim(published, f"RMSE from trial {EARLY_CHECKPOINT} on: {measured}", agreement)


def main(participant_fraction=1.0, max_trials=108, fine_rate_count=201):
    count, trial_count = max(2, round(1000 * participant_fraction)), min(60, max_trials)
    psi, psi_sds = compare_designs(
        "psychometric-logistic",
        {"threshold": 20, "slope": 1.5},
        trial_count,
        count,
        {"staircase": run_weighted_staircase},
    )
    problem = "discounting-hyperbolic", {"k": 0.12, "tau": 1.5}, min(108, max_trials)
    policies = {"staircase": run_halving_staircase}
    discounting, _ = compare_designs(*problem, count, policies, create_discounting_axes(20))
    fine, _ = compare_designs(*problem, max(2, count // 10), policies, create_discounting_axes(fine_rate_count))
    attitudes = {"alpha": 0.66, "beta": 0.67, "gamma": 3.5}
    risk, _ = compare_designs("risk-linear", attitudes, trial_count, count, {"fixed": run_fixed_design}, RISK_AXES)
    early = f"(RMSE at trial {EARLY_CHECKPOINT})"
    rows = [
        check_ado_lowest("Psychometric: ADO has the lowest RMSE of the threshold", psi, "threshold"),
        check_ado_lowest("Psychometric: ADO has the lowest posterior SD of the threshold", psi_sds, "threshold"),
        check_slow_convergence(
            "Psychometric: the slope hardly converges under random designs", psi, "slope", ["random"]
        ),
        check_ado_lowest(f"Discounting: k converges soonest under ADO {early}", discounting, "k", 0),
        check_ado_lowest(f"The same, with {fine_rate_count} values of k for the paper's 20", fine, "k", 0),
        check_slow_convergence(
            "Discounting: tau does not converge under the staircase", discounting, "tau", ["staircase"]
        ),
        check_ado_lowest(f"Risk: alpha converges soonest under ADO {early}", risk, "alpha", 0),
        check_ado_lowest(f"Risk: beta converges soonest under ADO {early}", risk, "beta", 0),
        check_slow_convergence("Risk: gamma hardly converges under any design", risk, "gamma", list(risk)),
    ]
    print_table("ADOpy: claims", CLAIM_HEADER, rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
