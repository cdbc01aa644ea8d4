"""`PanelFit`, the entry point to the model: everyone's sessions for one odorant, and the posteriors that follow."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from planner.errors import LimitExceededError
from planner.inference.arrays import Array, compute_quantiles, compute_standard_deviations, normalize_weights
from planner.inference.caching import PicklableLock
from planner.inference.hierarchical.fitting import HierarchicalFit, fit_hierarchical_model
from planner.inference.hierarchical.quadrature import ThresholdPopulations, fit_threshold_populations
from planner.inference.hyperparameters import LAPSE_ERROR_SCALE, OFF_DAY_ERROR_SCALE, SOLUTION_SD
from planner.inference.psychometric.belief import Belief
from planner.inference.psychometric.grid import Grid, Priors, Session
from planner.inference.psychometric.person import compute_person_belief, compute_person_posterior
from planner.inference.psychometric.sequential import PersonPosterior

MAX_PEOPLE_TIMES_CELLS = 750_000_000


class PanelFit:
    """Collects `sessions` by panellist, and fits the hierarchical model on `grid` when a result is first needed.

    With `pooling`, each person's prior is learned from the other people; without it, it is the configured prior.

    Several threads can query one instance, and each lazy fit is computed once. `add_sessions` waits for a running fit
    and then discards it, so no outdated fit is retained. A caller that adds sessions while other threads query must
    synchronize them if it needs a consistent snapshot.
    """

    def __init__(self, grid: Grid, pooling: bool) -> None:
        self.grid = grid
        self.pooling = pooling
        self.sessions: dict[str, list[Session]] = {}
        self._lock = PicklableLock()
        # Each panellist's row in the arrays of `_hierarchical_fit`.
        self._rows: dict[str, int] = {}
        self._hierarchical_fit: HierarchicalFit | None = None
        self._threshold_populations: ThresholdPopulations | None = None

    def add_sessions(self, panellist: str, sessions: Sequence[Session]) -> None:
        """Append `sessions` to those of `panellist`, and discard the cached fits."""
        with self._lock:
            self.sessions.setdefault(panellist, []).extend(sessions)
            self._hierarchical_fit = self._threshold_populations = None

    def select_panellists(self, panellists: Collection[str]) -> PanelFit:
        """Return a fit to these `panellists` only, who must all have sessions. If they are everyone, return `self`."""
        if len(panellists) == len(self.sessions):
            return self
        subset = PanelFit(self.grid, self.pooling)
        for name in panellists:
            subset.add_sessions(name, self.sessions[name])
        return subset

    @property
    def hierarchical_fit(self) -> HierarchicalFit:
        """The fitted model, which needs at least one person. Raises `LimitExceededError` if it would be too large."""
        with self._lock:
            if self._hierarchical_fit is None:
                self._check_size()
                # Sorting makes the result independent of the order of ingest, even in its rounding.
                self._rows = {name: row for row, name in enumerate(sorted(self.sessions))}
                self._hierarchical_fit = fit_hierarchical_model(self.grid, [self.sessions[name] for name in self._rows])
            return self._hierarchical_fit

    def _check_size(self) -> None:
        cell_count, person_count = math.prod(self.grid.shape), len(self.sessions)
        if person_count * cell_count > MAX_PEOPLE_TIMES_CELLS:
            raise LimitExceededError(
                f"The prior's grid of {cell_count:,} cells is too fine for "
                f"{person_count:,} people. Use fewer points under 'prior' in study.yaml.",
                "grid_too_large_for_panel",
                cell_count=cell_count,
                person_count=person_count,
            )

    def get_priors(self, panellist: str, entry_group_size: int = 1) -> Priors:
        """Return the prior of `panellist`. Someone with no sessions yet is one of `entry_group_size` newcomers."""
        with self._lock:
            if not self.pooling or not self.sessions:
                return self.grid.priors
            if panellist not in self.sessions:
                return self.hierarchical_fit.compute_population_distribution(self.grid, entry_group_size)
            priors, row = self.hierarchical_fit.priors, self._rows[panellist]
        threshold, day_sd, width, lapse, carry_over = (axis[row] for axis in priors[:-1])
        return Priors(threshold, day_sd, width, lapse, carry_over, priors.is_pooled)

    def compute_belief(self, panellist: str) -> Belief:
        """Return the belief about `panellist` at their latest session, under `get_priors(panellist)`."""
        return compute_person_belief(self.grid, self.get_priors(panellist), self.sessions.get(panellist, []))

    def compute_posterior(self, panellist: str, priors: Priors | None = None) -> PersonPosterior:
        """Return the updatable posterior of `panellist`, under `priors` or else `get_priors(panellist)`."""
        sessions = self.sessions.get(panellist, [])
        return compute_person_posterior(self.grid, priors or self.get_priors(panellist), sessions)

    def get_threshold_likelihoods(self, panellists: Sequence[str]) -> Array:
        """Return likelihoods [person, threshold] of the threshold of each of `panellists` at their first session.

        The other axes are averaged over their fitted populations. Each row has an arbitrary scale.
        """
        with self._lock:
            return self.hierarchical_fit.threshold.likelihoods[[self._rows[name] for name in panellists]]

    def approximate_medians(self) -> list[float]:
        """Return each person's approximate median threshold, as a concentration, without computing their posterior."""
        if not self.sessions:
            return []
        priors = np.array([self.get_priors(name).threshold for name in self.sessions])
        marginals = normalize_weights(priors * self.get_threshold_likelihoods(list(self.sessions)))
        medians: list[float] = (10 ** compute_quantiles(self.grid.thresholds, marginals, 0.5)[:, 0]).tolist()
        return medians

    def compute_population_distribution(self) -> Priors:
        """Return the fitted population, whether or not `pooling` is set; without sessions, the configured prior."""
        return self.hierarchical_fit.compute_population_distribution(self.grid) if self.sessions else self.grid.priors

    def get_threshold_populations(self) -> ThresholdPopulations:
        """Return the posterior over threshold populations, by a finer quadrature than people's priors need."""
        with self._lock:
            if self._threshold_populations is None:
                likelihoods = self.hierarchical_fit.threshold.likelihoods
                self._threshold_populations = fit_threshold_populations(
                    self.grid, likelihoods, round_count=20, splits_per_round=300, always_allow_above=True
                )
            return self._threshold_populations

    @property
    def solution_sd(self) -> float:
        """The SD of the error that the solutions add to the panel's mean log10 threshold; 0 in a steady model.

        Batches have independent errors, so it is `SOLUTION_SD` times the Euclidean norm of their weights in the mean.
        """
        batch_weights: defaultdict[Hashable, float] = defaultdict(float)
        for sessions in self.sessions.values():
            for session in sessions:
                if session.batch is not None and self.grid.day_sds.any():
                    batch_weights[session.batch] += 1 / len(sessions) / len(self.sessions)
        return SOLUTION_SD * math.hypot(*batch_weights.values())

    @property
    def model_sd(self) -> float:
        """The SD of the error that carry-over, off days and lapses add to everyone's log10 threshold alike."""
        grid = self.grid
        lapse_sd = float(compute_standard_deviations(grid.lapses, self.compute_population_distribution().lapse))
        confounding_sd = OFF_DAY_ERROR_SCALE * grid.off_day_rate + LAPSE_ERROR_SCALE * lapse_sd
        return math.hypot(self.hierarchical_fit.carry_over.center_sd, confounding_sd)

    @property
    def shared_sd(self) -> float:
        """The SD of the whole log10 error that is common to everyone, which `get_threshold_populations` omits."""
        return math.hypot(self.solution_sd, self.model_sd)
