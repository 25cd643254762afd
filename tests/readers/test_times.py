from datetime import UTC, date, datetime, time, timedelta, timezone

import openpyxl
import pyarrow as pa
import pytest
from reading import LONG, reading_of, refusal, saved

from peerd.errors import InputError
from peerd.mining.baskets import NO_TIME
from peerd.readers.values.times import read_time, read_window

MOMENTS = [datetime(2024, 1, 31, 0, 5), datetime(2024, 2, 1, 12, 30), datetime(1999, 9, 3, 23, 59)]


def micros(moment):
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1_000_000)


def dated(folder, texts):
    return saved(folder, "t.csv", "id,item,at\n" + "".join(f'{n},a,"{text}"\n' for n, text in enumerate(texts)))


def times_of(source, **options):
    return reading_of(source, **LONG, **{"time_column": "at", **options}).baskets.times.tolist()


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y, %H:%M",
        "%d %b %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M\u202f%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%d %H:%M",
    ],
)
def test_date_formats(tmp_path, date_format):
    assert times_of(dated(tmp_path, [m.strftime(date_format) for m in MOMENTS])) == list(map(micros, MOMENTS))


def test_zones_fractions_and_missing_times(tmp_path):
    texts = ["2024-01-31T01:05+01:00", "2024-01-30 18:35 -0530", "2024-01-31 00:05:00.25", "", "NaT"]
    start = micros(MOMENTS[0])
    assert times_of(dated(tmp_path, texts)) == [start, start, start + 250_000, NO_TIME, NO_TIME]
    assert times_of(dated(tmp_path, [start // 10**6])) == times_of(dated(tmp_path, [start // 1000])) == [start]


def test_an_ambiguous_date_order_is_refused(tmp_path):
    path = dated(tmp_path, ["01/01/2024", "01/02/2024"])
    message = refusal(path, **LONG, time_column="at")
    assert "line 3: '01/02/2024'" in message and "--date-order dmy or --date-order mdy." in message
    assert "--date-order" in refusal(path, **LONG, where="\"at\" > '2024-01-15'")
    assert times_of(path, date_order="dmy")[1] == micros(datetime(2024, 2, 1))
    assert times_of(path, date_order="mdy")[1] == micros(datetime(2024, 1, 2))
    assert "--date-order ymd" in refusal(dated(tmp_path, ["24/01/31"]), **LONG, time_column="at")


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["2024-01-31", "soon"], "line 3: 'soon'"),
        (["2024-02-30"], "line 2: '2024-02-30'"),
        (["2024-02-01 25:00"], "line 2"),
        (["31/01/2024", "30/01/2024", "01/31/2024"], "line 4"),
        (["45322.5"], "format the column as dates"),
        (["09:30"], "is not a date"),
        (["2024-01-31 09:30 EST"], "is not a date"),
    ],
)
def test_invalid_times_are_refused(tmp_path, texts, words):
    assert words in refusal(dated(tmp_path, texts), **LONG, time_column="at")


def test_a_basket_has_the_time_of_its_earliest_row():
    berlin = pa.array([MOMENTS[1], None, MOMENTS[0], None], pa.timestamp("ns", "Europe/Berlin"))
    table = pa.table({"id": [1, 1, 1, 2], "item": list("abcd"), "at": berlin})
    assert times_of(table) == [micros(MOMENTS[0]), NO_TIME]


def test_a_date_and_a_time_of_day(tmp_path):
    row = {"id": 1, "item": "a", "day": date(2024, 2, 1), "clock": time(12, 30)}
    book = openpyxl.Workbook()
    book.active.append(list(row))
    book.active.append(list(row.values()))
    book.save(tmp_path / "t.xlsx")
    text = saved(tmp_path, "t.csv", "id,item,day,clock\n1,a,1 Feb 2024,12:30 pm\n")
    for source in text, tmp_path / "t.xlsx", pa.Table.from_pylist([row]):
        assert times_of(source, time_column=["day", "clock"]) == [micros(MOMENTS[1])]


def test_a_time_given_as_an_option():
    midnight = micros(datetime(2024, 1, 31))
    east = datetime(2024, 1, 31, 2, tzinfo=timezone(timedelta(hours=2)))
    for moment in "2024-01-31", "2024-01-31T01:00+01:00", date(2024, 1, 31), datetime(2024, 1, 31), east:
        assert read_time(moment, "--since") == midnight
    with pytest.raises(InputError, match="--since"):
        read_time("01/02/2024", "--since")


@pytest.mark.parametrize(
    ("now", "since", "until", "expected"),
    [
        ("2024-03-06T23:59Z", "7d", None, ("2024-02-28", None)),
        ("2024-03-07T00:30+01:00", "4w", "0d", ("2024-02-07", "2024-03-06")),
        ("2024-03-04T00:00Z", "last-week", None, ("2024-02-26", "2024-03-04")),
        ("2024-03-03T23:59Z", "last-week", None, ("2024-02-19", "2024-02-26")),
        ("2024-01-31T12:00Z", "last-month", None, ("2023-12-01", "2024-01-01")),
        ("2024-03-31T12:00Z", "last-month", "last-week", ("2024-02-01", "2024-03-18")),
    ],
)
def test_relative_times_are_whole_days_in_utc(now, since, until, expected):
    assert read_window(since, until, datetime.fromisoformat(now)) == read_window(*expected)


def test_a_relative_time_before_the_calendar_is_refused():
    with pytest.raises(InputError, match="7d, 4w, last-week or last-month"):
        read_time("99999999d", "--since")
