"""Times rows in turn with their peers, on a local folder and on a store 20 ms away."""

import argparse
import re
import subprocess
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from client import Client, milliseconds, print_leads, served
from servers import slow_store


@dataclass
class Row:
    name: str
    peer_name: str
    # A route and a path, or a function where another program is the client.
    ours: str | Callable[[], object]
    peer: Callable[[], object]
    body: str | None = None


# The rows for the data below a root, which is a folder or a URL, and which the client's server has.
Rows = Callable[[str, Client], Iterator[Row]]


def command(*words: str, output: Path | None = None) -> Callable[[], object]:
    """Runs a program. Its `output` is removed first, so that every run writes a new file."""

    def run() -> None:
        if output:
            output.unlink(missing_ok=True)
        subprocess.run(words, check=True, capture_output=True)

    return run


def in_turns(client: Client, row: Row) -> tuple[float, float]:
    """The median times of the peer and of hyperslab. Where both give an array, they must agree."""
    ours = partial(client.read, row.ours, row.body) if isinstance(row.ours, str) else row.ours
    got, expected = ours(), row.peer()
    if isinstance(expected, np.ndarray) and isinstance(got, np.ndarray):
        if isinstance(row.ours, str):
            got = got.view(expected.dtype.newbyteorder("<"))
        np.testing.assert_allclose(got.ravel(), expected.ravel(), rtol=1e-12, err_msg=row.name)
    once = milliseconds(row.peer)
    repeats, turns = 1 if once > 40 else 5, 1 if once > 1000 else 5
    rounds = [(milliseconds(row.peer, repeats), milliseconds(ours, repeats)) for _ in range(turns)]
    return median(pair[0] for pair in rounds), median(pair[1] for pair in rounds)


def report(args: argparse.Namespace, data: Path, rows: Rows) -> None:
    def measure(root: str) -> dict[str, tuple[float, float]]:
        with served(args.hyperslab, root, "--cache-size", "0") as client:
            chosen = (row for row in rows(root, client) if re.search(args.only, row.name))
            return {f"{row.name} | {row.peer_name}": in_turns(client, row) for row in chosen}

    warnings.simplefilter("ignore")
    with slow_store(data, delay_ms=20) as url:
        print_leads({"Local": measure(str(data)), "Remote": measure(url)})
