"""Rows of totals and means: a total fitted as data is a gross outlier, and a mean a false row.

Such a row gives itself away by its label, or by holding the sums or means of the rows beside it.
A real row can do that by chance, so each agreement is weighed in digits: −log₁₀ of the chance that
a value of that column falls so close. Rows are summaries when the digits that are left, after
paying for the number of places searched, reach `_PROOF`.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from modavg.arrays import Floats, Ints
from modavg.errors import ModavgError
from modavg.tables.labels import fold, row_label

Series: TypeAlias = "pd.Series[Any]"

_TOTAL = r"(grand |sub ?-?)?totals?"
_CLEAR = re.compile(
    rf"{_TOTAL}( .{{1,30}})?|.{{1,30}} {_TOTAL}|(grand |overall )?(sums?|means?|averages?|avg)"
    r"|overall|median|summe|gesamt|mittelwert|moyenne|promedio"
    r"|s\.?d|s\.?e\.?m|std?\.? ?(dev|err)\w*|std|standard (deviation|error)"
)
# These are also names, places and directions, so they count only beside other evidence.
_VAGUE = re.compile(
    r"all( .{1,20})?|s\.?e|n|count|min(imum)?|max(imum)?|var(iance)?|cv|range|\d\d%"
)

_PROOF = 4.0
_WORD_DIGITS = 2.0  # what a label such as Total is worth, or one that is unlike the others
_MISMATCH_DIGITS = 2.0
_END_ROWS = 8  # a row of means may be followed by SD, SE, minimum and maximum
_FIRST_GROUP_ROWS = 300
_MOST_GROUPS = 50
_MOST_COLUMNS = 12
_SAMPLE_ROWS = 500
_NEIGHBOURS = 5
_POWERS = 10.0 ** np.arange(10)


def summary_rows(columns: Sequence[Series], index: "pd.Index[Any]") -> dict[int, str]:
    """The positions of the rows that summarise others, each with its label or ""."""
    numeric = list(islice((each for each in columns if each.dtype.kind in "fiu"), _MOST_COLUMNS))
    if len(index) < 4 or not numeric:
        return {}
    texts = [each.array for each in columns if each.dtype.kind in "OU"][:_MOST_COLUMNS]
    if index.dtype.kind in "OU" and index.nlevels == 1:
        texts.insert(0, index.array)
    with np.errstate(all="ignore"):
        search = _SummarySearch([_values(each) for each in numeric], texts)
        found = {*search.labelled_end(), *search.lone_totals()} if texts else set()
        for order in (range(len(index)), range(len(index))[::-1]):
            found.update(search.of_all_before(order), search.of_each_group(order))
        return {row: search.word(row) or search.odd_label(row) or "" for row in sorted(found)}


def refusal(found: dict[int, str], index: "pd.Index[Any]") -> ModavgError:
    """The error that names these rows."""
    names = []
    for position, label in islice(found.items(), _END_ROWS):
        name = index[position]
        names.append(row_label(name) + f" ({label!r})" * bool(label and label != name))
    listed = ", ".join(names) + (" and more" if len(found) > len(names) else "")
    subject = f"Rows {listed} look" if len(found) > 1 else f"Row {listed} looks"
    return ModavgError(
        f"{subject} like the totals, means or other summaries of other rows.",
        "Delete such rows. If every row is an observation, say so with --keep-summaries, or "
        "read_table(file or data frame, keep_summaries=True).",
    )


def _values(column: Series) -> Any:
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _rounding(values: Floats) -> Floats:
    """Half a unit in the last decimal place of each value."""
    scaled = np.abs(values)[..., None] * _POWERS
    places = (np.abs(scaled - np.rint(scaled)) > 1e-13 * scaled).sum(axis=-1)
    return np.asarray(np.maximum(0.5 * 0.1**places, 1e-6 * np.abs(values)))


def _running(values: Floats) -> Floats:
    """Down each column, the sum so far and the number of values in it."""
    known = ~np.isnan(values)
    return np.array([np.where(known, values, 0), known]).cumsum(axis=1)


class _SummarySearch:
    """Only sums and maxima read whole columns, so the cost grows little with the rows."""

    def __init__(self, numbers: list[Any], texts: list[Any]) -> None:
        self._numbers, self._texts, self._n = numbers, texts, len(numbers[0])
        self._sampled = np.arange(0, self._n, -(-self._n // _SAMPLE_ROWS))
        self._sample = self._take(self._sampled)
        # Totals may have been taken before the data were rounded, unless those are whole numbers.
        finest = np.fmin.reduce(_rounding(self._sample[:20]))
        self._noise = np.where(finest < 0.5, finest, 0)

    def _take(self, rows: Ints | range) -> Floats:
        positions = np.asarray(rows)
        return np.array([column[positions] for column in self._numbers], dtype=np.float64).T

    @cached_property
    def _totals(self) -> Floats:
        """Each column's sum, and its number of values."""
        sums = np.array([column.sum(dtype=np.float64) for column in self._numbers])
        counts = np.full(len(sums), float(self._n))
        for j in np.flatnonzero(np.isnan(sums)):
            known = ~np.isnan(self._numbers[j])
            sums[j], counts[j] = self._numbers[j].sum(dtype=np.float64, where=known), known.sum()
        return np.array([sums, counts])

    def word(self, row: int, kinds: Sequence[re.Pattern[str]] = (_CLEAR, _VAGUE)) -> str | None:
        """The row's label, if it is a word for a summary."""
        for column in self._texts:
            if isinstance(cell := column[row], str):
                key = fold(cell).strip(":.*()= ")
                if any(kind.fullmatch(key) for kind in kinds):
                    return cell
        return None

    def odd_label(self, row: int) -> str | None:
        """The row's label ("" for none), if it alone has that in a column of repeated labels."""
        others = self._sampled[self._sampled != row]
        for column in self._texts:
            cell = column[row]
            seen = {label if isinstance(label, str) else "" for label in column[others]}
            label = cell if isinstance(cell, str) else ""
            if label not in seen and (not label or 3 * len(seen) <= len(others)):
                return label
        return None

    def labelled_end(self) -> list[int]:
        """The last rows, if they are all labelled as summaries and no real row is."""
        last = range(self._n - 1, max(self._n - 1 - 3 * _END_ROWS, 2), -1)
        filled = (row for row in last if not np.isnan(self._take(range(row, row + 1))).all())
        run = list(takewhile(self.word, filled))
        words = {word: row for row in run if (word := self.word(row, [_CLEAR]))}
        for word, row in words.items():
            same = self._rows_labelled(word, row)
            if len(same) == 1:
                if not self._is_one_of_many(word, row):
                    return run
            # Totals that do not add up still exceed the row above each.
            elif re.fullmatch(_TOTAL, fold(word)) and same[0] > 1 and np.diff(same).min() > 2:
                sums, above = self._take(same), self._take(same - 1)
                if not (sums < above).any() and (sums > above).any(axis=1).all():
                    return [*run, *same.tolist()]
        return []

    def lone_totals(self) -> list[int]:
        """A row called Total, or Total A where there is a group A.

        It is looked for among the first rows, and where a column has its largest value.
        """
        rows = np.arange(min(self._n, _SAMPLE_ROWS))
        if self._n > _SAMPLE_ROWS:
            peaks = [np.argmax(each == np.fmax.reduce(each)) for each in self._numbers]
            rows = np.union1d(rows, peaks)
        found = []
        for column in self._texts:
            cells = np.asarray(column if len(rows) == self._n else column[rows], dtype=object)
            counts = Counter(cell for cell in cells.tolist() if isinstance(cell, str))
            for label in (each for each, n in counts.items() if n == 1 and "total" in each.lower()):
                group = re.sub(_TOTAL, "", fold(label)).strip(" :()-")
                row = int(rows[pd.Series(cells).isin([label]).argmax()])
                # In a list of names it may be a name too, unless it outweighs the row above.
                above, own = self._take(np.array([row - 1, row]))
                is_name = len(counts) > 0.9 * len(rows) and (own < above).any()
                members = sum(n for other, n in counts.items() if fold(other) == group)
                is_total = not (group or is_name) or members > 1
                if is_total and len(self._rows_labelled(label, row)) == 1:
                    found.append(row)
        return found

    def _holding(self, word: str, row: int) -> Any:
        return next(
            each for each in self._texts if isinstance(each[row], str) and each[row] == word
        )

    def _rows_labelled(self, word: str, row: int) -> Ints:
        return np.flatnonzero(pd.Series(self._holding(word, row)).isin([word]))

    def _is_one_of_many(self, word: str, row: int) -> bool:
        """Whether others are like it: SD among the states, or Total fat among nutrients."""
        sampled = self._holding(word, row)[self._sampled]
        labels = {label for label in sampled if isinstance(label, str)}
        if len(word) == 2:
            return sum(len(label) == 2 and label.isupper() for label in labels) > _END_ROWS
        rest = re.sub(_TOTAL, "", fold(word)).strip(" :")
        is_list = len(labels) > 0.9 * len(self._sampled)
        is_group = len(rest) <= 2 or rest in map(fold, labels)
        return is_list and not is_group and rest != fold(word).strip(" :")

    def of_all_before(self, order: range) -> list[int]:
        """A row near the end that summarises all before it, and the labelled ones after it."""
        rows = order[: -min(_END_ROWS, self._n - 3) - 1 : -1]
        values = self._take(rows)
        sums, counts = self._totals[:, None] - _running(values)
        for k, digits in self._agreements(rows, rows.step, values, sums, counts):
            places = 1 if rows[k] == self._n - 1 else 2 * _END_ROWS
            if digits + self._label_digits(rows[k]) - math.log10(places) >= _PROOF:
                return [rows[k], *filter(self.word, rows[:k])]
        return []

    def of_each_group(self, order: range) -> list[int]:
        """Rows that each summarise those since the one before, starting from the first row."""
        found: list[int] = []
        start, reach, score = 0, _FIRST_GROUP_ROWS, -1.0
        for _ in range(_MOST_GROUPS):
            link = self._group_end(order[start : start + reach])
            if link is None:
                break
            length, digits = link
            score += digits + (0 if found else self._label_digits(order[start + length]))
            more = list(takewhile(self.word, order[start + length + 1 :][:_END_ROWS]))
            found += [order[start + length], *more]
            start += length + 1 + len(more)
        return found if score >= _PROOF else []

    def _group_end(self, rows: range) -> tuple[int, float] | None:
        """The first row that summarises all those before it, and its digits net of the search."""
        if len(rows) < 3:
            return None
        values = self._take(rows)
        sums, counts = _running(values)[:, 1:-1]
        for k, digits in self._agreements(rows[2:], -rows.step, values[2:], sums, counts):
            net = digits - (0 if self.word(rows[k + 2]) else math.log10(k + 3) + 1)
            if net > 0.5:
                return k + 2, net
        return None

    def _label_digits(self, row: int) -> float:
        return _WORD_DIGITS * bool(self.word(row) or self.odd_label(row) is not None)

    def _agreements(
        self, rows: range, back: int, values: Floats, sums: Floats, counts: Floats
    ) -> Iterator[tuple[int, float]]:
        """Each row in which most numbers equal the sums or means given, with its digits.

        The rows that it would summarise lie in the direction `back`.
        """
        rounding, noise = _rounding(values), 1.5 * self._noise * np.sqrt(counts)
        gaps = np.abs(values - [sums, sums / counts]) * (1 - 1e-9)
        allowed = np.array([noise, noise / counts]) + rounding
        if not (close := gaps <= allowed).any():
            return
        width = np.where(gaps <= rounding, rounding, np.where(close, allowed, np.inf)).min(axis=0)
        agree, filled = np.isfinite(width), ~np.isnan(values)
        misses = np.count_nonzero(filled & ~agree, axis=1)
        likely = agree.any(axis=1) & (3 * misses <= np.count_nonzero(filled, axis=1))
        for k in np.flatnonzero(likely).tolist():
            before = self._take(range(rows[k] + back, rows[k] + 3 * back, back))
            digits = self._digits(rows[k], values[k], width[k], before)
            yield k, digits - _MISMATCH_DIGITS * misses[k]

    def _digits(self, row: int, values: Floats, width: Floats, before: Floats) -> float:
        """How unlikely values are to fall within `width`, judged by their nearest neighbours."""
        distances = np.sort(np.abs(self._sample[self._sampled != row] - values), axis=0)
        known = np.count_nonzero(~np.isnan(distances), axis=0)
        near = np.clip(known, 1, _NEIGHBOURS)
        chance = width * near / (known * distances[near - 1, np.arange(len(values))])
        # In sorted data and repeated measures, a value is like the two before it anyway.
        chance = np.fmax(chance, width / (4 * np.fmax.reduce(np.abs(before - values))))
        # A value that other rows have too is a level of a design, or a common count.
        chance[(distances[1] == 0) | (before[0] == values)] = 1
        # Columns that repeat each other are one piece of evidence.
        return float(-np.log10(np.unique(np.fmin(chance, 1))).sum())
