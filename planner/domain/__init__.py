"""The records of a study, and units of concentration. This package does no I/O and imports no numpy.

A stored record declares each field once, as `Annotated[type, Field(alias="stored_name")]`. The alias is the name in
files and in JSON output, and never changes. `planner.storage.schema` derives the readers and writers.
"""
