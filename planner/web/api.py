"""The JSON interface, by which an apparatus or a program runs a session in any mode."""

from http import HTTPStatus
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from planner.errors import suggest_close_match
from planner.services.live_session.views import CurrentTrial, SessionResult, Waiting
from planner.web.context import get_context, get_json
from planner.web.responses import RequestError
from planner.web.routing import Endpoint, Role


class _RequestBody(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class _SessionRequest(_RequestBody):
    panellist: Annotated[str, Field(min_length=1, max_length=200)]
    odorant: Annotated[str | None, Field(max_length=200)] = None
    add_panellist: bool = False
    cohort: Annotated[str | None, Field(max_length=200)] = None


class _ResponseRequest(_RequestBody):
    trial: Annotated[int, Field(ge=1)]
    answer: Annotated[str | None, Field(max_length=200)] = None
    correct: bool | None = None
    concentration: Annotated[float | None, Field(gt=0)] = None

    @field_validator("trial", "answer", "correct", mode="before")
    @classmethod
    def convert_number(cls, value: object, info: ValidationInfo) -> object:
        """Accept whole numbers for a code and for a boolean, and as floats, which MATLAB and LabVIEW send."""
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) is int and info.field_name == "answer":
            return str(value)
        if type(value) is int and info.field_name == "correct" and value in (0, 1):
            return bool(value)
        return value

    @model_validator(mode="after")
    def check_one_response(self) -> Self:
        if (self.answer is None) != ("correct" in self.model_fields_set):
            raise ValueError('Give either "answer", a code, or "correct": true, false, or null to skip the trial')
        return self


def start_session(request: Request) -> Response:
    """Resume a panellist's unfinished session or start the next, and return its id."""
    body = _validate_body(request, _SessionRequest)
    progress = get_context(request).sessions.start_session(
        body.panellist, body.odorant, add_panellist=body.add_panellist, cohort=body.cohort
    )
    names = "id", "panellist", "cohort", "odorant", "session", "mode"
    return JSONResponse({name: getattr(progress, name) for name in names})


def get_trial(request: Request) -> Response:
    """Return the session's current trial, or that it waits for a set, or its result."""
    match get_context(request).sessions.get_trial(request.path_params["session_id"]):
        case CurrentTrial() as trial:
            return JSONResponse(_serialize_trial(trial))
        case Waiting() as waiting:
            times = {"retry_seconds": waiting.retry_seconds, "wait_seconds": waiting.wait_seconds}
            return JSONResponse({"finished": False, "waiting": True, **times})
        case SessionResult() as result:
            return JSONResponse(_serialize_result(result))


def record_response(request: Request) -> Response:
    """Record the response to a trial. It is on disk when the status 200 is sent."""
    body, session_id = _validate_body(request, _ResponseRequest), request.path_params["session_id"]
    sessions = get_context(request).sessions
    if body.answer is None:
        sessions.record_outcome(session_id, body.trial, body.correct, concentration=body.concentration)
    else:
        sessions.record_answer(session_id, body.trial, body.answer, concentration=body.concentration)
    return JSONResponse({"trial": body.trial, "recorded": True})


def _serialize_trial(trial: CurrentTrial) -> dict[str, object]:
    names = "trial", "trial_count", "concentration", "unit", "codes", "target", "odd_is_blank", "wait_seconds"
    return {
        "finished": False,
        **{name: getattr(trial, name) for name in names},
        # A kit's step is an integer, so that a program can use it as an index.
        "step": int(trial.step) if float(trial.step).is_integer() else trial.step,
        "set": trial.set_number,
    }


def _serialize_result(result: SessionResult) -> dict[str, object]:
    names = "threshold", "lower", "upper", "range", "threshold_step", "lower_step", "upper_step"
    return {
        "finished": True,
        **{name: getattr(result.estimate, name) if result.estimate else None for name in names},
        "unit": result.unit,
        **({} if result.staircase_score is None else {"staircase_score": result.staircase_score}),
    }


def _validate_body[Body: _RequestBody](request: Request, body_type: type[Body]) -> Body:
    """Return the JSON object of `request` as a `body_type`, or raise a `RequestError` that names the first fault."""
    try:
        return body_type.model_validate(get_json(request))
    except ValidationError as error:
        fault = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        key = str(fault["loc"][0])[:50] if fault["loc"] else ""
        if fault["type"] == "extra_forbidden":
            message = f'The key "{key}" is unknown.{suggest_close_match(key, body_type.model_fields)}'
        elif fault["type"] == "missing":
            message = f'The key "{key}" is missing.'
        else:
            message = (f'"{key}": ' if key else "") + fault["msg"].removeprefix("Value error, ") + "."
        raise RequestError(HTTPStatus.BAD_REQUEST, "invalid_request", message) from None


ENDPOINTS = (
    Endpoint("POST", "/api/sessions", start_session, Role.TECHNICIAN),
    Endpoint("GET", "/api/sessions/{session_id}/trial", get_trial, Role.TECHNICIAN),
    Endpoint("POST", "/api/sessions/{session_id}/responses", record_response, Role.TECHNICIAN),
)
