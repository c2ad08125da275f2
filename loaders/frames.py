"""pandas frames as tables. Their dtypes give the types, so nothing is guessed but keys."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa

from crossmine.errors import InputError
from crossmine.loaders.store import NewTable, is_column_name

TYPES = (
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_uint64, "numeric"),
    (pa.types.is_integer, "bigint"),
    (pa.types.is_floating, "float8"),
    (pa.types.is_decimal, "numeric"),
    (pa.types.is_date, "date"),
    (lambda type: pa.types.is_timestamp(type) and type.tz, "timestamptz"),
    (pa.types.is_timestamp, "timestamp"),
    (pa.types.is_duration, "interval"),
    (lambda type: pa.types.is_string(type) or pa.types.is_large_string(type), "text"),
    (pa.types.is_null, "text"),
)


def read(frames: Mapping[str, pd.DataFrame]) -> list[NewTable]:
    if not frames:
        raise InputError("There are no frames to load.")
    return [_table(table, frame) for table, frame in frames.items()]


def _table(table: str, frame: pd.DataFrame) -> NewTable:
    """A named index becomes columns. An unnamed one is only row numbers."""
    if named := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(named)
    frame = frame.reset_index(drop=True).rename(columns=str)
    wrong = [c for c in (table, *frame.columns) if not is_column_name(c)]
    if wrong := wrong or list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"Frame {table}: the name {wrong[0]!r} is repeated, reserved or too long.")
    typed = {column: _typed(frame[column], f"Frame {table}, column {column}") for column in frame}
    rows = pd.DataFrame({column: values for column, (values, _) in typed.items()})
    return NewTable(
        table, rows, {str(c): type for c, (_, type) in typed.items()}, "From a DataFrame"
    )


def _typed(values: pd.Series, subject: str) -> tuple[pd.Series, str]:
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{subject}: {error}. Give it one type, as with astype(str).") from error
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not (type := next((name for fits, name in TYPES if fits(array.type)), None)):
        raise InputError(f"{subject}: {array.type} cannot be loaded. Drop or convert it.")
    if type == "interval":
        return (values.dt.total_seconds().map("{:.6f} seconds".format, na_action="ignore"), type)
    # pandas turns whole numbers into floats to make room for a gap, which would hide a foreign key.
    known = values.dropna()
    if (
        type == "float8"
        and len(known) < len(values)
        and ((known % 1 == 0) & (known.abs() < 2**53)).all()
    ):
        return values.astype("Int64"), "bigint"
    return pd.Series(pd.arrays.ArrowExtensionArray(array)), type
