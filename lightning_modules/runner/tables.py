"""Lists of rows as tables for the terminal, which are also Markdown."""

import unicodedata
from typing import Any

Rows = list[dict[str, Any]]

NARROWEST_COLUMN = 3  # Markdown's rule under a heading


def as_grid(rows: Rows) -> tuple[list[str], list[list[Any]]]:
    """Return the columns of `rows` in order of appearance, and the cells, with None where a row has none."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return columns, [[row.get(column) for column in columns] for row in rows]


def table_text(title: str, rows: Rows) -> str:
    """Return `rows` as an aligned table under `title`. Fractions get three decimals."""
    columns, cells = as_grid(rows)
    lines = [[_cell_text(cell) for cell in line] for line in (columns, *cells)]
    widths = [max(NARROWEST_COLUMN, *map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    text = f"{title}\n\n"
    for line in lines:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
        text += f"| {' | '.join(padded)} |\n"
    return text


def warnings_text(warnings: list[str]) -> str:
    """Return a paragraph for each of `warnings`, to go under a table."""
    return "".join(f"\nwarning: {warning}\n" for warning in warnings)


def _cell_text(cell: Any) -> str:
    if cell is None:
        return ""
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)


def _width(text: str) -> int:
    """Columns on a terminal, where a Japanese character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
