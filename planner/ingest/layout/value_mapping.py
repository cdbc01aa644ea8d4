"""Applies the `values` option to the cells of a section."""

from planner.ingest.context import Overrides
from planner.ingest.recognition.headers import Header, parse_level
from planner.tabular.cells import parse_number
from planner.tabular.worksheet import Row


def apply_value_mapping(header: Header, rows: list[Row], overrides: Overrides) -> None:
    """Replace the mapped cells in `rows` and the mapped levels in `header`, in place.

    A cell such as 1 can be a mark, a concentration and a session. Its replacement applies to only one of these roles.
    """
    mapped_cells = [
        {cell for cell in set(column) if overrides.find_key(cell) is not None}
        for column in zip(*(row for _, row in rows), strict=True)
    ]
    if not mapped_cells:
        return
    answer_columns = header.answer_columns
    level_columns = [header.columns[header.concentration_field]] if header.concentration_field else []
    name_columns = [header.columns.get("panellist"), header.columns.get("cohort")]
    mapped_marks = set().union(*(mapped_cells[index] for index in answer_columns))
    mapped_levels = set().union(*(mapped_cells[index] for index in level_columns))
    mapped_levels |= {level.text for level in header.levels.values() if overrides.find_key(level.text) is not None}
    has_sample_codes = any(parse_number(cell) and not overrides.is_mapped_to_answer(cell) for cell in mapped_levels)

    def should_replace(cell: str, index: int) -> bool:
        if cell and not parse_number(cell):
            # The letter of a mark or a sample may also be the name of a panellist or a cohort.
            has_other_role = overrides.is_mapped_to_answer(cell) or cell in mapped_levels or cell in header.names
            return index not in name_columns or not has_other_role
        is_mark = cell in mapped_marks and (overrides.is_mapped_to_answer(cell) or cell not in mapped_levels)
        if not cell or (is_mark and not (has_sample_codes and cell in mapped_levels)):
            return index in answer_columns
        return index in level_columns or cell not in mapped_levels

    for index, column in enumerate(mapped_cells):
        if replacements := {cell: overrides.replace_value(cell) for cell in column if should_replace(cell, index)}:
            for _, row in rows:
                # The empty cells of a row with one cell, such as a title, stay empty.
                if row[index] or sum(map(bool, row)) > 1:
                    row[index] = replacements.get(row[index], row[index])
    for index, level in header.levels.items():
        is_mark = level.text in mapped_marks and overrides.is_mapped_to_answer(level.text) and not has_sample_codes
        if level.text in mapped_levels and level.text == header.names[index] and not is_mark:
            header.levels[index] = parse_level(overrides.replace_value(level.text)) or level
