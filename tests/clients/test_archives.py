"""NumPy's files, zipped Zarr and references in Parquet, as their own writers leave them."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import zarr
from kerchunk.df import refs_to_dataframe
from reading import assert_reads, assert_refused, children, read

RNG = np.random.default_rng(3)
ARRAYS = {
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "i2"),
    "flags": RNG.random((4, 5)) > 0.5,
    "text": np.array(["é", "山川"], ">U3"),
    "dates": np.arange(5).astype("M8[D]"),
    "fortran": np.asfortranarray(RNG.random((3, 4, 5)).astype(">c8")),
    "records": np.array(
        [(1, [2, 3], (4,))], [("山", "<i2"), ("b", ">f4", 2), ("c", [("d", "u1")])]
    ),
    "wide": np.zeros(2, [(f"field{n}", "u1") for n in range(200)]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("archives")


@pytest.fixture(scope="module")
def url(serve, folder):
    return serve(f"data={folder}")


@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_numpy(url, folder):
    np.savez(folder / "stored.npz", **ARRAYS, objects=np.array([{}]))
    np.savez_compressed(folder / "deflated.npz", **ARRAYS, **{"a/b": ARRAYS["flags"]})
    for name, values in ARRAYS.items():
        np.save(folder / f"{name}.npy", values)
        for path in (f"{name}.npy", f"stored.npz/{name}", f"deflated.npz/{name}"):
            assert_reads(url, path, values)
    assert children(url, "deflated.npz") == {*ARRAYS, "a"}
    assert_reads(url, "deflated.npz/a/b", ARRAYS["flags"])
    assert_refused(url, "stored.npz/objects", 501, "pickled")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(4_500_001,), (3, 1100, 1500)])
def test_large_members(url, folder, shape, order):
    name = f"large_{len(shape)}{order}.npz"
    values = np.asarray(np.arange(np.prod(shape), dtype="i4").reshape(shape) // 997, order=order)
    values[-1:] = 0
    for save in (np.savez, np.savez_compressed):
        save(folder / f"{save.__name__}_{name}", v=values)
        assert_reads(url, f"{save.__name__}_{name}/v", values)
    content = bytearray((folder / f"savez_compressed_{name}").read_bytes())
    content[len(content) // 2] ^= 1
    (folder / name).write_bytes(content)
    assert_refused(url, f"{name}/v", 502, name)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("version", [2, 3])
def test_zip_store(url, folder, monkeypatch, version, method):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    name, values = f"{version}_{method}.zarr.zip", RNG.random((700, 600))
    values[500:] = 0
    with zarr.storage.ZipStore(folder / name, mode="w", compression=method) as store:
        root = zarr.create_group(store, zarr_format=version)
        shards = (500, 500) if version == 3 else None
        array = root.create_array("g/v", data=values, chunks=(100, 100), shards=shards)
        array.attrs["rewritten"] = True
    assert children(url, name) == {"g"}
    assert_reads(url, f"{name}/g/v", values, decode="false")


def references(folder, rows):
    """Documents and chunks of an array with a chunk for each row, of which some are absent."""
    values = np.arange(1, 4 * rows + 1, dtype="<i4").reshape(rows, 4)
    (folder / f"{rows}.bin").write_bytes(values.tobytes())
    array = {"zarr_format": 2, "shape": [rows, 4], "chunks": [1, 4], "dtype": "<i4", "order": "C"}
    array |= {"compressor": None, "filters": None, "fill_value": 0}
    refs = {".zgroup": b'{"zarr_format": 2}', "v/.zarray": json.dumps(array).encode()}
    values[rows // 4 : rows // 2] = 0
    for n in np.flatnonzero(values[:, 0]):
        refs[f"v/{n}.0"] = [f"{rows}.bin", 16 * int(n), 16] if n % 7 else values[n].tobytes()
    return refs, values


@pytest.mark.parametrize("record_size", [10, 10_000])
def test_kerchunk_parquet(url, folder, record_size):
    refs, values = references(folder, 500)
    refs_to_dataframe({"refs": refs}, str(folder / f"refs{record_size}"), record_size=record_size)
    assert children(url, f"refs{record_size}") == {"v"}
    assert_reads(url, f"refs{record_size}/v", values, decode="false")


def test_a_changed_partition_shows(serve, folder):
    refs, values = references(folder, 40)
    refs_to_dataframe({"refs": refs}, str(folder / "live.parq"), record_size=10)
    url = serve(f"data={folder}", "--max-age", "0s")
    assert_reads(url, "live.parq/v", values, decode="false")
    partitions = folder / "live.parq/v"
    (partitions / "refs.1.parq").write_bytes((partitions / "refs.0.parq").read_bytes())
    np.testing.assert_array_equal(read(url, "live.parq/v", sel="10:20"), values[:10])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zstd", "row_group_size": 700, "data_page_size": 500},
        {"compression": "gzip", "use_dictionary": False, "write_page_checksum": True},
        {"data_page_version": "2.0", "dictionary_pagesize_limit": 900},
        {"engine": "fastparquet"},
    ],
    ids=lambda options: "-".join(options),
)
def test_preffs(url, folder, options):
    refs, values = references(folder, 3000)
    rows = []
    for key, value in refs.items():
        if isinstance(value, bytes):
            rows.append({"key": key, "raw": value})
        else:
            parts = ((value[1], 5), (value[1] + 5, 11))
            rows += [{"key": key, "path": value[0], "offset": a, "size": b} for a, b in parts]
    name = f"t{'-'.join(options)}.preffs"
    pd.DataFrame(rows).set_index("key").to_parquet(folder / name, **options)
    assert_reads(url, f"{name}/v", values, decode="false")
