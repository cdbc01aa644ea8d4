"""Every route of the server. Each declares its role, and tests/web/route_rules.py states that role a second time."""

from planner.web import (
    api,
    console,
    console_booths,
    console_plans,
    console_reports,
    examiner,
    files,
    panellist,
    sign_in,
)

ENDPOINTS = (
    *sign_in.ENDPOINTS,
    *files.ENDPOINTS,
    *api.ENDPOINTS,
    *console.ENDPOINTS,
    *console_plans.ENDPOINTS,
    *console_booths.ENDPOINTS,
    *console_reports.ENDPOINTS,
    *examiner.ENDPOINTS,
    *panellist.ENDPOINTS,
)
