"""Who may use each route. This is written apart from the route table, so that a wrong role there fails a test."""

PUBLIC_ROUTES = {
    "GET /",
    "GET /join",
    "POST /join",
    "GET /join/{code}",
    "POST /sign-out",
    "GET /static/{path:path}",
}
PANELLIST_ROUTES = set()
TECHNICIAN_ROUTES = {
    "GET /files/{path:path}",
    "POST /api/sessions",
    "GET /api/sessions/{session_id}/trial",
    "POST /api/sessions/{session_id}/responses",
}
