"""A column of times or dates as numbers with a unit."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from tracewire.arrays import Floats
from tracewire.errors import DataError
from tracewire.series import SECONDS

_DAYS = [f"%{a}{mark}%{b}{mark}%{year}" for a, b in ("dm", "md") for mark in "/-." for year in "Yy"]
_DAYS += ["%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%Y.%m.%d"]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_MONTHS = ["%b-%y", "%b %y", "%b-%Y", "%b %Y", "%B %Y", "%Y-%b", "%m/%Y", "%m-%Y", "%YM%m"]
FORMATS = ["ISO8601", *(day + clock for day in _DAYS for clock in _CLOCKS), *_MONTHS]
_QUARTER = re.compile(r"(?:(\d{4})[- ]?Q([1-4])|Q([1-4])[- /]?(\d{4}))", re.IGNORECASE)
_CLOCK = re.compile(r"\d+:\d\d(:\d\d(\.\d+)?)?")
_AMOUNT = re.compile(r"(t|day|week)?[ _]?(-?\d+(?:\.\d+)?) ?(ms|s|sec|min|h|hr|hrs|hours?|d|days?)?", re.IGNORECASE)
_SHAPE = re.compile(r"\d+[-/.]\d+[-/.]\d|\d{4}[-/M]\d\d?$|\d\d?[-/]\d{4}$|(\d\d?[ -]?)?[a-z]{3,9}[ -]?\d\d", re.I)


class Clock(NamedTuple):
    values: Floats
    unit: str = ""
    dated: bool = False


class BadTime(DataError):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def _parse(cells: pd.Series, spelling: str) -> pd.Series:
    stamps = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True).dt.tz_localize(None)
    # Two-digit years wrap at 1969, which would put 1960 after 2020.
    if "%y" in spelling and (stamps.dt.year >= 2060).any() and (stamps.dt.year < 1980).any():
        newest = stamps.dt.year[stamps.dt.year >= 2000].drop_duplicates().sort_values()
        turn = newest[newest.diff().fillna(newest.iloc[0] - 1999) > 1].max()
        stamps = stamps.mask(stamps.dt.year >= turn, stamps - pd.DateOffset(years=100))
    return stamps


def _spellings(cell: str) -> list[str]:
    if not _SHAPE.match(cell):
        return []
    fitting = (spelling for spelling in FORMATS if pd.notna(pd.to_datetime(cell, format=spelling, errors="coerce")))
    # ISO comes first and is never ambiguous.
    return [first, *fitting] if (first := next(fitting, "")) not in ("", "ISO8601") else [first] * bool(first)


def looks_like_date(cell: str) -> bool:
    return bool(_QUARTER.fullmatch(cell) or _CLOCK.fullmatch(cell) or _spellings(cell))


def looks_like_amount(cell: str) -> bool:
    """Such as 12, "12h" or "day 3"."""
    return bool(_AMOUNT.fullmatch(cell))


def from_stamps(stamps: pd.Series) -> Clock:
    """Count in the unit in which the stamps are even: months differ in days, and markets close at weekends."""
    index = pd.DatetimeIndex(stamps)
    index = index.tz_localize(None) if index.tz and (index == index.normalize()).all() else index
    index = index.tz_convert(None) if index.tz else index
    moments = index.to_numpy()
    seconds = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    gaps = np.diff(np.unique(seconds))
    usual = np.median(gaps) if len(gaps) else 1
    if usual >= 28 * SECONDS["day"] and (np.ptp(index.day) == 0 or index.day.min() >= 26 or index.day.max() <= 4):
        return Clock(moments.astype("datetime64[M]").astype(float), "month", True)
    if usual == SECONDS["day"] and len(gaps) >= 7 and (index.day_of_week < 5).all() and gaps.min() == usual:
        return Clock(np.busday_count("1970-01-01", moments.astype("datetime64[D]")).astype(float), "business day", True)
    unit = next((unit for unit, size in SECONDS.items() if usual >= 0.9 * size), "second")
    return Clock(seconds / SECONDS[unit], unit, True)


def _unevenness(clock: Clock) -> float:
    gaps = np.diff(clock.values)
    return float(np.mean(~np.isclose(gaps, np.median(gaps)))) if len(gaps) else 0.0


def _from_dates(cells: pd.Series, spellings: list[str]) -> Clock:
    readings = {spelling: _parse(cells, spelling) for spelling in spellings}
    whole = {spelling: stamps for spelling, stamps in readings.items() if stamps.notna().all()}
    if not whole:
        row = int(np.argmax(min(readings.values(), key=lambda stamps: stamps.isna().sum()).isna().to_numpy()))
        raise BadTime(row, f'"{cells.iloc[row]}" is not a date like the others; correct it, or give --date-format')
    first, *others = sorted(
        ((from_stamps(stamps), spelling) for spelling, stamps in whole.items()), key=lambda each: _unevenness(each[0])
    )
    for clock, spelling in others:
        if not whole[spelling].equals(whole[first[1]]) and (_unevenness(clock) == 0 or _unevenness(first[0]) > 0):
            raise BadTime(0, f"the dates fit both {first[1]} and {spelling}; say which with --date-format")
    return first[0]


def from_text(cells: pd.Series, spelling: str | None) -> Clock:
    """Raises `BadTime` with the position of the cell at fault."""
    first = cells.iloc[0]
    if spelling:
        try:
            pd.to_datetime(first, format=spelling, errors="coerce")
        except (ValueError, re.error) as error:
            raise DataError(f'"{spelling}" is not a date format; write it like %d/%m/%Y') from error
    if spellings := [spelling] if spelling else _spellings(first):
        return _from_dates(cells, spellings)
    pattern = next((pattern for pattern in (_QUARTER, _CLOCK) if pattern.fullmatch(first)), _AMOUNT)
    parts = cells.str.extract(f"^(?:{pattern.pattern})$", flags=re.IGNORECASE)
    fits = cells.str.fullmatch(pattern.pattern, case=False)
    if pattern is _AMOUNT:
        units = (parts[0].fillna("") + parts[2].fillna("")).str.lower()
        fits &= units == units.iloc[0]
    if not fits.all():
        row = int(np.argmin(fits.to_numpy()))
        raise BadTime(row, f'"{cells.iloc[row]}" is not a time that can be read; correct it, or give --date-format')
    if pattern is _QUARTER:
        year, quarter = (parts[a].where(parts[a].notna(), parts[b]).astype(int) for a, b in ((0, 3), (1, 2)))
        return Clock((12.0 * (year - 1970) + 3 * (quarter - 1)).to_numpy(), "month", True)
    if pattern is _CLOCK:
        seconds = pd.to_timedelta(cells.where(parts[0].notna(), cells + ":00")).dt.total_seconds().to_numpy()
        # A clock that falls back by over half a day has passed midnight.
        return Clock(seconds + SECONDS["day"] * np.cumsum(np.diff(seconds, prepend=0) < -SECONDS["day"] / 2), "second")
    return Clock(parts[1].astype(float).to_numpy(), units.iloc[0].removeprefix("t"))
