"""The console's page of reports. It makes them with the services that the commands call."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from planner.errors import InvalidInputError
from planner.reporting.report_output import ReportOutput, write_e679_report, write_threshold_report
from planner.storage.report_directory import REPORTS_DIRECTORY
from planner.web.console_pages import Notice, redirect_errors_to, redirect_with_notices, render_console_page
from planner.web.context import get_context
from planner.web.form_fields import get_optional_field, get_required_field
from planner.web.links import get_file_url
from planner.web.responses import redirect_to
from planner.web.routing import Endpoint, Role

_REPORTS_PATH = "/console/reports"


class ReportLink(NamedTuple):
    """A file in the study's reports directory."""

    name: str
    url: str
    modified_at: datetime


def show_reports(request: Request) -> Response:
    """Return the form that makes a report, and links to the existing pages and tables."""
    context = get_context(request)
    study = context.sessions.get_study()
    links = [
        ReportLink(path.name, get_file_url(request, path), datetime.fromtimestamp(path.stat().st_mtime).astimezone())
        for path in sorted((context.study_directory / REPORTS_DIRECTORY).glob("*"))
        if path.suffix in (".html", ".csv") and path.is_file()
    ]
    return render_console_page(
        request,
        "console/reports.html",
        links=sorted(links, key=lambda link: not link.name.endswith(".html")),
        odorants=list(study.settings.odorants),
        cohorts=study.cohorts,
    )


@redirect_errors_to(_REPORTS_PATH)
def create_report(request: Request) -> Response:
    """Write the report in the field `kind`, for the optional fields `odorant` and `cohort`, and redirect to it."""
    output = _write_report(
        get_context(request).study_directory,
        get_required_field(request, "kind"),
        get_optional_field(request, "odorant"),
        get_optional_field(request, "cohort"),
    )
    if "html" in output.files:
        return redirect_to(get_file_url(request, output.files["html"]))
    messages = [*([str(output.error)] if output.error else []), *output.notes]
    return redirect_with_notices(_REPORTS_PATH, [Notice("error", message) for message in messages])


def _write_report(study_directory: Path, kind: str, odorant: str | None, cohort: str | None) -> ReportOutput:
    if kind == "thresholds":
        from planner.services.estimate_thresholds import estimate_thresholds

        return write_threshold_report(estimate_thresholds(study_directory, odorant=odorant, cohort=cohort))
    if kind == "e679":
        from planner.services.score_e679 import score_study_e679

        return write_e679_report(score_study_e679(study_directory, odorant=odorant, cohort=cohort), with_page=True)
    raise InvalidInputError("The field 'kind' must be thresholds or e679.", "invalid_field", field="kind")


ENDPOINTS = [
    Endpoint("GET", _REPORTS_PATH, show_reports, Role.TECHNICIAN),
    Endpoint("POST", _REPORTS_PATH, create_report, Role.TECHNICIAN),
]
