"""Paths in the shortest form that a user can paste into a shell."""

from pathlib import Path


def get_display_path(path: Path) -> Path:
    """Return `path` relative to the working directory if it lies below it, and otherwise unchanged.

    A relative path that starts with "~" or "-" would be misread by a shell, so that path stays absolute.
    """
    # On a mapped drive the working directory is Z:\lab, while resolved paths start with \\server\share\lab.
    for working_directory in (Path.cwd(), Path.cwd().resolve()):
        if path.is_relative_to(working_directory):
            relative_path = path.relative_to(working_directory)
            if not str(relative_path).startswith(("~", "-")):
                return relative_path
    return path
