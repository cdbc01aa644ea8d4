"""The `bench` section of study.yaml: the equipment and materials for preparing and serving solutions."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from planner.config.document import SettingError
from planner.config.fields import Name, Number, PositiveInteger, Seconds, Section, create_choice_validator
from planner.config.grids import ASCENDING, NUMBER_LIST
from planner.errors import InvalidInputError

LABEL_FORMATS = ("plain", "L7651", "5167")
MAX_RACK_SETS = 300

GlassVolume = Annotated[Number, Field(ge=0.01, le=10_000)]
_FlaskVolume = Annotated[Number, Field(ge=0.1, le=100_000)]
_FlaskVolumes = Annotated[tuple[_FlaskVolume, ...], Field(min_length=1, max_length=100), NUMBER_LIST, ASCENDING]
_Instructions = Annotated[str, Field(max_length=1_000)]


def _check_language_tag(tag: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*", tag):
        raise InvalidInputError("Write a language tag, such as de or pt-BR", "invalid_language_tag")
    return tag


@dataclass(frozen=True)
class BallotText(Section):
    """Overrides of the text on ballots and screens. `sniff` and `taste` are the instructions for each route."""

    sniff: _Instructions | None = None
    taste: _Instructions | None = None
    pause: _Instructions | None = None
    name: Name | None = None
    date: Name | None = None
    trial: Name | None = None
    tray: Name | None = None
    cohort: Name | None = None
    session: Name | None = None
    plan: Name | None = None
    # The rest are shown on a panellist's screen. `language` is a BCP 47 tag.
    language: Annotated[str, Field(max_length=35), AfterValidator(_check_language_tag)] | None = None
    screen_instructions: _Instructions | None = None
    question: _Instructions | None = None
    start: _Instructions | None = None
    confirm: _Instructions | None = None
    unavailable: _Instructions | None = None
    take_set: _Instructions | None = None
    return_set: _Instructions | None = None
    waiting: _Instructions | None = None
    finished: _Instructions | None = None
    offline: _Instructions | None = None
    not_saved: _Instructions | None = None
    card: _Instructions | None = None
    enter_code: _Instructions | None = None
    wrong_code: _Instructions | None = None
    booth_idle: _Instructions | None = None
    not_me: _Instructions | None = None


@dataclass(frozen=True)
class BenchSettings(Section):
    """The `bench` section. Volumes are in millilitres."""

    glass_ml: GlassVolume = 20
    spare_percent: Annotated[Number, Field(ge=0, le=1_000)] = 10
    min_pipette_ml: Annotated[Number, Field(ge=0.001, le=100)] = 0.1
    diluent: Name = "water"
    flasks_ml: _FlaskVolumes = (10, 25, 50, 100, 200, 250, 500, 1000, 2000)
    labels: Annotated[
        str, create_choice_validator(LABEL_FORMATS, plain_paper="plain", avery_l7651="L7651", avery_5167="5167")
    ] = "plain"
    glasses: Annotated[str, create_choice_validator(["fresh", "reused"], fresh_codes="fresh")] = "fresh"
    ballot: BallotText = BallotText()
    # If None, `Settings.get_rack_set_count` gives the default for a cohort.
    rack_sets: Annotated[PositiveInteger, Field(le=MAX_RACK_SETS)] | None = None
    rest_seconds: Seconds = 45

    @model_validator(mode="after")
    def _validate_flask_sizes(self) -> Self:
        if self.flasks_ml[-1] < 10 * self.min_pipette_ml:
            raise SettingError(
                f"no flask holds ten times min_pipette_ml ({self.min_pipette_ml:g} mL), so nothing can be diluted. "
                "Add a larger one.",
                "flasks_ml",
                code="flasks_too_small",
            )
        return self
