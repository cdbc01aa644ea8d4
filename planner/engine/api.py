"""`Engine`, the public class that plans blocks, takes responses and estimates parameters for one observer."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from planner.engine import arguments, psychometric
from planner.engine.blas_threads import limit_blas_threads
from planner.engine.model_observer import ModelObserver, ModelTask
from planner.engine.observer import Block, Observer, Update
from planner.engine.odorant_observer import OdorantObserver
from planner.engine.source import EngineSource, create_function_source, read_file_source
from planner.errors import InvalidInputError
from planner.inference.arrays import Array
from planner.models.spec import ModelSpec, ResponseSet


class Engine:
    """One observer's posterior, and the blocks of trials that would improve it most.

    >>> engine = Engine.from_file("study.yaml")
    >>> block = engine.design(8)
    >>> engine.update(block.stimuli, [0, 1, 0, 1, 1, 1, 1, 1])
    >>> engine.estimate()

    By default a block starts a new session, with its own day-to-day shift, and a single trial continues the current
    session. The parameter `same_session` overrides that.

    Threads may use different engines at the same time. Calls to one engine's `update` must not overlap other calls.
    """

    # Pickles then name the class by its public path, whichever module defines it.
    __module__ = "planner"

    def __init__(self, source: EngineSource | None = None) -> None:
        if not isinstance(source, EngineSource):
            raise InvalidInputError(
                "Make an engine with Engine.from_file(path) or Engine.from_function(...).", "invalid_engine_source"
            )
        self._source = source
        self._updates: list[Update] = []
        self._observer: Observer
        if isinstance(definition := source.definition, ModelSpec):
            self._observer, self._responses = ModelObserver(ModelTask(definition)), definition.responses
        else:
            self._observer, self._responses = OdorantObserver(*definition), ResponseSet()

    @classmethod
    def from_file(cls, path: str | PathLike[str], odorant: str | None = None) -> Engine:
        """Return an engine for the model file or study settings at `path`, which may also name a bundled config.

        `odorant` is required only if the settings have several odorants.
        """
        return cls(read_file_source(arguments.validate_path(path), odorant))

    @classmethod
    def from_function(
        cls,
        probability: Callable[..., Any],
        *,
        stimuli: Mapping[str, Any],
        parameters: Mapping[str, Any],
        **settings: Any,
    ) -> Engine:
        """Return an engine for a Python model. `stimuli`, `parameters` and `settings` are as in a model file.

        `probability` receives every stimulus variable and parameter by name, as arrays that broadcast. It returns
        the probability of response 1, or a list with the probability of each of `responses`.
        """
        plain_settings = arguments.to_plain_settings(dict(settings, stimuli=stimuli, parameters=parameters))
        return cls(create_function_source(probability, plain_settings))

    def design(self, trials: int | None = None, *, goal: str | None = None, same_session: bool | None = None) -> Block:
        """Return the block with the minimum expected loss. `trials` and `goal` default to those of the file."""
        trial_count = self._resolve_trial_count(trials)
        with limit_blas_threads():
            return self._observer.design_block(
                trial_count, self._resolve_goal(goal), arguments.resolve_same_session(same_session, trial_count)
            )

    def assess(self, stimuli: Any, *, goal: str | None = None, same_session: bool | None = None) -> Block:
        """Return the block of the given `stimuli`, with its expected loss under `goal`."""
        stimulus_list = arguments.to_trial_list(stimuli, "stimuli")
        same_session = arguments.resolve_same_session(same_session, self._resolve_trial_count(len(stimulus_list)))
        with limit_blas_threads():
            valid_stimuli = list(map(self._observer.validate_stimulus, stimulus_list))
            return self._observer.assess_block(valid_stimuli, self._resolve_goal(goal), same_session)

    def update(self, stimuli: Any, responses: Any, *, same_session: bool | None = None) -> None:
        """Condition the posterior on the `responses` to the `stimuli` that were actually served.

        A response of None is a skipped trial. If an error is raised, the posterior is unchanged.
        """
        stimulus_list = arguments.to_trial_list(stimuli, "stimuli")
        response_list = arguments.to_trial_list(responses, "responses")
        if len(stimulus_list) != len(response_list):
            raise InvalidInputError(
                f"There are {len(stimulus_list)} stimuli but {len(response_list)} responses. Give one for each.",
                "response_count_mismatch",
                stimulus_count=len(stimulus_list),
                response_count=len(response_list),
            )
        answered_trials = [trial for trial, response in enumerate(response_list) if response is not None]
        codes = np.array([self._responses.encode_response(response_list[trial]) for trial in answered_trials], int)
        valid_stimuli = [self._observer.validate_stimulus(stimulus_list[trial]) for trial in answered_trials]
        same_session = arguments.resolve_same_session(same_session, len(stimulus_list))
        self._apply_updates([Update(valid_stimuli, codes, same_session)])

    def estimate(self) -> Any:
        """Return the current estimates.

        For a study's settings, this is an `Estimate`, with `threshold`, `lower`, `upper`, `range` and more.
        For a model, it is a dict with a `ParameterEstimate` for each parameter: `value`, `lower`, `upper` and more.
        """
        return self._observer.estimate_parameters()

    def posterior(self) -> tuple[dict[str, Array], Array]:
        """Return each parameter's values by name, and the joint probabilities, with one axis for each parameter."""
        axes, mass = self._observer.get_distribution()
        return {name: values.copy() for name, values in axes.items()}, mass.copy()

    def d_optimal(
        self, trials: int | None = None, *, threshold: float | None = None, width: float | None = None
    ) -> Block:
        """Return the D-optimal block of `trials` trials, averaged over the current posterior.

        Given a `threshold` (a concentration) and a `width` (log10 units), the block is for that one curve instead.
        """
        observer, trial_count = self._require_odorant_observer("d_optimal"), self._resolve_trial_count(trials)
        with limit_blas_threads():
            if threshold is None and width is None:
                curves = psychometric.build_posterior_curves(observer)
            else:
                curves = psychometric.build_single_curve(observer, threshold, width)
            return self.assess(psychometric.design_d_optimal_block(observer, curves, trial_count))

    def thresholds(self, concentrations: Any, responses: Any) -> Array:
        """Return the threshold [data set] of many new observers, each after one session.

        `responses` is [data set, trial], and `concentrations` is the same shape or one row for all data sets.
        """
        with limit_blas_threads():
            observer = self._require_odorant_observer("thresholds")
            return psychometric.estimate_batch_thresholds(observer, concentrations, responses)

    def __getstate__(self) -> dict[str, Any]:
        """Return the source and the updates, which determine the state and are far smaller than the tables."""
        # Imported late, so that programs that pickle nothing do not load cloudpickle.
        from planner.engine.pickle_state import encode_state

        return encode_state(self._source, self._updates)

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        from planner.engine.pickle_state import decode_state

        source, updates = decode_state(state)
        Engine.__init__(self, source)
        self._apply_updates(updates)

    def __deepcopy__(self, memo: object) -> Engine:
        """Return a copy that shares the model's function, which therefore need not be picklable."""
        duplicate = type(self)(self._source)
        duplicate._apply_updates(self._updates)
        return duplicate

    def _apply_updates(self, updates: Sequence[Update]) -> None:
        with limit_blas_threads():
            for update in updates:
                self._observer.add_responses(*update)
                self._updates.append(update)

    def _require_odorant_observer(self, method: str) -> OdorantObserver:
        if not isinstance(self._observer, OdorantObserver):
            raise InvalidInputError(
                f"{method}() needs a study's psychometric curves. Make the engine from a study.yaml.",
                "study_engine_required",
                method=method,
            )
        return self._observer

    def _resolve_trial_count(self, trials: object) -> int:
        return self._observer.default_trial_count if trials is None else arguments.validate_trial_count(trials)

    def _resolve_goal(self, goal: object) -> str:
        return self._observer.default_goal if goal is None else arguments.validate_goal(goal)
