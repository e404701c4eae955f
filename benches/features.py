"""NetCDF subsets, OPeNDAP, the views, labels and the smaller formats, beside their own libraries.

This writes data of its own, in shapes that the races do not have. Nobody caches chunks.
"""

import argparse
import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import anndata
import fsspec
import h5py
import netCDF4
import numpy as np
import pandas as pd
import scipy.sparse
import scipy.spatial
import tifffile
import xarray as xr
import zarr
from astropy.io import fits

from client import Client, arguments
from files import by_gdal, without_gdal_caches
from interfaces import S, raw
from side_by_side import Row, command, report

DAYS, ROWS, COLUMNS = 400, 181, 288
CELLS, GENES = 30_000, 8_000
REGIONS = {
    "small": {"time": ("2001-03-01", "2001-03-05"), "lat": (40, 50), "lon": (10, 25)},
    "large": {"time": ("2001-02-01", "2001-07-31"), "lat": (-60, 60), "lon": (0, 300)},
}
REMOTE_FILES: list[Any] = []


def write(data: Path, rng: np.random.Generator) -> None:
    lat, lon = np.linspace(-90, 90, ROWS), np.arange(COLUMNS) * 1.25
    field = 250 + 40 * np.cos(np.radians(lat))[:, None] + rng.normal(0, 2, (DAYS, ROWS, COLUMNS))
    axes, tas = ("time", "lat", "lon"), field.round(2).astype("f4")
    north, east = {"units": "degrees_north"}, {"units": "degrees_east"}
    labels = {"lat": ("lat", lat, north), "lon": ("lon", lon, east)}
    time = {"time": pd.date_range("2001-01-01", periods=DAYS)}
    weather = xr.Dataset({"tas": (axes, tas), "pr": (axes, tas[::-1] / 100)}, time | labels)
    packed = {"zlib": True, "complevel": 2, "shuffle": True, "chunksizes": (8, 61, 96)}
    weather.to_netcdf(data / "weather.nc", encoding=dict.fromkeys(weather, packed))
    weather.to_netcdf(data / "classic.nc", format="NETCDF3_64BIT")
    y, x = np.mgrid[:ROWS, :COLUMNS]
    curved = {"lat": (("y", "x"), y / 4 + x / 20, north), "lon": (("y", "x"), x / 4 - y / 20, east)}
    xr.Dataset({"tas": (("y", "x"), tas[0])}, curved).to_netcdf(data / "curved.nc")

    np.save(data / "tas.npy", tas)
    np.savez_compressed(data / "tas.npz", tas=tas[:100])
    with zarr.storage.ZipStore(data / "tas.zarr.zip", mode="w") as store:
        zarr.create_array(store, data=tas, chunks=(20, 100, 100))
    sky = rng.poisson(300, (5000, 5000)).astype("u2")
    fits.PrimaryHDU(sky.astype("f4")).writeto(data / "sky.fits")
    tifffile.imwrite(data / "strips.tif", sky, compression="lzw", predictor=True, rowsperstrip=16)

    matrix = scipy.sparse.random(CELLS, GENES, 0.02, "csr", "f4", rng)
    kinds = pd.Categorical(rng.choice(list("abcdefgh"), CELLS))
    obs = pd.DataFrame({"kind": kinds}, map(str, range(CELLS)))
    var = pd.DataFrame({"symbol": [f"G{n}" for n in range(GENES)]}, map(str, range(GENES)))
    anndata.AnnData(matrix, obs, var).write_h5ad(data / "cells.h5ad", compression="lzf")


def opened(root: str, name: str) -> Any:
    if "://" not in root:
        return f"{root}/{name}"
    file = fsspec.open(f"{root}/{name}", block_size=1 << 20).open()
    REMOTE_FILES.append(file)
    return file


def unbuffered(read: Callable[[], object]) -> object:
    """Reads without the bytes that earlier reads have left in fsspec's buffers."""
    for file in (file for file in REMOTE_FILES if not file.closed):
        file.cache = fsspec.caching.BytesCache(file.blocksize, file.cache.fetcher, file.size)
    return read()


def weather_rows(args: argparse.Namespace, root: str, client: Client) -> Iterator[Row]:
    served = f"http://127.0.0.1:{client.port}/v1/{{}}/data/weather.nc"
    engine: dict[str, Any] = {"engine": "h5netcdf", "driver_kwds": {"rdcc_nbytes": 0}}
    weather = xr.open_dataset(opened(root, "weather.nc"), cache=False, **engine)
    by_dap = netCDF4.Dataset(served.format("dap"))["tas"]
    # netCDF4 takes minutes for what h5py reads from a URL in a second.
    direct = h5py.File(opened(root, "weather.nc"), rdcc_nbytes=0)["tas"]
    viewed = xr.open_dataset(served.format("zarr"), engine="zarr", cache=False)

    def cut(dataset: xr.Dataset, region: dict[str, Any]) -> xr.Dataset:
        return dataset.sel({axis: slice(*ends) for axis, ends in region.items()})

    def subset(region: dict[str, Any]) -> object:
        return cut(weather, region).to_netcdf(engine="scipy")

    def values(dataset: xr.Dataset, region: dict[str, Any]) -> np.ndarray:
        return cut(dataset, region)["tas"].values

    def climatology(region: dict[str, Any]) -> np.ndarray:
        return cut(weather, region)["tas"].astype("f8").groupby("time.month").mean().values

    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "subset.nc")
        for (size, region), box in zip(
            REGIONS.items(), [S[60:65, 130:141, 8:21], S[31:212, 30:151, :241]], strict=True
        ):
            terms = [f"{axis}={low}..{high}" for axis, (low, high) in region.items()]
            at = "&".join(f"at={term}" for term in terms)
            target = f"slice/weather.nc?vars=tas,pr&format=netcdf&{at}"
            yield Row(f"NetCDF subset, {size}", "xarray", target, partial(subset, region))
            target = f"slice/weather.nc/tas?reduce=mean&by=time.month&format=raw&{at}"
            yield Row(f"climatology, {size}", "xarray", target, partial(climatology, region))
            ours, theirs = (partial(variable.__getitem__, box) for variable in (by_dap, direct))
            yield Row(f"OPeNDAP, {size}", "h5py, directly", ours, theirs)
            ours, theirs = (partial(values, dataset, region) for dataset in (viewed, weather))
            yield Row(f"NetCDF as Zarr, {size}", "xarray, directly", ours, theirs)
            flags = ["--vars", "tas,pr", *(f"--at={term}" for term in terms), "-o", str(output)]
            get = command(args.hyperslab, "get", f"{root}/weather.nc", *flags, output=output)
            script = (
                f"import fsspec, xarray; file = fsspec.open('{root}/weather.nc').open(); "
                "xarray.open_dataset(file, engine='h5netcdf')"
                f".sel({{a: slice(*e) for a, e in {region}.items()}}).drop_encoding()"
                f".to_netcdf('{output}')"
            )
            peer = command(sys.executable, "-c", script, output=output)
            yield Row(f"get a subset, {size}", "an xarray script", get, peer)


def label_rows(root: str, rng: np.random.Generator) -> Iterator[Row]:
    grid = h5py.File(opened(root, "curved.nc"))

    def on_sphere(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        lat, lon = np.radians(lat).ravel(), np.radians(lon).ravel()
        return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], 1)

    tree = scipy.spatial.KDTree(on_sphere(grid["lat"][:], grid["lon"][:]))

    def nearest(places: np.ndarray) -> np.ndarray:
        return grid["tas"][:].ravel()[tree.query(on_sphere(*places))[1]]

    for size, count in [("small", 10), ("large", 50_000)]:
        places = rng.uniform(15, 35, (2, count)).round(5)
        points = {"at": {"lat": places[0].tolist(), "lon": places[1].tolist()}}
        body = json.dumps({"format": "raw", "points": points})
        name = f"places on a curved grid, {size}"
        yield Row(name, "h5py, SciPy", "slice/curved.nc/tas", partial(nearest, places), body)

    cells = h5py.File(opened(root, "cells.h5ad"), rdcc_nbytes=0)
    obs: Any = anndata.io.read_elem(cells["obs"])
    var: Any = anndata.io.read_elem(cells["var"])

    def whole() -> Any:
        return anndata.io.read_elem(cells["X"])

    target = "slice/cells.h5ad/X?format=raw&at=symbol=G4321"
    yield Row(
        "a gene by symbol",
        "anndata",
        target,
        lambda: whole()[:, (var["symbol"] == "G4321").values].toarray(),
    )
    yield Row(
        "the cells of one type, as npz",
        "anndata, SciPy",
        "slice/cells.h5ad/X?format=npz&sparse=true&where=kind=c",
        lambda: scipy.sparse.save_npz(io.BytesIO(), whole()[(obs["kind"] == "c").values], False),
    )


def format_rows(root: str) -> Iterator[Row]:
    sky = fits.open(opened(root, "sky.fits"))[0].section
    cubes: dict[str, tuple[str, str, Callable[[Any], object]]] = {
        "npz": ("NumPy", "tas.npz/tas", lambda at: np.load(opened(root, "tas.npz"))["tas"][at]),
    }
    # These peers have no quick way to read from a URL.
    if "://" not in root:
        classic = netCDF4.Dataset(f"{root}/classic.nc")["tas"]
        classic.set_auto_mask(False)
        cubes["NetCDF-3"] = ("netCDF4", "classic.nc/tas", classic.__getitem__)
        mapped = np.load(f"{root}/tas.npy", "r")
        cubes["npy"] = ("NumPy", "tas.npy", lambda at: mapped[at].copy())
        zipped = zarr.open_array(zarr.storage.ZipStore(f"{root}/tas.zarr.zip"), mode="r")
        cubes["zipped Zarr"] = ("zarr-python", "tas.zarr.zip", zipped.__getitem__)
    images = {
        "plain FITS": ("Astropy", "sky.fits/0", sky.__getitem__),
        "TIFF strips": ("GDAL", "strips.tif/0/data", by_gdal(f"{root}/strips.tif")),
    }
    for size, cube, box in [
        ("small", S[50, 20:60, 20:60], S[900:1000, 900:1000]),
        ("large", S[20:80, :, :], S[1000:3000, 1000:3000]),
    ]:
        for kinds, selection in [(cubes, cube), (images, box)]:
            for name, (peer, path, read) in kinds.items():
                yield Row(f"{name}, {size}", peer, raw(path, selection), partial(read, selection))


def main() -> None:
    args = arguments(__doc__)

    def rows(root: str, client: Client) -> Iterator[Row]:
        labels = label_rows(root, np.random.default_rng(args.seed))
        for row in chain(weather_rows(args, root, client), labels, format_rows(root)):
            yield replace(row, peer=partial(unbuffered, row.peer))

    data = args.data / "features"
    if not data.exists():
        draft = Path(tempfile.mkdtemp(dir=args.data))
        write(draft, np.random.default_rng(args.seed))
        draft.rename(data)
    with without_gdal_caches():
        report(args, data, rows)


if __name__ == "__main__":
    main()
