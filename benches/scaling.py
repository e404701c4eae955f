"""Fairness, and how time and memory grow with the job."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import psutil

from client import Client, arguments, milliseconds, served

SMALL_BUDGET = ("--working-memory", "256MiB", "--cache-size", "0")


def peak_mib() -> float:
    """The peak resident memory of the one server that this process has running."""
    (server,) = (child for child in psutil.Process().children() if "serve" in child.cmdline())
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def write_array(folder: Path, shape: list[int], grid: list[object], **members: object) -> None:
    folder.mkdir(parents=True)
    document = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "float32",
        "fill_value": 0,
        "chunk_grid": {"name": "rectilinear", "configuration": {"chunk_shapes": grid}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
    }
    (folder / "zarr.json").write_text(json.dumps(document | members))


def stream_until(port: int, deadline: float) -> None:
    client = Client(port)
    while time.time() < deadline:
        client.drain("slice/regular?format=raw")


def fairness(args: argparse.Namespace, _: Path) -> None:
    # The cache is too small for the whole array, so the streams decode all the time.
    with (
        served(args.hyperslab, args.data, "--cache-size", "256MiB") as client,
        ProcessPoolExecutor(2) as pool,
    ):
        point = partial(client.read, "slice/monthly?format=raw&sel=9,9,9")
        point()
        deadline, times = time.time() + 6, []
        streams = [pool.submit(stream_until, client.port, deadline) for _ in range(2)]
        while time.time() < deadline:
            times.append(milliseconds(point))
            time.sleep(0.002)
        for stream in streams:
            stream.result()
    middle, tail = median(times), quantiles(times, n=100)[98]
    print(f"a cached point beside two streams: median {middle:.2f} ms, 99% under {tail:.2f} ms")


def growth(args: argparse.Namespace, scratch: Path) -> None:
    """The race's chunks, linked again and again into an array of 4 GB."""
    source, long = args.data / "regular", scratch / "long"
    codecs = json.loads((source / "zarr.json").read_bytes())["codecs"]
    write_array(long, [3900, 360, 720], [30, 90, 180], codecs=codecs)
    (long / "c").mkdir()
    for month in range(130):
        (long / f"c/{month}").symlink_to(source / f"c/{month % 12}")
    for days in (390, 3900):
        with served(args.hyperslab, scratch, *SMALL_BUDGET, "--allow", str(source)) as client:
            took = milliseconds(partial(client.drain, f"slice/long?format=raw&sel=:{days}"))
            size = days * 360 * 720 * 4 / 1e9
            print(f"{size:.1f} GB in a budget of 256 MiB: {took:.0f} ms, peak {peak_mib():.0f} MiB")


def metadata(args: argparse.Namespace, scratch: Path) -> None:
    for count in (10, 10**9):
        write_array(scratch / str(count), [count], [1])
        (scratch / f"{count}/c").mkdir()
        (scratch / f"{count}/c/{count - 1}").write_bytes(bytes(4))
    edges = [1 + n % 7 for n in range(10**6)]
    write_array(scratch / "edges", [sum(edges)], [edges])
    for child in range(100_000):
        write_array(scratch / f"group/{child}", [1], [1])
    subprocess.run(["sync"], check=True)
    with (
        served(args.hyperslab, scratch / "10", "--cache-size", "0") as few,
        served(args.hyperslab, scratch / str(10**9), "--cache-size", "0") as many,
    ):
        for spelled, client in (("10", few), ("10^9", many)):
            took = milliseconds(partial(client.read, "slice/?sel=-1"), 500)
            print(f"a point among {spelled} chunks: {took:.3f} ms")
    # These come first, since a server opens a few of its arrays as it starts.
    for number in range(30):
        write_array(scratch / f"00{number}", [1], [1])
    with served(args.hyperslab, scratch) as client:
        for name, target in [
            ("opening a million explicit edges", "slice/edges?sel=-1"),
            ("the first page of 100,000 children", "nodes/group"),
        ]:
            print(f"{name}: {milliseconds(partial(client.read, target)):.0f} ms")


if __name__ == "__main__":
    options = arguments(__doc__)
    for part in (fairness, growth, metadata):
        if re.search(options.only, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(options, Path(folder))
