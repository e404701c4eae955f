"""Classic NetCDF, against netCDF-C, SciPy and xarray."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from reading import assert_reads, assert_refused, node, read
from scipy.io import netcdf_file

FORMS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("netcdf3")


@pytest.fixture(scope="module")
def url(serve, folder):
    return serve(f"data={folder}")


def assert_as_netcdf_c(url, file):
    def plain(holder):
        return {name: np.array(holder.getncattr(name)).tolist() for name in holder.ncattrs()}

    with netCDF4.Dataset(file) as root:
        root.set_auto_maskandscale(False)
        assert node(url, file.name)["attributes"] == plain(root)
        for name, variable in root.variables.items():
            path = f"{file.name}/{name}"
            assert node(url, path)["attributes"] == plain(variable)
            assert node(url, path)["dims"] == list(variable.dimensions)
            assert_reads(url, path, np.asarray(variable[...]), decode="false")


@pytest.mark.parametrize("records", [0, 1, 7])
@pytest.mark.parametrize("form", FORMS)
def test_every_type(url, folder, form, records):
    file, rng = folder / f"{form}_{records}.nc", np.random.default_rng(records)
    types = ["i1", "S1", "i2", "i4", "f4", "f8"]
    types += ["u1", "u2", "u4", "i8", "u8"] if form.endswith("DATA") else []
    with netCDF4.Dataset(file, "w", format=form) as root:
        root.history = "é" * 100_000
        root.createDimension("time", None)
        root.createDimension("x", 5)
        for code in types:
            values = rng.integers(1, 100, (records + 1, 5)).astype(code)
            root.createVariable(f"fixed_{code}", code, ("x",))[:] = values[0]
            root.createVariable(f"scalar_{code}", code, ())
            variable = root.createVariable(code, code, ("time", "x"))
            variable[:records] = values[1:]
            if code != "S1":
                variable.setncatts({"one": values[0, 0], "many": values[0]})
    assert_as_netcdf_c(url, file)


@pytest.mark.parametrize("variables", [1, 3])
@pytest.mark.parametrize("records", [0, 9])
def test_scipy(url, folder, variables, records):
    file, want = folder / f"scipy_{variables}_{records}.nc", {}
    with netcdf_file(file, "w", version=2) as root:
        root.createDimension("time", None)
        root.createDimension("x", 3)
        root.createVariable("x", "i2", ("x",))[:] = want["x"] = np.arange(3, dtype="i2")
        for n in range(variables):
            want[f"v{n}"] = np.arange(n, n + 3 * records, dtype="i2").reshape(records, 3)
            root.createVariable(f"v{n}", "i2", ("time", "x"))[:] = want[f"v{n}"]
    for name, values in want.items():
        assert_reads(url, f"{file.name}/{name}", values)


def test_labels_and_packing_as_xarray(url, folder):
    values = np.random.default_rng(1).normal(280, 9, (40, 6)).astype("f4")
    values[3, 2] = np.nan
    labels = {"time": xr.date_range("2020-01-01", periods=40), "lat": np.arange(6.0)}
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}
    dataset = xr.Dataset({"tas": (("time", "lat"), values)}, labels)
    dataset.to_netcdf(
        folder / "tas.nc", engine="scipy", encoding={"tas": packing}, unlimited_dims=["time"]
    )
    with xr.open_dataset(folder / "tas.nc") as opened:
        want = opened.tas.sel(time="2020-01").values
    np.testing.assert_array_equal(read(url, "tas.nc/tas", at="time=2020-01"), want)


def test_many_records_and_a_stream(url, folder):
    file, values = folder / "long.nc", np.arange(2_000_000, dtype="i4")
    with netcdf_file(file, "w") as root:
        root.createDimension("time", None)
        root.createVariable("a", "i4", ("time",))[:2] = values[:2]
        root.createVariable("b", "i4", ("time",))[:2] = values[:2]
    head = file.read_bytes()[:-16]
    records = np.stack([values, -values], axis=1).astype(">i4").tobytes()
    file.write_bytes(head[:4] + b"\xff" * 4 + head[8:] + records)
    assert_reads(url, "long.nc/b", -values)
    (folder / "short.nc").write_bytes(head[:4] + b"\x7f\0\0\0" + head[8:] + records)
    assert_refused(url, "short.nc/b", 502, "short.nc")
