"""What a collection of many small NetCDF-4 files costs, in a folder and in a bucket 20 ms away.

python benches/collection.py BINARY [--sizes 2000 20000]
"""

import argparse
import asyncio
import bisect
import http.client
import json
import multiprocessing
import os
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import netCDF4
import numpy as np
from aiohttp import web

DELAY = 0.02
PAGE = 1000
PLACEHOLDER = 123456789.5
# A file is revalidated in full while its date is this recent, in seconds.
SETTLING = 2.1


def template(folder: Path) -> bytes:
    """One day's file, whose time and first value are placeholders that no checksum covers."""
    path = folder / "template"
    with netCDF4.Dataset(path, "w") as file:
        for name, labels in {"time": [PLACEHOLDER], "lat": range(18), "lon": range(36)}.items():
            file.createDimension(name, len(labels))
            file.createVariable(name, "f8", name)[:] = labels
        file["time"].units = "days since 1950-01-01"
        values = np.random.default_rng(0).random((1, 18, 36))
        values[0, 0, 0] = PLACEHOLDER
        file.createVariable("tas", "f8", ("time", "lat", "lon"))[:] = values
    return path.read_bytes()


def write_day(folder: Path, content: bytes, day: int) -> None:
    draft = folder / ".draft"
    draft.write_bytes(content.replace(struct.pack("<d", PLACEHOLDER), struct.pack("<d", day)))
    draft.rename(folder / f"{day:07}.nc")


def bucket(folder: Path, ports: "multiprocessing.Queue[int]") -> None:
    """Serve `folder` as an S3 bucket whose objects never change."""
    names: list[str] = []

    async def listing(request: web.Request) -> web.Response:
        await asyncio.sleep(DELAY)
        after = request.query.get("continuation-token", "")
        if not after:
            names[:] = sorted(os.listdir(folder))
        start = bisect.bisect_right(names, after)
        page = names[start : start + PAGE]
        body = "".join(f'<Contents><Key>{key}</Key><ETag>"{key}"</ETag></Contents>' for key in page)
        if start + PAGE < len(names):
            body += f"<NextContinuationToken>{page[-1]}</NextContinuationToken>"
        return web.Response(text=f"<ListBucketResult>{body}</ListBucketResult>")

    async def get(request: web.Request) -> web.Response:
        await asyncio.sleep(DELAY)
        key = request.match_info["key"]
        content, headers = (folder / key).read_bytes(), {"ETag": f'"{key}"'}
        if "Range" not in request.headers:
            return web.Response(body=content, headers=headers)
        start, end, _ = request.http_range.indices(len(content))
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(content)}"
        return web.Response(status=206, body=content[start:end], headers=headers)

    async def run() -> None:
        app = web.Application()
        app.add_routes([web.get("/b", listing), web.get("/b/", listing), web.get("/b/{key}", get)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        ports.put(runner.addresses[0][1])
        await asyncio.Event().wait()

    asyncio.run(run())


@contextmanager
def far_away(folder: Path) -> Iterator[dict[str, str]]:
    """Yield the variables that lead to a bucket of `folder`."""
    ports: multiprocessing.Queue[int] = multiprocessing.Queue()
    process = multiprocessing.Process(target=bucket, args=(folder, ports))
    process.start()
    try:
        yield {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports.get(timeout=30)}"}
    finally:
        process.terminate()
        process.join()


class Server:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout
        self.pid = process.pid
        self.connection = http.client.HTTPConnection(
            process.stdout.readline().split("//")[1].strip()
        )

    def get(self, target: str) -> bytes:
        while True:
            self.connection.request("GET", target)
            answer = self.connection.getresponse()
            body = answer.read()
            if answer.status != 503:
                assert answer.status == 200, body
                return body

    def day(self, position: int) -> float:
        return struct.unpack("<d", self.get(f"/v1/slice/d/tas?sel={position},0,0&format=raw"))[0]

    def timed_day(self, position: int) -> float:
        began = time.perf_counter()
        assert self.day(position) == position
        return time.perf_counter() - began

    def members(self) -> int:
        return json.loads(self.get("/v1/nodes/d?limit=1"))["collection"]["members"]

    def requests(self) -> int:
        lines = self.get("/metrics").decode().splitlines()
        return next(int(x.split()[1]) for x in lines if x.startswith("hyperslab_store_requests"))

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 2**20


@contextmanager
def serving(binary: str, folder: Path, env: dict[str, str], *more: str) -> Iterator[Server]:
    location = "s3://b/*.nc" if env else f"{folder}/*.nc"
    command = [binary, "serve", f"d={location}", "--anonymous", "--listen", "127.0.0.1:0"]
    command += ["--log", "warn", "--max-age", "1s", *more]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def restart(binary: str, folder: Path, count: int, env: dict[str, str]) -> float:
    """The seconds to the first answer of the second server that has one cache on disk."""
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began = time.perf_counter()
            with serving(binary, folder, env, "--cache-dir", cache) as server:
                assert server.day(count // 2) == count // 2
                took = time.perf_counter() - began
    return took


def measure(binary: str, folder: Path, content: bytes, count: int, env: dict[str, str]) -> str:
    began, middle = time.perf_counter(), count // 2
    with serving(binary, folder, env) as server:
        try:
            assert server.day(middle) == middle
            first, resident = time.perf_counter() - began, server.resident_mib()
            files = [os.path.realpath(fd) for fd in Path(f"/proc/{server.pid}/fd").iterdir()]
            held = sum(file.endswith(".nc") for file in files)
            point = median(server.timed_day(middle) for _ in range(2000))

            # Reads go on while the new file is found and opened.
            write_day(folder, content, count)
            began, requests, waits = time.perf_counter(), server.requests(), [0.0]
            while server.members() == count:
                waits.append(server.timed_day(middle))
                time.sleep(0.005)
            shown, requests = time.perf_counter() - began, server.requests() - requests
            assert server.day(-1) == count
        finally:
            (folder / f"{count:07}.nc").unlink(missing_ok=True)
    again = f"{restart(binary, folder, count, env):.2f} s"
    cells = [f"{first:.2f} s", again, f"{resident:.0f} MiB", held, f"{point * 1e6:.0f} µs"]
    cells += [f"{shown:.2f} s", requests, f"{max(waits) * 1e3:.1f} ms"]
    return " | ".join(map(str, [count, "20 ms away" if env else "local", *cells]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 20000])
    arguments = parser.parse_args()
    columns = ["Files", "Where", "First answer", "After a restart", "Resident", "Open files"]
    columns += [
        "Cached point",
        "New file shows in",
        "Store requests meanwhile",
        "Slowest read meanwhile",
    ]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    with tempfile.TemporaryDirectory() as scratch:
        content, folder, written = template(Path(scratch)), Path(scratch, "days"), 0
        folder.mkdir()
        for count in sorted(arguments.sizes):
            for day in range(written, count):
                write_day(folder, content, day)
            written = count
            time.sleep(SETTLING)
            print(f"| {measure(arguments.binary, folder, content, count, {})} |", flush=True)
            with far_away(folder) as env:
                print(f"| {measure(arguments.binary, folder, content, count, env)} |", flush=True)


if __name__ == "__main__":
    main()
