"""What the benchmarks share: their arguments, a server, a client and a stopwatch."""

import argparse
import http.client
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from contenders import BODY
from servers import started


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--hyperslab", required=True, help="the release binary")
    parser.add_argument("--zarrs", help="the release binary of zarrs-peer")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names of the rows to run")
    return parser.parse_args()


class Client:
    """One kept-alive connection to a source."""

    def __init__(self, port: int, source: str = "data") -> None:
        self.port, self.source = port, source
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def open(self, target: str, body: str | None = None) -> http.client.HTTPResponse:
        """`target` is a route and a path, such as `slice/regular?sel=0`."""
        route, path = target.split("/", 1)
        method = "GET" if body is None else "POST"
        self.connection.request(method, f"/v1/{route}/{self.source}/{path}", body)
        response = self.connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"{target}: HTTP {response.status} {response.read()[:200]!r}")
        return response

    def read(self, target: str, body: str | None = None) -> np.ndarray:
        """The answer's bytes, in a buffer that the next call reuses."""
        response, size = self.open(target, body), 0
        while count := response.readinto(BODY[size:].data):
            size += count
        return BODY[:size]

    def drain(self, target: str) -> int:
        """Reads an answer of any length, and gives that length."""
        response, size, space = self.open(target), 0, bytearray(1 << 20)
        while count := response.readinto(space):
            size += count
        return size


@contextmanager
def served(binary: str, location: object, *settings: str) -> Iterator[Client]:
    serve = ["serve", "--listen", "127.0.0.1:{port}", *settings, f"data={location}"]
    with started(binary, *serve) as port:
        yield Client(port)


def milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of `work`."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
    return median(times)


def print_leads(tables: dict[str, dict[str, tuple[float, float]]]) -> None:
    """Prints each row's times, the peer's and then ours, with three columns for each table."""
    print("| Row |", *(f"{name}: peer, ms | hyperslab | Lead |" for name in tables))
    for row in next(iter(tables.values())):
        pairs = (table.get(row) for table in tables.values())
        cells = (f"{p[0]:.1f} | {p[1]:.1f} | {p[0] / p[1]:.2f}x |" if p else "| | |" for p in pairs)
        print(f"| {row} |", *cells)
    for name, table in tables.items():
        leads = [theirs / ours for theirs, ours in table.values()]
        print(f"{name}: geometric mean {geometric_mean(leads):.2f}x, worst {min(leads):.2f}x")
