"""Right answers in bounded memory under load: twelve streams at once, then a mixed load."""

import argparse
import asyncio
import io
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import aiohttp
import anndata
import netCDF4
import numpy as np
import tifffile
import zarr
from astropy.io import fits

STREAMS = 12
CONNECTIONS = 256
MOST_MIB = 420
# Memory is flat if its median in the last quarter is at most this much above that in the second.
MOST_GROWTH = 1.05
ZARR = ["regular", "monthly", "v2blosc", "gzip", "plain", "sharded", "small"]
# Each kind of request, with its share of the load and the most that it takes of each axis.
KINDS = {
    "point": (50, (1, 1, 1)),
    "tile": (25, (1, 256, 256)),
    "series": (5, (400, 1, 1)),
    "json": (10, (2, 20, 20)),
    "block": (4, (16, 256, 256)),
    "stream": (0.2, (24, 1024, 1024)),
    "abandoned": (0.3, (400, 1024, 1024)),
    "refused": (5, (1, 1, 1)),
}


class Server:
    def __init__(self, url: str, pid: int) -> None:
        self.url, self.pid = url, pid

    def mebibytes(self, field: str) -> float:
        """VmRSS for the resident memory now, VmHWM for its peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            f"{self.url}/v1/slice/",
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_read=300),
            skip_auto_headers=["Accept-Encoding"],
        )


@contextmanager
def serving(binary: str, data: Path, *more: str) -> Iterator[Server]:
    command = [binary, "serve", f"data={data}", f"daily={data}/files/daily/*.nc"]
    command += ["--listen", "127.0.0.1:0", "--log", "warn"]
    command += ["--cache-size", "64MiB", "--working-memory", "256MiB", *more]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}) as process:
        try:
            assert process.stdout
            yield Server(process.stdout.readline().split()[-1], process.pid)
        finally:
            process.kill()


def load(path: Path) -> np.ndarray:
    return np.asarray(zarr.open_array(path, mode="r")[...])


def load_all(data: Path) -> dict[str, np.ndarray]:
    """Every array of the mixed load by its path, as its format's own library reads it."""
    files = data / "files"
    year = np.asarray(netCDF4.Dataset(files / "year.nc")["tas"][...])
    cells: Any = anndata.read_h5ad(files / "cells.h5ad").X
    return {f"data/{name}": load(data / name) for name in ZARR} | {
        "data/files/year.nc/tas": year,
        "daily/tas": year,
        "data/files/stack.ome.tif/0/data": tifffile.imread(files / "stack.ome.tif"),
        "data/files/cog.tif/0/data": tifffile.imread(files / "cog.tif"),
        "data/files/sky.fits/1": fits.getdata(files / "sky.fits", 1).astype("i4"),
        "data/files/cells.h5ad/X": cells[:2000].toarray(),
    }


async def streams(server: Server, expected: bytes) -> bool:
    async def stream(session: aiohttp.ClientSession) -> bool:
        position = 0
        async with session.get("data/regular?format=raw") as answer:
            async for part in answer.content.iter_any():
                if not expected.startswith(part, position):
                    return False
                position += len(part)
        return position == len(expected)

    began = time.monotonic()
    async with server.session() as session:
        right = sum(await asyncio.gather(*(stream(session) for _ in range(STREAMS))))
    took, peak = time.monotonic() - began, server.mebibytes("VmHWM")
    print(
        f"streams: {right} of {STREAMS} right, {len(expected) / 1e6:.0f} MB each, "
        f"in {took:.1f} s, peak {peak:.0f} MiB"
    )
    return right == STREAMS and peak < MOST_MIB


async def is_right(
    session: aiohttp.ClientSession, rng: Random, kind: str, name: str, array: np.ndarray
) -> bool:
    """Make one request of this kind, and compare its answer with NumPy's."""
    index = []
    for length, most in zip(array.shape, KINDS[kind][1][-array.ndim :], strict=True):
        # Half of the positions are at the origin, so that the cache is hit as well as churned.
        start = rng.choice([0, rng.randint(0, max(length - most, 0))])
        index.append(slice(start, start + most))
    sel = "99999" if kind == "refused" else ",".join(f"{s.start}:{s.stop}" for s in index)
    query = {"sel": sel, "format": "json" if kind == "json" else "npy"}
    headers = {"Accept-Encoding": "gzip"} if kind == "json" else {}
    if rng.random() < 0.1:
        request = session.post(name, json=query, headers=headers)
    else:
        request = session.get(name, params=query, headers=headers)
    async with request as answer:
        if answer.status != 200 or kind == "refused":
            return kind == "refused" and answer.status == 400
        if kind == "abandoned":
            return await answer.content.readexactly(6) == b"\x93NUMPY"
        body = await answer.read()
    if kind == "json":
        values = np.array(json.loads(body)["data"], array.dtype)
    else:
        values = np.load(io.BytesIO(body))
    return values.dtype == array.dtype and np.array_equal(values, array[tuple(index)])


async def mixed(server: Server, arrays: dict[str, np.ndarray], minutes: float, seed: int) -> bool:
    end = time.monotonic() + 60 * minutes
    made: Counter[str] = Counter()
    wrong: Counter[str] = Counter()

    async def client(rng: Random) -> None:
        async with server.session() as session:
            while time.monotonic() < end:
                [kind] = rng.choices(list(KINDS), [share for share, _ in KINDS.values()])
                name = rng.choice(list(arrays))
                made[kind] += 1
                try:
                    if not await is_right(session, rng, kind, name, arrays[name]):
                        wrong[f"{kind} of {name}"] += 1
                except (aiohttp.ClientError, TimeoutError) as error:
                    wrong[f"{kind} of {name}: {error!r}"] += 1

    clients = asyncio.gather(*(client(Random(f"{seed} {n}")) for n in range(CONNECTIONS)))
    samples = []
    while time.monotonic() < end:
        samples.append(server.mebibytes("VmRSS"))
        await asyncio.sleep(0.25)
    await clients
    quarters = [median(part) for part in np.array_split(samples, 4)]
    print(f"mixed: {made.total()} requests {dict(made)}, {wrong.total()} wrong {dict(wrong)}")
    shown = ", ".join(f"{mebibytes:.0f}" for mebibytes in quarters)
    print(f"memory: median {shown} MiB by quarter, peak {server.mebibytes('VmHWM'):.0f} MiB")
    return not wrong and quarters[3] <= quarters[1] * MOST_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the release binary")
    parser.add_argument("data", type=Path, help="the folder that benches/run wrote")
    parser.add_argument("--minutes", type=float, default=10, help="of mixed load; 0 skips it")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    zarr.config.set({"array.rectilinear_chunks": True})
    with serving(args.binary, args.data) as server:
        passed = asyncio.run(streams(server, load(args.data / "regular").tobytes()))
    if args.minutes:
        arrays = load_all(args.data)
        with tempfile.TemporaryDirectory() as cache:
            on_disk = ["--cache-dir", cache, "--cache-dir-size", "1GiB"]
            with serving(args.binary, args.data, *on_disk) as server:
                passed &= asyncio.run(mixed(server, arrays, args.minutes, args.seed))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
