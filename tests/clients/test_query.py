"""Labels, decoding, points and reductions, against xarray, NumPy, SciPy and asdf."""

import io

import anndata
import asdf
import numpy as np
import pandas as pd
import pytest
import requests
import scipy.sparse
import xarray as xr
import zarr

CALENDARS = ["standard", "proleptic_gregorian", "noleap", "all_leap", "360_day", "julian"]
REDUCTIONS = ["sum", "mean", "min", "max", "std", "count"]
ENCODINGS = {
    "packed": {"dtype": "int16", "scale_factor": 0.01, "add_offset": 3.7, "_FillValue": -32768},
    "scaled": {"dtype": "int32", "scale_factor": 1e-3, "_FillValue": 0},
    "short": {"dtype": "int16", "_FillValue": -99},
    "long": {"dtype": "int64", "_FillValue": -99},
    "single": {"dtype": "float32", "_FillValue": 1e20},
    "half": {"dtype": "float16", "_FillValue": -999.0},
    "missing": {"dtype": "float32", "missing_value": -9999.9, "_FillValue": None},
    "offset": {"dtype": "float32", "add_offset": 273.15},
    "both": {"dtype": "float32", "add_offset": 0.1, "scale_factor": 0.3},
    "widened": {"dtype": "float32", "scale_factor": 0.3, "_FillValue": -1.0},
    "unfilled": {"dtype": "float32", "scale_factor": 0.3, "_FillValue": None},
    "coarse": {"dtype": "float16", "add_offset": 0.1, "scale_factor": 0.3},
    "unsigned": {"dtype": "int8", "_Unsigned": "true", "_FillValue": -1, "scale_factor": 0.5},
}

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("query")


@pytest.fixture(scope="module")
def url(serve, root):
    return serve(f"data={root}", "--max-age", "0s")


def ask(url, path, **parameters):
    reply = requests.post(f"{url}/v1/slice/data/{path}", json=parameters, timeout=60)
    assert reply.ok, reply.text
    return reply


def read(url, path, **parameters):
    return np.load(io.BytesIO(ask(url, path, format="npy", **parameters).content))


def field(shape):
    rng = np.random.default_rng(0)
    return np.where(rng.random(shape) < 0.1, np.nan, rng.uniform(1, 120, shape))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


@pytest.mark.parametrize("version", [2, 3])
def test_decoding_is_xarrays_to_the_bit(url, root, version):
    dataset = xr.Dataset({name: (("y", "x"), field((30, 50))) for name in ENCODINGS})
    encoding = {name: {**given, "chunks": (7, 16)} for name, given in ENCODINGS.items()}
    dataset.to_zarr(root / f"cf{version}", encoding=encoding, zarr_format=version)
    for name, expected in xr.open_zarr(root / f"cf{version}", chunks=None).items():
        assert_same(read(url, f"cf{version}/{name}"), expected)


def test_asdf_masks_hide_values_in_every_step(url, root):
    image = np.ma.masked_greater(np.random.default_rng(1).integers(0, 99, (40, 30), "int16"), 80)
    asdf.AsdfFile({"image": image}).write_to(root / "masked.asdf")
    expected, path = image.astype("float32").filled(np.nan), "masked.asdf/image"
    assert_same(read(url, path, sel="::-3,[5,1,5]"), expected[::-3, [5, 1, 5]])
    assert_same(read(url, path, reduce="count", axis=0), image.count(axis=0))
    assert_same(
        read(url, path, points={"sel": {"0": list(range(30)), "1": list(range(30))}}),
        expected.diagonal(),
    )
    assert_same(read(url, path, decode=False), image.data)


@pytest.mark.parametrize("year", [1581, 1899])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_labels_are_xarrays_in_every_calendar(url, root, calendar, year):
    time = xr.date_range(
        f"{year}-11-20", periods=900, freq="12h", calendar=calendar, use_cftime=True
    )
    coords = {"time": time, "lat": np.linspace(60, -60, 5), "lon": np.arange(0, 360, 45.0)}
    array = xr.DataArray(field((900, 5, 8)), coords, name="t")
    name = f"{calendar}{year}"
    encoding = {
        "time": {"units": "days since 1500-03-01 06:00", "dtype": "float64"},
        "t": {"chunks": (200, 3, 5)},
    }
    array.to_dataset().to_zarr(root / name, encoding=encoding)
    path, after = f"{name}/t", year + 1

    for period in [f"{after}", f"{after}-02", f"{after}-10", f"{year}-12-30"]:
        assert_same(read(url, path, at=[f"time={period}"]), array.sel(time=period))
    expected = array.sel(time=slice(f"{after}-02-27", f"{after}-03"), lat=slice(30, -45))
    at = [f"time={after}-02-27..{after}-03", "lat=-45..30", "lon=-90"]
    assert_same(read(url, path, at=at), expected.sel(lon=270))
    labels = ask(url, path, at=["lat=0", "lon=0"]).json()["coords"]["time"]
    assert labels == [instant.isoformat() for instant in time]

    instants = time[::37] + pd.Timedelta(hours=7).to_pytimedelta()
    lats = np.linspace(-70, 70, len(instants))
    points = {"at": {"time": [instant.isoformat() for instant in instants], "lat": list(lats)}}
    track = {"time": xr.DataArray(instants.values, dims="p"), "lat": xr.DataArray(lats, dims="p")}
    assert_same(read(url, path, points=points), array.sel(track, method="nearest"))

    for reduction in REDUCTIONS:
        actual = read(url, path, at=[f"time={after}-02"], reduce=reduction, axis="time,lon")
        expected = getattr(array.sel(time=f"{after}-02"), reduction)(["time", "lon"])
        np.testing.assert_allclose(actual, expected.values, rtol=1e-13, strict=True)


@pytest.mark.parametrize("version", [2, 3])
def test_pandas_times_and_string_labels(url, root, version):
    names = ["Oslo", "Washington, DC", "São Paulo", "a..b", "Oslo"]
    time = pd.date_range("2020-01-30", periods=100, freq="90min")
    array = xr.DataArray(field((100, 5)), {"time": time, "city": names}, name="t")
    array.to_dataset().to_zarr(root / f"cities{version}", zarr_format=version)
    path = f"cities{version}/t"
    at = ["time=2020-02", 'city=[São Paulo,"Washington, DC",Oslo]']
    assert_same(read(url, path, at=at), array.sel(time="2020-02")[:, [2, 1, 0, 4]])
    assert_same(read(url, path, at=["city=a..b"]), array[:, 3])
    table = pd.read_csv(
        io.BytesIO(ask(url, path, at=["city=Washington, DC"], format="csv").content)
    )
    assert list(pd.to_datetime(table["time"])) == list(time)
    assert requests.get(f"{url}/v1/slice/data/{path}?at=city=Oslo", timeout=60).status_code == 400


@pytest.mark.parametrize("unit", ["M", "D", "ns"])
def test_numpy_datetimes_are_labels(url, root, unit):
    time = np.arange("2019-06", "2021-06", dtype="M8[M]").astype(f"M8[{unit}]")
    group = zarr.open_group(root / f"numpy{unit}")
    group.create_array("time", data=time, dimension_names=["time"])
    group.create_array("n", data=np.arange(24), dimension_names=["time"])
    assert_same(read(url, f"numpy{unit}/n", at=["time=2020"]), np.arange(7, 19))
    assert_same(read(url, f"numpy{unit}/n", at=["time=2020-03"]), 9)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", ">i4", "uint64", "float16", "float32"])
def test_reductions_and_stats_are_numpys(url, root, dtype):
    values = (
        np.random.default_rng(2).uniform(-2, 100, (20, 70, 90)).astype("int8").clip(0).astype(dtype)
    )
    name = dtype.strip(">")
    zarr.create_array(root / name, data=values, chunks=(6, 70, 64))
    wide = values.astype("float64")
    for axis in [(0,), (2,), (0, 2), (0, 1, 2)]:
        native = values.astype(values.dtype.newbyteorder("="))
        sums = (wide if values.dtype.kind == "f" else native).sum(axis)
        assert_same(read(url, name, reduce="sum", axis=axis), sums)
        assert_same(read(url, name, reduce="max", axis=axis), native.max(axis))
        np.testing.assert_allclose(read(url, name, reduce="std", axis=axis), wide.std(axis), 1e-12)
    assert_stats(url, name, wide)
    fixed = requests.get(f"{url}/v1/stats/data/{name}?bins=7&vmin=0.1&vmax=60", timeout=60).json()
    counts, edges = np.histogram(wide, 7, (0.1, 60))
    assert fixed["histogram"] == {"edges": list(edges), "counts": list(counts)}


def assert_stats(url, path, values):
    stats = requests.get(f"{url}/v1/stats/data/{path}", timeout=60).json()
    histogram = stats.pop("histogram")
    assert histogram["counts"] == list(np.histogram(values, histogram["edges"])[0])
    assert sum(histogram["counts"]) == values.size
    expected = {name: getattr(values, name)() for name in ["min", "max", "mean", "std"]}
    assert stats == pytest.approx({**expected, "count": values.size, "missing": 0}, rel=1e-12)


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
@pytest.mark.parametrize("index", ["object", "string", "category"])
def test_anndata_by_name_equals_scipy(url, root, layout, index):
    matrix = scipy.sparse.random(300, 80, 0.05, "csr", "float64", rng=np.random.default_rng(3))
    matrix.data -= 0.3
    dense = matrix.toarray()
    stored = dense if layout == "dense" else matrix.asformat(layout)
    obs = pd.DataFrame(index=[f"cell{n}" for n in range(300)])
    var = pd.DataFrame(index=[f"gene{n}" for n in range(80)])
    everything = anndata.AnnData(stored, obs, var)
    cells = everything[:, 10:].copy()
    cells.raw, cells.layers["twice"] = everything, cells.X * 2
    name = f"{layout}-{index}.zarr"
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_zarr(root / name)
        relabel(root / name, cells.var.set_axis(cells.var.index.astype(index)))

    assert_same(read(url, f"{name}/X", at=["var=gene12"]), dense[:, 12])
    assert_same(
        read(url, f"{name}/raw/X", at=["var=[gene12,gene3]", "obs=cell7"]), dense[7, [12, 3]]
    )
    assert_same(read(url, f"{name}/layers/twice", at=["obs=cell5..cell9"]), 2 * dense[5:10, 10:])

    path = f"{name}/raw/X"
    for axis in [0, 1, None]:
        for reduction in ["sum", "mean", "min", "max", "std"]:
            actual = read(url, path, sel="::-2,[3,70,3,9]", reduce=reduction, axis=axis)
            expected = getattr(dense[::-2, [3, 70, 3, 9]], reduction)(axis)
            np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-15)
        np.testing.assert_allclose(
            read(url, path, reduce="sum", axis=axis), np.squeeze(np.asarray(matrix.sum(axis)))
        )
    assert_stats(url, path, dense)

    rows, columns = np.random.default_rng(4).integers(0, 80, (2, 500)).tolist()
    points = {"sel": {"obs": rows}, "at": {"var": [f"gene{n}" for n in columns]}}
    assert_same(read(url, path, points=points), dense[rows, columns])
    assert_same(
        read(url, path, points={"sel": {"var": columns}}, sel="::-7"), dense[::-7, columns].T
    )
    assert_same(
        read(url, path, points={"sel": {"obs": rows}}, sel=":,[9,2,9]"), dense[rows][:, [9, 2, 9]]
    )


def test_every_kind_of_anndata_column_is_labelled(url, root):
    obs = pd.DataFrame(index=["a", "b", "c"])
    obs["plain"], obs["kind"] = [1, 2, 3], pd.Categorical(["T", "B", "NK"])
    obs["count"] = pd.array([10, None, 30], "Int64")
    cells = anndata.AnnData(np.eye(3), obs, obsm={"more": obs})
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_zarr(root / "columns.zarr")
    for table in ["obs", "obsm/more"]:
        for column, value in [("plain", 3), ("kind/codes", 1), ("count/values", 30)]:
            assert read(url, f"columns.zarr/{table}/{column}", at=["obs=c"]) == value
    categories = f"{url}/v1/slice/data/columns.zarr/obs/kind/categories?at=obs=c"
    assert requests.get(categories, timeout=60).status_code == 400


def relabel(path, var):
    anndata.io.write_elem(zarr.open_group(path, use_consolidated=False), "var", var)
    zarr.consolidate_metadata(path)
