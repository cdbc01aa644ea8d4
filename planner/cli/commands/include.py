"""`planner include`: reverse an exclusion."""

from planner.cli.commands.exclude import build_exclusion_command

run_command = build_exclusion_command(
    excluded=False,
    help_text="""Bring back a person or a session that was excluded.

    \b
    Example:
      planner include --panellist P03 --reason "has returned"
    """,
)
