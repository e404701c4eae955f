"""Time each output format beside TensorStore with the usual library: outputs.py DATA BINARY

hyperslab answers over HTTP, and its peers run in this process. Nobody caches chunks.
"""

import http.client
import io
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import tensorstore
from PIL import Image

from servers import started

ROUNDS = 15
BODY = np.ones(64 << 20, "u1")


def as_json(values: np.ndarray) -> bytes:
    return orjson.dumps({"data": values}, option=orjson.OPT_SERIALIZE_NUMPY)


def as_table(values: np.ndarray) -> pa.Table:
    indices = {f"dim_{n}": index.ravel() for n, index in enumerate(np.indices(values.shape))}
    return pa.table(indices | {"value": values.ravel()})


def as_csv(values: np.ndarray) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(as_table(values), sink)
    return sink.getvalue()


def as_arrow(values: np.ndarray) -> pa.Buffer:
    sink, table = pa.BufferOutputStream(), as_table(values)
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def as_png(values: np.ndarray) -> bytes:
    low, high = values.min(), values.max()
    image = Image.fromarray(((values - low) * np.float32(255 / (high - low))).astype("u1"))
    image.putpalette(bytes(range(256)) * 3)
    file = io.BytesIO()
    image.save(file, "png", compress_level=1)
    return file.getvalue()


def milliseconds(*works: Callable[[], object]) -> list[float]:
    """The median time of each of `works`, which take turns."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS):
        for work, own in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            own.append((time.perf_counter() - began) * 1000)
    return [median(own) for own in times]


def race(data: Path, port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def get(route: str, rest: str) -> Callable[[], object]:
        def work() -> None:
            connection.request("GET", f"/v1/{route}/data/regular{rest}")
            response = connection.getresponse()
            if response.status != 200:
                raise SystemExit(f"{rest}: HTTP {response.status}")
            while response.readinto(BODY.data):
                pass

        return work

    def reader(kvstore: str) -> Callable[[object], np.ndarray]:
        array = tensorstore.open({"driver": "zarr3", "kvstore": kvstore}, read=True).result()
        return lambda selection: array[selection].read().result()

    read = reader(f"file://{data}/regular/")
    through_view = reader(f"http://127.0.0.1:{port}/v1/zarr/data/regular/")
    box, chunk = np.s_[:30, :90, :360], np.s_[:30, :90, :180]
    rows: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "JSON, a map": (get("slice", "?sel=10"), lambda: as_json(read(10))),
        "JSON, a box": (get("slice", "?sel=:30,:90,:360"), lambda: as_json(read(box))),
        "CSV, a map": (get("slice", "?sel=10&format=csv"), lambda: as_csv(read(10))),
        "CSV, a box": (get("slice", "?sel=:30,:90,:360&format=csv"), lambda: as_csv(read(box))),
        "Arrow, a box": (
            get("slice", "?sel=:30,:90,:360&format=arrow"),
            lambda: as_arrow(read(box)),
        ),
        "PNG, a map": (get("slice", "?sel=10&format=png"), lambda: as_png(read(10))),
        "mean of 90 days": (
            get("slice", "?sel=:90&reduce=mean&axis=0&format=raw"),
            lambda: read(np.s_[:90]).mean(axis=0, dtype="f8"),
        ),
        "view, one chunk": (get("zarr", "/c/0/0/0"), lambda: read(chunk)),
        "view, by TensorStore": (lambda: through_view(np.s_[:30]), lambda: read(np.s_[:30])),
    }
    print(f"{'ms':22}{'hyperslab':>11}{'peer':>11}{'lead':>11}")
    for name, works in rows.items():
        ours, theirs = milliseconds(*works)
        print(f"{name:22}{ours:11.2f}{theirs:11.2f}{theirs / ours:10.2f}x", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    serve = ["serve", "--listen", "127.0.0.1:{port}", "--cache-size", "0", f"data={folder}"]
    with started(sys.argv[2], *serve) as listening_on:
        race(folder, listening_on)
