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

from spikesim.checks import Array
from spikesim.errors import FormatError
from spikesim.io.recordings.columns import Roles
from spikesim.io.recordings.options import Options, Sensor
from spikesim.io.recordings.source import Source, header_sensor
from spikesim.io.recordings.table import MAX_COLUMNS, SAMPLE_ROWS, Rows, Table, find_roles, table_decoder
from spikesim.io.recordings.text_layout import Layout, as_number, find_layout, is_comment, split

_BLOCK_CHARACTERS = 2**18
_MAX_LINE = 2**16
_MAX_TITLE_LINES = 200
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def open_text(path: Path, options: Options) -> Source:
    head, _ = next(_blocks_of_lines(path), ([], 0.0))
    layout = find_layout(head[:_MAX_TITLE_LINES], options)
    if layout.width > MAX_COLUMNS:
        raise FormatError(f"not a recording: its rows have {layout.width} columns, over the limit of {MAX_COLUMNS}")
    sample = _sample(head[layout.first_row :], layout)
    # A separator at the end of each row makes no column.
    needed = len(options.columns or layout.names or "txy")
    while len(sample) > needed and np.isnan(sample[-1]).all():
        sample.pop()
    roles = find_roles(layout.names, sample, options, None)
    roles += ("_",) * (layout.width - len(roles))

    def rows() -> Rows:
        start = 0
        for lines, progress in _blocks_of_lines(path):
            skip = max(layout.first_row - start, 0)
            yield _parse(lines[skip:], start + skip + 1, layout, roles), progress
            start += len(lines)

    decode = table_decoder(Table(layout.names, sample, rows), roles, options.time_unit or layout.unit)
    return Source("text", _stated_sensor(layout.names or []), decode)


def _stated_sensor(names: Sequence[str]) -> Sensor | None:
    """faery names its columns as in `x@320` and `y@240`."""
    sides = {match[1]: match[2] for name in names if (match := re.fullmatch(r"([xy])@(\d{1,9})", name))}
    return header_sensor(int(sides["y"]), int(sides["x"])) if len(sides) == 2 else None


def _blocks_of_lines(path: Path) -> Iterator[tuple[list[str], float]]:
    size = path.stat().st_size
    with path.open("rb") as raw:
        file = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="replace")
        while text := file.read(_BLOCK_CHARACTERS):
            lines = (text + file.readline(_MAX_LINE + 1)).removesuffix("\n").split("\n")
            if max(map(len, lines)) > _MAX_LINE:
                raise FormatError(f"not a recording: it has a line of over {_MAX_LINE:,} characters")
            yield lines, raw.tell() / size


def _sample(lines: Sequence[str], layout: Layout) -> list[Array]:
    """The first rows of every column, with NaN for what is no number."""
    rows = (split(line, layout.separator) for line in lines if not is_comment(line))
    whole = islice((cells for cells in rows if len(cells) == layout.width), SAMPLE_ROWS)
    values = [[float(as_number(cell) or "nan") for cell in cells] for cells in whole]
    return list(np.array(values).reshape(-1, layout.width).T)


def _parse(lines: list[str], first_number: int, layout: Layout, roles: Roles) -> list[Array]:
    with suppress(ValueError):
        return _load(lines, layout.separator, roles)
    with suppress(ValueError):  # what pandas or a spreadsheet does to every row is undone in bulk
        text = "\n".join(lines).lower().replace("true", "1").replace("false", "0")
        text = text if layout.separator == "," else text.replace(",", ".")
        return _load(text.split("\n"), layout.separator, roles)
    rows = [_tidy(line, number, layout, roles) for number, line in enumerate(lines, first_number)]
    return _load(rows, ",", roles)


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
        value = "0" if role == "_" else as_number(cell)
        if value is None or (role in "txy" and not any(map(str.isdigit, cell))):
            raise FormatError(f"line {number} has {cell[:40]!r} for {role}, which is not a number")
        if role != "_" and layout.separator == "," and _THOUSANDS.fullmatch(cell):
            raise FormatError(
                f"line {number} has {cell!r} for {role}, where the comma may mark decimals or thousands: "
                "save the file with plain numbers"
            )
        values.append(value)
    return ",".join(values)
