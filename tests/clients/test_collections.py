"""Datasets that xarray, tifffile and NumPy cut into files read back as they were."""

import io
import re
from itertools import pairwise

import anndata
import numpy as np
import pandas as pd
import pytest
import rasterio
import requests
import tifffile
import xarray as xr
from local_s3 import s3_server
from scipy import sparse

DIMS = ("time", "lat", "lon")
pytestmark = pytest.mark.filterwarnings("ignore")


def array(url, path, **query):
    answer = requests.get(f"{url}/v1/slice/d/{path}", {"format": "npy", **query})
    assert answer.status_code == 200, answer.text
    return np.load(io.BytesIO(answer.content))


def assert_refused(url, path, status, *words):
    answer = requests.get(f"{url}/v1/slice/d/{path}")
    assert answer.status_code == status and all(word in answer.text for word in words), answer.text


def weather(rng, first, steps, freq="D"):
    """Quarters, which every packing below holds exactly."""
    lat, lon = np.linspace(-60, 60, 5), np.arange(0, 360, 60.0)
    fields = {name: (DIMS, rng.integers(-400, 400, (steps, 5, 6)) / 4) for name in ("tas", "pr")}
    fields["tas"][1][rng.random((steps, 5, 6)) < 0.1] = np.nan
    time = pd.date_range(first, periods=steps, freq=freq)
    data = xr.Dataset(fields, {"time": time, "lat": lat, "lon": lon})
    return data.assign(height=(DIMS[1:], np.add.outer(lat, lon)))


def write_randomly(rng, part, stem):
    kind = rng.choice(["NETCDF4", "NETCDF3_64BIT", "2", "3"])
    units = rng.choice(["days", "hours", "minutes"])
    since = f"{units} since {rng.integers(1990, 2030)}-01-01"
    encoding = {"time": {"units": since, "dtype": "f8" if units == "days" else "i4"}}
    for name in set(part) - {"height"}:
        packing = {
            "dtype": rng.choice(["i2", "i4"]),
            "scale_factor": 0.5 ** rng.integers(2, 6),
            "add_offset": float(rng.integers(-9, 9)),
            "_FillValue": int(rng.integers(-32000, -30000)),
        }
        encoding[name] = [{}, {"dtype": "f4"}, packing, packing][rng.integers(4)].copy()
        chunks = tuple(int(rng.integers(1, size + 1)) for size in part[name].shape)
        if kind == "NETCDF4":
            encoding[name] |= {"chunksizes": chunks, "zlib": bool(rng.integers(2))}
        elif kind.isdigit():
            encoding[name] |= {"chunks": chunks}
    if kind.isdigit():
        part.to_zarr(f"{stem}.zarr", zarr_format=int(kind), encoding=encoding)
    else:
        unlimited = ["time"] * int(rng.integers(2))
        part.to_netcdf(f"{stem}.nc", format=kind, encoding=encoding, unlimited_dims=unlimited)


def cut_randomly(rng, folder):
    data = weather(rng, "2019-12-20", int(rng.integers(8, 60)), rng.choice(["D", "6h"]))
    families = [["tas", "pr", "height"]] if rng.integers(2) else [["tas", "height"], ["pr"]]
    for family in families:
        count = data.sizes["time"]
        cuts = [0, *sorted(rng.choice(np.arange(1, count), rng.integers(1, 6), False)), count]
        (folder / family[0]).mkdir(parents=True)
        for start, end in pairwise(cuts):
            stem = folder / family[0] / str(rng.integers(10**9))
            write_randomly(rng, data[family].isel(time=slice(start, end)), stem)
    return data


def assert_reads_back(rng, url, data):
    for name in data:
        np.testing.assert_array_equal(array(url, name), data[name])
    picks = rng.integers(0, data.sizes["time"], 6).tolist()
    got = array(url, "tas", sel=f"{picks},::-2,1:")
    np.testing.assert_array_equal(got, data["tas"][picks, ::-2, 1:])
    got = array(url, "pr", at=["time=2019-12", "lat=30"])
    np.testing.assert_array_equal(got, data["pr"].sel(time="2019-12", lat=30))
    got = array(url, "tas", reduce="mean", axis="time")
    np.testing.assert_allclose(got, data["tas"].mean("time"), 1e-6)
    got = array(url, "tas", reduce="max", by="time/P1M")
    np.testing.assert_array_equal(got, data["tas"].resample(time="MS").max())
    xr.testing.assert_equal(xr.open_zarr(f"{url}/v1/zarr/d").load(), data)


@pytest.mark.parametrize("seed", range(8))
def test_random_files_read_back_equal(serve, tmp_path, seed):
    rng = np.random.default_rng(seed)
    data = cut_randomly(rng, tmp_path)
    assert_reads_back(rng, serve(f"d={tmp_path}/*/*"), data)


def test_random_files_read_back_from_a_bucket(serve, tmp_path):
    rng = np.random.default_rng(100)
    datasets = [cut_randomly(rng, tmp_path / str(n)) for n in range(3)]
    with s3_server() as s3:
        s3.upload("data", tmp_path, ["0", "1", "2"])
        s3.check_signatures()
        for n, data in enumerate(datasets):
            assert_reads_back(rng, serve(f"d=s3://data/{n}/*/*", env=s3.variables), data)


def test_a_listing_of_several_pages_finds_every_member(serve, tmp_path):
    """A page has 1,000 keys. The members lie on both sides of many others."""
    (tmp_path / "all").mkdir()
    for n in [*range(5), *range(2000, 2005)]:
        np.save(tmp_path / f"all/{n:04}.npy", np.full(2, n))
    for n in range(5, 1050):
        (tmp_path / f"all/{n:04}.txt").touch()
    with s3_server() as s3:
        s3.upload("data", tmp_path, ["all"])
        url = serve("d=s3://data/**/{n}.npy", "--max-age", "0s", env=s3.variables)
        np.testing.assert_array_equal(array(url, "", sel=":,0"), np.r_[:5, 2000:2005])
        body = io.BytesIO()
        np.save(body, np.full(2, -1))
        s3.client("s3").put_object(Bucket="data", Key="all/2004.npy", Body=body.getvalue())
        np.testing.assert_array_equal(array(url, "", at="n=2004"), [-1, -1])


def test_bounds_and_other_dates_are_given_in_the_first_units(serve, tmp_path):
    data = weather(np.random.default_rng(0), "2020-01-01", 6, "MS")[["tas"]]
    edges = pd.date_range("2020-01-01", periods=7, freq="MS").to_numpy()
    data["time_bnds"] = (("time", "nv"), np.stack([edges[:-1], edges[1:]], 1))
    data["issued"] = ("time", edges[1:])
    data["time"].attrs["bounds"] = "time_bnds"
    for n, units in enumerate(["days since 2020-01-01", "hours since 1900-01-01"]):
        encoding = {name: {"units": units} for name in ("time", "issued")}
        data.isel(time=slice(3 * n, 3 * n + 3)).to_netcdf(tmp_path / f"{n}.nc", encoding=encoding)
    url = serve(f"d={tmp_path}/*.nc")
    xr.testing.assert_equal(xr.open_zarr(f"{url}/v1/zarr/d").load(), data)
    np.testing.assert_array_equal(array(url, "time"), [0, 31, 60, 91, 121, 152])
    assert_refused(url, "issued?decode=false", 400, "0.nc", "1.nc")


def test_tiles_join_along_a_descending_axis(serve, tmp_path):
    data = weather(np.random.default_rng(1), "2020-01-01", 2).isel(lat=slice(None, None, -1))
    for name, rows in {"a": slice(3, 5), "b": slice(0, 1), "c": slice(1, 3)}.items():
        data.isel(lat=rows).to_netcdf(tmp_path / f"{name}.nc")
    xr.testing.assert_equal(xr.open_zarr(f"{serve(f'd={tmp_path}/*.nc')}/v1/zarr/d").load(), data)


def test_an_ensemble_has_a_named_axis_and_a_joined_one(serve, tmp_path):
    rng = np.random.default_rng(2)
    runs = [weather(rng, "2020-01-01", steps)[["tas"]] for steps in (9, 9, 6)]
    packing = {"tas": {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -9999}}
    for n, run in enumerate(runs):
        for start in range(0, run.sizes["time"], n + 2):
            part = run.isel(time=slice(start, start + n + 2))
            part.to_netcdf(tmp_path / f"r{n}_{start}.nc", encoding=packing)
    url = serve(f"d={tmp_path}/r{{run}}_*.nc")
    want = xr.concat(runs, pd.Index([0, 1, 2], name="run"), join="outer")
    np.testing.assert_array_equal(array(url, "tas"), want["tas"])
    xr.testing.assert_equal(xr.open_zarr(f"{url}/v1/zarr/d").load(), want)


def test_a_name_may_repeat_an_axis_of_the_files(serve, tmp_path):
    data = weather(np.random.default_rng(3), "2020-01-30", 4)
    for day in pd.DatetimeIndex(data["time"]):
        data.sel(time=[day]).to_netcdf(tmp_path / f"full_{day:%d%m%Y}.nc")
        data.sel(time=[day]).drop_vars("time").to_netcdf(tmp_path / f"bare_{day:%d%m%Y}.nc")
    for kind in ("full", "bare"):
        url = serve(f"d={tmp_path}/{kind}_{{time:%d%m%Y}}.nc")
        xr.testing.assert_equal(xr.open_zarr(f"{url}/v1/zarr/d").load(), data)


def test_other_coordinates_must_agree(serve, tmp_path):
    rng = np.random.default_rng(4)
    parts = [weather(rng, f"2020-0{n}-01", 2).set_coords("height") for n in (1, 2)]
    odd = {"lon": parts[1].assign_coords(lon=parts[1]["lon"] + 1), "height": parts[1].copy(True)}
    odd["height"]["height"][2, 2] += 1
    odd["single"] = parts[1].assign_coords(lat=parts[1]["lat"].astype("f4"))
    for name, part in odd.items():
        parts[0].to_netcdf(tmp_path / f"{name}_a.nc")
        part.to_netcdf(tmp_path / f"{name}_b.nc")
        url = serve(f"d={tmp_path}/{name}_*.nc")
        if name == "single":
            assert array(url, "tas").shape == (4, 5, 6)
        else:
            assert_refused(url, "tas", 502, f"'{name}'", f"{name}_a.nc", f"{name}_b.nc")


def test_planes_stack_by_their_names(serve, tmp_path):
    planes = np.random.default_rng(5).integers(0, 999, (11, 2, 20, 30), "u2")
    for z, channel in np.ndindex(11, 2):
        name = f"z{z}_{('dapi', 'gfp')[channel]}.ome.tif"
        tifffile.imwrite(tmp_path / name, planes[z, channel], tile=(16, 16))
    url = serve(f"d={tmp_path}/z{{z}}_{{channel}}.ome.tif")
    np.testing.assert_array_equal(array(url, "0/data"), planes, strict=True)
    got = array(url, "0/data", at=["channel=gfp", "z=10"])
    np.testing.assert_array_equal(got, planes[10, 1])


def test_images_keep_the_labels_that_they_share(serve, tmp_path):
    planes = np.arange(3 * 2 * 4 * 5, dtype="u2").reshape(3, 2, 4, 5)
    for n, names in enumerate(["ab", "ab", "ba"]):
        metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
        metadata |= {"PhysicalSizeY": 0.5, "PhysicalSizeX": 1.0 + n}
        for folder in ["all", "two"][: 1 + (n < 2)]:
            (tmp_path / folder).mkdir(exist_ok=True)
            tifffile.imwrite(tmp_path / f"{folder}/{n}.ome.tif", planes[n], metadata=metadata)
    url = serve(f"d={tmp_path}/two/{{n}}.ome.tif")
    np.testing.assert_array_equal(array(url, "0/data", at=["c=b", "y=1.0"]), planes[:2, 1, 2])
    assert_refused(url, "0/x", 404)
    assert_refused(serve(f"d={tmp_path}/all/{{n}}.ome.tif"), "0/data", 502, "2.ome.tif", "'c'")


def test_maps_must_have_one_projection(serve, tmp_path):
    grid = {"height": 4, "width": 5, "count": 1, "transform": rasterio.Affine(10, 0, 0, 0, -10, 90)}
    for name, zone in {"a_1": 33, "a_2": 33, "b_1": 33, "b_2": 34}.items():
        profile = {"crs": f"EPSG:326{zone}", "dtype": "int16", "nodata": -1, **grid}
        with rasterio.open(tmp_path / f"{name}.tif", "w", "GTiff", **profile) as file:
            file.write(np.full((1, 4, 5), int(name[-1]) * 2 - 3, "i2"))
    url = serve(f"d={tmp_path}/a_{{n}}.tif")
    np.testing.assert_array_equal(array(url, "0/data", at=["x=15", "y=85"]), [np.nan, 1])
    assert_refused(serve(f"d={tmp_path}/b_{{n}}.tif"), "0/data", 502, "b_2.tif", "spatial_ref")


def test_a_small_file_is_opened_by_one_request(serve, tmp_path):
    data = weather(np.random.default_rng(6), "2020-01-01", 12)
    (tmp_path / "days").mkdir()
    for day in range(12):
        data.isel(time=[day]).to_netcdf(tmp_path / f"days/{day}.nc")
    with s3_server() as s3:
        s3.upload("data", tmp_path, ["days"])
        url = serve("d=s3://data/days/*.nc", "--max-age", "1h", env=s3.variables)
        assert array(url, "time").shape == (12,)
        metrics = requests.get(f"{url}/metrics").text
        assert re.search(r"^hyperslab_store_requests\w* 13$", metrics, re.MULTILINE), metrics


def test_cells_of_several_samples_are_one_matrix(serve, tmp_path):
    matrices = [sparse.random(n, 7, 0.3, "csr", "f4", rng=n) for n in (5, 3)]
    for n, matrix in enumerate(matrices):
        obs = pd.DataFrame(index=[f"s{n}c{cell}" for cell in range(matrix.shape[0])])
        obs["kind"] = pd.Categorical(["ab"[n]] + ["c"] * (len(obs) - 1))
        anndata.AnnData(matrix, obs).write_h5ad(tmp_path / f"{n}.h5ad")
    url, whole = serve(f"d={tmp_path}/*.h5ad"), sparse.vstack(matrices).toarray()
    np.testing.assert_array_equal(array(url, "X"), whole)
    np.testing.assert_array_equal(array(url, "X", at="obs=s1c2"), whole[7])
    assert requests.get(f"{url}/v1/slice/d/obs/kind").json()["data"] == list("accccbcc")
    for n in range(2):
        anndata.AnnData(matrices[0] * (n + 1)).write_h5ad(tmp_path / f"run{n}.h5")
    got = array(serve(f"d={tmp_path}/run{{run}}.h5"), "X", sel=":,::-1,[3,1,3]")
    want = np.stack([matrices[0].toarray() * n for n in (1, 2)])
    np.testing.assert_array_equal(got, want[:, ::-1][..., [3, 1, 3]])
