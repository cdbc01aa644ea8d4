"""The figures and the chart on the result page of a session with a kit."""

from typing import NamedTuple

from markupsafe import Markup

from planner.analysis.kit_steps import StepInterval, get_step_count
from planner.config.settings import Odorant
from planner.reporting.step_formats import describe_kit_range, format_staircase_score, format_step, format_step_interval
from planner.reporting.svg import BLACK, BLUE, GREY, Drawing, Scale
from planner.reporting.value_formats import format_censored
from planner.services.live_session.views import SessionResult

_CHART_WIDTH, _CHART_HEIGHT = 680, 200


class FormattedResult(NamedTuple):
    """A session's result as text. A value is "" if it does not apply, such as a threshold without any answer."""

    staircase_score: str
    step: str = ""
    step_interval: str = ""
    concentration: str = ""
    concentration_interval: str = ""
    # A sentence on a threshold beyond an end of the kit.
    range_note: str = ""


def format_result(result: SessionResult, odorant: Odorant) -> FormattedResult:
    """Return `result` as text. As in the threshold report, a value beyond the kit of `odorant` is given as a bound."""
    score = format_staircase_score(result.staircase_score)
    if (estimate := result.estimate) is None:
        return FormattedResult(score)
    steps = StepInterval(estimate.threshold_step, estimate.lower_step, estimate.upper_step)
    bounds = dict.fromkeys(format_censored(bound, odorant.ends) for bound in (estimate.lower, estimate.upper))
    predicate = describe_kit_range(odorant, estimate.range)
    return FormattedResult(
        staircase_score=score,
        step=format_step(odorant, estimate.threshold_step, estimate.range),
        step_interval=format_step_interval(odorant, steps),
        concentration=format_censored(estimate.threshold, odorant.ends, estimate.range if predicate else None),
        concentration_interval=" to ".join(bounds),
        range_note=predicate and f"{result.panellist} {predicate}.",
    )


def draw_trial_chart(result: SessionResult, odorant: Odorant, step_noun: str) -> Markup:
    """Return an SVG chart of the step and outcome of each answered trial in `result`, over the threshold's interval."""
    drawing = Drawing(f"The {step_noun.lower()} and the outcome of each trial", _CHART_WIDTH, _CHART_HEIGHT)
    x_scale = Scale(0.5, max(len(result.trials), 1) + 0.5, 42, _CHART_WIDTH - 4)
    y_scale = Scale(0.5, get_step_count(odorant) + 0.5, _CHART_HEIGHT - 36, 4)
    plot_xs = (x_scale.start, x_scale.end)
    if estimate := result.estimate:
        drawing.draw_rectangle(plot_xs, (y_scale(estimate.lower_step), y_scale(estimate.upper_step)), "#e3f0ee")
        if estimate.range == "within":
            drawing.draw_line(plot_xs, [y_scale(estimate.threshold_step)] * 2, BLUE, dashed=True)
    answered_trials = [trial for trial in result.trials if trial.correct is not None]
    xs, ys = [x_scale(trial.trial) for trial in answered_trials], [y_scale(trial.step) for trial in answered_trials]
    drawing.draw_line(xs, ys, GREY, width=1)
    for x, y, trial in zip(xs, ys, answered_trials, strict=True):
        drawing.draw_dot(x, y, 3.8, BLACK, hollow=not trial.correct)
    drawing.draw_x_axis(x_scale, y_scale.start, x_scale.compute_integer_ticks(16), "Trial")
    drawing.draw_y_axis(y_scale, x_scale.start, y_scale.compute_integer_ticks(8), f"{step_noun} (higher is weaker)")
    return Markup(drawing.to_inline_svg())
