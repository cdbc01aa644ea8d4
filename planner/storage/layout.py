"""The names of a study's files, relative to the study directory."""

SETTINGS_FILE = "study.yaml"
PANEL_FILE = "panel.csv"
AUDIT_LOG_FILE = "changes.csv"
COHORTS_DIRECTORY = "cohorts"
SESSIONS_DIRECTORY = "sessions"
CORRECTIONS_FILE = f"{SESSIONS_DIRECTORY}/made.csv"
HISTORY_DIRECTORY = "planner-history"
REPORT_MANIFEST_FILE = f"{HISTORY_DIRECTORY}/reports.json"
LIVE_DIRECTORY = "live"
PENDING_DIRECTORY = f"{LIVE_DIRECTORY}/pending"
# These two exist while live sessions are served. Each transaction gives the first a new content.
REVISION_FILE = ".live.revision"
LIVE_LOCK_FILE = ".live.lock"

MAX_STORED_BYTES = 200_000_000
"""The size limit for reading one stored file."""
