import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.writers import rows, sample, text
from spikesim import FormatError
from spikesim.io.recordings import read_events

EVENTS = sample()
EPOCH = [(t + 1_700_000_000_000_000, x, y, p) for t, x, y, p in EVENTS]


def table(events, write, header="t", separator=";"):
    lines = ([header, "x", "y", "p"], *(map(write, event) for event in events))
    return "".join(separator.join(cells) + "\n" for cells in lines)


def grouped(mark):
    return lambda number: f'"{number:,}"'.replace(",", mark)


@given(
    style=st.sampled_from([",,", ",\t", ".;", ".\t", "';", " ;", "\xa0;", "\u202f,"]),
    start=st.sampled_from([0, 1000, 999_000, 10**15]),
    x=st.sampled_from([0, 990]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_grouped_thousands(saved, style, start, x, encoding):
    events = [(start + t - 1001, x + column, y, p) for t, column, y, p in EVENTS]
    content = table(events, grouped(style[0]), "t_us", style[1]).encode(encoding)
    assert rows(read_events(saved("a.csv", content))) == events


def test_thousands_that_first_show_far_into_the_file(saved):
    events = [(7, 1, 2, 1)] * 20_000 + [(1000 * ms, 1, 2, 1) for ms in (1, 2, 1000)]
    assert rows(read_events(saved("a.csv", table(events, grouped("."))))) == events


def test_whole_milliseconds_that_pass_a_thousand(saved):
    content = table([(t, 1, 2, 1) for t in (500, 990, 1005, 2000)], grouped(","), "t_ms", "\t")
    assert read_events(saved("a.csv", content)).t.tolist() == [500_000, 990_000, 1_005_000, 2_000_000]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("unit", ["us", "ms"])
def test_one_group_or_three_decimals_needs_the_unit_and_either_is_right(saved, mark, unit):
    path = saved("a.csv", table(EVENTS, grouped(mark)))
    with pytest.raises(FormatError, match="--time-unit"):
        read_events(path)
    assert rows(read_events(path, time_unit=unit)) == EVENTS


@pytest.mark.parametrize(
    ("content", "times"),
    [
        ("t_us,x,y\n1.250,1,1\n20.750,1,1\n", [1, 21]),
        ("t_us;x;y\n1,250;1;1\n1020,750;1;1\n", [1, 1021]),
        ("t_ms;x;y\n1,125;1;1\n250;1;1\n", [1125, 250_000]),
    ],
)
def test_fractions_are_not_taken_for_thousands(saved, content, times):
    assert read_events(saved("a.csv", content)).t.tolist() == times


@pytest.mark.parametrize("options", [{}, {"time_unit": "us"}, {"time_unit": "s"}])
@pytest.mark.parametrize(
    "content",
    [
        text(EPOCH, row="{t:.5E},{x},{y},{p}\n"),
        text(EPOCH, row="{t:.2G},{x},{y},{p}\n"),
        text(EPOCH, "t;x;y;p\n", "{t:.5E};{x};{y};{p}\n").replace(".", ","),
        text([(t * 20, x, y, p) for t, x, y, p in sample(2000)], row="{t:g},{x},{y},{p}\n"),
    ],
    ids=["Excel", "narrow column", "decimal comma", "printf"],
)
def test_times_that_have_lost_digits_are_refused(saved, content, options):
    with pytest.raises(FormatError, match="lost their last digits"):
        read_events(saved("a.csv", content), **options)


def test_exponents_that_lose_nothing(saved):
    assert rows(read_events(saved("a.csv", text(EPOCH, row="{t:.15E},{x},{y},{p}\n")))) == EPOCH
    assert read_events(saved("a.csv", "t,x,y\n1e+05,1,1\n2e+05,1,1\n")).t.tolist() == [100_000, 200_000]


@pytest.mark.parametrize("header", ["timestamp,x,y,p\n", ""])
def test_dates_in_nanoseconds(saved, header):
    assert rows(read_events(saved("a.csv", text(EPOCH, header, "{t}120,{x},{y},{p}\n")))) == EPOCH
    from_offset = text(EVENTS, "# t_offset: 1700000000000000000\n" + header, "{t}120,{x},{y},{p}\n")
    assert rows(read_events(saved("a.csv", from_offset))) == EPOCH


def test_pandas_column_numbers_are_no_event(saved):
    assert rows(read_events(saved("a.csv", text(EVENTS, "0,1,2,3\n")))) == EVENTS
    assert len(read_events(saved("a.csv", text(EVENTS, "0,1,2\n", "{t},{x},{y}\n")))) == len(EVENTS)
    indexed = saved("a.csv", text(EVENTS, ",0,1,2,3\n", "9,{t},{x},{y},{p}\n"))
    assert rows(read_events(indexed, columns="_txyp")) == EVENTS
    assert rows(read_events(saved("a.csv", "t,x,y\n0,1,2\n"))) == [(0, 1, 2, 1)]


@pytest.mark.parametrize("options", [{}, {"columns": "txy"}])
def test_a_damaged_first_row_is_no_header(saved, options):
    with pytest.raises(FormatError, match="line 1 has 'n/a' for t"):
        read_events(saved("a.csv", text(EVENTS, "n/a,3,4\n", "{t},{x},{y}\n")), **options)


@pytest.mark.parametrize(("separator", "time"), [(",", "{}.25"), (";", "{},25"), (" ", "{}.25"), ("\t", "{},25")])
def test_regular_rows_among_comments_and_untidy_rows(saved, separator, time):
    lines = [separator.join([time.format(t), "1", "2", "-1"]) for t in range(6)]
    content = "\n".join([separator.join(["t_ms", *"xyp"]), *lines[:3], "# a pause", f"+{lines[3]} ", *lines[4:]])
    assert rows(read_events(saved("a.csv", content))) == [(1000 * t + 250, 1, 2, 0) for t in range(6)]
