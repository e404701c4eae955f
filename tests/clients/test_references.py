"""What the Kerchunk and Icechunk libraries write, beyond the corpus."""

import io
import json
import os
import time
from datetime import UTC, datetime

import fsspec
import h5py
import icechunk
import numpy as np
import pytest
import requests
import zarr
from kerchunk.combine import MultiZarrToZarr
from kerchunk.hdf import SingleHdf5ToZarr

icechunk.set_logs_filter("error")


def get(url, path):
    return requests.get(f"{url}/v1/slice/data/{path}?format=npy&decode=false", timeout=30)


def read(url, path):
    answer = get(url, path)
    assert answer.status_code == 200, answer.text
    return np.load(io.BytesIO(answer.content))


def test_generated_references_are_those_of_fsspec(serve, tmp_path):
    rng = np.random.default_rng(1)
    for day in range(3):
        (tmp_path / f"day{day + 1:03d}.bin").write_bytes(rng.bytes(100))
    array = {"zarr_format": 2, "shape": [3, 20], "chunks": [1, 4], "dtype": "|u1", "order": "C"}
    document = {
        "version": 1,
        "templates": {"root": str(tmp_path), "name": "day{{ '%03d' % n }}.bin"},
        "refs": {"a/.zarray": array | {"fill_value": 0, "compressor": None, "filters": None}},
        "gen": [
            {
                "key": "a/{{day}}.{{i // 2}}",
                "url": "{{root}}/{{name(n=day + 1)}}",
                "offset": "{{(i + 1) * 7 - day % 2}}",
                "length": "4",
                "dimensions": {"day": [2, 0, 1], "i": {"stop": 9, "step": 2}},
            }
        ],
    }
    (tmp_path / "refs.json").write_text(json.dumps(document))
    fs = fsspec.filesystem("reference", fo=document, simple_templates=False, remote_protocol="file")
    expected = b"".join(fs.cat_file(f"a/{day}.{i}") for day in range(3) for i in range(5))
    assert read(serve(f"data={tmp_path}"), "refs.json/a").tobytes() == expected


def test_files_combined_along_time(serve, tmp_path):
    values = np.random.default_rng(2).random((6, 50, 40)).astype("f4")
    scans = []
    for part in range(3):
        path = tmp_path / f"part {part}.h5"
        with h5py.File(path, "w") as file:
            file["time"] = np.arange(2) + 2 * part
            file["time"].make_scale("time")
            data = values[2 * part : 2 * part + 2]
            options = {"compression": "gzip", "shuffle": True}
            field = file.create_dataset("field", data=data, chunks=(1, 32, 32), **options)
            field.dims[0].attach_scale(file["time"])
        scans.append(SingleHdf5ToZarr(str(path)).translate())
    MultiZarrToZarr(scans, concat_dims=["time"]).translate(str(tmp_path / "all.json"))
    url = serve(f"data={tmp_path / 'all.json'}")
    np.testing.assert_array_equal(read(url, "field"), values)
    np.testing.assert_array_equal(read(url, "time"), np.arange(6))


@pytest.mark.parametrize("version", [1, 2])
def test_revisions_of_sharded_arrays_in_split_manifests(serve, tmp_path, version):
    every_axis = {icechunk.ManifestSplitDimCondition.Any(): 2}
    splitting = icechunk.ManifestSplittingConfig.from_dict(
        {icechunk.ManifestSplitCondition.AnyArray(): every_axis}
    )
    config = icechunk.RepositoryConfig(manifest=icechunk.ManifestConfig(splitting=splitting))
    storage = icechunk.local_filesystem_storage(str(tmp_path / "repo"))
    repo = icechunk.Repository.create(storage, config, spec_version=version)
    values = np.random.default_rng(3).random((100, 90))

    def commit(branch, data):
        session = repo.writable_session(branch)
        zarr.create_array(
            session.store, name="g/a", data=data, chunks=(5, 10), shards=(20, 20), overwrite=True
        )
        return session.commit("a change")

    first, second = commit("main", values), commit("main", values + 1)
    repo.create_tag("v1", first)
    repo.create_branch("draft", second)
    commit("draft", values + 2)
    for setting, added in [("tag = 'v1'", 0), (f"snapshot = '{second}'", 1), ("branch='draft'", 2)]:
        (tmp_path / "config.toml").write_text(f"[sources.data]\nlocation = 'repo'\n{setting}")
        url = serve("--config", tmp_path / "config.toml")
        np.testing.assert_array_equal(read(url, "g/a"), values + added)

    url = serve(f"data={tmp_path}", "--max-age", "100ms")
    np.testing.assert_array_equal(read(url, "repo/g/a"), values + 1)
    commit("main", values[:50])
    time.sleep(0.2)
    np.testing.assert_array_equal(read(url, "repo/g/a"), values[:50])


def test_virtual_chunks_until_their_file_changes(serve, tmp_path):
    # Enough chunks that Icechunk compresses their locations.
    values, file = np.arange(4000, dtype="<i4"), tmp_path / "files/raw data.bin"
    file.parent.mkdir()
    file.write_bytes(b"head" + values.tobytes())
    prefix = f"{file.parent.as_uri()}/"
    config = icechunk.RepositoryConfig.default()
    store = icechunk.local_filesystem_store(str(file.parent))
    config.set_virtual_chunk_container(icechunk.VirtualChunkContainer(prefix, store, name="raw"))
    storage = icechunk.local_filesystem_storage(str(tmp_path / "repo"))
    repo = icechunk.Repository.create(storage, config)
    session = repo.writable_session("main")
    stat = file.stat()
    kinds = {
        "plain": (file.as_uri(), None),
        "named": ("vcc://raw/raw%20data.bin", None),
        "dated": (file.as_uri(), datetime.fromtimestamp(stat.st_mtime + 1, UTC)),
        "tagged": (file.as_uri(), f"{stat.st_ino:x}-{stat.st_mtime_ns // 1000:x}-{stat.st_size:x}"),
    }
    for name, (location, checksum) in kinds.items():
        zarr.create_array(
            session.store, name=name, shape=(4000,), chunks=(2,), dtype="<i4", compressors=None
        )
        chunks = [
            icechunk.VirtualChunkSpec([n], location, 4 + 8 * n, 8, *checksums(checksum))
            for n in range(2000)
        ]
        session.store.set_virtual_refs(name, chunks, validate_containers=False)
    session.commit("virtual chunks")

    assert get(serve(f"data={tmp_path / 'repo'}"), "plain").status_code == 403
    url = serve(f"data={tmp_path / 'repo'}", "--allow", file.parent, "--max-age", "100ms")
    for name in kinds:
        np.testing.assert_array_equal(read(url, name), values)
    os.utime(file, (stat.st_mtime + 60, stat.st_mtime + 60))
    time.sleep(0.2)
    assert [get(url, name).status_code for name in kinds] == [200, 200, 502, 502]


def checksums(checksum):
    """The ETag and the time of a `VirtualChunkSpec`."""
    return (checksum, None) if isinstance(checksum, str) else (None, checksum)
