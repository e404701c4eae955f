"""The cache on disk: a series at a new place through 365 daily files, after a restart."""

import tempfile
import time
from random import Random
from statistics import median

import numpy as np

from client import Client, arguments, milliseconds, served
from files import by_netcdf

SERIES = 5


def main() -> None:
    args = arguments(__doc__)
    folder, rng = args.data / "files/daily", Random(args.seed)
    days = [by_netcdf(file) for file in sorted(folder.glob("*.nc"))]

    def series(client: Client) -> tuple[float, float]:
        """The milliseconds of hyperslab and of netCDF4, at a random place."""
        y, x = rng.randrange(360), rng.randrange(720)
        got: list[np.ndarray] = []
        expected: list[float] = []
        ours = milliseconds(lambda: got.append(client.read(f"slice/tas?sel=:,{y},{x}&format=raw")))
        theirs = milliseconds(lambda: expected.extend(day[0, y, x] for day in days))
        if not np.array_equal(got[0].view("f4"), expected):
            raise SystemExit("hyperslab gave a wrong answer")
        return ours, theirs

    for name, memory in [("defaults", []), ("--cache-size 0", ["--cache-size", "0"])]:
        with tempfile.TemporaryDirectory() as cache:
            serve = (args.hyperslab, folder / "*.nc", "--cache-dir", cache, *memory)
            with served(*serve) as client:
                filling = [series(client)[0] for _ in range(3)]
            with served(*serve) as client:
                # `serve` opens the members as it starts.
                time.sleep(0.5)
                ours, theirs = zip(*(series(client) for _ in range(SERIES)), strict=True)
        peer = median(theirs)
        print(
            f"{name}, ms: netCDF4 {peer:.0f}; filling the cache {filling[0]:.0f}; after a restart "
            f"{ours[0]:.1f} ({peer / ours[0]:.0f}x), then {median(ours[1:]):.1f} "
            f"({peer / median(ours[1:]):.0f}x)"
        )


if __name__ == "__main__":
    main()
