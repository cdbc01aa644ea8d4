"""One module for each subcommand, whose `run_command` function Typer turns into options and help.

The docstring of `run_command` is the text of --help. Services and reports are imported inside it, because the
top-level help imports every one of these modules, and must not load NumPy.
"""
