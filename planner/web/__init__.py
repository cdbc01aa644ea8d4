"""The web interface to live sessions: the console, the panellist's and examiner's screens, and the JSON interface.

A request passes `security` (host, origin, rate), then `routing` (role, body), and reaches a handler in `route_table`.
`app` assembles these, and `server` runs them on a port. Only the command that serves a study imports this package.
"""
