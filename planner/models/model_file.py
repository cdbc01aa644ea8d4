"""The schema of a model file, and its validation and compilation into a `ModelSpec`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from planner.config.bundled import MODELS_DIRECTORY, find_config_file
from planner.config.document import Document, KeyPath, SettingError, get_type_adapter, read_document
from planner.config.fields import (
    Name,
    NonEmptyText,
    PositiveInteger,
    Section,
    create_choice_validator,
    create_parser_schema,
)
from planner.config.formula import (
    IDENTIFIER_PATTERN,
    RESERVED_NAMES,
    Definition,
    Formula,
    compile_binary_probabilities,
    compile_formula,
)
from planner.config.settings import GOALS
from planner.errors import InvalidInputError, suggest_close_match
from planner.hints import format_parameter
from planner.models.axes import ParameterField, ResponsesField, StimulusField, parse_response_list
from planner.models.spec import RESPONSE_VARIABLES, Axis, ModelSpec, ProbabilityFormulas, ResponseSet

MODEL_FORMAT_VERSION = 1
MAX_VARIABLES = 12
MAX_FORMULAS = 100
MAX_SIMULATED_TRIALS = 10_000

_Texts = Annotated[tuple[NonEmptyText, ...], Field(max_length=MAX_FORMULAS)]
_NamedTexts = Annotated[dict[Name, NonEmptyText], Field(min_length=1, max_length=MAX_FORMULAS)]
_VARIABLE_COUNT_LIMITS = Field(min_length=1, max_length=MAX_VARIABLES)


def _wrap_single_text(raw: Any) -> Any:
    return [raw] if isinstance(raw, str) else raw


def _split_names(raw: Any) -> Any:
    return raw.replace(",", " ").split() if isinstance(raw, str) else raw


def _parse_probability(raw: Any) -> Any:
    return raw if isinstance(raw, str) else get_type_adapter(_NamedTexts).validate_python(raw)


@dataclass(frozen=True)
class _SimulationSection(Section):
    trials: Annotated[PositiveInteger, Field(le=MAX_SIMULATED_TRIALS)] = ModelSpec.trials
    staircase: NonEmptyText | None = None


@dataclass(frozen=True)
class _ModelFile(Section):
    """A model file's keys, with its formulas still as text."""

    stimuli: Annotated[dict[Name, StimulusField], _VARIABLE_COUNT_LIMITS]
    parameters: Annotated[dict[Name, ParameterField], _VARIABLE_COUNT_LIMITS]
    probability: Annotated[str | dict[str, str], create_parser_schema(_parse_probability)] | None = None
    responses: ResponsesField | None = None
    constraints: Annotated[_Texts, BeforeValidator(_wrap_single_text)] = ()
    define: _NamedTexts = field(default_factory=dict)
    interest: Annotated[_Texts, BeforeValidator(_split_names)] = ()
    goal: Annotated[str, create_choice_validator(GOALS)] = ModelSpec.goal
    simulation: _SimulationSection = _SimulationSection()
    format: PositiveInteger = MODEL_FORMAT_VERSION


def is_model_document(document: Document) -> bool:
    """Return whether `document` is a model file, as opposed to a study's settings."""
    return bool({key.lower() for key in document.data} & {"stimuli", "parameters", "probability"})


def load_model(path: Path) -> ModelSpec:
    """Return the model in the file `path`, or the bundled model of that name."""
    document = read_document(find_config_file(path, MODELS_DIRECTORY))
    if "odorants" in document.data:
        raise InvalidInputError(
            f"{path}: holds a study's settings, not a model. Pass its folder as {format_parameter('study')} instead.",
            "not_a_model_file",
            path=path,
        )
    return validate_model(document)


def validate_model(document: Document, function: Callable[..., Any] | None = None) -> ModelSpec:
    """Return the model in `document`. If `function` is given, it replaces the `probability` formula."""
    model_file = document.validate_schema(_ModelFile)
    try:
        return _build_spec(document, function, model_file)
    except SettingError as error:
        raise document.create_error([error]) from None


def create_model_from_function(function: Callable[..., Any], settings: Mapping[str, Any]) -> ModelSpec:
    """Return a model whose probability is `function`. `settings` has a model file's other keys, as Python values."""
    if not callable(function):
        message = f"The probability must be a function, not {function!r:.60}. A formula goes in a model file."
        raise InvalidInputError(message, "probability_not_callable")
    name = f"the model {getattr(function, '__name__', 'function')}"
    return validate_model(_ArgumentDocument(name, _convert_to_text(settings), {}), function)


class _ArgumentDocument(Document):
    """A document that is made from Python arguments, so that its locations have keys but no lines."""

    def format_location(self, keys: KeyPath) -> str:
        return ": ".join([self.name, *(key for key in keys if isinstance(key, str))])


def _convert_to_text(value: Any) -> Any:
    """Return `value` as `parse_document` would give it: nested dicts, lists and strings."""
    if isinstance(value, Mapping):
        return {str(key): _convert_to_text(item) for key, item in value.items() if item is not None}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_convert_to_text, value))
    return str(value)


@contextmanager
def _locate_errors(*keys: str | int) -> Iterator[None]:
    """Convert a `ValueError`, such as a formula's, to a `SettingError` at `keys`."""
    try:
        yield
    except ValueError as error:
        message = str(error) if str(error).endswith(("?", ".")) else f"{error}."
        raise SettingError(message, *keys, code=getattr(error, "code", "invalid_value")) from None


class _Scope:
    """The variables and definitions that a model has declared so far, and that its formulas may use."""

    def __init__(self) -> None:
        self.variables: list[str] = []
        self.definitions: dict[str, Definition] = {}

    def add_axes(self, section_key: str, axes: Mapping[str, Axis]) -> tuple[Axis, ...]:
        """Declare a variable for each of `axes`, from the section `section_key`, and return them with their names."""
        for name in axes:
            with _locate_errors(section_key, name):
                self._check_new_name(name)
            self.variables.append(name)
        return tuple(axis._replace(name=name) for name, axis in axes.items())

    def add_definition(self, signature: str, text: str) -> None:
        """Declare the formula `text` under `signature`, which is "name" or "name(x, y)"."""
        name, _, argument_list = signature.removesuffix(")").partition("(")
        arguments = tuple(argument.strip() for argument in argument_list.split(",")) if argument_list else ()
        are_identifiers = all(re.fullmatch(IDENTIFIER_PATTERN, argument) for argument in arguments)
        with _locate_errors("define", signature):
            if len(set(arguments)) < len(arguments) or not are_identifiers:
                message = "Write a helper as 'name: formula' or 'name(x, y): formula'"
                raise InvalidInputError(message, "invalid_definition")
            # Compiling before declaring reports errors on this line, and rules out recursion.
            compile_formula(text, [*self.variables, *arguments], self.definitions)
            self._check_new_name(name.strip())
        self.definitions[name.strip()] = Definition(arguments, text)

    def compile_text(self, text: str, *keys: str | int) -> Formula:
        """Return the compiled formula `text`. Errors are located at `keys`."""
        with _locate_errors(*keys):
            return compile_formula(text, self.variables, self.definitions)

    def _check_new_name(self, name: str) -> None:
        if not re.fullmatch(IDENTIFIER_PATTERN, name):
            message = "A name holds only letters, digits and _, and starts with no digit. Rename it"
            raise InvalidInputError(message, "invalid_name")
        if name in (*RESERVED_NAMES, *RESPONSE_VARIABLES, *self.variables, *self.definitions):
            raise InvalidInputError("This name is already taken. Choose another", "duplicate_name")


def _build_spec(document: Document, function: Callable[..., Any] | None, model_file: _ModelFile) -> ModelSpec:
    """Return the model, after the checks that involve several keys. Raise `SettingError` at the first failure."""
    if model_file.format > MODEL_FORMAT_VERSION:
        message = f"this version of planner reads models up to format {MODEL_FORMAT_VERSION}. Install a newer one."
        raise SettingError(message, "format", code="newer_model_format")
    scope = _Scope()
    stimuli = scope.add_axes("stimuli", model_file.stimuli)
    parameters = scope.add_axes("parameters", model_file.parameters)
    responses = model_file.responses or ResponseSet()
    if model_file.responses and not isinstance(responses.values[0], str):
        scope.variables += RESPONSE_VARIABLES
    for signature, text in model_file.define.items():
        scope.add_definition(signature, text)

    takes_response = False
    if function is None:
        if model_file.probability is None:
            raise SettingError("'probability' is missing. Add a line 'probability: ...'.", code="missing_setting")
        formulas, responses = _compile_probability(model_file.probability, model_file.responses, scope)
        takes_response = any(formula and formula.variable_names & set(RESPONSE_VARIABLES) for formula in formulas)
        function = ProbabilityFormulas(formulas)
        if len(formulas) > 1 and takes_response:
            message = "a formula that uses the response must be the only one. Merge them."
            raise SettingError(message, "probability", code="invalid_probability_formulas")
    if len(responses.values) < 2:
        raise SettingError("a trial needs at least two responses. Add another.", "responses", code="too_few_responses")

    parameter_names = [axis.name for axis in parameters]
    varying_names = [axis.name for axis in parameters if len(axis.values) > 1]
    names_of_interest = list(model_file.interest) or varying_names or parameter_names
    simulation = model_file.simulation
    _require_declared(names_of_interest, parameter_names, "interest")
    _require_declared([simulation.staircase or stimuli[0].name], list(model_file.stimuli), "simulation", "staircase")
    return ModelSpec(
        name=document.name,
        probability_location=document.format_location(("probability",)),
        stimuli=stimuli,
        parameters=tuple(_compile_prior(axis, scope, parameter_names) for axis in parameters),
        parameters_of_interest=tuple(dict.fromkeys(names_of_interest)),
        probability=function,
        responses=responses,
        takes_response=takes_response,
        constraints=tuple(
            _compile_constraint(model_file, index, scope) for index in range(len(model_file.constraints))
        ),
        goal=model_file.goal,
        trials=simulation.trials,
        staircase=simulation.staircase,
    )


def _require_declared(names: list[str], declared_names: list[str], *keys: str) -> None:
    for name in names:
        if name not in declared_names:
            hint = suggest_close_match(name, declared_names) or f" Use one of: {', '.join(declared_names)}."
            raise SettingError(f"'{name}' is not declared for this.{hint}", *keys, code="unknown_variable")


def _compile_prior(axis: Axis, scope: _Scope, parameter_names: list[str]) -> Axis:
    """Return `axis` with its prior compiled, if that is still a formula's text."""
    text: object = axis.prior
    if not isinstance(text, str):
        return axis
    keys = "parameters", axis.name, "prior"
    prior = scope.compile_text(text, *keys)
    if other_names := sorted(prior.variable_names - set(parameter_names)):
        message = f"a prior can depend only on parameters. Remove '{other_names[0]}' from it."
        raise SettingError(message, *keys, code="invalid_prior_variable")
    return axis._replace(prior=prior)


def _compile_constraint(model_file: _ModelFile, index: int, scope: _Scope) -> Formula:
    text, keys = model_file.constraints[index], ("constraints", index)
    constraint = scope.compile_text(text, *keys)
    if not any(constraint.variable_names <= axes.keys() for axes in (model_file.stimuli, model_file.parameters)):
        message = "a constraint speaks only of stimuli, or only of parameters. Split it."
        raise SettingError(message, *keys, code="mixed_constraint")
    # The comparison may be inside a definition that the constraint uses.
    texts = [text, *(definition.text for definition in scope.definitions.values())]
    if not re.search("[<>=≤≥]", " ".join(texts)):
        raise SettingError("it compares nothing. Write it like 'r_ss < r_ll'.", *keys, code="missing_comparison")
    return constraint


def _compile_probability(
    probability: str | dict[str, str], responses: ResponseSet | None, scope: _Scope
) -> tuple[tuple[Formula | None, ...], ResponseSet]:
    """Return the formulas for `ProbabilityFormulas`, and the responses that they describe.

    `probability` is one formula, or a formula for each response. `responses` is the file's setting, if it has one.
    """
    if isinstance(probability, str):
        formula = scope.compile_text(probability, "probability")
        if responses and formula.variable_names & set(RESPONSE_VARIABLES):
            return (formula,), responses
        if responses and len(responses.values) > 2:
            raise SettingError(
                f"there are {len(responses.values)} responses. Give a line 'response: formula' for each, or, if "
                f"they are numbers, one formula that uses {', '.join(RESPONSE_VARIABLES)}.",
                "probability",
                code="missing_response_formulas",
            )
        return compile_binary_probabilities(probability, scope.variables, scope.definitions), responses or ResponseSet()
    implied_responses = parse_response_list(list(probability), "probability")
    if responses not in (None, implied_responses):
        message = "they differ from those under 'probability', which suffice. Remove this line."
        raise SettingError(message, "responses", code="inconsistent_responses")
    remainder_names = [name for name, text in probability.items() if text == "rest" and text not in scope.definitions]
    if len(remainder_names) > 1 or len(probability) < 2:
        message = "give two responses or more, and 'rest' for one at most."
        raise SettingError(message, "probability", code="invalid_probability_formulas")
    formulas = tuple(
        None if name in remainder_names else scope.compile_text(text, "probability", name)
        for name, text in probability.items()
    )
    return formulas, implied_responses
