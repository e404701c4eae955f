"""NetCDF downloads, `vars` and pictures, against xarray, netCDF-C, NumPy and Astropy."""

import io
import subprocess

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import requests
import scipy.sparse
import tifffile
import xarray as xr
import zarr
from astropy.io import fits
from astropy.visualization import AsinhStretch
from PIL import Image

pytestmark = pytest.mark.filterwarnings("ignore")

DIMS = ("time", "lat", "lon")
SOURCES = ["data/v2.zarr", "data/v3.zarr", "data/classic.nc", "data/modern.nc", "joined"]
DECODING = {"decode_timedelta": True}


def climate():
    rng = np.random.default_rng(1)
    time = pd.date_range("2019-12-20", periods=60)
    tas, pr = rng.normal(280, 9, (2, 60, 6, 8)).astype("f4")
    tas[rng.random(tas.shape) < 0.1] = np.nan
    variables = {
        "tas": (DIMS, tas, {"units": "K", "long_name": "Air temperature"}),
        "pr": (DIMS, pr, {"units": "mm", "grid_mapping": "crs"}),
        "basin": (DIMS[1:], rng.integers(1, 4, (6, 8), "i4")),
        "wet": (DIMS, pr > 280),
        "lat_bnds": (("lat", "nv"), np.arange(-60, 60, 20.0)[:, None] + [0, 20]),
        "crs": ((), np.int32(0), {"grid_mapping_name": "latitude_longitude"}),
    }
    coords = {
        "time": time,
        "lat": ("lat", np.arange(-50, 60, 20.0), {"units": "degrees_north", "bounds": "lat_bnds"}),
        "lon": ("lon", np.arange(8, dtype="f4") * 10, {"units": "degrees_east"}),
        "height": ((), 2.0, {"units": "m"}),
        "zone": ("lat", np.array(["polar", "mild", "trópico", "hot", "mild", "cold"], object)),
        "depth": (DIMS[1:], rng.random((6, 8))),
    }
    data = xr.Dataset(variables, coords, {"title": "A test", "version": 3})
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}
    data["tas"].encoding = packing
    return data


def typed():
    """Arrays of five values, with the encoding of each."""
    dates = np.array(["1969-12-31", "2020-02-29T01:02:03", "NaT", "2100", "1700"], "M8[ns]")
    arrays = {
        kind: ([np.iinfo(kind).min, 0, 1, np.iinfo(kind).max - 1, np.iinfo(kind).max], kind)
        for kind in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")
    }
    arrays |= {kind: ([-1.5, np.nan, np.inf, 0.1, 6e4], kind) for kind in ("f2", "f4", "f8")}
    arrays |= {
        "small_i8": ([-(2**53), 0, 1, 2, 2**53], "i8"),
        "flag": ([1, 0, 0, 1, 1], bool),
        "text": (["", "a", "żółw", "a b,c", "🐢"], object),
        "fixed": (["", "a", "żółw", "abc", "d"], "U4"),
        "ascii": ([b"", b"a", b"bc", b"def", b"g"], "S3"),
        "dates": (dates, "M8[ns]"),
        "fine_dates": (dates + np.timedelta64(1, "ns"), "M8[ns]"),
        "spans": ([0, -5, "NaT", 86400, 7], "m8[s]"),
    }
    return {name: np.array(values, dtype) for name, (values, dtype) in arrays.items()}


def write_plain(path, arrays, **attributes):
    """A Zarr group of arrays along `n`, exactly as given."""
    group = zarr.open_group(path, mode="a")
    for name, values in arrays.items():
        dtype = str if values.dtype == object else values.dtype
        array = group.create_array(name, shape=values.shape, dtype=dtype, dimension_names=["n"])
        array[:] = values
        array.attrs.update(attributes.get(name, {}))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, data = tmp_path_factory.mktemp("downloads"), climate()
    for version in (2, 3):
        chunks = {"pr": {"chunks": (25, 4, 5)}}
        data.to_zarr(root / f"v{version}.zarr", zarr_format=version, encoding=chunks)
    data.to_netcdf(root / "classic.nc", format="NETCDF3_64BIT")
    data.to_netcdf(root / "modern.nc")
    (root / "parts").mkdir()
    # Each part counts its time from its own first day.
    for n in range(2):
        data.isel(time=slice(30 * n, 30 * n + 30)).to_netcdf(root / "parts" / f"{n}.nc")
    write_plain(root / "types.zarr", typed())
    return root


@pytest.fixture(scope="module")
def url(serve, root):
    return serve(f"data={root}", f"joined={root}/parts/*.nc", "--max-age", "0s")


@pytest.fixture(scope="module")
def data(root):
    return xr.load_dataset(root / "modern.nc")


@pytest.fixture(scope="module")
def ask(url):
    def ask(path, status=200, **parameters):
        reply = requests.post(f"{url}/v1/slice/{path}", json=parameters, timeout=60)
        assert reply.status_code == status, (parameters, reply.text[:400])
        return reply

    return ask


@pytest.fixture
def file(tmp_path):
    return tmp_path / "download.nc"


@pytest.fixture
def download(ask, file):
    """Saves a NetCDF answer as `file`, has ncdump read all of it, and opens it in xarray."""

    def download(path, **parameters):
        reply = ask(path, format="netcdf", **parameters)
        file.write_bytes(reply.content)
        subprocess.run(["ncdump", file], check=True, stdout=subprocess.DEVNULL)
        got = xr.load_dataset(file, engine="netcdf4", **DECODING)
        # SciPy reads only CDF-2, and takes names for Latin-1.
        if reply.content[3] == 2 and all(name.isascii() for name in got.variables):
            xr.testing.assert_equal(xr.load_dataset(file, engine="scipy", **DECODING), got)
        return got

    return download


def assert_same(got, want):
    """Values, axes and every coordinate."""
    xr.testing.assert_allclose(got, want, rtol=1e-5)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("decode", [True, False])
def test_a_subset_opens_as_xarray_would_cut_it(download, data, source, decode):
    names, at = ["tas", "pr", "basin", "wet"], {"time": "2020-01", "lat": "-20..40"}
    got = download(source, vars=names, at=at, sel={"lon": "::-3"}, decode=decode)
    want = data.sel(time="2020-01", lat=slice(-20, 40)).isel(lon=slice(None, None, -3))
    assert_same(got, want)
    assert got.attrs == data.attrs
    for name in [*names, "lat", "height", "crs"]:
        assert (got[name].attrs, got[name].dtype) == (want[name].attrs, want[name].dtype)


@pytest.mark.parametrize(
    ("parameters", "index"),
    [
        ({"at": {"lat": 12, "time": "2020-01-05T00:00"}}, {"lat": 3, "time": 16}),
        ({"sel": "3,-1,2"}, {"time": 3, "lat": -1, "lon": 2}),
        ({"at": {"zone": "hot"}}, {"lat": 3}),
        ({"at": {"zone": ["trópico", "polar"]}}, {"lat": [2, 0]}),
        ({"where": ["zone=mild"]}, {"lat": [1, 4]}),
        ({"sel": {"lon": [3, 1, 3], "time": "0:0"}}, {"lon": [3, 1, 3], "time": []}),
    ],
)
def test_a_selection_keeps_every_coordinate(download, data, parameters, index):
    assert_same(download("data/v3.zarr/tas", **parameters)["tas"], data["tas"].isel(index))


def test_points_keep_their_coordinates_and_numbers(download, data):
    index = {"lat": [4, 0, 1], "lon": [7, 7, 2]}
    want = data[["tas", "basin"]].isel({name: ("point", at) for name, at in index.items()})
    want = want.transpose("point", ...)
    request = {"vars": "tas,basin", "points": {"sel": index}}
    assert_same(download("data/modern.nc", **request)[["tas", "basin"]], want)
    got = download("data/modern.nc", where="zone=mild", **request)
    assert_same(got[["tas", "basin"]], want.isel(point=[0, 2]).assign_coords(point=[0, 2]))


@pytest.mark.parametrize("source", ["data/classic.nc", "joined"])
def test_groups_and_reductions_are_labelled(download, data, source):
    tas = data["tas"]
    got = download(f"{source}/tas", reduce="mean", by="time/P1M")
    assert_same(got["tas"], tas.resample(time="MS").mean())
    assert got["tas"].attrs["cell_methods"] == "time: mean"
    assert list(got["time_bnds"].dt.month.values.ravel()) == [12, 1, 1, 2, 2, 3]
    got = download(f"{source}/tas", reduce="max", by="time.month", axis="lon")
    assert_same(got["tas"], tas.groupby("time.month").max().max("lon"))
    got = download(f"{source}/tas", reduce="mean", by="lon/4")
    assert_same(got["tas"], tas.drop_vars("depth").coarsen(lon=4).mean())
    got = download(f"{source}/tas", reduce="count", by="zone")
    assert_same(got["tas"], tas.drop_vars("depth").groupby("zone").count().transpose(*got.tas.dims))
    assert got["tas"].attrs["units"] == "1"


@pytest.mark.parametrize("reduction", ["mean", "sum", "max", "std", "count"])
def test_every_array_is_reduced_as_in_xarray(download, data, reduction):
    names = ["tas", "basin", "wet"]
    got = download("data/modern.nc", vars=names, reduce=reduction, axis="time")
    assert_same(got[names], getattr(data[names], reduction)("time"))


def test_an_array_grouped_by_itself_keeps_the_labels(ask, download, data):
    labels, counts = np.unique(data["basin"], return_counts=True)
    got = download("data/v3.zarr/basin", reduce="count", by="basin")
    assert (list(got["basin"]), list(got["basin_count"])) == (list(labels), list(counts))
    reply = ask("data/v3.zarr", vars="basin", reduce="count", by="basin", format="npz")
    got = np.load(io.BytesIO(reply.content))
    assert (list(got["basin_2"]), list(got["basin"])) == (list(labels), list(counts))


@pytest.mark.parametrize(("name", "want"), typed().items(), ids=typed())
def test_every_type_comes_back(download, file, name, want):
    got = download(f"data/types.zarr/{name}")[name].values
    np.testing.assert_array_equal(got, want)
    assert file.read_bytes()[3] == (5 if name in ("i8", "u8", "fine_dates") else 2)
    if want.dtype.kind in "iub" and name != "small_i8":
        assert got.dtype == want.dtype
    with netCDF4.Dataset(file) as dataset:
        read = dataset[name][:]
    if want.dtype.kind in "mM":
        np.testing.assert_array_equal(np.ma.getmaskarray(read), np.isnat(want))
    elif want.dtype.kind != "S":
        np.testing.assert_array_equal(np.ma.getdata(read), want)


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "julian", "standard"])
def test_calendars(root, download, calendar):
    time = xr.date_range("0850-01-20", periods=90, calendar=calendar, use_cftime=True)
    want = xr.Dataset({"v": ("time", np.arange(90.0))}, {"time": time})
    want.to_netcdf(root / f"{calendar}.nc")
    path = f"data/{calendar}.nc/v"
    assert_same(download(path, at="time=0850-02"), want.sel(time="0850-02"))
    got = download(path, reduce="sum", by="time/P1M")
    assert_same(got["v"], want["v"].resample(time="MS").sum())


MISSING = {
    "unsigned": ([1, 255, 200], "u1", {"_FillValue": 255}),
    "two": ([-9, 5, -8], "i2", {"_FillValue": -9, "missing_value": -8}),
    "single": ([1e20, 2, 3], "f4", {"missing_value": 1e20}),
    "half": ([65504, 2, 3], "f2", {"missing_value": 65504}),
    "long": ([4, 2**63 - 1, 6], "i8", {"_FillValue": 2**63 - 1}),
    "as_unsigned": ([-2, -1, 6], "i1", {"_Unsigned": "true", "_FillValue": -1}),
    "as_signed": ([254, 7, 6], "u1", {"_Unsigned": "false", "_FillValue": 7}),
}


@pytest.mark.parametrize("name", MISSING)
def test_stored_values_decode_as_the_server_decodes_them(root, ask, download, name):
    values, dtype, attributes = MISSING[name]
    write_plain(root / f"{name}.zarr", {"v": np.array(values, dtype)}, v=attributes)
    path = f"data/{name}.zarr/v"
    want = np.load(io.BytesIO(ask(path, format="npy").content))
    assert np.isnan(want).any()
    for decode in (True, False):
        np.testing.assert_array_equal(download(path, decode=decode)["v"], want)
    if "_Unsigned" in attributes:
        ask(path, 400, format="netcdf", decode=False, dtype="float64")
    else:
        np.testing.assert_array_equal(download(path, decode=False, dtype="float64")["v"], want)


def test_formats_without_cf(root, download):
    image = np.arange(60000, 60012, dtype="u2").reshape(3, 4)
    np.save(root / "a.npy", image)
    fits.PrimaryHDU(image, fits.Header({"OBJECT": "M31"})).writeto(root / "a.fits")
    with h5py.File(root / "a.h5", "w") as h5:
        h5["group/image"] = image.astype(">u2")
    tags = [
        (33550, "d", 3, (10, 10, 0)),
        (33922, "d", 6, (0, 0, 0, 500, 900, 0)),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
    ]
    tifffile.imwrite(root / "a.tif", image, photometric="minisblack", extratags=tags)
    for path in ("a.npy", "a.fits/0", "a.h5/group/image", "a.tif/0/data"):
        for decode in (True, False):
            got = download(f"data/{path}", sel="1:,::2", decode=decode)
            array = got[path.split("/")[-1]]
            np.testing.assert_array_equal(array, image[1:, ::2])
    assert (list(got["x"]), list(got["y"])) == ([505, 525], [885, 875])
    assert "GeoTransform" not in got[array.attrs["grid_mapping"]].attrs


def test_a_curved_grid_keeps_its_corners(root, ask, download):
    y, x = np.mgrid[:5, :6]
    lat, lon = 50 + y + 0.1 * x, 10 + x - 0.2 * y
    coords = {
        "lat": (("y", "x"), lat, {"units": "degrees_north", "bounds": "corners"}),
        "lon": (("y", "x"), lon, {"units": "degrees_east"}),
    }
    corners = (("y", "x", "vertex"), lat[..., None] + [-0.5, -0.5, 0.5, 0.5])
    want = xr.Dataset({"v": (("y", "x"), y * 6.0 + x), "corners": corners}, coords)
    want.to_netcdf(root / "curved.nc")
    path = "data/curved.nc/v"
    assert_same(download(path, sel="1:4,2:"), want.isel(y=slice(1, 4), x=slice(2, None)))
    assert_same(download(path, at={"lat": 52.3, "lon": 12.6})["v"], want["v"][2, 3])
    got = download(path, points={"at": {"lat": [52.3, 50], "lon": [12.6, 10]}})
    index = {"y": ("point", [2, 0]), "x": ("point", [3, 0])}
    assert_same(got["v"], want["v"].isel(index).assign_coords(index))
    assert_drawn(ask, path, want["v"].values[::-1])
    assert_drawn(ask, path, want["v"].values[::-1], sel="::-1")


def test_names_stay_names(root, ask, download):
    names = ["=cmd()", "a b", 'quo"te', "-dash", "é;{}", "flux[0]", "_=cmd()", "x" * 250]
    group = zarr.open_group(root / "names.zarr", mode="w", attributes={"a/b": "\n}", "": None})
    attributes = {"bad\nname": "text", " ": [1, "a"], "nested": {"a": 1}, "id": 2**60 + 1}
    for n, name in enumerate(names):
        values = np.full((2, 3), n, "i4")
        axes = ["string2", "my/axis"]
        group.create_array(name, data=values, dimension_names=axes, attributes=attributes)
    group.create_array("t", shape=3, dtype=str, dimension_names=["my/axis"])[:] = ["a", "bc", ""]
    group.create_array("u", data=np.arange(3), dimension_names=["string1"])
    group.create_array("w", shape=2, dtype=str, dimension_names=["string2"])[:] = ["a", "b"]
    got = download("data/names.zarr", vars=[*names, "t", "u", "w"])
    assert [int(got[name][0, 0]) for name in list(got)[:-3]] == list(range(len(names)))
    assert (list(got["t"].values), list(got["w"].values)) == (["a", "bc", ""], ["a", "b"])
    assert int(got["a b"].attrs["id"]) == 2**60 + 1
    assert list(ask("data/names.zarr", vars=names[:6]).json()["vars"]) == names[:6]
    table = pd.read_csv(io.BytesIO(ask("data/names.zarr", vars=names[:3], format="csv").content))
    assert list(table.columns[2:]) == ["'=cmd()", "a b", 'quo"te']


def test_arrays_of_other_groups_never_take_each_others_labels(root, ask, download):
    for n, name in enumerate("ab"):
        coords = {"x": [1, 2], "site": ("x", [n, n + 5]), "y": [n]}
        variables = {"v": ("x", [3, 4]), "w": ("y", [0])}
        xr.Dataset(variables, coords).to_zarr(root / "two.zarr", group=name)
    got = download("data/two.zarr", vars="a/v,b/v")
    assert list(got[got["b_v"].encoding["coordinates"]]) == [1, 6]
    for form in ("netcdf", "json", "csv", "npz"):
        assert "different labels" in ask("data/two.zarr", 400, vars="a/w,b/w", format=form).text


@pytest.mark.parametrize("source", SOURCES)
def test_several_variables_in_every_format(ask, data, source):
    names = ["tas", "pr"]
    request = {"vars": names, "at": {"time": "2020-01-15..2020-01-22", "lat": 12}, "sel": "lon=1:4"}
    want = data[names].sel(time=slice("2020-01-15", "2020-01-22"), lat=10).isel(lon=slice(1, 4))
    frame = want.to_dataframe(["time", "lon"]).reset_index()[[*DIMS, *names]]
    arrow = pa.ipc.open_stream(ask(source, format="arrow", **request).content).read_all()
    csv = pd.read_csv(io.BytesIO(ask(source, format="csv", **request).content), parse_dates=[0])
    for table in (csv, arrow.to_pandas()):
        pd.testing.assert_frame_equal(table, frame, check_dtype=False)
    assert arrow.schema.field("pr").metadata[b"units"] == b"mm"

    request["vars"] = names = [*names, "basin"]
    want["basin"] = data["basin"].sel(lat=10)[1:4]
    answer = ask(source, **request).json()
    npz = np.load(io.BytesIO(ask(source, format="npz", **request).content))
    assert sorted(npz) == sorted([*names, *DIMS])
    for name in names:
        got = answer["vars"][name]
        assert (tuple(got["dims"]), got["units"]) == (
            want[name].dims,
            want[name].attrs.get("units"),
        )
        for values in (np.array(got["data"], float), npz[name]):
            np.testing.assert_allclose(values, want[name], rtol=1e-6)
    for name in DIMS:
        for labels in (answer["coords"][name], npz[name]):
            np.testing.assert_array_equal(np.array(labels, want[name].dtype), want[name])


def test_every_type_in_one_archive_and_one_table(ask):
    arrays = typed()
    npz = np.load(io.BytesIO(ask("data/types.zarr", vars=list(arrays), format="npz").content))
    reply = ask("data/types.zarr", vars=list(arrays), format="arrow")
    table = pa.ipc.open_stream(reply.content).read_all()
    for name, want in arrays.items():
        np.testing.assert_array_equal(npz[name], want)
        np.testing.assert_array_equal(table[name].to_numpy(), want)


def test_unnamed_axes_may_differ(root, ask, download):
    arrays = {"a": np.arange(3.0), "b": np.arange(10.0).reshape(5, 2)}
    np.savez(root / "loose.npz", **arrays)
    answer = ask("data/loose.npz", vars="a,b").json()["vars"]
    npz = np.load(io.BytesIO(ask("data/loose.npz", vars="a,b", format="npz").content))
    got = download("data/loose.npz", vars="a,b")
    for name, want in arrays.items():
        for values in (answer[name]["data"], npz[name], got[name]):
            np.testing.assert_array_equal(values, want)


def test_a_table_of_cells(root, ask, download):
    columns = {
        "kind": pd.Categorical(["T", None, "B", "T"]),
        "age": pd.array([3, 4, None, 6], "Int32"),
        "depth": [0.5, 1.5, 2.5, 3.5],
    }
    obs, counts = pd.DataFrame(columns, list("abcd")), np.eye(4, 3, dtype="f4")
    anndata.AnnData(scipy.sparse.csr_matrix(counts), obs).write_h5ad(root / "cells.h5ad")
    reply = ask("data/cells.h5ad/obs", vars=list(columns), where="depth=1..", format="arrow")
    assert pa.ipc.open_stream(reply.content).read_all().to_pydict() == {
        "obs": ["b", "c", "d"],
        "kind": [None, "B", "T"],
        "age": [4, None, 6],
        "depth": [1.5, 2.5, 3.5],
    }
    got = download("data/cells.h5ad/obs", vars=list(columns))
    assert list(got["kind"].values) == ["T", "", "B", "T"]
    np.testing.assert_array_equal(got["age"], [3, 4, np.nan, 6])
    got = download("data/cells.h5ad/X", where="kind=T")
    assert list(got["obs"].values) == ["a", "d"]
    np.testing.assert_array_equal(got["X"], counts[[0, 3]])


def test_answers_larger_than_working_memory(serve, tmp_path):
    names = [f"v{n}" for n in range(8)]
    arrays = {name: np.arange(1_100_000.0) + n for n, name in enumerate(names)}
    write_plain(tmp_path, arrays)
    url = serve(f"big={tmp_path}", "--working-memory", "64MiB") + "/v1/slice/big"
    readers = {
        "arrow": lambda body: pa.ipc.open_stream(body).read_all(),
        "npz": lambda body: np.load(io.BytesIO(body)),
        "netcdf": lambda body: netCDF4.Dataset("big", memory=body),
    }
    for form, reader in readers.items():
        query, plain = {"vars": ",".join(names), "format": form}, {"Accept-Encoding": "identity"}
        reply = requests.get(url, query, headers=plain, timeout=60)
        assert reply.ok, reply.text
        got = reader(reply.content)
        for name, want in arrays.items():
            np.testing.assert_array_equal(got[name][:], want)
    assert int(reply.headers["Content-Length"]) == len(reply.content)


def draw(ask, path, **parameters):
    return Image.open(io.BytesIO(ask(path, format="png", **parameters).content))


def assert_drawn(ask, path, values, ends=None, stretch=np.asarray, **parameters):
    """The picture's places in its palette are those of `values`, whose NaN is transparent."""
    low, high = ends or (np.nanmin(values), np.nanmax(values))
    want = stretch(np.clip((np.asarray(values, float) - low) / (high - low), 0, 1))
    want = np.where(np.isnan(want), 255, np.minimum(want * 255, 254))
    np.testing.assert_allclose(np.asarray(draw(ask, path, **parameters)), want, atol=1.001)


@pytest.mark.parametrize("source", ["data/v3.zarr", "data/classic.nc", "joined"])
def test_pictures_are_north_up_unless_told_otherwise(ask, data, source):
    path, tas = f"{source}/tas", data["tas"].values
    for parameters, want in [
        ({"sel": "3"}, tas[3, ::-1]),
        ({"sel": "3:4,::-1"}, tas[3, ::-1]),
        ({"sel": "3", "origin": "upper"}, tas[3]),
        ({"sel": "3,::-1", "origin": "lower"}, tas[3]),
        ({"sel": "3", "order": "lon,lat"}, tas[3].T),
        ({"sel": "3", "order": [2, 1], "origin": "lower"}, tas[3].T[::-1]),
        ({"sel": "lon=2"}, tas[..., 2]),
        ({"sel": "lon=2", "order": "1,0"}, tas[..., 2].T[::-1]),
        ({"reduce": "max", "axis": "time"}, np.nanmax(tas, 0)[::-1]),
        ({"sel": "3", "reduce": "max", "by": "lat/2"}, np.fmax(tas[3, ::2], tas[3, 1::2])[::-1]),
        (
            {"points": {"sel": {"lat": [4, 0], "lon": [1, 5]}}, "order": "time,point"},
            tas[:, [4, 0], [1, 5]],
        ),
    ]:
        assert_drawn(ask, path, want, **parameters)


def test_pictures_of_other_layouts(root, ask, data):
    data["pr"][0].T.to_netcdf(root / "sideways.nc")
    assert_drawn(ask, "data/sideways.nc/pr", data["pr"].values[0, ::-1])

    planes = np.random.default_rng(2).integers(0, 256, (3, 5, 7), "u1")
    sizes = {"axes": "CYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5, "PhysicalSizeYUnit": "m"}
    tifffile.imwrite(root / "cells.ome.tif", planes, photometric="minisblack", metadata=sizes)
    got = draw(ask, "data/cells.ome.tif/0/data", order="1,2,0")
    np.testing.assert_array_equal(got, planes.transpose(1, 2, 0))

    matrix = scipy.sparse.random(9, 6, 0.4, "csr", rng=3)
    anndata.AnnData(matrix).write_zarr(root / "sparse.zarr")
    assert_drawn(ask, "data/sparse.zarr/X", matrix.toarray().T[::-1], order="1,0", origin="lower")


def test_percentiles_and_asinh(root, ask):
    sky = np.random.default_rng(3).lognormal(0, 1, (40, 50))
    sky[7, 7], sky[8] = 1e9, np.nan
    np.save(root / "sky.npy", sky)
    ends = tuple(np.nanpercentile(sky, [1, 99.5]))
    assert_drawn(ask, "data/sky.npy", sky, ends, vmin="1%", vmax="99.5%")
    assert_drawn(ask, "data/sky.npy", sky, (0, ends[1]), vmin=0, vmax="99.5%")
    asinh = AsinhStretch(0.1)
    assert_drawn(ask, "data/sky.npy", sky, ends, asinh, vmin="1%", vmax="99.5%", scale="asinh")
