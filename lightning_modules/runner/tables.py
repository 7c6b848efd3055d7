"""Lists of rows as text: for the terminal, as CSV and as Markdown."""

import csv
import io
from typing import Any

from rich.cells import cell_len

Rows = list[dict[str, Any]]


def as_grid(rows: Rows) -> tuple[list[str], list[list[Any]]]:
    """The columns in order of appearance, and the cells, with None where a row has none."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return columns, [[row.get(column) for column in columns] for row in rows]


def table_text(title: str, rows: Rows) -> str:
    """An aligned table that is also valid Markdown."""
    columns, cells = as_grid(rows)
    lines = [
        ["" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in line]
        for line in (columns, *cells)
    ]
    widths = [max(3, *map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        for line in lines
    )
    return f"{title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in padded)


def csv_text(rows: Rows) -> str:
    def as_text(cell: Any) -> Any:  # a spreadsheet would run a label such as "=A1" as a formula
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    columns, cells = as_grid(rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(as_text, line) for line in (columns, *cells)
    )
    return text.getvalue()
