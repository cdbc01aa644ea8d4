"""Compiling the arithmetic formulas of model files and grids into steps that numexpr evaluates.

A formula is parsed with `ast` and never executed. Each allowed node is re-emitted with generated variable names, so no
text from a file reaches numexpr. Any other syntax raises `InvalidInputError`, with the cause and the remedy.
"""

import ast
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from planner.errors import InvalidInputError, LimitExceededError, suggest_close_match
from planner.formatting import format_count

MAX_LENGTH = 1_000
# Definitions that use each other can double a formula's size at every level.
MAX_OPERATIONS = 2_000
IDENTIFIER_PATTERN = r"[^\W\d]\w*"

_KEYWORDS = ("and", "or", "not", "if", "else")
_TO_PYTHON_OPERATORS = str.maketrans({"^": "**", "−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">="})
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Mod: "%"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
# numexpr accepts about 30 operands, so a larger expression is split into several steps.
_MAX_OPERANDS = 8


def _compute_normal_cdf(z: Any) -> Any:
    from scipy.special import ndtr

    return ndtr(z)


def _compute_normal_interval_probability(low: Any, high: Any, mean: Any, sd: Any) -> Any:
    # An interval above the mean is reflected into the lower tail, which avoids catastrophic cancellation.
    scale = np.where(low > mean, -1, 1) / np.where(sd >= 0, sd, np.nan)
    return np.abs(_compute_normal_cdf((high - mean) * scale) - _compute_normal_cdf((low - mean) * scale))


_ELEMENTARY_FUNCTIONS = ("exp", "expm1", "log", "log10", "log1p", "sqrt", "abs", "floor", "ceil")
_TRIGONOMETRIC_FUNCTIONS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh")
# Each function's argument count, and its numexpr template or, where numexpr lacks it, its Python implementation.
FUNCTIONS: dict[str, tuple[int, str | Callable[..., Any]]] = {
    **{name: (1, name + "({0})") for name in (*_ELEMENTARY_FUNCTIONS, *_TRIGONOMETRIC_FUNCTIONS)},
    "expit": (1, "1 / (1 + exp(-{0}))"),
    "logit": (1, "log({0} / (1 - {0}))"),
    "where": (3, "where({0} != 0, {1}, {2})"),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "normal_cdf": (1, _compute_normal_cdf),
    "normal_pdf": (3, f"exp(-0.5 * (({{0}} - {{1}}) / {{2}}) ** 2) / ({math.sqrt(2 * math.pi)} * {{2}})"),
    "normal_between": (4, _compute_normal_interval_probability),
}
RESERVED_NAMES = (*FUNCTIONS, *_KEYWORDS, "pi")


class Definition(NamedTuple):
    """A named formula from a model file's `define` section. One with `arguments` is called like a function."""

    arguments: tuple[str, ...]
    text: str


class _Step(NamedTuple):
    """A numexpr expression; or, if it has `inputs`, the key of a Python function in `FUNCTIONS` to call on them."""

    operation: str
    inputs: tuple[str, ...] = ()


class Formula(NamedTuple):
    """A compiled formula: a sequence of assignments, the last of which is the result.

    Each of `slots` pairs a generated name with its source: a variable's name, a constant, or a step on earlier slots.
    """

    slots: tuple[tuple[str, str | float | _Step], ...]

    @property
    def variable_names(self) -> set[str]:
        """The variables that the formula depends on."""
        return {source for _, source in self.slots if isinstance(source, str)}

    def __call__(self, variables: Mapping[str, Any]) -> Any:
        """Return the value, broadcast over the arrays in `variables`. Booleans are 1 or 0; undefined values, NaN."""
        slot_values: dict[str, Any] = {}
        for slot, source in self.slots:
            if isinstance(source, _Step):
                slot_values[slot] = _evaluate_step(source, slot_values)
            else:
                slot_values[slot] = np.asarray(variables[source] if isinstance(source, str) else source, float)
        return slot_values[self.slots[-1][0]]


def compile_formula(
    text: str, variable_names: Collection[str] = (), definitions: Mapping[str, Definition] | None = None
) -> Formula:
    """Return the compiled formula `text`, which may use `variable_names` and `definitions`."""
    return _Compiler(variable_names, definitions or {}).compile_text(text)


def compile_binary_probabilities(
    text: str, variable_names: Collection[str], definitions: Mapping[str, Definition]
) -> tuple[Formula, ...]:
    """Return formulas for (1 - p, p) if `text`, the formula for p, is a symmetric sigmoid; otherwise for (p,).

    For expit and normal_cdf, 1 - f(x) = f(-x), and the second form stays accurate where p is close to 1.
    `variable_names` and `definitions` are as in `compile_formula`.
    """
    tree, identifiers = _parse_formula(text)
    function_name = identifiers.get(getattr(tree.func, "id", "")) if isinstance(tree, ast.Call) else None
    negations = (True, False) if function_name in ("expit", "normal_cdf") else (False,)
    return tuple(_Compiler(variable_names, definitions).compile_text(text, negate) for negate in negations)


def _evaluate_step(step: _Step, slot_values: dict[str, Any]) -> Any:
    import numexpr

    with np.errstate(all="ignore"):
        if step.inputs and callable(function := FUNCTIONS[step.operation][1]):
            return function(*(slot_values[slot] for slot in step.inputs))
        return numexpr.evaluate(step.operation, local_dict=slot_values, global_dict={})


def _parse_formula(text: str) -> tuple[ast.expr, dict[str, str]]:
    """Return the syntax tree of `text`, and the original identifier of each placeholder name in the tree.

    Placeholders let a Python keyword, such as `lambda`, be a variable.
    """
    if len(text) > MAX_LENGTH:
        message = f"A formula may have {MAX_LENGTH:,} characters at most. Move parts of it under 'define'"
        raise LimitExceededError(message, "formula_too_long")
    text = " ".join(text.translate(_TO_PYTHON_OPERATORS).split())
    if invalid := re.search(r"[^\w .,+\-*/%()<>=!]", text):
        remedy = {"&": "Write 'and'", "|": "Write 'or', or abs(x)", "~": "Write 'not'"}.get(invalid[0], "Remove it")
        raise InvalidInputError(f"A formula cannot hold {invalid[0]!r}. {remedy}", "invalid_formula_character")
    identifiers: dict[str, str] = {}

    def replace_identifier(match: re.Match[str]) -> str:
        if match[0] in _KEYWORDS:
            return match[0]
        placeholder = f"w{len(identifiers)}"
        identifiers[placeholder] = match[0]
        return placeholder

    try:
        source = re.sub(rf"(?<![\w.]){IDENTIFIER_PATTERN}", replace_identifier, text)
        return ast.parse(source, mode="eval").body, identifiers
    except SyntaxError, RecursionError, MemoryError:
        raise InvalidInputError(
            "It cannot be read as a formula. Close every bracket, write * between factors, == for 'equals', "
            "and numbers with a decimal point and no unit",
            "invalid_formula_syntax",
        ) from None


class _Term(NamedTuple):
    """A numexpr expression of floats. `operand_count` is 1 only for a bare slot, and `value` is set for a constant."""

    text: str
    operand_count: int = 1
    value: float | None = None


class _Compiler:
    """Compiles one formula. Identical variables, constants and steps use the same slot."""

    def __init__(self, variable_names: Collection[str], definitions: Mapping[str, Definition]) -> None:
        self._variable_names, self._definitions = variable_names, definitions
        self._slots: dict[str | float | _Step, str] = {}
        self._operation_count = 0

    def compile_text(self, text: str, negate_arguments: bool = False) -> Formula:
        """Return the compiled `text`. With `negate_arguments`, an outermost call f(x) becomes f(-x)."""
        tree, identifiers = _parse_formula(text)
        if negate_arguments and isinstance(tree, ast.Call):
            tree.args = [ast.UnaryOp(ast.USub(), argument) for argument in tree.args]
        try:
            result_slot = self._store_term(self._compile_node(tree, identifiers, {})).text
        except RecursionError:
            message = "It is nested too deeply. Move parts of it under 'define'"
            raise LimitExceededError(message, "nesting_too_deep") from None
        # Slots after the result, such as an argument that a definition ignores, are not needed.
        slot_count = list(self._slots.values()).index(result_slot) + 1
        return Formula(tuple((slot, source) for source, slot in self._slots.items())[:slot_count])

    def _compile_node(self, node: ast.expr, identifiers: Mapping[str, str], bindings: Mapping[str, _Term]) -> _Term:
        """Return the term for `node`. `bindings` are the arguments of the definition that is being expanded."""
        self._operation_count += 1
        if self._operation_count > MAX_OPERATIONS:
            message = f"With its definitions written out it has over {MAX_OPERATIONS:,} parts. Simplify it"
            raise LimitExceededError(message, "formula_too_complex")

        def compile_children(*children: ast.expr) -> list[_Term]:
            return [self._compile_node(child, identifiers, bindings) for child in children]

        match node:
            case ast.Constant(value=int() | float() as number):
                # float() of a huge integer overflows, whereas that of its text is infinity, which is then rejected.
                return self._compile_constant(float(str(number)))
            case ast.Name(id=name) if name in identifiers:
                return bindings.get(identifiers[name]) or self._compile_name(identifiers[name])
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in identifiers:
                return self._compile_call(identifiers[name], compile_children(*arguments))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return self._apply_template(f"{{0}} {_ARITHMETIC[type(operator)]} {{1}}", compile_children(left, right))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._apply_template("-{0}" if isinstance(sign, ast.USub) else "{0}", compile_children(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return self._compile_condition("{0} == 0", compile_children(operand))
            case ast.BoolOp(connective, operands):
                symbol = "&" if isinstance(connective, ast.And) else "|"
                return self._combine_conditions(compile_children(*operands), symbol)
            case ast.Compare(left, operators, others) if all(type(operator) in _COMPARISONS for operator in operators):
                comparisons = [
                    self._compile_condition(f"{{0}} {_COMPARISONS[type(operator)]} {{1}}", pair)
                    for operator, pair in zip(operators, pairwise(compile_children(left, *others)), strict=True)
                ]
                return self._combine_conditions(comparisons, "&")
            case ast.IfExp(condition, if_true, if_false):
                return self._compile_call("where", compile_children(condition, if_true, if_false))
        raise InvalidInputError(
            "A formula holds only numbers, declared names, + - * / ^ %, comparisons, and, or, not and known "
            "functions. Remove the rest, and write * between factors",
            "unsupported_formula_syntax",
        )

    def _compile_name(self, name: str) -> _Term:
        if name in self._variable_names:
            return _Term(self._allocate_slot(name))
        if name == "pi":
            return self._compile_constant(math.pi)
        if name in self._definitions or name in FUNCTIONS:
            return self._compile_call(name, [])
        known_names = [*self._variable_names, *self._definitions]
        remedy = f" Declare it first, or use one of: {', '.join(known_names)}" if known_names else " Write a number"
        message = f"'{name}' is not known here.{suggest_close_match(name, known_names) or remedy}"
        raise InvalidInputError(message, "unknown_variable", name=name)

    def _compile_call(self, name: str, arguments: list[_Term]) -> _Term:
        definition = self._definitions.get(name)
        if definition is None and name not in FUNCTIONS:
            remedy = f"Write {name} * (...)" if name in self._variable_names else f"Use one of: {', '.join(FUNCTIONS)}"
            raise InvalidInputError(f"'{name}' is not a function. {remedy}", "unknown_function", name=name)
        expected_count = len(definition.arguments) if definition else FUNCTIONS[name][0]
        if len(arguments) != expected_count:
            raise InvalidInputError(
                f"{name} takes {format_count(expected_count, 'argument')}, not {len(arguments)}. Correct its brackets",
                "wrong_argument_count",
                name=name,
            )
        if definition:
            # A stored result is computed once, and only over the axes that it depends on.
            bindings = dict(zip(definition.arguments, map(self._store_term, arguments), strict=True))
            return self._store_term(self._compile_node(*_parse_formula(definition.text), bindings))
        if isinstance(template := FUNCTIONS[name][1], str):
            return self._apply_template(template, arguments)
        input_slots = tuple(self._store_term(argument).text for argument in arguments)
        return self._compile_step(_Step(name, input_slots), arguments)

    def _combine_conditions(self, terms: list[_Term], symbol: str) -> _Term:
        """Return the conjunction (`symbol` is &) or disjunction (|) of `terms`, where non-zero is true."""
        return reduce(lambda *pair: self._compile_condition(f"({{0}} != 0) {symbol} ({{1}} != 0)", pair), terms)

    def _compile_condition(self, template: str, terms: Sequence[_Term]) -> _Term:
        """Return the boolean `template` as 1.0 or 0.0, so that it can be used in arithmetic."""
        return self._apply_template(f"where({template}, 1.0, 0.0)", terms)

    def _apply_template(self, template: str, terms: Sequence[_Term]) -> _Term:
        """Return `template` with `terms` substituted for {0}, {1} and so on."""
        operands = [self._store_term(term) if term.operand_count > _MAX_OPERANDS else term for term in terms]
        text = f"({template.format(*(operand.text for operand in operands))})"
        if all(operand.value is not None for operand in operands):
            return self._compile_step(_Step(text), operands)
        return _Term(text, 1 + sum(operand.operand_count for operand in operands))

    def _compile_step(self, step: _Step, inputs: Sequence[_Term]) -> _Term:
        """Return the slot of `step`, folded to a constant if all `inputs` are. In floats, even 9^9^9 is immediate."""
        if any(term.value is None for term in inputs):
            return _Term(self._allocate_slot(step))
        constants = {term.text: np.asarray(term.value) for term in inputs}
        return self._compile_constant(float(_evaluate_step(step, constants)))

    def _compile_constant(self, value: float) -> _Term:
        if not math.isfinite(value):
            message = "A constant in it is too large or undefined, as 9^9^9 and 1/0 are. Correct that part"
            raise InvalidInputError(message, "non_finite_constant")
        return _Term(self._allocate_slot(value), value=value)

    def _store_term(self, term: _Term) -> _Term:
        """Return a term that is a single slot and equals `term`."""
        return term if term.operand_count == 1 else _Term(self._allocate_slot(_Step(term.text)))

    def _allocate_slot(self, source: str | float | _Step) -> str:
        return self._slots.setdefault(source, f"v{len(self._slots)}")
