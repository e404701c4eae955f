"""Files from asdf, zarr-python and TensorStore that the conformance corpus lacks."""

import io
import json

import asdf
import ml_dtypes
import numcodecs
import numpy as np
import pytest
import requests
import tensorstore
import zarr
import zfpy
from asdf.tagged import TaggedDict

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(7)
FLOATS = RNG.normal(5, 3, (23, 17))
INTEGERS = RNG.integers(0, 100, (23, 17))
BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
NESTED = np.dtype([("id", ">u2"), ("at", [("x", "<f4"), ("y", ">f8")]), ("name", "S3")])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.fixture(scope="module")
def get(serve, root):
    url = serve(f"data={root}")

    def answer(path, route="slice", **parameters):
        response = requests.get(f"{url}/v1/{route}/data/{path}", parameters, timeout=60)
        assert response.status_code == 200, response.text
        return response

    return answer


@pytest.fixture(scope="module")
def read(get):
    def array(path, decode="false", **parameters):
        return np.load(io.BytesIO(get(path, format="npy", decode=decode, **parameters).content))

    return array


@pytest.fixture
def name(request):
    return "".join(c if c.isalnum() else "_" for c in request.node.name)


def assert_same(got, expected):
    expected = np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype.newbyteorder("<"))
    assert got.tobytes() == expected.astype(got.dtype).tobytes()


def codec(name, **configuration):
    return {"name": name, "configuration": configuration}


def nested_records(count=9):
    table = np.zeros(count, NESTED)
    table["id"], table["name"] = np.arange(count) * 300, b"ab"
    table["at"]["x"], table["at"]["y"] = RNG.random(count), RNG.random(count)
    return table


V2 = {
    "fletcher32_odd_length": ("u1", [], numcodecs.Fletcher32()),
    "adler32": ("<i4", [], numcodecs.Adler32()),
    "adler32_at_end": ("<i4", [], numcodecs.Adler32(location="end")),
    "crc32": (">i2", [numcodecs.CRC32()], numcodecs.Zlib()),
    "crc32c": ("<i2", [], numcodecs.CRC32C()),
    "packbits": ("?", [numcodecs.PackBits()], numcodecs.Zstd()),
    "quantize": ("<f8", [numcodecs.Quantize(2, "<f8", "<f4")], None),
    "astype": ("<f8", [numcodecs.AsType(">i2", "<f8")], numcodecs.LZ4()),
    "bitround": ("<f4", [numcodecs.BitRound(5)], numcodecs.Blosc()),
    "bitround_pcodec": ("<f4", [numcodecs.BitRound(5)], numcodecs.PCodec()),
    "zfpy_lossless": ("<i8", [], numcodecs.ZFPY()),
    "zfpy_accuracy": ("<f4", [], numcodecs.ZFPY(tolerance=0.1)),
    "zfpy_rate": ("<f8", [], numcodecs.ZFPY(mode=zfpy.mode_fixed_rate, rate=9)),
    "zfpy_precision": ("<f8", [], numcodecs.ZFPY(mode=zfpy.mode_fixed_precision, precision=9)),
} | {
    f"pcodec_{t}": (t, [], numcodecs.PCodec())
    for t in ["u2", "i2", "u4", "i4", "u8", "f2", "f4", "f8"]
}


def values(dtype):
    kind = np.dtype(dtype).kind
    return {"f": FLOATS, "b": INTEGERS % 2}.get(kind, INTEGERS).astype(dtype)


def assert_reads_as_zarr(read, path, data, **options):
    array = zarr.create_array(path, shape=data.shape, dtype=data.dtype, **options)
    array[...] = data
    assert_same(read(path.name), zarr.open_array(path)[...])


@pytest.mark.parametrize("case", V2)
def test_zarr2_codecs(root, read, name, case):
    dtype, filters, compressor = V2[case]
    options = {"filters": filters, "compressors": compressor, "chunks": (9, 7)}
    assert_reads_as_zarr(read, root / name, values(dtype), zarr_format=2, **options)


def cast(data_type, **rest):
    return codec("cast_value", data_type=data_type, **rest)


SCALE = codec("scale_offset", scale=7.3, offset=-5.1)
V3 = {
    "scale_float16": ("f2", [SCALE], BYTES, []),
    "scale_float32": ("f4", [SCALE], codec("bytes", endian="big"), []),
    "scale_int64": ("i8", [codec("scale_offset", scale=-3, offset=2**60 + 1)], BYTES, []),
    "scale_cast": ("f4", [SCALE, cast("int16", rounding="towards-zero")], BYTES, []),
    "cast_clamped": ("f8", [cast("uint8", out_of_range="clamp")], BYTES, []),
    "cast_to_float": ("i4", [cast("float32")], BYTES, []),
    "cast_narrower": ("f8", [cast("float16")], BYTES, []),
    "cast_pcodec": ("f8", [SCALE, cast("int32")], codec("numcodecs.pcodec"), []),
    "zfpy": ("f4", [], codec("numcodecs.zfpy", tolerance=0.01), [codec("crc32c")]),
    "quantize": ("f4", [codec("numcodecs.quantize", digits=1, dtype="<f4")], BYTES, []),
    "astype": (
        "f8",
        [codec("numcodecs.astype", encode_dtype="<f4", decode_dtype="<f8")],
        BYTES,
        [],
    ),
    "packbits": ("?", [codec("numcodecs.packbits")], BYTES, []),
    "checksums": ("i2", [], BYTES, [codec(f"numcodecs.{n}") for n in ("adler32", "crc32")]),
}


@pytest.mark.parametrize("shards", [None, (18, 14)])
@pytest.mark.parametrize("case", V3)
def test_zarr3_codecs(root, read, name, case, shards):
    dtype, filters, serializer, compressors = V3[case]
    options = {"filters": filters, "serializer": serializer, "compressors": compressors}
    assert_reads_as_zarr(read, root / name, values(dtype), chunks=(9, 7), shards=shards, **options)


ZFP = {
    "reversible": {},
    "fixed_accuracy": {"tolerance": 0.05},
    "fixed_precision": {"precision": 11},
    "fixed_rate": {"rate": 10.5},
}


@pytest.mark.parametrize("shape", [(50,), (9, 7), (5, 6, 7), (3, 4, 5, 6)])
@pytest.mark.parametrize("mode", ZFP)
def test_zfp_without_a_header(root, read, name, mode, shape):
    data = RNG.normal(5, 3, shape).astype("f4")
    zarr.create_array(root / name, data=data, chunks=shape, compressors=None)
    document = root / name / "zarr.json"
    metadata = json.loads(document.read_text())
    metadata["codecs"] = [codec("zfp", mode=mode, **ZFP[mode])]
    document.write_text(json.dumps(metadata))
    bare = zfpy.compress_numpy(data, write_header=False, **ZFP[mode])
    root.joinpath(name, "c", *"0" * len(shape)).write_bytes(bare)
    assert_same(read(name), zfpy.decompress_numpy(zfpy.compress_numpy(data, **ZFP[mode])))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_variable_length_bytes(root, get, name, zarr_format):
    items = [b"", b"\xff\x00", b"abc"]
    options = {"dtype": zarr.dtype.VariableLengthBytes(), "zarr_format": zarr_format}
    zarr.create_array(root / name, shape=(3,), chunks=(2,), **options)[:] = np.array(items, object)
    assert [item.encode("latin1") for item in get(name).json()["data"]] == items


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_nested_records(root, read, name, zarr_format):
    table = nested_records()
    table = table if zarr_format == 2 else table.astype(NESTED.newbyteorder("<"))
    zarr.create_array(root / name, data=table, chunks=(4,), zarr_format=zarr_format)
    assert_same(read(name), table)


@pytest.mark.parametrize("driver", ["zarr", "zarr3"])
def test_bfloat16(root, read, name, driver):
    data = FLOATS.astype(ml_dtypes.bfloat16)
    spec = {"driver": driver, "kvstore": f"file://{root / name}"}
    tensorstore.open(spec, create=True, dtype="bfloat16", shape=data.shape).result()[...] = data
    assert_same(read(name, dtype="float32"), data.astype("f4"))


def test_n5_axes_and_large_raw_blocks(root, get, read, name):
    data = RNG.integers(0, 2**16, (90, 70, 50), dtype="u2")
    metadata = {"blockSize": [40, 48, 64], "compression": {"type": "raw"}, "axes": list("xyz")}
    spec = {"driver": "n5", "kvstore": f"file://{root / name}", "metadata": metadata}
    tensorstore.open(spec, create=True, dtype="uint16", shape=data.T.shape).result().T[...] = data
    assert get(name, "nodes").json()["dims"] == list("zyx")
    assert_same(read(name, sel="z=60:80,x=::-7"), data[60:80, :, ::-7])


ARRAYS = {
    "empty": np.zeros((0, 3), "i2"),
    "half": FLOATS.astype("f2"),
    "complex": np.array([1 + 2j, -1e-30j, complex(np.inf, -0.5), 1e22 - 3e-7j]),
    "flags": INTEGERS % 2 == 0,
    "widest": np.array([2**63 - 1, 0], "u8"),
    "ascii": np.array([b"no", b"", b"1.5", b"true"]),
    "unicode": np.array([["é", "𝔘x"], ["null", ""]], ">U3"),
    "records": np.array([(1, 2.5, b"ab"), (3, -1, b"c")], "<i2,>f4,S2"),
    "record_arrays": np.ones(3, [("v", "<f4", (2, 2)), ("n", "u1")]),
    "broadcast": np.broadcast_to(np.arange(4), (3, 4)),
}


@pytest.mark.parametrize("storage", ["internal", "inline", "external"])
@pytest.mark.parametrize("case", ARRAYS)
def test_asdf_types(root, read, name, case, storage):
    asdf.AsdfFile({"a": ARRAYS[case]}).write_to(root / f"{name}.asdf", all_array_storage=storage)
    assert_same(read(f"{name}.asdf/a"), ARRAYS[case])


@pytest.mark.parametrize("compression", [None, "zlib", "bzp2", "lz4"])
def test_asdf_views_of_a_large_block(root, read, name, compression):
    base = RNG.integers(0, 99, (40, 50, 60)).astype(">i4")
    tree = {"base": base, "turned": base.transpose(2, 0, 1)[::-2, 3:, ::-1], "line": base[7, :, 9]}
    tree |= {"table": nested_records(), "scalar": np.array(2.5)}
    with asdf.config_context() as config:
        config.default_array_save_base = True
        asdf.AsdfFile(tree).write_to(root / f"{name}.asdf", all_array_compression=compression)
    for key, expected in tree.items():
        assert_same(read(f"{name}.asdf/{key}"), expected)
        if expected.ndim:
            assert_same(read(f"{name}.asdf/{key}", sel="[5,1,5]"), expected[[5, 1, 5]])


@pytest.mark.parametrize("storage", ["internal", "inline"])
def test_asdf_masked_arrays(root, read, name, storage):
    masked = np.ma.masked_less(FLOATS, 4)
    asdf.AsdfFile({"a": masked}).write_to(root / f"{name}.asdf", all_array_storage=storage)
    np.testing.assert_array_equal(read(f"{name}.asdf/a", decode="true"), masked.filled(np.nan))


def test_asdf_updated_in_place(root, read, name):
    file = root / f"{name}.asdf"
    asdf.AsdfFile({"gone": FLOATS, "kept": INTEGERS}).write_to(file, pad_blocks=True)
    with asdf.open(file, mode="rw") as opened:
        del opened["gone"]
        opened["added"] = FLOATS.T[::2].copy()
        opened.update()
    assert_same(read(f"{name}.asdf/kept"), INTEGERS)
    assert_same(read(f"{name}.asdf/added"), FLOATS.T[::2])


def test_asdf_attributes_and_quantities(root, get, read, name):
    meta = {"text": ["yes", "1e3", "012", "1:30", "~"], "numbers": [1e-7, 1e22, -3, 2**62, True]}
    flux = TaggedDict({"value": FLOATS, "unit": "Jy"}, "tag:example.org:units/quantity-1.0.0")
    asdf.AsdfFile({"meta": meta, "again": meta, "flux": flux}).write_to(root / f"{name}.asdf")
    attributes = get(f"{name}.asdf", "nodes").json()["attributes"]
    assert attributes["meta"] == attributes["again"] == meta
    assert get(f"{name}.asdf/flux", "nodes").json()["attributes"]["units"] == "Jy"
    assert_same(read(f"{name}.asdf/flux"), FLOATS)
    assert_same(read(f"{name}.asdf/flux/value"), FLOATS)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("top", [1, 3, 2**24])
def test_lz4_frames_from_asdf_are_read_one_by_one(root, read, order, top):
    """From all zeros to noise, so that a frame's start may be any share of its stored bytes."""
    values = np.asarray(RNG.integers(0, top, (1803, 1777)), "f4", order=order)
    name = f"frames_{order}_{top}.asdf"
    asdf.AsdfFile({"data": values}).write_to(root / name, all_array_compression="lz4")
    np.testing.assert_array_equal(
        read(f"{name}/data", sel="585:595,580:600"), values[585:595, 580:600]
    )
    np.testing.assert_array_equal(read(f"{name}/data"), values)
