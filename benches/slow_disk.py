"""The Zarr rows against TensorStore, from a cold page cache and from a mount with 2 ms per read."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

import numpy as np

import contenders
from client import arguments, milliseconds, print_leads, served
from reads import as_bytes
from workloads import LOCAL

READS = 5


def evict(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def slow_mount(folder: Path, delay_ms: int) -> Iterator[Path]:
    script = Path(__file__).with_name("slow_mount.py")
    with (
        tempfile.TemporaryDirectory() as mount,
        subprocess.Popen([sys.executable, script, folder, mount, str(delay_ms)]) as process,
    ):
        try:
            while not os.path.ismount(mount):
                if process.poll() is not None:
                    raise SystemExit("the folder cannot be mounted; this needs FUSE 3")
                time.sleep(0.05)
            yield Path(mount)
        finally:
            subprocess.run(["fusermount3", "-uz", mount], check=False)


def race(
    args: argparse.Namespace, root: Path, prepare: Callable[[Path], None]
) -> dict[str, tuple[float, float]]:
    """The times of TensorStore and of hyperslab. `prepare` is given the array before each read."""
    times = {}
    with served(args.hyperslab, root, "--cache-size", "0") as client:
        for work in (work for work in LOCAL if re.search(args.only, work.name)):
            if not (theirs := contenders.tensorstore_library(str(root))(work)):
                continue
            ours, rng = contenders.hyperslab(client.port)(work), Random(f"{args.seed} {work.name}")
            first = work.draw(rng)
            assert ours and np.array_equal(as_bytes(theirs(first)), ours(first)), work.name
            turns: list[list[float]] = [[], []]
            for selection in (work.draw(rng) for _ in range(READS)):
                for read, taken in zip((theirs, ours), turns, strict=True):
                    prepare(root / work.array)
                    taken.append(milliseconds(partial(read, selection)))
            times[work.name] = median(turns[0]), median(turns[1])
    return times


def main() -> None:
    args = arguments(__doc__)
    os.sync()
    cold = race(args, args.data, evict)
    with slow_mount(args.data, delay_ms=2) as mount:
        slow = race(args, mount, lambda _: None)
    print_leads({"Cold": cold, "2 ms": slow})


if __name__ == "__main__":
    main()
