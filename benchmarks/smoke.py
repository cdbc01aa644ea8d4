"""Import every benchmark and run it at a tiny size, so that CI detects a broken one: python -m benchmarks --smoke

The figures are meaningless at these sizes, so they are discarded.
"""

import io
import pkgutil
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from joblib import parallel_config

from planner.engine.blas_threads import limit_blas_threads

# The arguments that `papers` passes on to each paper's `main`.
PAPER_ARGUMENTS = {
    "papers_thesis": {"curve_stride": 11, "trial_count": 8, "fine_point_count": 11},
    "papers_adopy": {"max_trials": 12, "fine_rate_count": 5},
    "papers_generalisation": {"parameter_stride": 3},
}
# The arguments of each benchmark's `main`.
SMOKE_ARGUMENTS = {
    "commands": {
        "study_sizes": {"2 people, 3 odorants": (2, 3)},
        "survey_size": 2,
        "repeat_count": 1,
        "measure_memory": False,
        "include_size_command": False,
    },
    "cohort": {"panellist_count": 10, "repeat_count": 1},
    "engine": {"panellist_count": 2, "coverage_count": 1, "repeat_count": 1, "max_rows": 1, "block_lengths": (1, 2)},
    "look_ahead": {"comparisons": ((5, 2, 1),), "memory_problem": (5, 2), "long_block_lengths": (8,)},
    "server": {"kill_count": 2, "panellist_count": 10, "tablet_count": 2, "round_count": 1, "pause_seconds": 0},
    "posterior_means": {"data_set_count": 8},
    "d_optimal": {"trial_count": 2},
    "precision": {
        "study_count": 2,
        "panellist_count": 2,
        "session_count": 1,
        "group_study_count": 1,
        "guesser_sizes": ((10, 2),),
    },
    "narrow_panels": {"total_panellists": 2, "panel_sizes": (3,)},
    "live": {
        "cell_names": ("rack-wide", "trays-wide", "pens-wide-staircase", "pens-wide-first", "pens-extremes-clinic"),
        "people_count": 2,
        "study_size": 10,
        "learned_count": 2,
        "session_count": 1,
    },
    "changes": {
        "trained_panel_count": 1,
        "trained_panel_size": 2,
        "newcomer_count": 1,
        "tracked_panel_count": 1,
        "tracked_panel_size": 5,
    },
    "checks": {"study_count": 1, "panellist_count": 4, "session_count": 1},
    "chance": {"study_count": 1, "panellist_count": 2, "session_count": 2, "cohort_sizes": (2,)},
    "population": {"study_count": 1, "planned_size": 3, "series_size": 4, "anosmia_size": 4},
    "comparisons": {"study_count": 1, "panel_sizes": (12,), "population_names": ("20% smell nothing",)},
    "power": {"study_count": 1, "pair_count": 6, "max_sessions": 1, "max_panellists": 8, "pool_size": 20},
    "mcmc": {"panellist_count": 6, "session_count": 1, "effective_draws": 0, "sweeps_per_batch": 100},
    "papers": {"participant_fraction": 0, "arguments_by_paper": PAPER_ARGUMENTS},
}
# The benchmarks that are only imported, with what they would need.
IMPORT_ONLY = {
    "peers": "the packages in benchmarks/requirements.txt",
    "peer_steps": "the packages in benchmarks/requirements.txt",
    "questplus_examples": "the published examples, which are not included",
}


def run_smoke_test():
    """Run every benchmark and print its elapsed time. Exit with an error if a benchmark is not listed above."""
    names = [module.name for module in pkgutil.iter_modules([Path(__file__).parent]) if module.name != "__main__"]
    modules = {name: import_module(f"benchmarks.{name}") for name in names}
    benchmarks = {name for name, module in modules.items() if hasattr(module, "main")}
    if unlisted := benchmarks - {*SMOKE_ARGUMENTS, *PAPER_ARGUMENTS, *IMPORT_ONLY}:
        raise SystemExit(f"Add {', '.join(sorted(unlisted))} to SMOKE_ARGUMENTS in benchmarks/smoke.py.")
    for name, requirement in IMPORT_ONLY.items():
        print(f"{name}: imported only, because it needs {requirement}", flush=True)
    for name, arguments in SMOKE_ARGUMENTS.items():
        start = time.perf_counter()
        # Starting worker processes would take longer than the work.
        with parallel_config(backend="sequential"), limit_blas_threads(), redirect_stdout(io.StringIO()) as output:
            modules[name].main(**arguments)
        if "|---|" not in output.getvalue():
            raise SystemExit(f"The benchmark {name} printed no table.")
        print(f"{name}: ran in {time.perf_counter() - start:.1f} s", flush=True)
