"""The base class of settings sections, and pydantic annotations that parse a setting's text into its type."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, model_validator

from planner.config.document import SettingError, normalize_key
from planner.config.numbers import INTEGER_HINT, NUMBER_HINT, describe_thousands_ambiguity, parse_setting_number
from planner.errors import InvalidInputError, suggest_close_match

EMPTY_VALUE_HINT = "It is empty. Write its value after the colon, or remove it"


class Section:
    """The base class of a dataclass that is read from a YAML mapping whose keys are its fields.

    Keys are case-insensitive, unknown keys are rejected, and an empty value counts as absent. Values are validated
    only when a file is read, not when the dataclass is constructed directly.
    """

    # The keys whose values can reach the thousands, so that "10.000" is ambiguous.
    LARGE_NUMBER_KEYS: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, raw: Any) -> Any:
        if raw and not isinstance(raw, dict):
            # Pydantic reports the wrong type.
            return raw
        allowed_keys, values = cls.get_allowed_keys(), {}
        for key, value in (raw or {}).items():
            name = normalize_key(key)
            if name not in allowed_keys:
                if name.partition(":")[0] in allowed_keys:
                    raise SettingError("put a space after its colon.", key, code="missing_space")
                hint = suggest_close_match(name, allowed_keys)
                hint = hint or f" Remove it, or use one of: {', '.join(allowed_keys)}."
                raise SettingError(f"there is no such setting here.{hint}", key, code="unknown_setting")
            if name in values:
                raise SettingError("it is set twice. Keep only one.", key, code="duplicate_key")
            if name in cls.LARGE_NUMBER_KEYS and (
                ambiguity := describe_thousands_ambiguity(str(value), list(raw.values()))
            ):
                raise SettingError(f"'{value}' will not do. {ambiguity}.", key, code="ambiguous_number")
            values[name] = value
        return cls.prepare_values({name: value for name, value in values.items() if value != ""})

    @classmethod
    def get_allowed_keys(cls) -> list[str]:
        """Return the keys that a file may set; by default, the fields' names."""
        return [field.name for field in fields(cls)]  # type: ignore[arg-type]

    @classmethod
    def prepare_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Return the fields' unvalidated values, given the file's `values`. An override may raise `SettingError`."""
        return values


def _parse_float(raw: Any) -> Any:
    if not isinstance(raw, str):
        return raw
    number = parse_setting_number(raw)
    if number is None:
        raise InvalidInputError(NUMBER_HINT, "invalid_number")
    return number


def _parse_integer(raw: Any) -> Any:
    if not isinstance(raw, str):
        return raw
    number = parse_setting_number(raw)
    if number is None or not number.is_integer():
        raise InvalidInputError(INTEGER_HINT, "invalid_integer")
    return int(number)


def _require_text(text: str) -> str:
    if not text:
        raise InvalidInputError(EMPTY_VALUE_HINT, "empty_value")
    return text


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_parse_float)]
PositiveInteger = Annotated[int, Field(ge=1), BeforeValidator(_parse_integer)]
Concentration = Annotated[Number, Field(gt=0, le=1e30)]
Seconds = Annotated[Number, Field(ge=0, le=3_600)]
Name = Annotated[str, Field(min_length=1, max_length=100)]
NonEmptyText = Annotated[str, AfterValidator(_require_text)]


def match_choice(text: str, choices: Iterable[str], **aliases: str) -> str:
    """Return the item of `choices` that `text` spells, ignoring case and punctuation. `aliases` map to choices."""

    def normalize_choice(choice: str) -> str:
        return "".join(filter(str.isalnum, choice.casefold()))

    choices_by_key = {normalize_choice(choice): choice for choice in choices}
    aliases_by_key = {normalize_choice(alias): choice for alias, choice in aliases.items()}
    choice = (choices_by_key | aliases_by_key).get(normalize_choice(text))
    if choice is None:
        raise InvalidInputError(f"Use one of: {', '.join(choices_by_key.values())}", "invalid_choice")
    return choice


def create_choice_validator(choices: Iterable[str], **aliases: str) -> AfterValidator:
    """Return metadata for `Annotated[str, ...]` that applies `match_choice` with `choices` and `aliases`."""
    return AfterValidator(lambda text: match_choice(text, choices, **aliases))


def create_parser_schema(parse: Callable[[Any], Any]) -> GetPydanticSchema:
    """Return metadata for `Annotated[T, ...]` that delegates to `parse`, so that pydantic needs no schema for T."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(Annotated[Any, BeforeValidator(parse)]))
