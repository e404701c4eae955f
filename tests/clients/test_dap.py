"""OPeNDAP 2, read by netCDF-C (ncdump and netCDF4-python), pydap and xarray."""

import subprocess

import netCDF4
import numpy as np
import pandas as pd
import pytest
import requests
import xarray as xr
import zarr
from pydap.client import open_url

ENGINES = ["netcdf4", "pydap"]
NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "?"]


def opened(url, engine):
    if engine == "pydap":
        return xr.open_dataset(xr.backends.PydapDataStore(open_url(url, protocol="dap2")))
    return xr.open_dataset(url, engine=engine)


@pytest.fixture(scope="module")
def climate(tmp_path_factory):
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("climate")
    tas = rng.normal(280, 9, (40, 6, 8))
    tas[rng.random(tas.shape) < 0.1] = np.nan
    dims = ("time", "lat", "lon")
    data = xr.Dataset(
        {"tas": (dims, tas.astype("f4"), {"units": "K"}), "packed": (dims, tas), "height": 2.0},
        {"time": pd.date_range("2020-01-01", periods=40), "lat": np.arange(6.0), "lon": range(8)},
        {"title": 'A "quoted" title; } at 20 °C'},
    )
    packing = {"dtype": "u2", "scale_factor": 0.005, "add_offset": 100.0, "_FillValue": 65535}
    encoding = {"packed": packing, "tas": {"_FillValue": 1e20, "chunks": (7, 4, 4)}}
    data.to_zarr(folder, mode="w", zarr_format=2, encoding=encoding)
    return folder


@pytest.mark.parametrize("engine", ENGINES)
def test_xarray_gets_the_stored_dataset(serve, climate, engine):
    url, stored = serve(f"a={climate}") + "/v1/dap/a", xr.open_zarr(climate).load()
    xr.testing.assert_equal(opened(url, engine).load(), stored)
    part = {"time": slice(3, 30, 4), "lat": 2}
    xr.testing.assert_equal(opened(f"{url}/tas", engine).tas.isel(part), stored.tas.isel(part))


def test_ncdump_prints_a_slice(serve, climate):
    url = serve(f"a={climate}") + "/v1/dap/a"
    text = subprocess.check_output(["ncdump", f"{url}?lat[1:2:5],height"], text=True)
    assert "lat = 1, 3, 5 ;" in text
    assert "height = 2 ;" in text
    header = subprocess.check_output(["ncdump", "-h", url], text=True)
    assert "float tas(time, lat, lon) ;" in header
    assert r':title = "A \"quoted\" title; } at 20 °C" ;' in header


@pytest.mark.parametrize("engine", ENGINES)
def test_every_number_keeps_its_value(serve, tmp_path, engine):
    wanted = {}
    for code in NUMBERS:
        dtype = np.dtype(code)
        if dtype.kind in "iu":
            ends = max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)
        else:
            ends = (0, 1) if dtype.kind == "b" else (np.finfo(dtype).min, np.finfo(dtype).tiny)
        for name, data in [(dtype.name, [*ends, 1]), (f"one_{dtype.name}", ends[1])]:
            wanted[name] = np.array(data, dtype)
            zarr.create_array(tmp_path / name, data=wanted[name])
    got = opened(serve(f"a={tmp_path}") + "/v1/dap/a", engine)
    for name, want in wanted.items():
        assert got[name].values.tolist() == want.tolist(), name


def test_strings_times_and_odd_names(serve, tmp_path):
    names = ["Tromsø", "", "long " * 40]
    zarr.create_array(tmp_path / "names", shape=3, dtype=str)[:] = names
    letters = np.array([list("ab\0\0\0"), list("cdefg")], "S1")
    zarr.create_array(tmp_path / "letters", data=letters, dimension_names=["site", "n"])
    times = np.array(["2020-02-29T12", "NaT"], "M8[h]")
    zarr.create_array(tmp_path / "times", data=times)
    zarr.create_array(tmp_path / "2 m.temp", data=np.array([4, 5]))
    url = serve(f"a={tmp_path}") + "/v1/dap/a"
    with netCDF4.Dataset(url) as root:
        assert netCDF4.chartostring(root["names"][:], "utf-8").tolist() == names
        assert root["letters"].dimensions == ("site", "n")
        assert netCDF4.chartostring(root["letters"][1]) == "cdefg"
        (odd,) = (name for name in root.variables if name.startswith("2"))
        assert root[odd][1] == 5
    assert open_url(url, protocol="dap2")["names"][2].data.item() == names[2].encode()
    for engine in ENGINES:
        np.testing.assert_array_equal(opened(f"{url}/times", engine).times, times)


def test_names_that_netcdf_cannot_begin_with(serve, tmp_path):
    for value, name in enumerate(["温", "_温"]):
        data, about = np.array([value]), {"$tag": "t"}
        zarr.create_array(tmp_path / name, data=data, dimension_names=["-"], attributes=about)
    with netCDF4.Dataset(serve(f"a={tmp_path}") + "/v1/dap/a") as root:
        got = {name: (one[0], one.ncattrs()) for name, one in root.variables.items()}
    assert got == {"_%E6%B8%A9": (0, ["_%24tag"]), "__%E6%B8%A9": (1, ["_%24tag"])}


def test_a_long_answer_streams(serve, tmp_path):
    values = np.random.default_rng(1).integers(0, 2**16, (3000, 3000), "u2")
    zarr.create_array(tmp_path / "a", data=values, chunks=(500, 700))
    url = serve(f"a={tmp_path}") + "/v1/dap/a"
    answer = requests.get(f"{url}.dods", headers={"Accept-Encoding": "identity"})
    assert int(answer.headers["Content-Length"]) == len(answer.content)
    assert answer.content.endswith(values.astype(">i4").tobytes())


def test_netcdf_clients_send_a_token(serve, climate):
    url = serve(f"a={climate}", env={"HYPERSLAB_TOKEN": "open-sesame"})
    for base in [f"{url}/token/open-sesame", url.replace("//", "//anyone:open-sesame@")]:
        with netCDF4.Dataset(f"{base}/v1/dap/a") as root:
            assert root["lat"][2] == 2
    with pytest.raises(OSError, match="NetCDF"):
        netCDF4.Dataset(f"{url}/v1/dap/a")
