"""Finding the example study files and model files that are installed with planner."""

from pathlib import Path

from planner.errors import NotFoundError, suggest_close_match
from planner.paths import expand_home

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel holds configs/ inside the package; a checkout holds it at the top level.
CONFIGS_DIRECTORY = (
    _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "configs").is_dir() else _PACKAGE_DIRECTORY.parent
) / "configs"
MODELS_DIRECTORY = CONFIGS_DIRECTORY / "models"


def find_config_file(name_or_path: Path | str, suggestion_directory: Path | None = None) -> Path:
    """Return `name_or_path` if it is a file, and otherwise the bundled file with that stem, such as "yes-no".

    A missing path with a directory is returned unchanged, for its reader to report. An unknown bare name raises
    `NotFoundError`, which lists the bundled files in `suggestion_directory`, or by default all of them.
    """
    path = expand_home(name_or_path)
    if path.is_file():
        return path
    bundled_paths = sorted(CONFIGS_DIRECTORY.rglob("*.yaml"))
    for bundled_path in bundled_paths:
        if str(path).casefold() == bundled_path.stem:
            return bundled_path
    if len(path.parts) > 1 or path.exists():
        return path
    names = [bundled_path.stem for bundled_path in bundled_paths if suggestion_directory in (None, bundled_path.parent)]
    raise NotFoundError(
        f"{path}: there is no such file.{suggest_close_match(path.stem, names)} Give your file's path, or the name of "
        f"one that comes with planner: {', '.join(names)}.",
        "config_not_found",
        path=path,
        bundled_names=names,
    )
