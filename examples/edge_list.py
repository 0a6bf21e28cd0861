"""Reads a text file with an edge on each line, as people, spreadsheets and libraries save one."""

import csv
import gzip
import re
import zlib
from decimal import Decimal
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

# A spreadsheet's #REF! is no comment.
COMMENT = re.compile(r"(?:^|\s)(?:%|```|#(?!N/A|[A-Z/0]+[!?]))[#%]*")
QUOTED = re.compile(r'"[^"]*"')
ATTRIBUTES = re.compile(r"(?<=\d )\{.*\}\s*$")  # NetworkX ends each edge with a dict.
NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d{1,2})?")
THOUSANDS = re.compile(r"[+-]?[0-9]{1,3}([, '\u00a0\u202f][0-9]{3})+")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
SOURCE = re.compile(r"\b(source|src|from|origin|citing|citer|cited by|referenced by)\b")
TARGET = re.compile(r"\b(target|tgt|dst|dest|destination|to|cites|(cited|referenced)(?! by))\b")
INDEX = re.compile(r"|unnamed 0|index|row|edge id")
WEIGHT = re.compile(r"\b(w|weights?|count|value)\b")
FILLER = re.compile(r"paper|node|id|of")
MANY = 100  # In so many rows, a pattern is no accident.


class Row(NamedTuple):
    line: int
    fields: list[str]  # Without the blank cells at its end.
    cells: int  # With them.
    is_comment: bool = False


def read_edges(path: Path, source_first: bool | None = None) -> tuple[np.ndarray, str]:
    """Rows of (source, target), and in words, how the file was read."""
    try:
        above, rows = split_off_title(rows_of(path))
        columns, is_named = id_columns(column_names(above, rows), rows)
        if source_first is None and not is_named:
            # Cora's and CiteSeer's files have the cited paper first, and all others the source.
            source_first = ".cites" not in path.name.lower()
        if source_first is not None:
            columns.sort(reverse=not source_first)
        edges = np.array([[id_in(row, column) for column in columns] for row in rows])
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None
    reading = f"column {columns[0] + 1} is the source, and column {columns[1] + 1} the target"
    return edges, reading + "; the others are not used" * (len(rows[0].fields) > 2)


def rows_of(path):
    opener = gzip.open if path.suffix == ".gz" else open
    # Only the ids have to be legible.
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        rows = []
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise ValueError(f"line {number} is not UTF-8 text; save the file as that")
            if line.startswith("%%MatrixMarket"):  # Its line of sizes would pass for an edge.
                raise ValueError("it is a Matrix Market file; save only its edges")
            text, comment = split_off_comment(ATTRIBUTES.sub("", line))
            if (row := row_of(text, number)).fields:
                rows.append(row)
            if comment:  # It may name the columns.
                words = f"{text}\t{comment}" if text.strip() else comment
                rows.append(row_of(words.replace('"', ""), number)._replace(is_comment=True))
    return rows


def split_off_comment(line):
    """A mark between quotes starts no comment."""
    masked = QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line)
    mark = COMMENT.search(masked)
    return (line[: mark.start()], line[mark.end() :]) if mark else (line, "")


def row_of(text, line):
    final_tabs = text[len(text.rstrip()) :].count("\t")
    text = re.sub(r" *\t\s*", "\t", text.strip())
    unquoted = QUOTED.sub("", text)
    delimiter = next((each for each in "\t;|," if each in unquoted), " ")
    try:
        (fields,) = csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise ValueError(f"line {line}: a quote is amiss ({error})") from None
    cells = len(fields) + final_tabs
    while fields and not fields[-1].strip():  # Spreadsheets pad their rows.
        fields.pop()
    return Row(line, [field.strip() for field in fields], cells)


def split_off_title(rows):
    """The rows above the first edge, and the edges."""
    body = [row for row in rows if not row.is_comment]
    numeric = [row for row in body if sum(map(is_number, row.fields)) >= 2]
    if not numeric:
        raise ValueError("no line has two ids, which are integers")
    last = numeric[-1]
    first = next(row for row in numeric if is_shaped_like(last, row))
    width = max(len(first.fields), len(last.fields))
    start = body.index(first)
    header = body[start - 1].fields if start else []
    if is_default_header(first, body[start + 1 :]):
        start, header = start + 1, first.fields
    elif len(header) <= width and any(map(is_number, header)):
        start, header = start - 1, []  # It is a damaged edge, to be reported and not skipped.
    edges = [row for row in body[start:] if row.fields != header]  # Joined files repeat it.
    return [row for row in rows if row.line < body[start].line], with_blank_cells(edges)


def is_shaped_like(edge, row):
    """A title may have numbers too, but they stand among its words."""
    places = [k for k, field in enumerate(edge.fields) if is_number(field)][:2]
    has_ids = all(k < len(row.fields) and is_number(row.fields[k]) for k in places)
    return has_ids or len(row.fields) == len(edge.fields) or all(map(is_number, row.fields))


def with_blank_cells(rows):
    """Puts back the blank cells at the rows' ends, if every line has as many cells as the rest."""
    if len({row.cells for row in rows}) > 1:
        return rows
    width = max(len(row.fields) for row in rows)
    return [row._replace(fields=row.fields + [""] * (width - len(row.fields))) for row in rows]


def column_names(above, edges):
    """Those of the nearest line that names both ends, even in a comment; or else the header's."""
    width, headers = len(edges[0].fields), []
    for row in reversed(above):
        names = [" ".join(WORD.findall(field)).lower() for field in row.fields]
        if len(names) > width:  # As in `cited paper citing paper`.
            names = [name for name in names if not FILLER.fullmatch(name)]
        if len(names) == width - 1 >= 2 and not row.is_comment and has_index(edges):
            names = ["", *names]  # R gives its rows' numbers no name.
        if len(names) != width:
            continue
        if any(map(SOURCE.search, names)) and any(map(TARGET.search, names)):
            return names
        if not row.is_comment:
            headers.append(names)
    return headers[0] if headers else []


def is_default_header(first, others):
    """pandas names columns 0, 1 and so on. That is an edge too, if the graph has such ids."""
    numbers = [field for field in first.fields if field]
    if not others or numbers != [*map(str, range(len(numbers)))]:
        return False
    is_over_an_index = len(numbers) < len(others[0].fields) and has_index(others)
    is_alone = len(others) >= MANY and not any({"0", "1"} & {*row.fields[:2]} for row in others)
    return is_over_an_index or is_alone


def has_index(rows):
    """Whether the first column could be the rows' numbers, as no two are the same."""
    return len({row.fields[0] for row in rows}) == len(rows)


def id_columns(names, rows):
    """The source's column and the target's, and whether the names say which is which."""
    width = mode(len(row.fields) for row in rows if len(row.fields) >= 2)
    for row in rows:
        if len(row.fields) != width:
            raise ValueError(
                f"line {row.line} has {len(row.fields)} fields where {width} are expected: "
                f"{row.fields!s:.60}"
            )
    sources, targets = (
        [k for k, name in enumerate(names) if r.search(name)] for r in (SOURCE, TARGET)
    )
    if len(sources) == len(targets) == 1 and sources != targets:
        return sources + targets, True
    first = int(width > 2 and starts_with_an_index(names, rows))
    columns = [first, first + 1]
    if width > 2 and not ({*sources, *targets} <= {*columns} and len(sources + targets) <= 1):
        raise ValueError("the header is unclear; name one column source, and one target")
    is_backward = (sources, targets) in (([first + 1], []), ([], [first]))
    return sorted(columns, reverse=is_backward), len(sources + targets) == 1


def starts_with_an_index(names, rows):
    """Three integers may be a row's number and an edge, or an edge and its weight."""
    if names and (INDEX.fullmatch(names[0]) or WEIGHT.search(names[2])):
        return bool(INDEX.fullmatch(names[0]))
    thirds = {row.fields[2] for row in rows}
    if not has_index(rows) or len(thirds) == 1 or None in map(parse_id, thirds):
        return False
    numbers = [id_in(row, 0) for row in rows]
    is_counting = numbers in ([*range(len(rows))], [*range(1, len(rows) + 1)])
    if is_counting and len(rows) >= MANY and max(id_in(row, 1) for row in rows) > len(rows) + 1:
        return True
    raise ValueError(
        "the first column may be the rows' numbers, or the third their weights; give it a header "
        "such as index,source,target or source,target,weight"
    )


def is_number(field):
    return bool(NUMBER.fullmatch(field.replace(",", ".")) or THOUSANDS.fullmatch(field))


def parse_id(field):
    """None unless it is a signed 64-bit integer, with all its digits."""
    if not is_number(field):
        return None
    digits = re.sub(r"[^-0-9]", "", field) if THOUSANDS.fullmatch(field) else field
    number = Decimal(digits.replace(",", "."))
    # R writes 100000 as 1e+05, but a spreadsheet's 1.15E+06 has lost digits.
    is_cut = number.as_tuple().exponent > 0 and not re.fullmatch(r"[0-9]e\+[0-9]+", field)
    limit = 2**63 if digits.lstrip("+-").isdigit() else 2**53  # A float may have been rounded.
    return None if is_cut or not -limit <= number < limit or number % 1 else int(number)


def id_in(row, column):
    field = row.fields[column] if column < len(row.fields) else ""
    if (number := parse_id(field)) is None:
        raise ValueError(
            f"line {row.line}: the id {field[:30]!r} is not an integer that fits in 64 bits with "
            "a sign, written in full"
        )
    return number
