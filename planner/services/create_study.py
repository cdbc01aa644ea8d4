"""Creating a study directory, with its settings file and its panel file."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from planner.config import bundled, document
from planner.config.bench import BenchSettings
from planner.config.kits import parse_kit
from planner.config.settings import DEFAULT_KIT_TRIALS, Odorant, SessionSettings, Settings
from planner.config.validation import validate_settings
from planner.domain.panellist import Panellist
from planner.errors import ConflictError, InvalidInputError, UserError
from planner.filesystem import FileWrites, lock_directory, read_bytes, write_files
from planner.hints import format_parameter
from planner.services.parameter_checks import reject_parameters
from planner.storage.layout import MAX_STORED_BYTES, PANEL_FILE, SETTINGS_FILE
from planner.storage.name_checks import get_name_warnings, read_initial_panel
from planner.storage.panel_file import parse_initial_panel, serialize_new_panel
from planner.storage.repository import Study
from planner.tabular.decoding import decode_text
from planner.tabular.text_encoding import require_verified_names

DEFAULT_COHORT_SIZE = 10
_REQUIRED_ODORANT_FIELDS = ("odorant", "unit", "lowest", "highest")

_SETTINGS_TEMPLATE = """\
# The settings of this study. Change a value and save; a line that starts with # is only a remark.
# To use a setting that is written as a remark, delete its # and the one space after it.
# You may change them at any time: stored answers keep their own concentration, unit and protocol.
format: 1

# 3-AFC: one glass of three holds the odorant. Also 2-AFC to 10-AFC, or triangle.
protocol: {protocol}

# To add an odorant, copy the lines from its name down to its route, with the same indents.
odorants:
  {odorant}:{odorant_comment}
    # The unit of every concentration of this odorant, such as ppb or µg/L.
    unit: {unit}
    # The weakest solution that you can make, and the strongest that you may serve.
    lowest: {lowest}
    highest: {highest}
    # Each solution that may be served is this many times weaker than the one above it.
    dilution_factor: {dilution_factor}
    # The strength of the stock that you dilute from, for the recipe. It may have its own unit: 1 mg/mL, 1% w/w.
    {stock}
    # What the stock is dissolved in. Every glass, blanks too, gets the same small share of it.
    # solvent: ethanol
    # For a stock by weight (1% w/w, mg/kg) that is not in a common solvent: the stock's density in g/mL.
    # stock_density: 0.95
    # If you have only the neat compound, give its purity and, for a liquid, its density in g/mL.
    # purity: 98%
    # density: 0.945
    # What this odorant is served in, if not the diluent under bench. For water and wine, list it twice.
    # diluent: red wine
    # sniff, or taste.
    route: {route}

session:
  # Trials in one session, and sessions that each panellist sits for each odorant.
  trials: {trials}
  count: {sessions}
  # individual: each person gets the concentrations that tell most about them.
  # shared: one set for the whole cohort. astm: the fixed series of ASTM E679.
  blocks: {blocks}
  # The most solutions that you will make for one session, or: any. By default, as many as trials.
  # solutions: 12

bench:
  # Millilitres in each glass, and the share to make beyond that.
  glass_ml: {bench.glass_ml}
  spare_percent: {bench.spare_percent}
  # The least that you can pipette accurately. The recipe adds steps to stay above it.
  min_pipette_ml: {bench.min_pipette_ml}
  # What solutions are made up with, and what the blanks hold.
  diluent: {bench.diluent}
  # The flasks that you own, in millilitres. The recipe asks for no others.
  flasks_ml: {flasks}
  # plain: labels to cut from plain paper. Or sticky sheets: L7651 (Avery, A4) or 5167 (Avery, Letter).
  labels: {bench.labels}
  # fresh: new codes for every session. reused: glasses keep their codes, so you label them only once.
  glasses: {bench.glasses}
"""

_KIT_SETTINGS_TEMPLATE = """\
# The settings of this study. Change a value and save; a line that starts with # is only a remark.
format: 1

# 3-AFC: one sample of three holds the odorant. Also 2-AFC to 10-AFC, or triangle.
protocol: {protocol}

odorants:
  {odorant}:
    # sniffin-sticks: 16 steps of 1:2 from 4%. true: your own unit, lowest, highest and dilution_factor.
    kit: {kit}
{ladder}
session:
  # live: each step follows from the answers so far. staircase: the standard procedure, which ignores trials.
  blocks: {blocks}
  # Trials in one session, and sessions that each person is due.
  trials: {trials}
  count: {sessions}
  # The pause that is enforced between trials.
  pause_seconds: {pause_seconds}
"""


class InitialSettings(NamedTuple):
    """The values that fill the settings template, as text. With no odorant field given, an example is used."""

    odorant: str | None = None
    unit: str | None = None
    lowest: str | None = None
    highest: str | None = None
    stock: str | None = None
    # None stands for the default, which depends on `kit`.
    dilution_factor: str | None = None
    protocol: str = Settings.protocol
    trials: str | None = None
    sessions: str = str(SessionSettings.count)
    blocks: str | None = None
    kit: str | None = None

    @property
    def is_example(self) -> bool:
        return not self.kit and all(getattr(self, name) is None for name in _REQUIRED_ODORANT_FIELDS)


class CreateStudyResult(NamedTuple):
    """The new `study`, whether it holds the example odorant, and `warnings` about names that may be misread."""

    study: Study
    is_example: bool
    warnings: list[str]


def create_study(
    study_directory: Path | str,
    initial_settings: InitialSettings | None = None,
    *,
    config_path: Path | None = None,
    panel_path: Path | None = None,
    panellist_count: int | None = None,
    cohort_size: int | None = None,
    encoding: str | None = None,
) -> CreateStudyResult:
    """Create a study in `study_directory`, overwriting nothing, and return it.

    The settings are copied from `config_path` (a file, or the name of a bundled one), or else rendered from
    `initial_settings`. The panel is `panellist_count` numbered panellists in cohorts of `cohort_size`, or else the
    table at `panel_path`. `encoding` is that of both files, and is detected if None.
    """
    initial_settings = initial_settings or InitialSettings()
    is_example = not config_path and initial_settings.is_example
    settings_text = read_settings_text(config_path, encoding) if config_path else render_settings_file(initial_settings)
    members = None
    if panellist_count:
        members = generate_numbered_panel(panellist_count, cohort_size or DEFAULT_COHORT_SIZE)
    elif panel_path:
        members = read_initial_panel(panel_path, encoding)
    elif is_example and not Path(study_directory, PANEL_FILE).exists():
        members = generate_numbered_panel(DEFAULT_COHORT_SIZE, prefix="example-")
    write_new_study(study_directory, settings_text, members)
    study = Study.load_directory(study_directory)
    return CreateStudyResult(study, is_example, get_name_warnings(study))


def render_settings_file(initial_settings: InitialSettings) -> str:
    """Return the validated text of a commented settings file that holds `initial_settings`."""
    text = _render_kit_settings(initial_settings) if initial_settings.kit else _render_bench_settings(initial_settings)
    try:
        validate_settings(document.parse_document(text, "options"))
    except UserError as error:
        # The user never saw this text, so each problem names its parameter in place of a line.
        message = re.sub(r"(?m)^options, line \d+: (\w+):", _format_setting_as_parameter, str(error))
        raise InvalidInputError(message, "invalid_initial_settings") from None
    return text


def _render_kit_settings(initial_settings: InitialSettings) -> str:
    try:
        kit = parse_kit(initial_settings.kit)
    except InvalidInputError as error:
        message = f"{format_parameter('kit', initial_settings.kit or '')}: there is no such kit. {error}."
        raise InvalidInputError(message, "invalid_initial_settings") from None
    if not kit:
        return _render_bench_settings(initial_settings._replace(kit=None))
    reject_parameters("is for recipes, and a kit has none. Leave it out", stock=initial_settings.stock)
    if kit is True:
        _require_odorant_fields(initial_settings)
    elif not initial_settings.odorant:
        raise InvalidInputError(
            f"Say which odorant the kit holds, such as {format_parameter('odorant', 'butanol')}.",
            "incomplete_odorant",
            missing_fields=["odorant"],
        )
    values = _format_template_values(initial_settings, trials=DEFAULT_KIT_TRIALS, blocks="live")
    ladder_keys = [key for key in ("unit", "lowest", "highest", "dilution_factor") if getattr(initial_settings, key)]
    ladder = "".join(f"    {key}: {values[key]}\n" for key in ladder_keys)
    return _KIT_SETTINGS_TEMPLATE.format(ladder=ladder, pause_seconds=SessionSettings.pause_seconds, **values)


def _render_bench_settings(initial_settings: InitialSettings) -> str:
    odorant_comment = ""
    if initial_settings.is_example:
        odorant_comment = "  # an EXAMPLE: put your own odorant's name and values here"
        stock = initial_settings.stock or "1000000"
        initial_settings = initial_settings._replace(
            odorant="example-odorant", unit="ppb", lowest="0.01", highest="10000", stock=stock
        )
    _require_odorant_fields(initial_settings)
    values = _format_template_values(
        initial_settings,
        dilution_factor=Odorant.dilution_factor,
        trials=SessionSettings.trials,
        blocks=SessionSettings.blocks,
    )
    values["stock"] = f"stock: {values['stock']}" if initial_settings.stock else "# stock: 1000000"
    bench = BenchSettings()
    return _SETTINGS_TEMPLATE.format(
        odorant_comment=odorant_comment, route=Odorant.route, bench=bench, flasks=list(bench.flasks_ml), **values
    )


def _format_template_values(initial_settings: InitialSettings, **defaults: object) -> dict[str, str]:
    """Return each field of `initial_settings` as a YAML scalar. A field that is None takes its value in `defaults`."""
    return {
        name: _format_yaml_scalar(str(defaults.get(name, "")) if value is None else value)
        for name, value in initial_settings._asdict().items()
    }


def _require_odorant_fields(initial_settings: InitialSettings) -> None:
    if missing_fields := [name for name in _REQUIRED_ODORANT_FIELDS if not getattr(initial_settings, name)]:
        *first_parameters, last_parameter = map(format_parameter, _REQUIRED_ODORANT_FIELDS)
        raise InvalidInputError(
            f"An odorant needs {', '.join(first_parameters)} and {last_parameter}. "
            f"Add {' and '.join(map(format_parameter, missing_fields))}.",
            "incomplete_odorant",
            missing_fields=missing_fields,
        )


def generate_numbered_panel(
    panellist_count: int, cohort_size: int = DEFAULT_COHORT_SIZE, prefix: str = "P"
) -> list[Panellist]:
    """Return `panellist_count` panellists, named `prefix` and a number (P01, P02...), in cohorts of `cohort_size`."""
    digit_count = max(2, len(str(panellist_count)))
    return [
        Panellist(f"{prefix}{index + 1:0{digit_count}}", _format_cohort_name(index // cohort_size))
        for index in range(panellist_count)
    ]


def read_settings_text(path: Path, encoding: str | None = None) -> str:
    """Return the validated text of the settings file at `path`, or of the bundled file with that name."""
    path = bundled.find_config_file(path, bundled.CONFIGS_DIRECTORY)
    data = read_bytes(path, document.MAX_BYTES)
    text = decode_text(data, path, encoding)
    settings = validate_settings(document.parse_document(text, str(path)))
    require_verified_names(path, data, encoding, settings.odorants)
    return text


def write_new_study(
    study_directory: Path | str, settings_text: str, members: Sequence[Panellist] | None = None
) -> Settings:
    """Write `settings_text` and a panel of `members` into `study_directory`, and return the parsed settings.

    An existing panel file is kept. It is an error if `members` is given and differs from it.
    """
    study_directory = Path(study_directory).resolve()
    settings = validate_settings(document.parse_document(settings_text, SETTINGS_FILE))
    if study_directory.is_file():
        raise InvalidInputError(
            f"{study_directory}: is a file. Give the name of a folder for the study.",
            "not_a_directory",
            path=study_directory,
        )
    # This first call raises any conflict before a directory or a lock file is created.
    _build_initial_writes(study_directory, settings_text, members)
    study_directory.mkdir(parents=True, exist_ok=True)
    with lock_directory(study_directory):
        write_files(_build_initial_writes(study_directory, settings_text, members))
    return settings


def _build_initial_writes(study_directory: Path, settings_text: str, members: Sequence[Panellist] | None) -> FileWrites:
    settings_path, panel_path = study_directory / SETTINGS_FILE, study_directory / PANEL_FILE
    if settings_path.exists():
        raise ConflictError(
            f"{study_directory}: already holds a study. Choose another folder; nothing was changed.",
            "study_exists",
            path=study_directory,
        )
    if not panel_path.exists():
        return {panel_path: serialize_new_panel(members or ()), settings_path: settings_text.encode()}
    if members is not None:
        existing_members = parse_initial_panel(panel_path, read_bytes(panel_path, MAX_STORED_BYTES))
        if existing_members != list(members):
            raise ConflictError(
                f"{panel_path}: exists and lists other people. Move it, or choose another folder.",
                "panel_exists",
                path=panel_path,
            )
    return {settings_path: settings_text.encode()}


def _format_setting_as_parameter(match: re.Match[str]) -> str:
    setting = match[1]
    return f"{format_parameter('sessions' if setting == 'count' else setting)}:"


def _format_cohort_name(index: int) -> str:
    """Return A for `index` 0, then B... Z, AA, AB..."""
    prefix = _format_cohort_name(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("A") + index % 26)


def _format_yaml_scalar(text: str) -> str:
    """Return `text` as a YAML scalar, quoted unless it has no special characters."""
    if re.fullmatch(r"\w[\w ./()%+-]*", text) and text != "null":
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
