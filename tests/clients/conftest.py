"""Checks with real clients. HYPERSLAB_BINARY names the binary; `.ci/run` runs them all."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def binary() -> str:
    return str(Path(os.environ["HYPERSLAB_BINARY"]).resolve(strict=True))


@pytest.fixture(scope="session")
def corpus() -> Path:
    """A folder that tests/conformance/corpus/make.py wrote."""
    return Path(os.environ["HYPERSLAB_CORPUS"]).resolve(strict=True)


@pytest.fixture(scope="module")
def serve(binary: str) -> Iterator[Callable[..., str]]:
    """Start `hyperslab serve ARGUMENTS`, with only the variables in `env`, and give its URL."""
    running: list[subprocess.Popen[str]] = []

    def start(*arguments: object, env: dict[str, str] | None = None) -> str:
        command = [binary, "serve", "--listen", "127.0.0.1:0", "--log", "warn"]
        command += map(str, arguments)
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env or {})
        running.append(server)
        assert server.stdout
        line = server.stdout.readline()
        assert line.startswith("Serving on "), "the server did not start"
        # The search for an example reads the sources, and would meet a test's writes half done.
        server.stdout.readline()
        return line.split()[-1]

    yield start
    for server in running:
        server.kill()
        server.communicate()
