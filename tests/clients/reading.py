"""Reads of the source `data`, for the checks of file formats."""

import io

import numpy as np
import requests


def read(url: str, path: str, **query: str) -> np.ndarray:
    reply = requests.get(f"{url}/v1/slice/data/{path}", {"format": "npy", **query})
    assert reply.status_code == 200, reply.text
    return np.load(io.BytesIO(reply.content))


def node(url: str, path: str) -> dict:
    reply = requests.get(f"{url}/v1/nodes/data/{path}")
    assert reply.status_code == 200, reply.text
    return reply.json()


def children(url: str, path: str) -> set[str]:
    return {child["name"] for child in node(url, path)["children"]}


def assert_refused(url: str, path: str, status: int, words: str) -> None:
    reply = requests.get(f"{url}/v1/slice/data/{path}", {"format": "npy"})
    assert reply.status_code == status, reply.text[:300]
    assert words in reply.json()["detail"]


def assert_reads(url: str, path: str, want: np.ndarray, **query: str) -> None:
    """A part of the array, and then all of it."""
    part = tuple(slice(n // 3, None, 2) for n in want.shape)
    if part:
        sel = ",".join(f"{axis.start}::2" for axis in part)
        np.testing.assert_array_equal(read(url, path, sel=sel, **query), want[part])
    got = read(url, path, **query)
    assert (got.shape, got.dtype) == (want.shape, want.dtype.newbyteorder("<"))
    np.testing.assert_array_equal(got, want)
