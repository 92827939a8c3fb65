"""CSV and other text: one event a line. NumPy parses regular stretches; the rest is tidied line by line."""

import io
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from spikesim.errors import FormatError
from spikesim.io.recordings.columns import Roles, find_roles, given_unit, unit_of
from spikesim.io.recordings.metadata import Metadata, holds, metadata_in
from spikesim.io.recordings.options import Options
from spikesim.io.recordings.source import Source, read_bytes
from spikesim.io.recordings.table import MAX_COLUMNS, SAMPLE_ROWS, Rows, Table, table_source
from spikesim.io.recordings.text_layout import Layout, find_layout, is_comment, split
from spikesim.io.recordings.text_numbers import are_rounded, as_number, could_group, thousands_mark
from spikesim.support.checks import Array

_BLOCK_CHARACTERS = 2**18
_MAX_LINE = 2**16
_MAX_TITLE_LINES = 200
_LAST_ROWS, _LAST_BYTES = 100, 2**13


def open_text(path: Path, options: Options) -> Source:
    head, _ = next(_blocks_of_lines(path), ([], 0.0))
    layout = find_layout(head[:_MAX_TITLE_LINES], options)
    if layout.width > MAX_COLUMNS:
        raise FormatError(f"not a recording: its rows have {layout.width} columns, over the limit of {MAX_COLUMNS}")
    first_cells = _cells(head[layout.first_row :], layout)
    # Times are largest at the end, so that is where grouped digits are sure to show.
    last_cells = _cells(_last_lines(path), layout)
    thousands = thousands_mark(first_cells + last_cells, layout.separator)
    sample = [np.array([float(as_number(cell, thousands) or "nan") for cell in column]) for column in first_cells]
    # A separator at the end of each row makes no column.
    needed = len(options.columns or layout.names or "txy")
    while len(sample) > needed and np.isnan(sample[-1]).all():
        sample.pop()
    roles = find_roles(layout.names, sample, options, None)
    time, unit = roles.index("t"), unit_of(layout.names, roles, layout.unit or given_unit(layout.names, roles, options))
    if unit in ("us", "ns") and not thousands:
        thousands = thousands_mark(
            first_cells + last_cells, layout.separator, whole=first_cells[time] + last_cells[time]
        )
    metadata = _metadata(head[: layout.first_row], layout.names or [], *(sample[roles.index(axis)] for axis in "xy"))
    layout, all_roles = layout._replace(thousands=thousands), roles + ("_",) * (layout.width - len(roles))

    def rows() -> Rows:
        start = 0
        for lines, progress in _blocks_of_lines(path):
            skip = max(layout.first_row - start, 0)
            columns = _parse(lines[skip:], start + skip + 1, layout, all_roles)[: len(roles)]
            if columns[time].dtype.kind == "f":
                _check_digits(_cells(lines[skip:][-_LAST_ROWS:], layout)[time], unit)
            yield columns, progress
            start += len(lines)

    return table_source("text", Table(layout.names, sample, rows, metadata), roles, unit)


def _metadata(titles: Sequence[str], names: Sequence[str], x: Array, y: Array) -> Metadata:
    # faery names its columns as in `x@320` and `y@240`.
    sides = {match[1]: match[2] for name in names if (match := re.fullmatch(r"([xy])@(\d+)", name))}
    if len(sides) == 2:
        return {**metadata_in(titles), "width": sides["x"], "height": sides["y"]}
    # E2VID's first line is the width and the height, with nothing to say so.
    bare = re.fullmatch(r"\s*(\d{1,4})[ ,;\t]+(\d{1,4})[\s,;]*", titles[0]) if titles else None
    if bare and holds((int(bare[2]), int(bare[1])), x, y):
        return {**metadata_in(titles), "width": bare[1], "height": bare[2]}
    return metadata_in(titles)


def _check_digits(times: Sequence[str], unit: str | None) -> None:
    if are_rounded(times, unit):
        raise FormatError(
            f"its times, such as {times[-1]}, have lost their last digits, as in a spreadsheet's export: "
            "read the original file, or export it with every digit"
        )


def _blocks_of_lines(path: Path) -> Iterator[tuple[list[str], float]]:
    size = path.stat().st_size
    with path.open("rb") as raw:
        file = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="replace")
        while text := file.read(_BLOCK_CHARACTERS):
            lines = (text + file.readline(_MAX_LINE + 1)).removesuffix("\n").split("\n")
            if max(map(len, lines)) > _MAX_LINE:
                raise FormatError(f"not a recording: it has a line of over {_MAX_LINE:,} characters")
            yield lines, raw.tell() / size


def _last_lines(path: Path) -> list[str]:
    start, end = read_bytes(path, 0, 4), read_bytes(path, max(path.stat().st_size - _LAST_BYTES, 4) // 4 * 4)
    return (start + end).decode(json.detect_encoding(start), "replace").splitlines()[1:]


def _cells(lines: Sequence[str], layout: Layout) -> list[list[str]]:
    """The cells of the first whole rows, column by column."""
    rows = (split(line, layout.separator) for line in lines if not is_comment(line))
    whole = list(islice((cells for cells in rows if len(cells) == layout.width), SAMPLE_ROWS))
    return [[cells[column] for cells in whole] for column in range(layout.width)]


def _parse(lines: list[str], first_number: int, layout: Layout, roles: Roles) -> list[Array]:
    if not layout.thousands:
        with suppress(ValueError):
            return _load(lines, layout.separator, roles)
        with suppress(ValueError):  # what pandas or a spreadsheet does to every row is undone in bulk
            text = "\n".join(lines).lower().replace("true", "1").replace("false", "0")
            text = text if layout.separator == "," else text.replace(",", ".")
            return _load(text.split("\n"), layout.separator, roles)
    regular, plain = _regular_row(layout), str.maketrans(",;", ".,", '"' + layout.thousands)
    rows = [
        ";".join(match.groups()).translate(plain)
        if (match := regular.fullmatch(line))
        else _tidy(line, number, layout, roles)
        for number, line in enumerate(lines, first_number)
    ]
    return _load(rows, ",", roles)


def _regular_row(layout: Layout) -> re.Pattern[str]:
    """A row that needs no tidying but of its marks, with a group for each cell."""
    forms = [r"-?\d+"]
    forms += [rf"-?\d+\{mark}\d+" for mark in ".," if mark not in (layout.thousands, layout.separator)]
    if layout.thousands:
        grouped = rf"[1-9]\d{{0,2}}(?:\{layout.thousands}\d{{3}})+"
        forms.append(f'"{grouped}"' if layout.thousands == layout.separator else grouped)
    separator = re.escape(layout.separator) if layout.separator else "[ \t]+"
    return re.compile(separator.join([f"({'|'.join(forms)})"] * layout.width), re.ASCII)


def _load(lines: list[str], separator: str | None, roles: Roles) -> list[Array]:
    def load(number: str) -> list[Array]:
        row = [(f"column{index}", "U1" if role == "_" else number) for index, role in enumerate(roles)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # "input contained no data"
            warnings.simplefilter("error", DeprecationWarning)  # older NumPy truncates 1.5 to an integer
            table = np.loadtxt(lines, row, comments=None, delimiter=separator, quotechar='"', ndmin=1)
        return [table[name] for name, _ in row]

    try:
        return load("i8")  # quicker, and exact beyond 2^53
    except ValueError:
        return load("f8")


def _tidy(line: str, number: int, layout: Layout, roles: Roles) -> str:
    """A line as plain comma-separated numbers; empty for a blank row, a comment or a repeated header."""
    cells = split(line.strip("\ufeff\x1a"), layout.separator)
    if not cells or is_comment(line) or (layout.names and cells == layout.names[: len(cells)]):
        return ""
    if any(cells[layout.width :]) or set(roles[len(cells) :]) - {"_"}:
        raise FormatError(f"line {number} ({line[:80]!r}) does not have {layout.width} columns: truncated or damaged")
    values = []
    for role, cell in zip(roles, cells + [""] * layout.width, strict=False):
        value = "0" if role == "_" else as_number(cell, layout.thousands)
        if value is None or (role in "txy" and not any(map(str.isdigit, cell))):
            raise FormatError(f"line {number} has {cell[:40]!r} for {role}, which is not a number")
        if layout.separator == "," and could_group(cell, ",") and "." in value and "." not in cell:
            raise FormatError(
                f"line {number} has {cell!r} for {role}, where the comma may mark decimals or thousands: "
                "save the file with plain numbers"
            )
        values.append(value)
    return ",".join(values)
