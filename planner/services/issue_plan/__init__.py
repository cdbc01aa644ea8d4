"""Issuing session plans and their packs. The entry point is `service.issue_plan`."""
