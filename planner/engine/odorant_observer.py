"""The `Observer` for one panellist and one odorant of a study, under the psychometric model."""

from dataclasses import replace

import numpy as np

from planner.config.settings import Odorant, Settings
from planner.design.cohort import compute_block_loss, plan_cohort, plan_trial
from planner.engine.arguments import validate_concentration
from planner.engine.observer import Block
from planner.inference.arrays import Array, Indices
from planner.inference.estimates import Estimate
from planner.inference.psychometric.grid import Grid, Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior, estimate_threshold, needs_refinement
from planner.inference.psychometric.sequential import PersonPosterior


class OdorantObserver:
    """An `Observer` whose stimuli are concentrations in the odorant's unit. Observers may share one `grid`."""

    def __init__(self, settings: Settings, odorant: Odorant, grid: Grid | None = None) -> None:
        self.odorant = odorant
        self.grid = grid or build_grid(settings, odorant)
        self.default_trial_count, self.default_goal = settings.session.trials, settings.session.goal
        self._rules, self._ladder = settings.session, odorant.ladder
        # For each session, the trials of each update. They are replayed when the grid is refined.
        self._updates_by_session: list[list[Session]] = []
        self._posterior = compute_person_posterior(self.grid, self.grid.priors, [])

    def validate_stimulus(self, stimulus: object) -> float:
        return validate_concentration(stimulus, self.odorant)

    def design_block(self, trial_count: int, goal: str, same_session: bool) -> Block:
        posterior = self._get_next_posterior(same_session)
        if trial_count == 1 and self._ladder and self._rules.blocks != "astm":
            concentration, loss = plan_trial(posterior, self._ladder, goal)
            return Block([concentration], loss)
        (block,) = plan_cohort([posterior], self.odorant, replace(self._rules, trials=trial_count, goal=goal))
        return Block(list(block), *compute_block_loss(posterior, block, goal))

    def assess_block(self, stimuli: list[float], goal: str, same_session: bool) -> Block:
        return Block(stimuli, *compute_block_loss(self._get_next_posterior(same_session), stimuli, goal))

    def add_responses(self, stimuli: list[float], responses: Indices, same_session: bool) -> None:
        levels = np.log10(stimuli)
        self._posterior = self._get_next_posterior(same_session).condition_on_responses(levels, responses)
        if not (same_session and self._updates_by_session):
            self._updates_by_session.append([])
        self._updates_by_session[-1].append(Session(levels, responses, self.grid.guess_rate))
        if needs_refinement(self._posterior.model, self._posterior):
            *finished_sessions, current_session = map(_join_updates, self._updates_by_session)
            self._posterior = compute_person_posterior(self.grid, self.grid.priors, finished_sessions, current_session)

    def estimate_parameters(self) -> Estimate:
        return estimate_threshold(self._posterior.belief)

    def get_distribution(self) -> tuple[dict[str, Array], Array]:
        grid = self._posterior.model
        axes = {
            "threshold": 10**grid.thresholds,
            "day_to_day_sd": grid.day_sds,
            "width": grid.widths,
            "lapse": grid.lapses,
        }
        return axes, self._posterior.mass.reshape(grid.shape)

    def _get_next_posterior(self, same_session: bool) -> PersonPosterior:
        """Return the posterior that applies to the next trial."""
        return self._posterior if same_session else self._posterior.advance_session()


def _join_updates(updates: list[Session]) -> Session:
    return updates[0]._replace(
        log10_concentration=np.concatenate([update.log10_concentration for update in updates]),
        correct=np.concatenate([update.correct for update in updates]),
    )
