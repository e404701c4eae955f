"""First reads with default settings, beside peers that have their files open and have read before.

The server has the data under several names, and each timed read takes a name of its own, so nothing
that it needs is in the chunk cache.
"""

import re
import time
import warnings
from contextlib import ExitStack
from functools import partial
from random import Random
from statistics import geometric_mean, median

import contenders
from client import Client, arguments, milliseconds
from files import Row, file_rows, remote_rows, without_gdal_caches
from servers import started
from workloads import LOCAL

READS = 7


def source_name(row: Row, turn: int) -> str:
    return re.sub(r"\W", "", row.name) + str(turn)


def measure(row: Row, port: int, seed: int) -> tuple[str, float, float]:
    """The best peer, its time, and ours. The first turn is not timed."""
    path = row.target.split("/", 1)[1]
    client, rng = Client(port), Random(f"{seed} {row.name}")
    times: dict[str, list[float]] = {name: [] for name in [*row.peers, "hyperslab"]}
    for turn in range(READS + 1):
        selection, client.source = row.draw(rng), source_name(row, turn)
        for name, read in row.peers.items():
            times[name].append(milliseconds(partial(read, selection)))
        client.read(f"nodes/{path}")
        target = f"slice/{path}?format=raw&sel={contenders.spelled(selection)}"
        times["hyperslab"].append(milliseconds(partial(client.read, target)))
    medians = {name: median(turns[1:]) for name, turns in times.items()}
    best = min(row.peers, key=medians.__getitem__)
    return best, medians[best], medians["hyperslab"]


def main() -> None:
    args = arguments(__doc__)
    warnings.simplefilter("ignore")
    root, files = str(args.data), args.data / "files"
    places = {"zarr": root, "d": files, "daily": files / "daily/*.nc"}
    with ExitStack() as servers:
        enter = servers.enter_context
        enter(without_gdal_caches())
        peers = {
            "TensorStore": contenders.tensorstore_library(root),
            "zarr-python": contenders.zarr_python_library(root),
            "zarrs": contenders.zarrs_service(enter(started(args.zarrs, root, "{port}"))),
        }
        zarr_rows = []
        for work in LOCAL:
            readers = {name: read for name, peer in peers.items() if (read := peer(work))}
            zarr_rows.append(Row(work.name, f"zarr/{work.array}", 1, work.draw, readers))
        other_rows = remote_rows(files, str(files)) + file_rows(files)
        sources = [
            f"{source_name(row, turn)}={places[row.target.split('/')[0]]}"
            for row in zarr_rows + other_rows
            for turn in range(READS + 1)
        ]
        port = enter(started(args.hyperslab, "serve", "--listen", "127.0.0.1:{port}", *sources))
        # `serve` opens the members of its collections as it starts.
        time.sleep(3)
        for group, rows in [("Zarr", zarr_rows), ("files", other_rows)]:
            leads = []
            for row in (row for row in rows if re.search(args.only, row.name)):
                peer, theirs, ours = measure(row, port, args.seed)
                leads.append(theirs / ours)
                print(f"| {row.name} | {peer} | {theirs:.2f} | {ours:.2f} | {leads[-1]:.2f}x |")
            if leads:
                print(
                    f"{group}: geometric mean {geometric_mean(leads):.2f}x, worst {min(leads):.2f}x"
                )


if __name__ == "__main__":
    main()
