"""Expanding ~ and wildcards in paths, since neither cmd.exe nor PowerShell does so for a program."""

from glob import glob
from pathlib import Path


def expand_home(path: Path | str) -> Path:
    """Return `path` with a first component ~ replaced by the home directory. A name like ~$entry.xlsx is unchanged."""
    path = Path(path)
    return path.expanduser() if path.parts[:1] == ("~",) else path


def expand_glob(path: Path) -> list[Path]:
    """Return the sorted paths that match a pattern such as *.xlsx; `[path]` if it exists or nothing matches."""
    if path.exists() or not {"*", "?"} & set(str(path)):
        return [path]
    # Path.glob accepts no absolute pattern. Brackets are escaped because on Windows they are part of a name.
    matches = sorted(map(Path, glob(str(path).replace("[", "[[]"))))  # noqa: PTH207
    # Excel creates a lock file, ~$name.xlsx, beside an open workbook.
    return [match for match in matches if not match.name.startswith("~$")] or [path]
