"""Checks the tables that dataio wrote in a folder against pandas, and writes tables for it to read."""

import datetime
import decimal
import functools
import json
import os
import sys
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


@functools.cache
def read(name: str) -> Any:
    return pq.ParquetFile(name).read(use_threads=False).to_pandas(date_as_object=False, use_threads=False)


def same(got: Any, want: Any) -> None:
    assert list(got.columns) == [str(name) for name in want.columns], (got.columns, want.columns)
    for name, (_, theirs) in zip(got.columns, want.items(), strict=True):
        ours = got[name]
        assert len(ours) == len(theirs), (len(ours), len(theirs))
        missing = ours.isna().to_numpy()
        np.testing.assert_array_equal(missing, theirs.isna().to_numpy(), name)
        if missing.all():
            continue
        assert ours.dtype.kind == theirs.dtype.kind, (name, ours.dtype, theirs.dtype)
        a, b = ours.to_numpy()[~missing], theirs.to_numpy()[~missing]
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(a, b, 1e-9, 1e-12, err_msg=name)
        else:
            np.testing.assert_array_equal(a, b, name)


def check_operations() -> None:
    with open("comparisons.json") as file:
        comparisons = json.load(file)
    failures = []
    for c in comparisons:
        want = eval(c["Code"], {"pd": pd, "a": read(c["A"]), "b": read(c["B"])})
        try:
            same(read(c["Result"]), want.to_frame("v") if isinstance(want, pd.Series) else want)
        except AssertionError as error:
            failures.append(f"{c['A']}: {c['Code']}: {str(error)[:400]}")
    assert not failures, "\n".join(failures[:10])


def check_files() -> None:
    want = read("ours.parquet").head(50)
    same(pd.read_csv("ours.csv", parse_dates=["at"], date_format="ISO8601"), want)
    same(pd.read_json("ours.jsonl", lines=True, convert_dates=["at"], precise_float=True), want)
    every = pd.read_parquet("every.parquet")
    assert str(every.zoned[0]) == "2024-01-02 03:04:05+02:00"
    assert every["at"][0].nanosecond == 6
    assert every.day[2] == datetime.date(1500, 12, 31)


def write_files() -> None:
    frame = read("ours.parquet").head(3000)
    frame.to_csv("theirs.csv", index=False)
    for codec in "none", "snappy", "gzip", "brotli", "lz4", "zstd":
        frame.to_parquet(
            f"theirs.{codec}.parquet",
            compression=codec,
            row_group_size=1700,
            data_page_size=2000,
            dictionary_pagesize_limit=4000,
            write_batch_size=100,
            data_page_version="2.0" if codec in ("gzip", "zstd") else "1.0",
        )
    frame.to_parquet("theirs.int96.parquet", use_deprecated_int96_timestamps=True, write_page_checksum=True)
    encodings = {"id": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT", "on": "RLE"}
    encodings |= {"word": "DELTA_LENGTH_BYTE_ARRAY", "long": "DELTA_BYTE_ARRAY"}
    frame.to_parquet("theirs.delta.parquet", use_dictionary=False, column_encoding=encodings)

    paris = pd.DataFrame({"paris": pd.to_datetime(["2024-07-01 02:00", None]).tz_localize("Europe/Paris")})
    zoned = pa.Table.from_pandas(paris)
    columns = {
        "i8": pa.array([-1, 2], pa.int8()),
        "u32": pa.array([2**32 - 1, 0], pa.uint32()),
        "u64": pa.array([2**64 - 1, 1], pa.uint64()),
        "f16": pa.array(np.array([1.5, np.nan], "float16")),
        "f32": pa.array([0.1, 2], pa.float32()),
        "price": [decimal.Decimal("-12.34"), None],
        "day": [datetime.date(2024, 1, 31), None],
        "ms": pa.array([pd.Timestamp("2024-01-31 08:30:00.001"), None], pa.timestamp("ms")),
        "paris": zoned["paris"],
        "clock": [datetime.time(8, 30), None],
        "kind": pa.array(["oak", "oak"]).dictionary_encode(),
        "nothing": pa.nulls(2),
        "point": [{"x": 1, "name": "a"}, {"x": 2, "name": None}],
        "tags": [["a", None], []],
        "sizes": [None, [1, 2]],
        "wait": pa.array([90, 1], pa.duration("s")),
        "gap": pa.array([None, 90], pa.duration("us")),
        "lap": pa.array([{"time": 2}, {"time": 3}], pa.struct([("time", pa.duration("ms"))])),
    }
    pq.write_table(pa.table(columns, metadata=zoned.schema.metadata), "types.parquet")
    pq.write_table(pa.table({"grid": [[[1]]]}), "nested.parquet")
    pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")}).to_parquet("periods.parquet")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    check_operations()
    check_files()
    write_files()
