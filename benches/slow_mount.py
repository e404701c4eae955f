"""A folder mounted so that each read of a file waits: python slow_mount.py DIR MOUNT DELAY_MS."""

import os
import sys
import time
from typing import Any

import mfusepy


class Slow(mfusepy.Operations):
    use_ns = True

    def __init__(self, root: str, delay: float) -> None:
        self.root, self.delay = root, delay

    def getattr(self, path: str, _: int | None = None) -> dict[str, Any]:
        found = os.stat(self.root + path)
        return {name: getattr(found, name) for name in ("st_mode", "st_size", "st_nlink")}

    def open(self, path: str, _: int) -> int:
        return os.open(self.root + path, os.O_RDONLY)

    def read(self, _: str, size: int, offset: int, file: int) -> bytes:
        time.sleep(self.delay)
        return os.pread(file, size, offset)

    def release(self, _: str, file: int) -> int:
        os.close(file)
        return 0


if __name__ == "__main__":
    slow = Slow(sys.argv[1], float(sys.argv[3]) / 1000)
    # `direct_io` keeps the kernel from caching what was read.
    options = {"ro": True, "direct_io": True, "max_threads": 64, "max_idle_threads": 64}
    mfusepy.FUSE(slow, sys.argv[2], foreground=True, **options)
