"""Masks, columns and axis names, against netCDF4, xarray and anndata."""

import io

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import requests
import xarray as xr
import zarr

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("meaning")


@pytest.fixture(scope="module")
def ask(serve, root):
    url = serve(f"data={root}", "--max-age", "0s")

    def post(path, **parameters):
        reply = requests.post(f"{url}/v1/slice/data/{path}", json=parameters, timeout=60)
        assert reply.ok, reply.text
        return reply

    return post


def draw_variable(rng, dataset, name):
    """A variable with random CF attributes, whose last elements are never written."""
    dtype = np.dtype(rng.choice(["i1", "i2", "i4", "f4", "f8"]))
    fill = dtype.type(rng.integers(0, 9)) if rng.random() < 0.5 else None
    variable = dataset.createVariable(name, dtype, ("x",), fill_value=fill)
    variable.set_auto_maskandscale(False)
    variable[:36] = rng.integers(0, 9, 36).astype(dtype)
    variable.units = "m"
    if rng.random() < 0.4:
        variable.missing_value = dtype.type(rng.integers(0, 9))
    if rng.random() < 0.3:
        variable.valid_range = np.array([1, 7], dtype)
    if dtype.kind == "i" and rng.random() < 0.5:
        factor = rng.choice([np.float32, np.float64])
        variable.scale_factor, variable.add_offset = factor(0.01), factor(3.7)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_masks_are_those_of_netcdf4_and_xarray(ask, root, form):
    rng, path = np.random.default_rng(3), root / f"{form}.nc"
    with netCDF4.Dataset(path, "w", format=form) as dataset:
        dataset.createDimension("x", 40)
        for n in range(80):
            draw_variable(rng, dataset, f"v{n}")
    with netCDF4.Dataset(path) as theirs, xr.open_dataset(path) as decoded:
        for name, expected in decoded.items():
            ours = np.load(io.BytesIO(ask(f"{path.name}/{name}", format="npy").content))
            masked, present = np.ma.getmaskarray(theirs[name][:]), ~np.isnan(ours)
            agree = masked == np.isnan(expected.values)
            np.testing.assert_array_equal(present[agree], ~masked[agree], name)
            np.testing.assert_array_equal(ours[present], expected.values[present], name)
            assert ours.dtype == expected.dtype or "scale_factor" not in expected.encoding, name
            if ours.dtype.kind == "f" and theirs[name].dtype != "i1":
                np.testing.assert_array_equal(present, ~masked, name)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("fill", [0, -32767])
def test_a_declared_fill_is_missing_without_any_attribute(ask, root, version, fill):
    dataset = xr.Dataset({"a": ("x", [np.nan, 34, 36])}, {"x": [0, 1, 2]})
    name, encoding = f"fill{version}{fill}", {"a": {"dtype": "i2", "_FillValue": fill}}
    dataset.to_zarr(root / name, zarr_format=version, encoding=encoding)
    assert ask(f"{name}/a", reduce="mean").json()["data"] == 35


def test_columns_of_a_table_are_arrays(ask, root):
    columns = {
        "age": pd.array([None, 50, 60, None], "Int64"),
        "ill": pd.array([True, None, False, True], "boolean"),
        "kind": pd.Categorical(["Tγδ", "B", None, "B"]),
        "note": pd.array(["a", None, "c", "d"], "string"),
    }
    obs = pd.DataFrame(columns, index=list("wxyz"))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(np.ones((4, 3), "f4"), obs=obs).write_zarr(root / "cells.zarr")
    for name, column in obs.items():
        table = pa.ipc.open_stream(ask(f"cells.zarr/obs/{name}", format="arrow").content).read_all()
        values = [None if pd.isna(value) else value for value in column]
        assert table.to_pydict() == {"obs": list("wxyz"), "value": values}
    assert ask("cells.zarr/obs/kind", at=["obs=[y,w]"]).json()["data"] == ["", "Tγδ"]
    assert ask("cells.zarr/obs/kind", points={"sel": {"obs": [3, 0]}}).json()["data"] == [
        "B",
        "Tγδ",
    ]


def test_anndata_0_7_marks_only_its_tables(ask, root):
    group = zarr.open_group(root / "old.zarr", mode="w", zarr_format=2)
    group["X"] = np.arange(6).reshape(2, 3)
    for name, index in {"obs": ["p", "q"], "var": ["a", "b", "c"]}.items():
        table = group.create_group(name, attributes={"encoding-type": "dataframe", "_index": "id"})
        table["id"] = np.array(index)
    group["obs/kind"] = np.array([1, -1], "i1")
    group["obs/kind"].attrs["categories"] = "__categories/kind"
    group["obs/__categories/kind"] = np.array(["B", "T"])
    assert ask("old.zarr/X", at=["obs=q", "var=b"]).json()["data"] == 4
    assert ask("old.zarr/obs/kind", format="csv").text == 'obs,value\np,T\nq,""\n'


def test_rows_of_characters_are_names(ask, root):
    group = zarr.open_group(root / "sites.zarr", mode="w", zarr_format=2)
    rows = np.array(["Zürich  ".encode(), b"Rome"], "S8").view("S1").reshape(2, 8)
    group["site"], group["flow"] = rows, np.array([5, 6])
    group["site"].attrs["_ARRAY_DIMENSIONS"] = ["site", "letters"]
    group["flow"].attrs["_ARRAY_DIMENSIONS"] = ["site"]
    assert ask("sites.zarr/flow", at=["site=[Rome,Zürich]"]).json()["data"] == [6, 5]


def test_a_cell_ranger_matrix_has_its_labels(ask, root):
    arrays = {"shape": [3, 2], "indptr": [0, 1, 2], "indices": [0, 2], "data": [5, 7]}
    labels = {"barcodes": [b"A-1", b"C-1"], "features/id": [b"g0", b"g1", b"g2"]}
    with h5py.File(root / "counts.h5", "w") as file:
        for name, values in (arrays | labels).items():
            file[f"matrix/{name}"] = np.array(values)
    table = ask("counts.h5/matrix", at=["features=g2"], format="csv").text
    assert table == "barcodes,value\nA-1,0\nC-1,7\n"
