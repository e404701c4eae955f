"""Write the synthetic samples that `hyperslab serve --demo` serves from samples/data.

Run it with Python 3.12 or later, then rebuild the binary, which embeds the output:

    pip install "zarr>=3.5" xarray netcdf4 asdf anndata scipy
    python samples/make.py

Every sample is seeded, and is read back with the library that wrote it.
"""

import calendar
import shutil
import warnings
from pathlib import Path
from typing import Any

import anndata
import asdf
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from scipy import ndimage, sparse
from zarr.codecs import ZstdCodec

DATA = Path(__file__).resolve().parent / "data"
MAX_BYTES = 3_600_000
MAX_FILES = 249
SYNTHETIC = "Synthetic data, generated for the hyperslab demo. Nothing here was measured."
ZSTD = ZstdCodec(level=19)


def noise(
    rng: np.random.Generator, shape: tuple[int, ...], sigma: float | tuple[float, ...]
) -> np.ndarray:
    """Periodic noise of unit variance, smooth over `sigma` samples."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape), sigma, mode="wrap")
    return (field - field.mean()) / field.std()


def fractal(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    """Four octaves of noise, of which `sigma` is the coarsest."""
    field = np.sum([0.5**i * noise(rng, shape, sigma / 2**i) for i in range(4)], axis=0)
    return field / field.std()


def quantise(values: np.ndarray, step: float) -> np.ndarray:
    """Round to multiples of `step`, so that they compress. Adding zero clears -0.0."""
    return (np.round(values / step) * step + 0.0).astype("float32")


def climate(path: Path) -> None:
    """A year of daily temperature on an imaginary planet, chunked by calendar month."""
    rng = np.random.default_rng(11)
    lat, lon, days = np.arange(89.0, -90, -2), np.arange(1.0, 360, 2), np.arange(366)
    shape = (lat.size, lon.size)
    phi, lam, day = np.radians(lat)[:, None], np.radians(lon), days[:, None, None]

    relief = fractal(rng, shape, 10) - 2.5 * np.exp(-(((lat[:, None] - 90) / 14) ** 2))
    relief += 3 * np.exp(-(((lat[:, None] + 90) / 13) ** 2))
    relief -= 1.5 * np.exp(-(((lat[:, None] + 62) / 10) ** 2))
    relief -= np.quantile(relief, 0.62)
    land = relief > 0
    inland = np.clip(relief, 0, None)
    ridges = np.exp(-((fractal(rng, shape, 11) / 0.35) ** 2))
    height = 1400 * np.tanh(inland / 2.5) + 2700 * ridges * np.tanh(1.3 * inland) ** 2
    continental = 0.45 * land + 0.55 * ndimage.gaussian_filter(
        land.astype(float), 2, mode=("nearest", "wrap")
    )

    # Land swings further than the sea over the year, and lags the sun by less.
    season = -np.cos(2 * np.pi * (day - 45 + 30 * continental) / 366)
    celsius = 28 - 27 * np.sin(phi) ** 2 - 15 * np.sin(phi) ** 8 - 0.0058 * height
    celsius = celsius + 5 * continental * np.cos(phi) ** 4
    celsius = celsius + (5 + 17 * continental) * np.sin(phi) * season
    for centre, wavenumber, period in [(50, 5, 12), (58, 3, 29), (-48, 6, 10), (-56, 4, 23)]:
        offset = (lat[:, None] - centre) / 14
        packet = 1 + 0.5 * np.sin(lam - 2 * np.pi * day / (2.7 * period) + rng.uniform(0, 6))
        phase = wavenumber * lam - 2 * np.pi * day / period - 1.1 * offset * np.sign(centre)
        strength = (2.7 + 1.2 * continental) * np.exp(-(offset**2))
        celsius += strength * packet * np.sin(phase + rng.uniform(0, 6))

    months = tuple(calendar.monthrange(2020, month)[1] for month in range(1, 13))
    dataset = xr.Dataset(
        {
            "temperature": (
                ("time", "lat", "lon"),
                quantise(celsius, 0.5),
                {
                    "standard_name": "air_temperature",
                    "long_name": "Daily mean near-surface air temperature",
                    "units": "degC",
                    "cell_methods": "time: mean",
                },
            ),
            "elevation": (
                ("lat", "lon"),
                np.where(land, quantise(height, 0.5), np.nan),
                {
                    "standard_name": "surface_altitude",
                    "long_name": "Land elevation",
                    "units": "m",
                },
            ),
        },
        coords={
            "time": (
                "time",
                pd.date_range("2020-01-01", periods=days.size),
                {"standard_name": "time", "axis": "T"},
            ),
            "lat": (
                "lat",
                lat,
                {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
            ),
            "lon": (
                "lon",
                lon,
                {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
            ),
        },
        attrs={
            "Conventions": "CF-1.11",
            "title": "A year on an imaginary planet",
            "source": SYNTHETIC,
        },
    )
    encoding: dict[str, dict[str, Any]] = {
        "elevation": {
            "dtype": "int16",
            "scale_factor": 0.5,
            "_FillValue": -32768,
            "fill_value": -32768,
        },
        "time": {"units": "days since 2020-01-01", "calendar": "standard", "dtype": "int32"},
        "lat": {"_FillValue": None},
        "lon": {"_FillValue": None},
    }
    # xarray reads rectilinear chunks but cannot write them, so zarr-python adds that array.
    rest = dataset.drop_vars("temperature")
    rest.to_zarr(path, zarr_format=3, consolidated=False, encoding=encoding)
    zarr.open_group(path, mode="r+").create_array(
        "temperature",
        data=dataset["temperature"].to_numpy(),
        chunks=(months, (24, 38, 28), (76, 44, 60)),
        compressors=ZSTD,
        fill_value=np.nan,
        dimension_names=("time", "lat", "lon"),
        attributes=dataset["temperature"].attrs,
    )
    zarr.consolidate_metadata(path)
    xr.testing.assert_equal(xr.open_zarr(path, chunks=None), dataset)


def volume(path: Path) -> None:
    """Cells with membranes, nuclei and filaments, as a two-level OME-Zarr image."""
    rng = np.random.default_rng(5)
    shape = (48, 256, 256)
    spacing = np.array([2.0, 1.0, 1.0])  # In units of the pixel width.
    grid = np.indices(shape, dtype="float32") * spacing[:, None, None, None]
    grid[1:] += 2.2 * np.stack([noise(rng, shape, (5, 10, 10)) for _ in range(2)])

    centres: list[np.ndarray] = []
    for candidate in rng.uniform((40, 32, 32), (56, 224, 224), (3000, 3)):
        if all(np.linalg.norm((candidate - other)[1:]) > 50 for other in centres):
            centres.append(candidate)

    # Each voxel belongs to the cell whose surface is nearest, so neighbours flatten each other.
    radii = rng.uniform(27, 35, len(centres))
    distances = np.stack(
        [
            np.linalg.norm(grid - centre[:, None, None, None], axis=0) / radius
            for centre, radius in zip(centres, radii, strict=True)
        ]
    )
    first, second = np.partition(distances, 1, axis=0)[:2]
    edge = np.maximum(first, 1.05 - (second - first) / 2)
    inside = np.clip((1 - edge) / 0.05, 0, 1)
    nucleus = np.clip((0.4 - first) / 0.05, 0, 1)
    brightness = rng.uniform(0.75, 1.1, len(centres))[distances.argmin(axis=0)]

    threads = np.zeros(shape)
    for centre, radius in zip(centres, radii, strict=True):
        for _ in range(90):
            heading = rng.standard_normal(3) * (0.55, 1, 1)
            steps = heading / np.linalg.norm(heading) + rng.normal(0, 0.045, (90, 3)).cumsum(0)
            steps *= radius / 80 / np.linalg.norm(steps, axis=1, keepdims=True)
            voxels = np.round((centre + steps.cumsum(0)) / spacing).astype(int)
            np.add.at(threads, tuple(np.clip(voxels, 0, np.array(shape) - 1).T), 1)
    filaments = np.tanh(3 * ndimage.gaussian_filter(threads, (0.9, 0.7, 0.7)))

    chromatin = 175 + 24 * noise(rng, shape, (0.9, 1.6, 1.6))
    glow = 95 * np.exp(-(((edge - 1) / 0.04) ** 2))
    glow += inside * (1 - nucleus) * (16 + 125 * filaments) + nucleus * chromatin
    full = np.clip(brightness * glow, 0, 254)
    half = full.reshape(24, 2, 128, 2, 128, 2).mean(axis=(1, 3, 5))

    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": (0.25 * spacing * 2**level).tolist()},
                {"type": "translation", "translation": (0.125 * spacing * level).tolist()},
            ],
        }
        for level in range(2)
    ]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    multiscale = {"name": "Synthetic cells", "type": "mean", "axes": axes, "datasets": datasets}
    attributes: dict[str, Any] = {
        "ome": {"version": "0.5", "multiscales": [multiscale]},
        "description": SYNTHETIC,
    }
    group = zarr.create_group(path, attributes=attributes)
    for level, image in enumerate([full, half]):
        data = quantise(image, 1).astype("uint8")
        group.create_array(
            str(level),
            data=data,
            chunks=(12, 32, 32),
            shards=(24, 128 >> level, 128 >> level),
            compressors=ZSTD,
            dimension_names=("z", "y", "x"),
        )
        np.testing.assert_array_equal(zarr.open_array(path / str(level), mode="r")[...], data)


def galaxy(path: Path) -> None:
    """An inclined two-armed spiral behind a field of stars, as an ASDF file."""
    rng = np.random.default_rng(3)
    shape = (384, 384)
    y, x = np.indices(shape) - 191.5
    angle, inclination = np.radians(28), np.radians(42)
    u = x * np.cos(angle) + y * np.sin(angle)
    v = (y * np.cos(angle) - x * np.sin(angle)) / np.cos(inclination)
    r = np.hypot(u, v)
    winding = 2 * (np.arctan2(v, u) - np.log(r + 12) / np.tan(np.radians(17)))
    winding += 0.22 * fractal(rng, shape, 12)

    def arm(shift: float, sharpness: float) -> np.ndarray:
        return np.exp(sharpness * (np.cos(winding + shift) - 1)) * (1 - np.exp(-((r / 28) ** 2)))

    disc = np.exp(-r / 130 - (r / 190) ** 6)
    light = disc * (42 + 125 * arm(0, 1.7)) * np.exp(0.13 * fractal(rng, shape, 4))
    clusters = (rng.random(shape) < 0.09 * arm(0, 6) * disc) * rng.lognormal(4.6, 0.6, shape)
    light += ndimage.gaussian_filter(clusters, 1.0)
    light *= np.exp(-0.6 * arm(-0.9, 9) * np.exp(0.45 * fractal(rng, shape, 3)))
    light += 260 * np.exp(-((np.hypot(u, 0.85 * v) / 19) ** 1.1))

    for row, column in rng.uniform(-191, 191, (240, 2)):
        peak = min(14 * (1 + rng.pareto(1.0)), 220)
        dy, dx = np.abs(y - row), np.abs(x - column)
        light += peak * (1 + (dy**2 + dx**2) / (2 + peak / 25)) ** -2.2
        if peak > 150:
            light += 0.3 * peak * np.exp(-np.maximum(dy, dx) / 6 - np.minimum(dy, dx) ** 2)

    # A soft saturation keeps the arms visible on a linear colour scale.
    light = 170 * np.tanh(light / 170)
    image = quantise(light + 2 + rng.normal(0, 0.35, shape), 1 / 256)
    meta = {
        "title": "An imaginary spiral galaxy",
        "description": SYNTHETIC,
        "units": "counts/s",
        "pixel_scale_arcsec": 0.4,
        "inclination_deg": 42,
        "arms": 2,
    }
    asdf.AsdfFile({"meta": meta, "image": image}).write_to(path, all_array_compression="zlib")
    with asdf.open(path) as file:
        np.testing.assert_array_equal(file["image"], image)


def cells(path: Path) -> None:
    """Blood cell expression with a block of markers for each cell type, as AnnData."""
    rng = np.random.default_rng(8)
    types = {
        "CD4 T": (150, "CD4 CD3E CD3D IL7R CCR7 LTB LEF1 TCF7"),
        "CD8 T": (110, "CD8A CD8B GZMK CCL5 GZMH DUSP2"),
        "NK": (70, "NKG7 GNLY GZMB PRF1 KLRD1 NCAM1"),
        "B": (100, "MS4A1 CD79A CD79B CD19 TCL1A BANK1"),
        "Monocyte": (120, "LYZ CD14 S100A8 S100A9 FCN1 VCAN"),
        "Dendritic": (50, "FCER1A CST3 CLEC10A CD1C HLA-DQA1"),
    }
    housekeeping = "ACTB GAPDH B2M MALAT1 EEF1A1 RPL13 RPS18 TMSB4X"
    block = 32
    genes: list[str] = []
    for _, markers in types.values():
        end = len(genes) + block
        genes += markers.split()
        genes += [f"SYN{i:03}" for i in range(len(genes), end)]
    genes += housekeeping.split()

    means = np.full((len(types), len(genes)), 0.04)
    for i in range(len(types)):
        means[i, i * block : (i + 1) * block] = np.geomspace(14, 1.2, block)
    for i, related in [(1, 0), (1, 2), (2, 1), (5, 4)]:
        means[i, related * block : (related + 1) * block] = np.geomspace(1.5, 0.15, block)
    means[1, [genes.index("CD3E"), genes.index("CD3D")]] = 12
    means[1, genes.index("CD4")] = 0.04
    means[:, len(types) * block :] = 7

    kinds = np.repeat(np.arange(len(types)), [count for count, _ in types.values()])
    depth = rng.lognormal(0, 0.22, (kinds.size, 1))
    matrix = quantise(np.log1p(rng.poisson(means[kinds] * depth)), 1 / 64)
    obs = pd.DataFrame(
        {"cell_type": pd.Categorical.from_codes(kinds, list(types))},
        index=[f"cell_{i:03}" for i in range(kinds.size)],
    )
    data = anndata.AnnData(sparse.csr_matrix(matrix), obs=obs, var=pd.DataFrame(index=genes))
    with anndata.settings.override(zarr_write_format=3):
        data.write_zarr(path)
    group = zarr.open_group(path, mode="r+", use_consolidated=False)
    group.attrs.update(title="Imaginary blood cells, log(1 + counts)", description=SYNTHETIC)
    zarr.consolidate_metadata(path)

    back = anndata.read_zarr(path)
    np.testing.assert_array_equal(sparse.csr_matrix(back.X).toarray(), matrix)
    np.testing.assert_array_equal(back.obs["cell_type"], obs["cell_type"])
    np.testing.assert_array_equal(back.var_names, genes)


def rain(folder: Path) -> None:
    """A file for each month, each with its own packing and time units, and with April missing."""
    rng = np.random.default_rng(15)
    lat, lon = np.arange(59.0, 48, -2), np.arange(-9.0, 6, 2)
    folder.mkdir()
    for month in (1, 2, 3, 5):
        days = pd.date_range(f"2020-{month}-01", periods=calendar.monthrange(2020, month)[1])
        field = noise(rng, (days.size, lat.size, lon.size), (0.8, 1.5, 1.5))
        millimetres = quantise(np.clip(6 * field + 1, 0, None), 0.25)
        dataset = xr.Dataset(
            {"pr": (("time", "lat", "lon"), millimetres, {"long_name": "Rain", "units": "mm"})},
            coords={
                "time": days,
                "lat": ("lat", lat, {"units": "degrees_north"}),
                "lon": ("lon", lon, {"units": "degrees_east"}),
            },
            attrs={"title": "Imaginary daily rain", "source": SYNTHETIC},
        )
        packing = {"dtype": "int16", "scale_factor": 0.5 ** (month + 1), "_FillValue": -1}
        path = folder / f"2020-{month:02}.nc"
        dataset.to_netcdf(path, engine="scipy", encoding={"pr": packing})
        xr.testing.assert_equal(xr.load_dataset(path, engine="scipy"), dataset)


def ocean(path: Path) -> None:
    """Monthly temperature in an imaginary sea, as packed integers in a NetCDF-4 file."""
    rng = np.random.default_rng(2)
    lat, lon = np.arange(30.5, 60), np.arange(-59.5, -10)
    month = np.arange(12)[:, None, None]
    celsius = 24 - 0.55 * (lat[:, None] - 30) - 3.5 * np.cos(2 * np.pi * (month - 1.5) / 12)
    celsius = celsius + 0.8 * noise(rng, (12, lat.size, lon.size), (1, 3, 4))
    celsius[:, fractal(rng, (lat.size, lon.size), 5) > 1.3] = np.nan
    about = {"standard_name": "sea_surface_temperature", "units": "degC"}
    dataset = xr.Dataset(
        {"sst": (("time", "lat", "lon"), quantise(celsius, 0.125), about)},
        coords={
            "time": pd.date_range("2020-01-01", periods=12, freq="MS"),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": ("lon", lon, {"units": "degrees_east"}),
        },
        attrs={"Conventions": "CF-1.11", "title": "An imaginary sea", "source": SYNTHETIC},
    )
    packed = {"dtype": "int16", "scale_factor": 0.125, "_FillValue": -32768, "zlib": True}
    encoding: dict[str, dict[str, Any]] = {
        "sst": packed | {"chunksizes": (1, lat.size, lon.size)},
        "lat": {"_FillValue": None},
        "lon": {"_FillValue": None},
    }
    dataset.to_netcdf(path, engine="netcdf4", encoding=encoding, unlimited_dims=["time"])
    xr.testing.assert_equal(xr.load_dataset(path), dataset)


def main() -> None:
    zarr.config.set({"array.rectilinear_chunks": True})
    warnings.filterwarnings("ignore", message="Consolidated metadata is currently not part")
    if DATA.exists():
        shutil.rmtree(DATA)
    DATA.mkdir()
    climate(DATA / "climate.zarr")
    volume(DATA / "volume.zarr")
    galaxy(DATA / "galaxy.asdf")
    cells(DATA / "cells.zarr")
    ocean(DATA / "ocean.nc")
    rain(DATA / "rain")

    sizes = [file.stat().st_size for file in DATA.rglob("*") if file.is_file()]
    print(f"{len(sizes)} files, {sum(sizes):,} bytes")
    if sum(sizes) > MAX_BYTES or len(sizes) > MAX_FILES:
        raise SystemExit(f"too much to embed: at most {MAX_FILES} files, {MAX_BYTES:,} bytes")


if __name__ == "__main__":
    main()
