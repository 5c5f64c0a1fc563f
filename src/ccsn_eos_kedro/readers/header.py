"""Detection of a text table's separator, with CleverCSV, and of its header."""

import csv
import re
from collections.abc import Collection
from statistics import mode

from ccsn_eos_kedro.io.escaping import unescape_formula
from ccsn_eos_kedro.readers.cells import MISSING, is_number

#: A spreadsheet's errors, such as #DIV/0!, start with # but are cells, not comments.
COMMENT = r"#(?!N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!).*"
is_comment = re.compile(rf'[ \t"]*{COMMENT}').match
is_blank = re.compile(r'[\s,;|"]*').fullmatch

type Rows = dict[int, list[str]]


def normalise_column_name(name: str) -> str:
    """Return the comparison key of a column name, which ignores case, spaces and underscores."""
    return re.sub(r"[\s_]", "", name).casefold()


def find_separator(lines: list[str]) -> str:
    """Return the cell separator of `lines`. A space means any run of whitespace."""
    import clevercsv

    sample = [" ".join(filter(None, line[:300].split(" "))) for line in lines]
    # In a row such as "0,5 1,5" the commas are decimal marks, and in "LS 220,5" the space is text.
    words = re.split(r"[\s;|]+", lines[-1].strip())
    is_numeric_row = len(words) > 1 and not any(
        "," in word and not is_number(word) for word in words
    )
    candidates = "\t;| " if is_numeric_row and is_number(words[0]) else "\t;|,"
    text = "\n".join(sample).replace("\0", "")
    dialect = clevercsv.Detector().detect(text, delimiters=list(candidates))
    separator = (dialect and dialect.delimiter) or " "
    return separator if 2 * sum(separator in line for line in sample) >= len(sample) else " "


def split_cells(line: str, separator: str) -> list[str]:
    """Return a line's cells, without quotes, surrounding spaces or formula escapes."""
    line = " ".join(line.split()) if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A malformed row, which the parser reports later.
        cells = [line]
    return [unescape_formula(cell.strip()) for cell in cells]


def find_named_header(
    rows: Rows, comments: Rows, expected_names: Collection[str]
) -> tuple[int, list[str]]:
    """Return the index of the line below the header, and the column names.

    The header is recognised by one of `expected_names`. `rows` and `comments` map a line index to
    its cells. A comment may be the header, as NumPy writes it.
    """
    column_count = mode(map(len, reversed(rows.values())))
    filled_count = mode(sum(map(bool, row)) for row in reversed(rows.values()))
    dense_rows = {line: row for line, row in rows.items() if sum(map(bool, row)) > filled_count / 2}
    first_line = next(
        line
        for line, row in dense_rows.items()
        if len(row) == column_count or line == max(dense_rows)
    )
    comment_headers = {
        line: row
        for line, row in reversed(comments.items())
        if line < first_line and len(row) == column_count
    }
    keys = set(map(normalise_column_name, expected_names))
    candidates = [
        line
        for line, row in (dense_rows | comment_headers).items()
        if keys.intersection(map(normalise_column_name, row))
    ]
    # A first row with numbers is data, unless the headers are times.
    if not candidates and any(map(is_number, rows[first_line])):
        candidates = [
            line for line in dense_rows if line < first_line and len(rows[line]) == column_count - 1
        ] or list(comment_headers)
    header_line = candidates[0] if candidates else first_line
    names = (rows | comment_headers)[header_line]
    surplus_cells = (
        cell for line, row in rows.items() if line > header_line for cell in row[len(names) :]
    )
    if not any(names[column_count:]) and not any(surplus_cells):
        names = (names + [""] * column_count)[:column_count]  # Trailing separators.
    return header_line + 1, names


def find_optional_header(rows: Rows, comments: Rows) -> tuple[int, list[str]]:
    """Return the index of the first numeric line, and the column names.

    The names come from the preceding line, or else are ``1``, ``2``, ... A text column's is blank.
    """
    data = {index: row for index, row in rows.items() if _is_data_row(row)}
    if not data:
        return 0, []
    first_line, column_count = min(data), mode(map(len, reversed(data.values())))
    # A malformed row such as "ca.0.1 2.5e-21" is data, unlike the title "Model 15".
    previous_row = rows.get(first_line - 1, [])
    first_line -= len(previous_row) == column_count and any(
        is_number(cell) and not cell.isdigit() for cell in previous_row
    )
    lines = rows | comments
    header = lines.get(max((line for line in lines if line < first_line), default=-1), [])
    # A header names two columns, or one beside the unnamed row numbers that pandas writes.
    is_indexed = all(row[0] == str(index) for index, row in enumerate(data.values()))
    min_name_count = 1 if is_indexed and header[:1] == [""] else 2
    if len(header) != column_count or sum(map(bool, header)) < min_name_count:
        header = [str(index + 1) for index in range(column_count)]
    columns = zip(*(row for row in data.values() if len(row) == column_count), strict=True)
    names = [
        "" if all(map(_is_word, column)) else name
        for name, column in zip(header, columns, strict=True)
    ]
    return first_line, names


def _is_data_row(row: list[str]) -> bool:
    """Return whether `row` is data, with at most one text cell, and not a title or a row count."""
    word_count = sum(map(_is_word, row))
    is_count = len(row) == 1 and row[0].isdigit()
    return any(map(is_number, row)) and word_count <= (sum(map(bool, row)) > 2) and not is_count


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not (
        is_number(cell) or re.match(MISSING, cell) or cell.startswith("#")
    )
