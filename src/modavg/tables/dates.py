"""Columns of dates."""

import re

import pandas as pd

_TIME = r"(?:[ T]\d{1,2}:\d\d.*)?"
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
# What a spelling looks like, and the readings it allows once its separators are spaces.
_SPELLINGS = (
    (re.compile(rf"\d{{4}}[/.]\d\d?[/.]\d\d?{_TIME}"), ("%Y %m %d",)),
    (re.compile(rf"\d\d?\.\d\d?\.\d{{4}}{_TIME}"), ("%d %m %Y",)),
    (re.compile(rf"\d\d?[-/]\d\d?[-/]\d{{4}}{_TIME}"), ("%d %m %Y", "%m %d %Y")),
    (
        re.compile(rf"(?:\d\d?[- ][A-Za-z]{{3,9}}|[A-Za-z]{{3,9}} \d\d?,?)[- ]\d{{4}}{_TIME}"),
        _NAMED,
    ),
)
_ISO = re.compile(rf"\d{{4}}-\d\d?-\d\d?{_TIME}")


def as_dates(labels: "pd.Series[str]") -> "pd.Series[pd.Timestamp] | None":
    """The labels as dates, if there is exactly one way to read them all."""
    known = labels.dropna()
    if known.empty:
        return None
    if _ISO.fullmatch(known.iloc[0]):
        readings = [_parse(labels, "ISO8601")]
    else:
        days = next((days for look, days in _SPELLINGS if look.fullmatch(known.iloc[0])), ())
        if not days:
            return None
        spaced = labels.str.replace(r"[-/., ]+", " ", regex=True)
        time = ("", " %H:%M", " %H:%M:%S")[min(known.iloc[0].count(":"), 2)]
        readings = [_parse(spaced, day + time) for day in days]
    whole = [dates for dates in readings if dates.count() == len(known)]
    return whole[0] if whole and all(dates.equals(whole[0]) for dates in whole) else None


def _parse(labels: "pd.Series[str]", spelling: str) -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(labels, format=spelling, errors="coerce", utc=True).dt.tz_localize(None)
