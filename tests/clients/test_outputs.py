"""CSV read by pandas, Arrow by pyarrow, npz by SciPy and PNG by Pillow."""

import io
import json
import os
import pty
import subprocess
import termios
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import requests
import scipy.sparse
import xarray as xr
import zarr
from PIL import Image

SAMPLES = Path(__file__).parents[2] / "samples" / "data"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("outputs")


@pytest.fixture(scope="module")
def url(serve, corpus, scratch):
    return serve("--demo", f"data={corpus / 'data'}", f"own={scratch}", "--max-age", 0)


@pytest.fixture(scope="module")
def get(url):
    def body(path, **parameters):
        response = requests.get(f"{url}/v1/slice/{path}", parameters)
        assert response.ok, response.text
        return io.BytesIO(response.content)

    return body


@pytest.fixture(scope="module")
def climate():
    with zarr.config.set({"array.rectilinear_chunks": True}):
        return xr.open_zarr(SAMPLES / "climate.zarr", chunks=None).load()


def arrow(body):
    table = pa.ipc.open_stream(body).read_all()
    table.validate(full=True)
    return table


def test_tables_equal_xarrays(get, climate):
    want = climate.temperature[25:40, ::-7, 3::5].to_dataframe("value").reset_index()
    query = {"path": "demo/climate.zarr/temperature", "sel": "25:40,::-7,3::5"}
    csv = pd.read_csv(get(**query, format="csv"), parse_dates=["time"])
    for got in [csv, arrow(get(**query, format="arrow")).to_pandas()]:
        assert got["time"].dtype.kind == "M"
        pd.testing.assert_frame_equal(got.astype(want.dtypes), want, check_exact=True)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "M8[ns]", "m8[us]"]
)
def test_tables_lose_nothing(get, scratch, dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(8000), dtype).copy()
    if dtype == "?":
        values = values.view("u1") > 127
    if dtype[0] in "Mm":
        values[3] = "NaT"
    zarr.create_array(scratch / "a", data=values, overwrite=True)
    got = arrow(get("own/a", format="arrow"))["value"].to_numpy()
    np.testing.assert_array_equal(got, values, strict=True)
    if dtype[0] != "m":
        got = pd.read_csv(get("own/a", format="csv"), float_precision="round_trip")["value"]
        np.testing.assert_array_equal(
            got.fillna("NaT" if dtype[0] == "M" else np.nan).to_numpy().astype(dtype), values
        )


def test_text_times_and_records(get, scratch):
    fields = [("name", "U5"), ("code", "S3"), ("day", "M8[D]"), ("z", "c8"), ("dim_0", "i2")]
    rows = [('a,"é\n', b"x", "2020-02-29", 1 - 2j, 7), ("=A1", b"", "NaT", 0.5j, -7)]
    records = np.array(rows, fields)
    zarr.create_array(
        scratch / "records", shape=2, dtype=records.dtype, compressors=None, zarr_format=2
    )
    (scratch / "records" / "0").write_bytes(records.tobytes())
    want = {
        "dim_0": [0, 1],
        "name": ['a,"é\n', "=A1"],
        "code": [b"x", b""],
        "day": [pd.Timestamp("2020-02-29"), None],
        "z.real": [1, 0],
        "z.imag": [-2, 0.5],
        "dim_0_2": [7, -7],
    }
    assert arrow(get("own/records", format="arrow")).to_pydict() == want
    want |= {"name": ['a,"é\n', "'=A1"], "code": ["x", ""], "day": ["2020-02-29", "NaT"]}
    csv = pd.read_csv(get("own/records", format="csv"), keep_default_na=False)
    assert csv.to_dict("list") == want


def test_scipy_opens_every_sparse_case(get, corpus):
    cases = json.loads((corpus / "cases.json").read_bytes())
    cases = [case for case in cases if case["group"] == "sparse" and "fill" not in case["path"]]
    assert len(cases) > 10
    for case in cases:
        dense = np.load(corpus / case["expected"])
        for sel, want in [
            (":", dense),
            ("::-2,[3,0,3]", dense[::-2, [3, 0, 3]]),
            ("2", dense[2:3]),
            (":,1", dense[:, 1:2]),
            ("0:0", dense[:0]),
        ]:
            body = get(f"data/{case['path']}", sel=sel, sparse="true", format="npz")
            matrix = scipy.sparse.load_npz(body)
            assert matrix.has_canonical_format
            np.testing.assert_array_equal(matrix.toarray(), want, strict=True)


def test_a_very_tall_matrix_is_coo(get, scratch):
    want = scipy.sparse.csc_matrix(([1.5, 2.5], ([2**33, 5], [0, 1])), shape=(2**34, 2))
    anndata.io.write_elem(zarr.create_group(scratch / "tall"), "X", want)
    got = scipy.sparse.load_npz(get("own/tall/X", sparse="true", format="npz"))
    assert (got.format, got.shape) == ("coo", want.shape)
    assert (got.tocsc() != want).nnz == 0


def test_sparse_tables_name_cells_and_genes(get):
    cells = anndata.read_zarr(SAMPLES / "cells.zarr")[5:9, ["CD8A", "ACTB"]]
    rows, columns = cells.X.toarray().nonzero()
    want = {
        "obs": list(cells.obs_names[rows]),
        "var": list(cells.var_names[columns]),
        "value": list(cells.X.toarray()[rows, columns]),
    }
    query = {"sel": "5:9", "at": "var=[CD8A,ACTB]", "sparse": "true", "dtype": "float64"}
    assert pd.read_csv(get("demo/cells.zarr/X", **query, format="csv")).to_dict("list") == want
    assert arrow(get("demo/cells.zarr/X", **query, format="arrow")).to_pydict() == want


def test_labels_come_with_json_and_in_a_header(url, scratch):
    coords = {"site": ["a,b=\r\né", "c"], "depth": [0.5, 1.5, 2.5]}
    data = xr.DataArray(np.arange(6).reshape(2, 3), coords, name="v")
    data.to_zarr(scratch / "sites", zarr_format=2)
    reply = requests.get(f"{url}/v1/slice/own/sites/v", {"at": "depth=1.4"})
    assert reply.headers["X-Array-At"] == "depth=1.5"
    assert reply.json()["coords"] == {"site": coords["site"], "depth": 1.5}
    reply = requests.get(f"{url}/v1/slice/own/sites/v", {"at": ["site=a,b=\r\né", "depth=1..3"]})
    assert reply.headers["X-Array-At"] == "site=a%2Cb%3D%0D%0A%C3%A9"
    assert reply.json()["coords"] == {"depth": [1.5, 2.5]}


def test_a_map_is_transparent_where_values_are_missing(get, climate):
    body = get("demo/climate.zarr/elevation", format="png", cmap="gray", vmin=0, vmax=2000)
    pixels, height = np.asarray(Image.open(body).convert("RGBA")), climate.elevation.to_numpy()
    land = ~np.isnan(height)
    np.testing.assert_array_equal(pixels[..., 3], 255 * land)
    np.testing.assert_allclose(pixels[land, 0], np.clip(height[land] / 2000, 0, 1) * 255, atol=1.5)


@pytest.mark.parametrize(
    ("cmap", "low", "high"),
    [("viridis", "440154", "fde725"), ("RdBu_r", "053061", "67001f"), ("PuOr", "7f3b08", "2d004b")],
)
def test_colour_maps_run_as_matplotlibs_do(get, scratch, cmap, low, high):
    zarr.create_array(scratch / "ends", data=np.array([[0, 1]]), overwrite=True)
    image = Image.open(get("own/ends", format="png", cmap=cmap)).convert("RGB")
    np.testing.assert_allclose(list(image.tobytes()), list(bytes.fromhex(low + high)), atol=1)


@pytest.mark.parametrize("channels", [3, 4])
def test_rgb_is_kept(get, scratch, channels):
    pixels = np.random.default_rng(1).integers(9, 200, (300, 400, channels), "u1")
    zarr.create_array(scratch / "rgb", data=pixels[None], overwrite=True)
    np.testing.assert_array_equal(Image.open(get("own/rgb", format="png")), pixels)


def test_get_shows_progress_on_a_long_read(binary):
    terminal, stderr = pty.openpty()
    termios.tcsetwinsize(stderr, (24, 80))
    command = [binary, "get", "--demo", "demo/volume.zarr/0", "--format", "csv", "--sel", ":4"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=stderr, env={"TERM": "xterm"}
    ) as run:
        # The pipe is full until it is read, which makes the read a long one.
        run.stdout.read(1)
        time.sleep(1.1)
        assert run.stdout.read().count(b"\n") == 4 * 256 * 256 + 1
    os.set_blocking(terminal, False)
    assert b"iB" in os.read(terminal, 4096)
