"""`where`, `by`, `weights` and other labels, against xarray, in seeded random combinations."""

import io
import math
from collections import Counter

import anndata
import numpy as np
import pandas as pd
import pytest
import requests
import scipy.sparse
import xarray as xr

CALENDARS = ["standard", "noleap", "all_leap", "360_day", "julian"]
REDUCTIONS = ["sum", "mean", "min", "max", "std", "count", "nonzero"]
PERIODS = {"P1Y": "YS", "P1M": "MS", "P3M": "3MS", "P5D": "5D", "P1D": "1D", "PT36H": "36h"}
PARTS = ["month", "year", "season", "dayofyear", "day", "hour"]

pytestmark = pytest.mark.filterwarnings("ignore")


def climate():
    rng = np.random.default_rng(1)
    time = pd.date_range("2019-11-20 06:00", periods=150, freq="42h").delete(slice(60, 95))
    shape, dims = (len(time), 9, 14), ("time", "lat", "lon")
    values = np.where(rng.random(shape) < 0.1, np.nan, rng.normal(0, 9, shape))
    values[:20, :4] = np.nan
    basin = np.where(rng.random(shape[1:]) < 0.2, np.nan, rng.integers(1, 5, shape[1:]))
    variables = {
        "tas": (dims, values.astype("f4")),
        "rank": (dims, rng.integers(-2, 3, shape, "i2")),
        "basin": (dims[1:], basin),
        "area": (dims[:0:-1], np.where(basin == 1, np.nan, rng.random(shape[1:])).T),
        "zone": ("lat", rng.choice(["dry", "wet", "cold"], 9).astype(object)),
        "quality": ("time", rng.integers(0, 4, len(time))),
    }
    coords = {
        "time": time,
        "lat": ("lat", np.linspace(80, -80, 9), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(14) * 10.0, {"units": "degrees_east"}),
    }
    return xr.Dataset(variables, coords)


def cells():
    rng = np.random.default_rng(2)
    counts = rng.poisson(0.3, (200, 30)).astype("f4")
    counts[rng.random(counts.shape) < 0.01] = np.nan
    variables = {
        "X": (("obs", "var"), counts),
        "kind": ("obs", rng.choice(["B", "NK", "T"], 200).astype(object)),
        "batch": ("obs", rng.integers(0, 4, 200)),
        "size": ("obs", rng.random(200)),
        "chromosome": ("var", rng.integers(1, 4, 30)),
        "length": ("var", rng.random(30)),
    }
    coords = {"obs": [f"c{n}" for n in range(200)], "var": [f"g{n}" for n in range(30)]}
    return xr.Dataset(variables, coords)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, data = tmp_path_factory.mktemp("groups"), climate()
    data.to_zarr(
        root / "dense", encoding={name: {"chunks": (20, 4, 9)} for name in ("tas", "rank")}
    )
    for n, steps in enumerate([slice(0, 31), slice(31, 32), slice(32, None)]):
        data.isel(time=steps).to_zarr(root / "parts" / f"{n}.zarr", zarr_format=2 + n % 2)
    data = cells()
    for form in ("csr", "csc"):
        obs = data[["kind", "batch", "size"]].to_pandas().rename_axis(None)
        var = data[["chromosome", "length"]].to_pandas().rename_axis(None)
        matrix = scipy.sparse.csr_matrix(data["X"].values).asformat(form)
        anndata.AnnData(matrix, obs, var).write_zarr(root / form)
    return root


@pytest.fixture(scope="module")
def url(serve, root):
    return serve(f"data={root}", f"joined={root}/parts/*.zarr", "--max-age", "0s")


def ask(url, path, **parameters):
    reply = requests.post(f"{url}/v1/slice/{path}", json=parameters, timeout=60)
    assert reply.ok, (parameters, reply.text)
    return reply


def read(url, path, **parameters):
    return np.load(io.BytesIO(ask(url, path, format="npy", **parameters).content))


def assert_close(actual, expected, context=None):
    assert actual.shape == expected.shape, context
    np.testing.assert_allclose(actual, expected, 1e-9, 1e-9, err_msg=str(context))


def spelled(label):
    return str(np.datetime_as_string(label, "s") if isinstance(label, np.datetime64) else label)


def draw_selection(rng, data, dims, request):
    """Adds random `sel`, `at`, `points` and `where` to `request`. Returns what they select."""
    indices, sel, points = {}, [], {}
    count = int(rng.integers(1, 30)) * (rng.random() < 0.25)
    for dim in dims:
        size, labels = data.sizes[dim], data[dim].values
        low, high = sorted(rng.integers(0, size, 2).tolist())
        match "points" if count and rng.random() < 0.7 else rng.integers(9):
            case "points":
                chosen = rng.integers(0, size, count)
                points[dim] = [spelled(label) for label in labels[chosen]]
                indices[dim] = xr.DataArray(chosen, dims="point")
            case 0:
                sel.append(f"{dim}={low}")
                indices[dim] = low
            case 1:
                sel.append(f"{dim}={high}::-2")
                indices[dim] = slice(high, None, -2)
            case 2:
                indices[dim] = rng.integers(0, size, 12).tolist()
                sel.append(f"{dim}={indices[dim]}")
            case 3:
                request["at"].append(f"{dim}={spelled(labels[low])}..{spelled(labels[high])}")
                indices[dim] = slice(low, high + 1)
    request.update(sel=",".join(sel), points={"at": points} if points else None)
    data = data.isel(indices)
    filters = {
        "quality": ("1..2", lambda labels: (labels >= 1) & (labels <= 2)),
        "zone": ("[wet,cold]", lambda labels: labels.isin(["wet", "cold"])),
        "kind": ("T", lambda labels: labels == "T"),
        "size": ("0.2..", lambda labels: labels >= 0.2),
        "chromosome": ("[1,3,9]", lambda labels: labels != 2),
    }
    for name, (text, matches) in filters.items():
        if name in data and data[name].ndim == 1 and rng.random() < 0.25:
            request["where"].append(f"{name}={text}")
            data = data.isel({data[name].dims[0]: matches(data[name]).values})
    return data.transpose("point", ...) if points else data


def draw_groups(rng, data, array):
    """Terms of `by`, each with a mask that has an axis for its groups."""
    terms = {}

    def add(term, labels, groups):
        masks = [(labels == group).reset_coords(drop=True) for group in groups]
        if masks:
            terms[term] = xr.concat(masks, f"by {term}")

    for name in ("basin", "zone", "quality", "kind", "batch", "chromosome"):
        if name in data and data[name].ndim and rng.random() < 0.3:
            add(name, data[name], sorted(set(pd.Series(data[name].values.ravel()).dropna())))
    if "time" in array.dims and rng.random() < 0.6:
        time = data["time"]
        if rng.random() < 0.5:
            labels = data[f"time.{(part := rng.choice(PARTS))}"]
            add(f"time.{part}", labels, np.unique(labels))
        else:
            period = rng.choice(list(PERIODS)[:4])
            starts = pd.Series(0, time.values).resample(PERIODS[period]).count().index
            labels = time.copy(data=starts.searchsorted(time.values, "right") - 1)
            add(f"time/{period}", labels, range(len(starts)))
    for dim in array.dims:
        is_free = all(dim not in mask.dims for mask in terms.values())
        if dim != "point" and is_free and rng.random() < 0.3:
            size = int(rng.integers(1, 8))
            labels = xr.DataArray(np.arange(array.sizes[dim]) // size, dims=dim)
            add(f"{dim}/{size}", labels, np.unique(labels))
    return terms


def reduced(array, reduction, dims, weights):
    if weights is not None:
        return getattr(array.weighted(weights.fillna(0)), reduction)(dims)
    if reduction == "nonzero":
        return (array.fillna(0) != 0).sum(dims)
    return getattr(array, reduction)(dims)


def draw_reduction(rng, data, array, request):
    """Adds random `reduce`, `by`, `axis` and `weights` to `request`. Returns their result."""
    terms, reduction, weights = draw_groups(rng, data, array), rng.choice(REDUCTIONS), None
    grouped = [dim for dim in array.dims if any(dim in mask.dims for mask in terms.values())]
    whole = [dim for dim in array.dims if dim not in grouped and rng.random() < 0.4]
    whole = whole if whole or terms else list(array.dims)
    request.update(reduce=reduction, by=list(terms), axis=whole or None)
    if reduction in ("sum", "mean", "std") and rng.random() < 0.6:
        names = ["coslat", "area", "quality"] if "lat" in data.coords else ["size", "length"]
        request["weights"] = name = rng.choice(names)
        weights = np.cos(np.radians(data["lat"])) if name == "coslat" else data[name]
        weights = weights.drop_vars(list(weights.coords))

    inside = xr.DataArray(True)
    for mask in terms.values():
        inside = inside & mask.drop_vars(list(mask.coords))
    masked = array.drop_vars(list(array.coords)).astype("f8").where(inside)
    result = reduced(masked, reduction, grouped + whole, weights)
    if reduction == "sum":
        result = result.where(inside.any(grouped))

    # Groups take the place of their first axis, and stay beside those that share an axis.
    def place(term):
        own = set(terms[term].dims)
        shared = {dim for mask in terms.values() if own & set(mask.dims) for dim in mask.dims}
        return min(n for n, dim in enumerate(array.dims) if dim in shared)

    places = {f"by {term}": place(term) for term in terms}
    places |= {dim: n for n, dim in enumerate(array.dims) if dim in result.dims}
    return result.transpose(*sorted(places, key=places.get))


@pytest.mark.parametrize(
    "path",
    ["data/dense/tas", "data/dense/rank", "joined/tas", "data/csr/X", "data/csc/X"],
)
def test_random_combinations_equal_xarrays(url, path):
    name, used = path.rsplit("/", 1)[1], Counter()
    whole = cells() if name == "X" else climate()
    for seed in range(250):
        rng, request = np.random.default_rng([seed, *path.encode()]), {"at": [], "where": []}
        data = draw_selection(rng, whole, whole[name].dims, request)
        expected = data[name].transpose(
            *(d for d in ("point", *whole[name].dims) if d in data.dims)
        )
        if expected.size and expected.ndim and rng.random() < 0.9:
            expected = draw_reduction(rng, data, expected, request)
        assert_close(read(url, path, **request), expected.values, request)
        used.update(key for key, value in request.items() if value)
    assert min(used[key] for key in ("sel", "at", "where", "points", "by", "weights")) > 20


@pytest.mark.parametrize("calendar", CALENDARS)
def test_periods_and_their_labels_are_xarrays_in_every_calendar(url, root, calendar):
    time = xr.date_range("1899-11-20 18:00", periods=900, freq="15h", calendar=calendar)
    array = xr.DataArray(np.random.default_rng(3).random(900), {"time": time}, name="t")
    array = array.drop_isel(time=range(300, 420))
    array.to_dataset().to_zarr(root / calendar, encoding={"t": {"chunks": (70,)}})
    rules = {f"time/{period}": array.resample(time=rule) for period, rule in PERIODS.items()}
    rules |= {f"time.{part}": array.groupby(f"time.{part}") for part in PARTS}
    for term, groups in rules.items():
        answer = ask(url, f"data/{calendar}/t", reduce="mean", by=[term]).json()
        expected = groups.mean()
        assert_close(np.array(answer["data"], float), expected.values, term)
        labels = expected.indexes[expected.dims[0]]
        labels = [label.isoformat() if "/" in term else label for label in labels]
        assert answer["coords"] == {expected.dims[0]: labels}


def test_blocks_have_the_labels_of_coarsen(url):
    expected = climate()["tas"].astype("f8").coarsen(time=4, lat=2, boundary="pad").max()
    answer = ask(url, "data/dense/tas", reduce="max", by=["time/4", "lat/2"]).json()
    assert_close(np.array(answer["data"], "f4"), expected.values)
    assert answer["coords"]["lat"] == expected["lat"].values.tolist()
    assert (pd.to_datetime(answer["coords"]["time"]) == expected["time"].values).all()


def test_sums_are_the_exact_ones_whatever_the_chunks(url, root):
    rng = np.random.default_rng(4)
    values = rng.normal(0, 1, (300, 7)) * 10.0 ** rng.integers(-200, 200, (300, 7))
    values = rng.permuted(np.r_[values, -values[:290]], axis=0)
    chunks = {"a": (590, 7), "b": (13, 2), "c": (1, 7)}
    data = xr.Dataset({name: (("t", "x"), values) for name in chunks})
    data.to_zarr(
        root / "exact", encoding={name: {"chunks": given} for name, given in chunks.items()}
    )
    for name in chunks:
        columns = read(url, f"data/exact/{name}", reduce="sum", axis="t")
        assert columns.tolist() == [math.fsum(column) for column in values.T]
        assert read(url, f"data/exact/{name}", reduce="sum") == math.fsum(values.ravel())


def test_a_curved_grid_gives_the_nearest_cell_on_the_sphere(url, root):
    rng, (y, x) = np.random.default_rng(5), np.mgrid[:40, :50]
    lat, lon = 55 + 0.5 * y + 0.2 * x, (160 + 0.9 * x - 0.3 * y + 180) % 360 - 180
    coords = {
        "nav_lat": (("y", "x"), lat, {"units": "degrees_north"}),
        "nav_lon": (("y", "x"), lon, {"units": "degrees_east"}),
    }
    sst = rng.random((2, 40, 50))
    xr.Dataset({"sst": (("time", "y", "x"), sst)}, coords).to_zarr(root / "curved")
    j, i = rng.uniform(0, 39, 300), rng.uniform(0, 49, 300)
    north, east = 55 + 0.5 * j + 0.2 * i, 160 + 0.9 * i - 0.3 * j
    a, b = np.radians(north)[:, None], np.radians(lat).ravel()
    apart = np.radians(east[:, None] - lon.ravel())
    nearest = (np.sin(a) * np.sin(b) + np.cos(a) * np.cos(b) * np.cos(apart)).argmax(1)
    points = {"at": {"nav_lat": north.tolist(), "nav_lon": east.tolist()}}
    assert_close(read(url, "data/curved/sst", points=points), sst.reshape(2, -1)[:, nearest].T)

    rows, columns = np.nonzero((lat >= 62) & (lat <= 66) & (abs(lon) >= 175))
    box = np.s_[..., rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    at = ["nav_lat=62..66", "nav_lon=175..-175"]
    assert_close(read(url, "data/curved/sst", at=at), sst[box])
    weights = np.cos(np.radians(lat[box]))
    mean = read(url, "data/curved/sst", at=at, reduce="mean", axis="y,x", weights="coslat")
    assert_close(mean, (sst[box] * weights).sum((1, 2)) / weights.sum())
