"""Write the fuzzers' seeds to fuzz/corpus. Usage: seeds.py CORPUS, a folder from make.py."""

import io
import itertools
import json
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr
import zstandard
from zarr import codecs

ROOT = Path(__file__).parent.parent
SEPARATOR = b"\n--file--\n"
LARGEST = 64 * 1024
DOCUMENTS = {"zarr.json", ".zarray", ".zattrs", ".zgroup", "attributes.json"}
SELECTIONS = ["5", "-1,10:20:3", "::-1,...", "[3,1,3],[]", "time=0:31,é=5", "...,:,0"]
TARGETS = {
    "metadata": ["zarr3", "zarr2", "rectilinear", "types", "quirks", "references"],
    "shards": ["sharding", "edges"],
    "n5": ["n5"],
    "asdf": ["asdf"],
    "sparse": ["sparse"],
    "hdf5": ["hdf5", "netcdf"],
}


def entry(file: Path, root: Path) -> bytes:
    return f"{file.relative_to(root)}\n".encode() + file.read_bytes() + SEPARATOR


def pack(node: Path, largest: int = LARGEST) -> bytes:
    """The files of a node, metadata first, as far as they fit."""
    root = node if node.is_dir() else node.parent
    files = [file for file in node.rglob("*") if file.is_file()] if node.is_dir() else [node]
    packed = b""
    for file in sorted(files, key=lambda file: (file.name not in DOCUMENTS, file)):
        if len(packed) + len(more := entry(file, root)) <= largest:
            packed += more
    return packed


def from_corpus(corpus: Path, groups: list[str]) -> Iterator[bytes]:
    for case in json.loads((corpus / "cases.json").read_text()):
        if case["group"] in groups:
            path = corpus / "data" / case["path"]
            yield pack(next(node for node in (path, *path.parents) if node.exists()))


def written(shape: tuple[int, ...], **options: Any) -> bytes:
    values = (np.arange(np.prod(shape), dtype="int32") // 999 % 7).reshape(shape)
    with tempfile.TemporaryDirectory() as folder:
        zarr.create_array(folder, data=values, **options)
        return pack(Path(folder), 4 * LARGEST)


def unchecked_shards() -> Iterator[bytes]:
    """A checksum would hide every mutated index from its parser."""
    for location in ("start", "end"):
        shard = codecs.ShardingCodec(
            chunk_shape=(20, 20),
            codecs=[codecs.BytesCodec(), codecs.ZstdCodec()],
            index_codecs=[codecs.BytesCodec()],
            index_location=location,
        )
        yield written((70, 70), chunks=(60, 80), serializer=shard, compressors=None)


def chunks_of_many_blocks() -> Iterator[bytes]:
    """Only these can be decoded in part."""
    blosc = itertools.product(("lz4", "zstd", "blosclz"), ("noshuffle", "shuffle", "bitshuffle"))
    compressors = [
        codecs.BloscCodec(cname=cast(Any, c), shuffle=cast(Any, s), blocksize=4096)
        for c, s in blosc
    ]
    for compressor in [*compressors, codecs.ZstdCodec(), codecs.ZstdCodec(checksum=True)]:
        yield written((300, 380), chunks=(300, 400), compressors=compressor)


def small_files(group: str) -> Iterator[bytes]:
    """Each fixture of `cargo test`, beside the file that references point into."""
    folder = Path(__file__).parents[1] / "tests/fixtures/small" / group
    targets = b"".join(map(pack, folder.glob("*.bin")))
    for node in folder.iterdir():
        files = [node] if node.is_file() else sorted(filter(Path.is_file, node.rglob("*")))
        yield b"".join(entry(file, folder) for file in files) + targets


def small_hdf5() -> Iterator[bytes]:
    """Most files of the corpus are too large. These two have most structures."""
    packed = zstandard.decompress((ROOT / "tests/fixtures/hdf5.tar.zst").read_bytes())
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar, tempfile.TemporaryDirectory() as folder:
        tar.extractall(folder, filter="data")
        yield from (pack(file) for file in Path(folder).iterdir())


def main() -> None:
    seeds = {name: list(from_corpus(Path(sys.argv[1]), groups)) for name, groups in TARGETS.items()}
    seeds["shards"] += unchecked_shards()
    seeds["tiff"] = [pack(file) for file in (ROOT / "tests/fixtures/tiff").iterdir()]
    seeds["hdf5"] += small_hdf5()
    seeds["partial"] = list(chunks_of_many_blocks())
    for group in ("netcdf3", "fits", "archives"):
        seeds[group] = list(small_files(group))
    seeds["selection"] = [text.encode() for text in SELECTIONS]
    for name, inputs in seeds.items():
        folder = Path(__file__).parent / "corpus" / name
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(sorted(set(inputs) - {b""})):
            (folder / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main()
