"""Every route, output, stored format and command, beside what a user would otherwise run.

The peers read in process and keep no chunks; hyperslab answers over HTTP with no chunk cache.
Where both give an array, the two must agree.
"""

import argparse
import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import anndata
import asdf
import fsspec
import h5py
import icechunk
import numpy as np
import obstore.store
import orjson
import pyarrow
import pyarrow.csv
import scipy.sparse
import tensorstore
import xarray
import zarr
from PIL import Image

from client import Client, arguments
from side_by_side import Row, command, report

S = np.s_
SMALL, LARGE = S[200, 100:132, 200:232], S[200:204, :, :]


def spell(selection: tuple[Any, ...]) -> str:
    def axis(part: Any) -> str:
        if isinstance(part, slice):
            return ":".join("" if n is None else str(n) for n in (part.start, part.stop, part.step))
        return str(part).replace(" ", "")

    return ",".join(map(axis, selection))


def raw(array: str, selection: tuple[Any, ...]) -> str:
    return f"slice/{array}?format=raw&sel={spell(selection)}"


class Peers:
    """Opens the data below `root`, a folder or a URL, with each format's own library."""

    def __init__(self, root: str) -> None:
        self.root, self.remote = root, "://" in root
        self.store = cache(self._store)

    def _store(self, name: str, driver: str = "zarr3") -> Any:
        kvstore = f"{'' if self.remote else 'file://'}{self.root}/{name}/"
        context = {"http_request_concurrency": {"limit": 128}}
        array = tensorstore.open(
            {"driver": driver, "kvstore": kvstore, "context": context}
        ).result()
        return array.T if driver == "n5" else array

    def read(self, name: str, selection: tuple[Any, ...], driver: str = "zarr3") -> np.ndarray:
        return self.store(name, driver).oindex[selection].read().result()

    def zarr_store(self, name: str) -> Any:
        if not self.remote:
            return f"{self.root}/{name}"
        store = obstore.store.HTTPStore.from_url(
            f"{self.root}/{name}", client_options={"allow_http": True}
        )
        return zarr.storage.ObjectStore(store, read_only=True)

    def file(self, name: str) -> Any:
        path = f"{self.root}/{name}"
        return fsspec.open(path, block_size=1 << 20).open() if self.remote else path


def shapes(peers: Peers, rng: np.random.Generator) -> Iterator[Row]:
    picks = rng.integers(0, 1024, 500).tolist()
    for name, array, selection in [
        ("side view", "sharded", S[:, 500, :]),
        ("reversed axes", "regular", S[45, ::-1, ::-1]),
        ("strided axes", "regular", S[30:60:2, ::3, ::3]),
        ("index lists", "sharded", (70, picks, picks)),
        ("transposed chunks", "transposed", S[30:40, :, :]),
        ("big-endian chunks", "big_endian", S[30:40, :, :]),
        ("tiny chunks", "tiny", S[:256, :] if peers.remote else S[:, :]),
        ("absent chunks", "absent", S[:2048, :2048] if peers.remote else S[:, :]),
    ]:
        yield Row(name, "TensorStore", raw(array, selection), partial(peers.read, array, selection))


def formats(peers: Peers, _: np.random.Generator) -> Iterator[Row]:
    def cutout(name: str, selection: tuple[Any, ...]) -> np.ndarray:
        with asdf.open(peers.file(name), memmap=not peers.remote) as file:
            return np.array(file["image"][selection])

    def hdf5(selection: tuple[Any, ...]) -> np.ndarray:
        with h5py.File(peers.file("days.h5")) as file:
            return file["tas"][selection]

    storage = icechunk.http_storage if peers.remote else icechunk.local_filesystem_storage
    session = icechunk.Repository.open(storage(f"{peers.root}/repo")).readonly_session("main")
    versioned: Any = zarr.open_array(session.store, path="tas", mode="r")
    matrix: Any = anndata.io.sparse_dataset(
        zarr.open_group(peers.zarr_store("cells"), mode="r")["X"]
    )
    for size, box, cube, days in [
        ("small", S[900:1000, 900:1000], S[10:42, 100:132, 100:132], S[45, 100:132, 200:232]),
        ("large", S[:2000, :2000], S[10:110, 100:400, 100:400], S[30:40, :, :]),
    ]:
        yield Row(
            f"ASDF cutout, {size}",
            "asdf",
            raw("plain.asdf/image", box),
            partial(cutout, "plain.asdf", box),
        )
        yield Row(
            f"ASDF zlib, {size}",
            "asdf",
            raw("zlib.asdf/image", box),
            partial(cutout, "zlib.asdf", box),
        )
        yield Row(
            f"N5 box, {size}", "TensorStore", raw("n5", cube), partial(peers.read, "n5", cube, "n5")
        )
        yield Row(f"kerchunk, {size}", "h5py", raw("days.json/tas", days), partial(hdf5, days))
        yield Row(
            f"Icechunk, {size}",
            "icechunk",
            raw("repo/tas", days),
            partial(versioned.__getitem__, days),
        )
    for name, part in [("32 rows", S[7000:7032, :]), ("column", S[:, 5000:5001])]:
        yield Row(
            f"sparse, {name}",
            "anndata",
            raw("cells/X", part),
            partial(lambda at: matrix[at].toarray(), part),
        )

    def npz(rows: slice) -> None:
        scipy.sparse.save_npz(io.BytesIO(), matrix[rows], compressed=False)

    for size, rows in [("small", S[7000:7032]), ("large", S[:5000])]:
        target = f"slice/cells/X?sparse=true&format=npz&sel={spell((rows,))}"
        yield Row(f"npz, {size}", "anndata, SciPy", target, partial(npz, rows))


def table(values: np.ndarray) -> pyarrow.Table:
    axes = np.indices(values.shape).reshape(values.ndim, -1)
    return pyarrow.table(
        {f"dim_{n}": axis for n, axis in enumerate(axes)} | {"value": values.ravel()}
    )


def as_arrow(values: np.ndarray) -> None:
    columns = table(values)
    with pyarrow.ipc.new_stream(pyarrow.BufferOutputStream(), columns.schema) as writer:
        writer.write_table(columns)


def as_png(values: np.ndarray) -> None:
    low, high = float(values.min()), float(values.max())
    image = Image.fromarray(((values - low) * (255 / (high - low))).astype("u1"))
    image.putpalette(bytes(range(256)) * 3)
    image.save(io.BytesIO(), "png", compress_level=1)


def outputs(peers: Peers, _: np.random.Generator) -> Iterator[Row]:
    writers: dict[str, tuple[str, Callable[[np.ndarray], object]]] = {
        "npy": ("NumPy", lambda values: np.save(io.BytesIO(), values)),
        "json": ("orjson", lambda values: orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)),
        "csv": (
            "pyarrow",
            lambda values: pyarrow.csv.write_csv(table(values), pyarrow.BufferOutputStream()),
        ),
        "arrow": ("pyarrow", as_arrow),
        "png": ("Pillow", as_png),
    }

    def written(form: str, array: str, selection: tuple[Any, ...]) -> None:
        writers[form][1](peers.read(array, selection))

    for form, (library, _writer) in writers.items():
        large = ("sharded", S[70, :, :]) if form == "png" else ("regular", LARGE)
        for size, (array, selection) in [("small", ("regular", SMALL)), ("large", large)]:
            target = f"slice/{array}?format={form}&sel={spell(selection)}"
            yield Row(
                f"{form}, {size}",
                f"TensorStore, {library}",
                target,
                partial(written, form, array, selection),
            )


def questions(peers: Peers, rng: np.random.Generator) -> Iterator[Row]:
    def mean(selection: tuple[Any, ...]) -> np.ndarray:
        return peers.read("regular", selection).mean(0, dtype="f8")

    def statistics(selection: tuple[Any, ...]) -> object:
        values = peers.read("regular", selection)
        return (
            values.min(),
            values.max(),
            values.mean(dtype="f8"),
            values.std(),
            np.histogram(values, 256),
        )

    def gather(points: np.ndarray) -> np.ndarray:
        return peers.store("regular").vindex[tuple(points)].read().result()

    dataset = xarray.open_zarr(peers.zarr_store("packed"), chunks=None)["tas"]
    for size, box, count in [
        ("small", S[30:60, 100:132, 200:232], 10),
        ("large", S[:120, :, :], 100_000),
    ]:
        yield Row(
            f"mean over time, {size}",
            "TensorStore, NumPy",
            raw("regular", box) + "&reduce=mean&axis=0",
            partial(mean, box),
        )
        yield Row(
            f"stats, {size}",
            "TensorStore, NumPy",
            f"stats/regular?sel={spell(box)}",
            partial(statistics, box),
        )
        points = rng.integers(0, [120, 360, 720], (count, 3)).T
        body = json.dumps({"format": "raw", "points": {"sel": dict(enumerate(points.tolist()))}})
        yield Row(f"points, {size}", "TensorStore", "slice/regular", partial(gather, points), body)
    station, month = "at=lat=40.25&at=lon=10.5", "at=time=2021-03"
    yield Row(
        "labels, a series",
        "xarray",
        f"slice/packed/tas?format=raw&{station}",
        lambda: dataset.sel(lat=40.25, lon=10.5).values,
    )
    yield Row(
        "labels, a month",
        "xarray",
        f"slice/packed/tas?format=raw&{month}",
        lambda: dataset.sel(time="2021-03").values,
    )
    yield Row(
        "metadata",
        "zarr-python",
        "nodes/packed",
        lambda: dict(zarr.open_group(peers.zarr_store("packed"), mode="r").members()),
    )


def whole_clients(args: argparse.Namespace, peers: Peers, client: Client) -> Iterator[Row]:
    """Rows in which another program is hyperslab's client, or in which it is the program."""
    view = Peers(f"http://127.0.0.1:{client.port}/v1/zarr/data")
    for size, selection in [("small", SMALL), ("large", S[30:60, :, :])]:
        direct, viewed = (partial(source.read, "regular", selection) for source in (peers, view))
        yield Row(f"Zarr view, {size}", "TensorStore, directly", viewed, direct)

    kvstore = json.dumps(f"{'' if peers.remote else 'file://'}{peers.root}/regular/")
    spec = f"{{'driver': 'zarr3', 'kvstore': {kvstore}}}"
    opened = f"import tensorstore, numpy; a = tensorstore.open({spec}).result(); "
    array = f"{peers.root}/regular"
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "slice.npy")
        for size, selection in [("small", SMALL), ("large", S[:120, :, :])]:
            sel = spell(selection)
            script = opened + f"numpy.save('{output}', a[{sel}].read().result())"
            peer = command(sys.executable, "-c", script, output=output)
            flags = ["--sel", sel, "-o", str(output)]
            get = command(args.hyperslab, "get", array, *flags, output=output)
            yield Row(f"get, {size}", "a TensorStore script", get, peer)
    for verb, script in [("info", "print(a.schema)"), ("check", "a.read().result()")]:
        peer = command(sys.executable, "-c", opened + script)
        yield Row(verb, "a TensorStore script", command(args.hyperslab, verb, array), peer)


def main() -> None:
    args = arguments(__doc__)

    def rows(root: str, client: Client) -> Iterator[Row]:
        peers, rng = Peers(root), np.random.default_rng(args.seed)
        for some in (shapes, formats, outputs, questions):
            yield from some(peers, rng)
        yield from whole_clients(args, peers, client)

    icechunk.set_logs_filter("error")
    report(args, args.data, rows)


if __name__ == "__main__":
    main()
