"""Extracts statements about metadata from free text, such as a title, a footnote or a worksheet's name."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from planner.domain.units import is_unambiguous_unit
from planner.ingest.recognition.patterns import CHEMICAL, LOG10_PREFIX, LOGARITHM
from planner.tabular import dates
from planner.tabular.cells import parse_protocol
from planner.tabular.header_fields import identify_field
from planner.text import normalize_name

SESSION_WORDS = "session|sess|sitzung|séance|sesi[oó]n|replicate|rep|series"
OCCASION_WORDS = "day|week|month|visit|round|run|occasion|time ?point|phase|period|repeat"
_OCCASION_NAMES = (
    r"before|after|pre|post|baseline|follow[- ]?up|retest|morning|afternoon|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
)
_MAX_TEXT_LENGTH = 500

# "Session 2" or "Week 3", but not a range or a count such as "series 3 steps". Group 1 is set for a session.
_NUMBERED_OCCASION = re.compile(
    rf"(?<![^\W\d_])(?:({SESSION_WORDS}|^s(?=\d+$))|{OCCASION_WORDS}|^(?:test|trial|block))"
    r"(?:[ ._#:=-]|no\b|nr\b|number\b)*(\d{1,6})(?: of \d+)?"
    r"(?!\w|[-–/.:]\d| (?:to|and) \d|, \d{1,3}\b(?![-./]| [^\W\d])| (?:steps?|levels?|conc\w*|samples?)\b)",
    re.IGNORECASE,
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_ORDINAL = re.compile(rf"\b({'|'.join(_ORDINALS)}|\d\d?(?:st|nd|rd|th|\.)) ({SESSION_WORDS}|{OCCASION_WORDS})\b", re.I)
_NAMED_OCCASION = re.compile(
    rf"(?:{_OCCASION_NAMES})(?:[- ]?[^\W\d]+)?|(?:{SESSION_WORDS}) (?:[A-Z]|[IVX]+|one|two|three)", re.I
)
_KEY_VALUE_PAIR = re.compile(r"([^\W\d][\w ]*?)(?: ?[:=] ?| [-–] )([^;|]+?)(?=$|[;|]|, | - | \()")
# "absent in session 2" and "printed 2026-03-05" do not describe the answers near them.
_CROSS_REFERENCE_PREFIX = re.compile(
    r"\b(in|from|after|before|since|until|like|than|as|see|not|no|next|last|repeat of)\W+$", re.I
)
_ADMINISTRATIVE_WORD = re.compile(
    r"\b(print|export|typed|check|enter|updat|revis|sav|sign|prepar|made|creat|generat|expir|open|lot|batch|version"
    r"|approv|born|birth)",
    re.I,
)
# Text before a chemical's name that makes it the solvent or a reference, and not the odorant.
_MATRIX_PREFIX = r"(?i)solvent|diluent|matrix|medium|reference|\bwith\b|(%|/l|ppm) ?$"
_NAME = r"[^\W\d][\w-]+(?: (?!in\b)[^\W\d][\w-]+)?"
# X in "threshold of X" or "X in water".
_TITLE_SUBJECT = re.compile(
    rf"\bthreshold of ({_NAME})(?=$| in\b| ?[,(])|^({_NAME}) in (?:\w+ )?(?:water|wine|beer|milk|air)\b", re.I
)
_NON_ODORANT_WORD = re.compile(
    r"\w+(s|ed|ing|tion|ity|ment|al|ly|day)|the|an?|each|every|our|all|one|new|first|second|last|test|study|panel|group"
    r"|threshold|data|sheet|score|taste|smell|sample|blank|control|stock|standard|reference|practice|pilot|retest|run"
    r"|made|done|sat|held|kept|served|rinse|spike|repeat|baseline|bet|astm|e679|triangle|aroma|flavou?r|taint|ethanol",
    re.IGNORECASE,
)
# A factor that applies to the concentrations, as in "concentrations x 1000".
_MULTIPLIER = re.compile(
    r"(?i)(?:conc|dose|values).*?(?:(?<![\w.])[x×*]|times|(?:multiplied|divided) by) ?10(?:00|\^|[-⁻³⁶])"
)
_CONCENTRATION_WORD = re.compile(r"conc|konz|\b(dose|level|unit|value|amount|strength|step)s?\b", re.I)
_DILUTION_DECLARATION = re.compile(r"^dilutions?$|^\D*dilution[ _](factor|ratio)s?$|\b(are|as) dilution", re.I)


class Statement(NamedTuple):
    """One value that a text gives for a metadata field.

    `field` is odorant, chemical (possibly an odorant that the study lacks), session, label (a session's name), date,
    unit, protocol, or scale (whose `value` is dilution, log10, log or multiple). `is_declared` is True for an explicit
    declaration such as "Unit: ppb", and False for a mere mention.
    """

    field: str
    value: str
    is_declared: bool


def join_cells(row: Sequence[str]) -> str:
    """Return the cells of `row` as one text, in which a field's name and the next cell read "name: value"."""
    filled = [cell for cell in row if cell]
    text = ""
    for cell, next_cell in zip(filled, [*filled[1:], ""], strict=True):
        is_key = next_cell and (cell.endswith(":") or (identify_field(cell) and not identify_field(next_cell)))
        text += f"{cell.rstrip(': ')}: " if is_key else f"{cell}, "
    return text.removesuffix(", ").lstrip("# ")


def parse_statements(text: str, odorants: Sequence[str]) -> list[Statement]:
    """Return the distinct statements in `text`. `odorants` are the names to recognize as odorants."""
    text = _ORDINAL.sub(_replace_ordinal, text[:_MAX_TEXT_LENGTH])
    statements, remainder = _extract_mentions(text, odorants)
    declared_fields = set()
    for field, value in _iter_declarations(text):
        declared_fields.add(field)
        mentioned = {statement.field for statement in statements}
        if field not in mentioned and field != "date" and not (field == "session" and mentioned & {"label", "date"}):
            statements.append(Statement("label" if field == "session" else field, value, True))
    for clause in re.split(r"[;,|:()]| [-–] ", remainder):
        clause = clause.strip(" .-–")
        if _is_session_label(clause, text) and not any(statement.field == "label" for statement in statements):
            statements.append(Statement("label", clause, False))
            remainder = remainder.replace(clause, ";")
    # A text that consists only of mentions and field names declares them. A date beside a session number is optional.
    if all(identify_field(word) for word in re.findall(r"[^\W\d_]+", remainder)):
        mentioned = {statement.field for statement in statements}
        declared_fields |= mentioned - ({"chemical", "date"} if "session" in mentioned else {"chemical"})
    statements = [
        statement._replace(is_declared=True) if statement.field in declared_fields else statement
        for statement in statements
    ]
    return list(dict.fromkeys([*statements, *_iter_units(text), *_iter_scales(text), *_iter_protocols(text)]))


def iter_odorant_mentions(text: str, odorants: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each of `odorants` that `text` is about, with its spelling in `text`."""
    for odorant in sorted(odorants, key=len, reverse=True):
        words = r"[\W_]+(?:in )?".join(map(re.escape, re.findall(r"[^\W_]+", odorant) or [odorant]))
        # 4-ethyl guaiacol and 4-vinyl-guaiacol are not guaiacol.
        match = re.search(rf"(?<![^\W_])(?<!yl[ -]){words}(?![^\W_])", text, re.IGNORECASE)
        if not match or _CROSS_REFERENCE_PREFIX.search(text[: match.start()]):
            continue
        if len(odorant) > 2 or normalize_name(text) == normalize_name(odorant):
            yield odorant, match[0]
            text = text.replace(match[0], ";")


def _extract_mentions(text: str, odorants: Sequence[str]) -> tuple[list[Statement], str]:
    """Return the dates, sessions, odorants and chemicals in `text`, and `text` with ";" for the first three."""
    statements = []
    remainder = text
    for match in re.finditer(dates.DATE_PATTERN, text):
        if dates.parse_date_candidates(match[0]):
            remainder = remainder.replace(match[0], ";")
            if not _ADMINISTRATIVE_WORD.search(text[: match.start()]):
                statements.append(Statement("date", match[0], False))
    for match in _NUMBERED_OCCASION.finditer(remainder):
        if not _CROSS_REFERENCE_PREFIX.search(match.string[: match.start()]):
            is_session = match[1] and int(match[2])
            statements.append(
                Statement("session", match[2], False) if is_session else Statement("label", match[0], False)
            )
            remainder = remainder.replace(match[0], ";", 1)
    for odorant, spelling in iter_odorant_mentions(remainder, odorants):
        # If a study has guaiacol and guaiacol-wine, "guaiacol in red wine" is ambiguous.
        is_unique = sum(normalize_name(odorant) in normalize_name(other) for other in odorants) == 1
        if is_unique or normalize_name(text).endswith(normalize_name(spelling)):
            statements.append(Statement("odorant", odorant, False))
        remainder = remainder.replace(spelling, ";")
    for name in _find_chemical_names(remainder):
        if not any(normalize_name(name) in normalize_name(odorant) for odorant in odorants):
            statements.append(Statement("chemical", name, False))
    return statements, remainder


def _iter_declarations(text: str) -> Iterator[tuple[str, str]]:
    """Yield the field and the value of each "key: value" in `text` that gives an odorant, a session or a date."""
    for match in _KEY_VALUE_PAIR.finditer(text):
        key = match[1]
        field = identify_field(key) or identify_field(re.sub(r"(?i)^(test|target|the) ", "", key))
        is_pair = field == identify_field(key) or not re.match(" [-–] ", text[match.end(1) :])
        if field in ("odorant", "session", "date") and is_pair and not _ADMINISTRATIVE_WORD.search(key):
            yield field, match[2].strip(" .")


def _is_session_label(clause: str, text: str) -> bool:
    """Return whether `clause`, a part of `text`, names a session, as "Before" and "3 March" do."""
    is_day_and_month = dates.parse_date_candidates(f"{clause} 2000") and re.search(r"[^\W\d]", clause)
    return bool((is_day_and_month and not _ADMINISTRATIVE_WORD.search(text)) or _NAMED_OCCASION.fullmatch(clause))


def _find_chemical_names(text: str) -> list[str]:
    """Return the words of `text` that may name an odorant, by their morphology or else by their position."""
    prefixes = {match[0]: text[: match.start()] for match in CHEMICAL.finditer(text)}
    names = [
        name
        for name, prefix in prefixes.items()
        if not (_CROSS_REFERENCE_PREFIX.search(prefix) or re.search(_MATRIX_PREFIX, prefix))
    ]
    if not names and (subject := _TITLE_SUBJECT.search(text)):
        name = subject[1] or subject[2]
        return [] if any(_NON_ODORANT_WORD.fullmatch(word) or identify_field(word) for word in name.split()) else [name]
    return names


def _replace_ordinal(match: re.Match[str]) -> str:
    """Return "session 2" for a `match` of "Second session"."""
    word = match[1].casefold()
    return f"{match[2]} {_ORDINALS.index(word) + 1 if word in _ORDINALS else word.rstrip('.stndrh')}"


def _iter_units(text: str) -> Iterator[Statement]:
    """Yield the units in `text`. One that follows a single number, as in "12% ethanol", belongs to that number."""
    for clause in re.split(r";|[.,] ", text):
        words = re.findall(r"\d[\d.,]*|%|[^\s()\[\],:=%]+", clause.rstrip("."))
        index = prefix_start = 0
        while index < len(words):
            length = next((n for n in (4, 3, 2, 1) if is_unambiguous_unit(" ".join(words[index : index + n]))), 0)
            if not length:
                index += 1
                continue
            unit, prefix = " ".join(words[index : index + length]), " ".join(words[prefix_start:index])
            index = prefix_start = index + length
            if "stock" in prefix.casefold():
                continue
            is_about_concentrations = bool(_CONCENTRATION_WORD.search(prefix))
            if unit in ("%", "percent") and not (is_about_concentrations and index >= len(words)) and text != unit:
                continue
            if not prefix[-1:].isdigit() or prefix.endswith("log 10"):
                is_whole_text = text.strip("()[]. ").removeprefix("in ") == unit
                yield Statement("unit", unit, is_about_concentrations or is_whole_text)
            elif unit != "%" and re.search(r"\d ?(to|[-–]|and) ?[\d.,]+$", prefix):
                # The unit of a range may be that of the table.
                yield Statement("unit", unit, False)


def _iter_scales(text: str) -> Iterator[Statement]:
    """Yield the scales in `text`. "Dilution factor" declares dilutions, but "dilution factor: 3" gives only a ratio."""
    if "dilut" in text.casefold() and not any(_iter_units(text)):
        clauses = (clause.strip(" .:)") for clause in re.split(r"[;(]|[.,] ", text))
        yield Statement("scale", "dilution", any(map(_DILUTION_DECLARATION.search, clauses)))
    if _MULTIPLIER.search(text):
        yield Statement("scale", "multiple", True)
    for clause in re.split(r";|[.,] ", text):
        match = LOGARITHM.search(clause)
        # The example table of ASTM E679 has a column of log10 BETs beside the word "concentrations".
        if match and re.search(r"(?i)conc|dose", clause) and not re.search(r"(?i)step|spac|bet|thresh|scale", clause):
            yield Statement("scale", "log10" if LOG10_PREFIX.match(clause, match.start()) else "log", True)


def _iter_protocols(text: str) -> Iterator[Statement]:
    """Yield the protocol in `text`. Titles confuse 3-AFC and triangle tests, so those two need a declaration."""
    if match := re.fullmatch(r"(?i)(?:protocol|method|test) ?[:=] ?(triangle|(?:[2-9]|10)[- ]?AFC)(?: test)?", text):
        yield Statement("protocol", parse_protocol(match[1]), True)
    elif len(counts := set(re.findall(r"(?i)(?<![\w.])([2-9]|10)[- ]?AFC\b", text))) == 1 and counts != {"3"}:
        yield Statement("protocol", f"{counts.pop()}-AFC", False)
