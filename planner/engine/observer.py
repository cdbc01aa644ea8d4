"""The interface between `Engine` and the state of one observer, and the values that cross it."""

from typing import Any, NamedTuple, Protocol

from planner.inference.arrays import Array, Indices


class Block(NamedTuple):
    """The stimuli to serve next, and the expected loss after their responses.

    `standard_error` is 0 when the loss is exact, and otherwise the Monte Carlo error from sampling response patterns.
    """

    stimuli: list[Any]
    expected_loss: float
    standard_error: float = 0.0


class Update(NamedTuple):
    """The answered trials of one call to `Engine.update`, as the arguments of `Observer.add_responses`."""

    stimuli: list[Any]
    responses: Indices
    same_session: bool


class Observer(Protocol):
    """One person's posterior under one model.

    Arguments have been validated by `Engine`, and stimuli are results of `validate_stimulus`. `same_session` is whether
    the trials continue the current session, instead of starting a new one.
    """

    @property
    def default_trial_count(self) -> int:
        """The length of a block if the caller gives none."""

    @property
    def default_goal(self) -> str:
        """The goal if the caller gives none."""

    def validate_stimulus(self, stimulus: Any) -> Any:
        """Return a caller's `stimulus` in the form that the other methods take, or raise `InvalidInputError`."""

    def design_block(self, trial_count: int, goal: str, same_session: bool) -> Block:
        """Return the block of `trial_count` trials that has the minimum expected loss under `goal`."""

    def assess_block(self, stimuli: list[Any], goal: str, same_session: bool) -> Block:
        """Return the block of `stimuli`, with its expected loss under `goal`."""

    def add_responses(self, stimuli: list[Any], responses: Indices, same_session: bool) -> None:
        """Condition the posterior on the response codes `responses` [trial] to `stimuli`."""

    def estimate_parameters(self) -> Any:
        """Return the summary of the posterior that `Engine.estimate` documents."""

    def get_distribution(self) -> tuple[dict[str, Array], Array]:
        """Return each parameter's values by name, and the joint probabilities, with one axis for each parameter."""
