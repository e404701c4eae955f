"""The Zarr view, read by zarr-python, TensorStore, xarray, AnnData and zarrita."""

import json
import subprocess
from pathlib import Path
from urllib.parse import quote

import aiohttp
import anndata
import asdf
import numpy as np
import pandas as pd
import pytest
import requests
import scipy.sparse
import tensorstore
import xarray as xr
import zarr
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec


@pytest.fixture(scope="module")
def view(serve, corpus):
    url = serve(f"data={corpus / 'data'}", "--allow", corpus / "data")
    return lambda path: f"{url}/v1/zarr/data/{quote(path)}"


@pytest.fixture(scope="module")
def cases(corpus):
    listed = json.loads((corpus / "cases.json").read_bytes())
    return {
        case["path"]: np.load(corpus / case["expected"]) for case in listed if "expected" in case
    }


def by_zarr_python(url):
    return zarr.open_array(url, mode="r")[...]


def by_tensorstore(url):
    return tensorstore.open({"driver": "zarr3", "kvstore": url + "/"}).result().read().result()


@pytest.mark.parametrize(
    ("read", "kinds"), [(by_zarr_python, "biufcUSVMm"), (by_tensorstore, "biufc")]
)
def test_every_case_reads_back(view, cases, read, kinds):
    wanted = {path: want for path, want in cases.items() if want.dtype.kind in kinds}
    assert len(wanted) > 100
    wrong = {}
    for path, want in wanted.items():
        try:
            got = np.asarray(read(view(path)))
            if want.dtype.kind == "V":
                assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())
            elif want.dtype.kind == "U":
                assert got.tolist() == want.tolist()
            else:
                np.testing.assert_array_equal(got, want, strict=True)
        except (AssertionError, ValueError, OSError) as error:
            wrong[path] = str(error)[:200]
    assert not wrong


@pytest.mark.parametrize("name", ["climate_v2.zarr", "climate_v3.zarr"])
def test_xarray_opens_a_cf_dataset(view, corpus, name):
    stored = xr.open_zarr(corpus / "data" / "real" / name).load()
    xr.testing.assert_identical(xr.open_zarr(view(f"real/{name}")).load(), stored)


def test_xarray_masks_what_version_2_did(serve, tmp_path):
    values = np.array([1.5, np.nan, 0.0])
    dataset = xr.Dataset({name: ("x", values) for name in ["nan", "number", "packed"]})
    encoding = {
        "number": {"_FillValue": -9999.0, "dtype": "f4"},
        "packed": {"_FillValue": 0, "dtype": "i2", "scale_factor": 0.5, "add_offset": -5},
    }
    dataset.to_zarr(tmp_path, zarr_format=2, encoding=encoding, mode="w")
    opened = xr.open_zarr(serve(f"a={tmp_path}") + "/v1/zarr/a")
    xr.testing.assert_equal(opened.load(), dataset)


def test_zarr_python_walks_a_group(view):
    group = zarr.open_group(view("real/spots.ome.zarr"), mode="r")
    assert group.attrs["ome"]["version"] == "0.5"
    assert sorted(group.array_keys()) == ["0", "1", "2"]


def test_anndata_reads_sparse_matrices_as_dense(view, corpus):
    stored = anndata.read_zarr(corpus / "data/sparse/anndata_v2.zarr")
    opened = anndata.read_zarr(zarr.open_group(view("sparse/anndata_v2.zarr"), mode="r"))
    np.testing.assert_array_equal(opened.X, stored.X.toarray())
    assert list(opened.var_names) == list(stored.var_names)


@pytest.mark.parametrize("stored_as", ["zarr", "h5ad"])
def test_anndata_gets_its_own_encoding(serve, tmp_path, stored_as):
    columns = {"kind": pd.Categorical(["B", None, "T"]), "age": pd.array([5, None, 7], "Int64")}
    counts = scipy.sparse.random_array((3, 4), density=0.5, format="csr", rng=1)
    stored = anndata.AnnData(counts, pd.DataFrame(columns, list("xyz")), uns={"by": "me"})
    stored.layers["turned"], stored.obsm["umap"] = counts.tocsc(), np.eye(3, 2)
    getattr(stored, f"write_{stored_as}")(tmp_path / f"a.{stored_as}")
    url = serve(f"a={tmp_path}")
    got = anndata.read_zarr(f"{url}/v1/anndata/a/a.{stored_as}")
    assert (got.X.format, got.layers["turned"].format, got.uns) == ("csr", "csc", {"by": "me"})
    np.testing.assert_array_equal(got.layers["turned"].toarray(), counts.toarray())
    np.testing.assert_array_equal(got.X.toarray(), counts.toarray())
    pd.testing.assert_frame_equal(got.obs, stored.obs)
    joined = anndata.read_zarr(f"{url}/v1/zarr/a/a.{stored_as}")
    np.testing.assert_array_equal(joined.obs["age"], [5, np.nan, 7])
    assert list(joined.obs["kind"]) == ["B", "", "T"]


def test_a_group_never_looks_empty(serve, tmp_path):
    dataset = xr.Dataset({"sea level": ("x", [1.0, 2.0])})
    dataset.to_zarr(tmp_path / "mixed", consolidated=False)
    for broken in ["mixed/odd", "bad/odd"]:
        (tmp_path / broken).mkdir(parents=True)
        (tmp_path / broken / "zarr.json").write_text("{")
    url = serve(f"a={tmp_path}") + "/v1/zarr/a"
    for consolidated in [True, False]:
        opened = xr.open_zarr(f"{url}/mixed", consolidated=consolidated)
        xr.testing.assert_equal(opened.load(), dataset)
    with pytest.raises(aiohttp.ClientResponseError, match="502"):
        list(zarr.open_group(f"{url}/bad", mode="r").keys())


@pytest.mark.parametrize("read", [by_zarr_python, by_tensorstore])
@pytest.mark.parametrize("codec", [ZstdCodec(), GzipCodec(), BloscCodec(shuffle="bitshuffle")])
def test_chunks_that_pass_through_decode(serve, tmp_path, read, codec):
    values = np.arange(250 * 300, dtype="f4").reshape(250, 300)
    values[:100, :200] = 0
    zarr.create_array(tmp_path / "a", data=values, chunks=(100, 200), compressors=codec)
    url = serve(f"a={tmp_path}") + "/v1/zarr/a/a"
    assert requests.get(f"{url}/c/1/1").content == (tmp_path / "a/c/1/1").read_bytes()
    np.testing.assert_array_equal(read(url), values)


def test_an_asdf_stream_keeps_its_chunks_as_it_grows(serve, tmp_path):
    url = serve(f"a={tmp_path}", "--max-age", 0) + "/v1/zarr/a/log.asdf/rows"
    rows = np.arange(3000.0).reshape(-1, 3)
    with (tmp_path / "log.asdf").open("wb") as file:
        asdf.AsdfFile({"rows": asdf.Stream([3], np.float64)}).write_to(file)
        grids = []
        for part in [rows[:2], rows[2:]]:
            file.write(part.tobytes())
            file.flush()
            grids.append(requests.get(f"{url}/zarr.json").json()["chunk_grid"])
    assert grids[0] == grids[1]
    np.testing.assert_array_equal(by_zarr_python(url), rows)


def test_zarrita_reads_a_rectilinear_array(view, cases):
    folder = Path(__file__).parent / "zarrita"
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=folder, check=True)
    for path in ["rectilinear/calendar_months.zarr", "rectilinear/run_lengths.zarr"]:
        got = subprocess.check_output(["node", "read.js", view(path)], cwd=folder)
        assert got == cases[path].tobytes()


def test_rarer_types_and_masks(serve, tmp_path):
    blobs = np.array([b"\x00\xff", b"", b"abc"], object)
    zarr.create_array(tmp_path / "blobs", shape=3, dtype="variable_length_bytes")[:] = blobs
    zarr.create_array(tmp_path / "square", data=np.eye(2), dimension_names=["x", "x"])
    table = np.array([(1, [[2, 3]]), (4, [[5, 6]])], [("id", ">i2"), ("band", "<f4", (1, 2))])
    asdf.AsdfFile({"table": table}).write_to(tmp_path / "table.asdf")
    (tmp_path / "masked.asdf").write_text(
        "#ASDF 1.0.0\n%YAML 1.1\n%TAG ! tag:stsci.edu:asdf/\n--- !core/asdf-1.1.0\n"
        "a: !core/ndarray-1.0.0 {data: [1, -9], datatype: int16, shape: [2], mask: -9}\n...\n"
    )
    url = serve(f"a={tmp_path}") + "/v1/zarr/a"
    assert list(by_zarr_python(f"{url}/blobs")) == list(blobs)
    np.testing.assert_array_equal(by_tensorstore(f"{url}/square"), np.eye(2))
    got = by_zarr_python(f"{url}/table.asdf/table")
    assert got.dtype.names == ("id", "band[0][0]", "band[0][1]")
    assert got.tolist() == [(1, 2, 3), (4, 5, 6)]
    assert zarr.open_array(f"{url}/masked.asdf/a", mode="r").attrs["_FillValue"] == -9
