"""Users, cells and context values. They are text, whatever type a source gives them."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from estimators.compiled import kernel, pointer_to
from streamproc.events import MISSING, Labels
from streamproc.ingest.distinct import distinct_numbers, distinct_texts
from streamproc.ingest.rejects import Fault, Faults
from streamproc.ingest.texts import Column, text_at, texts_of

# Somebody may be called NA or Nan, and the weather may be None, but nothing is called so.
_NEVER_A_NAME = frozenset(("\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"))
NO_VALUE = _NEVER_A_NAME | {"NULL", "null", "NA", "N/A", "n/a", "NaN", "nan", "inf", "Inf", "None", "<NA>"}
"""What databases, R, pandas and spreadsheets write in a text table for a missing value."""
NOT_UTF8 = Fault("malformed", "the text is not UTF-8: save it as UTF-8, or give --encoding, such as cp1252")

_LONGEST_NO_VALUE = max(len(word) for word in NO_VALUE - _NEVER_A_NAME)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_CONTROL_BUT_SPACE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.0")
_EXPONENT_FORM = re.compile(r"[0-9](?:[.,]([0-9]{1,20}))?([eE])\+([0-9]{2})")
_GROUPED = re.compile("[1-9][0-9]{0,2}([\xa0\u202f][0-9]{3})+")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_EXACT_IN_A_FLOAT = 2**53
_FEW = 8
_SPACE, _TILDE, _DOT, _PLUS, _ZERO, _NINE, _HASH, _EQUALS = b" ~.+09#="


@dataclass(frozen=True)
class IdRule:
    """How the values of one role become text."""

    role: str
    longest: int
    untyped: bool = False
    """The source is a text table, which writes numbers and missing values as text too."""

    def text(self, value: object) -> str | Fault:
        """The id that a value stands for; MISSING if it has none."""
        text = self._written(value) if isinstance(value, str) else self._typed(value)
        if isinstance(text, str) and len(text) > self.longest:
            return Fault("bad_id", f"{self.role} is longer than --max-id-length, {self.longest} characters")
        return text

    def labels(self, column: Column, faults: Faults) -> Labels:
        """A column's ids. A bad value is marked in `faults`, and reads as MISSING."""
        if isinstance(column, list):
            labels, doubtful = self._of_list(column, faults)
        elif column.dtype == pl.String:
            labels, doubtful = self._of_texts(column)
        elif column.dtype.is_float() or (
            column.to_physical().dtype.is_integer() and column.dtype != pl.Int128
        ):
            labels, doubtful = self._of_numbers(column, faults)
        else:
            return self.labels(
                column.cast(pl.String) if column.dtype == pl.Boolean else column.to_list(), faults
            )
        texts = [self.text(name) for name in labels.names[doubtful].tolist()] if len(doubtful) else []
        return _renamed(labels, doubtful, texts, faults) if texts else labels

    def _written(self, value: str) -> str | Fault:
        text = canonical(value)
        if (_CONTROL if self._names else _CONTROL_BUT_SPACE).search(text):
            return Fault("bad_id", f"{self.role} holds a control character, or is not UTF-8")
        if not self.untyped:
            return text
        if text in (NO_VALUE if self.role == "cell" else _NEVER_A_NAME):
            return MISSING
        return NOT_UTF8 if "\ufffd" in text else self._unformatted(text)

    def _unformatted(self, text: str) -> str | Fault:
        """Undo what spreadsheets and data frames do to an id that they take for a number."""
        if kept := _KEPT_AS_TEXT.fullmatch(text):
            return kept[1]
        if _WHOLE_FLOAT.fullmatch(text):
            return text[:-2]
        if text.isdecimal() or _GROUPED.fullmatch(text):
            return unicodedata.normalize("NFKC", text).replace(" ", "")
        if self._names and (form := _EXPONENT_FORM.fullmatch(text)):
            # R and numpy write e and lose nothing. A spreadsheet writes E, and only the digits that it shows.
            if form[2] == "E" and len(form[1] or "") < int(form[3]):
                return Fault(
                    "bad_id", f"{self.role} was rounded to a form such as 2.08E+14: export it as text"
                )
            return self._typed(float(text.replace(",", ".")))
        return text

    def _typed(self, value: object) -> str | Fault:
        if isinstance(value, np.generic):
            value = value.item()
        match value:
            case None:
                return MISSING
            case bool() | date() | time():
                if not self._names:
                    return str(value).lower()
            case int() | UUID():
                return str(value)
            case float() | Decimal() if value != value:
                return MISSING
            case float() if abs(value) > _EXACT_IN_A_FLOAT:
                return Fault("bad_id", f"{self.role} is a float too large to be exact: give it as text")
            case float() | Decimal():
                return str(int(value)) if value == int(value) else repr(float(value))
        return Fault("wrong_type", f"{self.role} is neither text nor a number")

    @property
    def _names(self) -> bool:
        """Whether the values name somebody or somewhere, as opposed to describing a context."""
        return self.role in ("user", "cell")

    def _of_texts(self, column: Column) -> tuple[Labels, NDArray[np.integer]]:
        texts = texts_of(column)
        codes, firsts = distinct_texts(texts)
        if isinstance(column, list):
            names = np.fromiter(column, object, len(column))
            names = names if len(firsts) == len(names) else names[firsts]
        else:
            names = column.gather(firsts).fill_null(MISSING).to_numpy(writable=True)
        doubtful = np.empty(len(firsts), np.int32)
        count = _find_doubtful(texts.views, texts.buffers, firsts, self.longest, self.untyped, doubtful)
        return Labels(names, codes), doubtful[:count]

    def _of_list(self, values: list[Any], faults: Faults) -> tuple[Labels, NDArray[np.integer]]:
        if len(values) > _FEW:
            try:
                return self._of_texts(values)
            except TypeError:
                kinds = set(map(type, values))
            if kinds <= {int, type(None)} and (numbers := _whole_numbers(values)) is not None:
                return self._of_numbers(numbers, faults)
            if kinds <= {str, type(None)}:
                return self._of_texts([value or MISSING for value in values])
        return _labelled([self.text(value) for value in values], faults), np.zeros(0, np.int32)

    def _of_numbers(self, column: pl.Series, faults: Faults) -> tuple[Labels, NDArray[np.integer]]:
        physical = column.to_physical()
        wide = physical.cast(pl.Float64 if column.dtype.is_float() else pl.Int64, wrap_numerical=True)
        codes, firsts = distinct_numbers((wide.fill_null(0) if wide.has_nulls() else wide).to_numpy())
        if column.has_nulls():
            codes, firsts = distinct_numbers(np.where(column.is_null().to_numpy(), np.int64(-1), codes))
        values = column.gather(firsts)
        if column.dtype.is_integer() and not column.has_nulls() and self.longest >= len(str(2**64)):
            return Labels(values.cast(pl.String).to_numpy(writable=True), codes), firsts[:0]
        texts = [self.text(value) for value in values.to_list()]
        if column.dtype == pl.Float32:
            exact = (values.abs() <= 2**24).fill_null(True) | values.is_nan()
            rounded = self._typed(float("inf"))
            texts = [text if fits is not False else rounded for text, fits in zip(texts, exact, strict=True)]
        blank = Labels(np.full(len(firsts), None, object), codes)
        return _renamed(blank, np.arange(len(firsts)), texts, faults), firsts[:0]


def canonical(text: str) -> str:
    """Without outer spaces, and with accents composed: texts that look the same are one id."""
    return unicodedata.normalize("NFC", text.strip())


def rows_missing(labels: Labels) -> NDArray[np.bool_] | None:
    """Which rows have no value; None if all have one."""
    names = labels.names.tolist()
    return None if all(names) else labels.codes == names.index(MISSING)


def as_series(labels: Labels) -> pl.Series:
    """The column as text, with null where it has no value."""
    return pl.Series([name or None for name in labels.names.tolist()], dtype=pl.String).gather(labels.codes)


def mapped(labels: Labels, rename: Callable[[str], str]) -> Labels:
    """The column with each name replaced. Names that become one are merged."""
    merged = Labels.of([rename(name) for name in labels.names.tolist()])
    same = len(merged.names) == len(labels.names)
    return Labels(merged.names, labels.codes if same else merged.codes[labels.codes])


def _whole_numbers(values: list[int | None]) -> pl.Series | None:
    try:
        return pl.Series(values, dtype=pl.Int64)
    except TypeError, OverflowError:
        return None


def _labelled(texts: list[str | Fault], faults: Faults) -> Labels:
    for fault in {text for text in texts if isinstance(text, Fault)}:
        faults.mark(np.array([text == fault for text in texts]), fault)
    return Labels.of([text if isinstance(text, str) else MISSING for text in texts])


def _renamed(labels: Labels, which: NDArray[np.integer], texts: list[str | Fault], faults: Faults) -> Labels:
    if labels.names[which].tolist() == texts:
        return labels
    for fault in {text for text in texts if isinstance(text, Fault)}:
        bad = np.zeros(len(labels.names), np.bool_)
        bad[which] = [text == fault for text in texts]
        faults.mark(bad[labels.codes], fault)
    labels.names[which] = [text if isinstance(text, str) else MISSING for text in texts]
    return mapped(labels, str)


@kernel
def _find_doubtful(
    views: int,
    buffers: NDArray[np.int64],
    rows: NDArray[np.int32],
    longest: int,
    untyped: bool,
    doubtful: NDArray[np.int32],
) -> int:
    """List which of `rows` hold a text that `IdRule.text` might change or refuse. Returns how many."""
    count = 0
    for index in range(len(rows)):
        address, length = text_at(views, buffers, rows[index])
        text = pointer_to(address, np.uint8)
        odd = length > longest or (length > 0 and (text[0] == _SPACE or text[length - 1] == _SPACE))
        digits = False
        for at in range(length):
            odd |= (text[at] < _SPACE) | (text[at] > _TILDE)
            odd |= untyped & (
                (text[at] == _DOT) | (text[at] == _PLUS) | (text[at] == _HASH) | (text[at] == _EQUALS)
            )
            digits |= (text[at] >= _ZERO) & (text[at] <= _NINE)
        if odd or (untyped and not digits and length <= _LONGEST_NO_VALUE):
            doubtful[count] = index
            count += 1
    return count
