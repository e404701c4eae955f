"""HDF5 and NetCDF-4 files read as h5py, netCDF4 and xarray read them."""

import io
import shutil
import warnings

import h5netcdf
import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pandas as pd
import pytest
import requests
import xarray as xr
from h5py import h5d, h5p, h5s, h5t
from numpy.lib.recfunctions import repack_fields

RAMP = np.arange(7 * 9, dtype="i4").reshape(7, 9)


class Served:
    """A folder of its own for each test, and the requests that read it."""

    def __init__(self, url, folder):
        self.url, self.folder = url, folder

    def __truediv__(self, name):
        return self.folder / name

    def get(self, route, path, **query):
        return requests.get(f"{self.url}/v1/{route}/data/{self.folder.name}/{path}", query)

    def node(self, path):
        response = self.get("nodes", path)
        assert response.ok, response.text
        return response.json()

    def children(self, path):
        return sorted(child["name"] for child in self.node(path)["children"])

    def read(self, path, **query):
        is_text = self.node(path)["stored_dtype"] == "string"
        form = "json" if is_text else "npy"
        response = self.get("slice", path, format=form, decode="false", **query)
        assert response.ok, response.text
        if is_text:
            return np.array(response.json()["data"], object)
        return np.load(io.BytesIO(response.content))

    def refuses(self, path, status, words):
        response = self.get("slice", path)
        assert (response.status_code, words in response.text) == (status, True), response.text


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory):
    root = tmp_path_factory.mktemp("hdf5")
    return serve(f"data={root}", "--max-age", "0s"), root


@pytest.fixture
def here(server):
    url, root = server
    folder = root / str(len(list(root.iterdir())))
    folder.mkdir()
    return Served(url, folder)


def as_json(value):
    """What h5py or netCDF4 gives, as an attribute is served."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.names and value.ndim == 0:
            return {name: as_json(value[name]) for name in value.dtype.names}
        return [as_json(item) for item in value] if value.ndim else as_json(value.item())
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float) and not np.isfinite(value):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
    return value


def create(root, name, stored, data, properties=None):
    """A dataset of a type that NumPy lacks."""
    h5d.create(root.id, name.encode(), stored, h5s.create_simple(data.shape), properties)
    root[name].id.write(h5s.ALL, h5s.ALL, data)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_attributes(here, libver):
    ragged = np.array([np.arange(2), np.arange(3)], h5py.vlen_dtype("i8"))
    pair = np.dtype([("n", ">i2"), ("name", h5py.string_dtype()), ("at", "f4", (2,))])
    values = {
        "text": "aß→😀",
        "empty": "",
        "texts": ["a", "", "bc"],
        "fixed": np.bytes_("abc"),
        "one": np.array([1]),
        "none": np.zeros(0),
        "grid": RAMP.astype(">u2"),
        "largest": np.uint64(2**64 - 1),
        "narrow": np.float32(0.01),
        "special": np.array([np.nan, np.inf, -np.inf], "f2"),
        "flags": np.array([True, False]),
        "records": np.array([(1, "x", (2, 3))], pair),
        "ragged": ragged,
    }
    if libver == "latest":
        values |= {"huge": np.arange(30_000.0)} | {f"many {n}": n for n in range(2000)}
    with h5py.File(here / "a.h5", "w", libver=libver) as root:
        root["v"] = RAMP
        for owner in (root, root["v"]):
            owner.attrs.update(values)
            owner.attrs["unread"] = root["v"].regionref[1:3]
            owner.attrs["wide"] = np.longdouble(1)
    with h5py.File(here / "a.h5") as root:
        expected = {name: as_json(root.attrs[name]) for name in values}
    assert here.node("a.h5")["attributes"] == here.node("a.h5/v")["attributes"] == expected


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("chunks", [None, (4,)])
def test_compounds(here, libver, chunks):
    inner = np.dtype([("c", "u1"), ("z", ">c8")], align=True)
    fields = [("a", "?"), ("b", ">f8", (2, 3)), ("inner", inner, (2,)), ("s", "S3")]
    types = {
        "packed": np.dtype([("a", ">i2"), ("b", "<f4")]),
        "padded": np.dtype(fields, align=True),
        "reordered": np.dtype({"names": ["a", "b"], "formats": ["u2", "u4"], "offsets": [4, 0]}),
    }
    with h5py.File(here / "a.h5", "w", libver=libver) as root:
        for name, dtype in types.items():
            rows = np.zeros(30_000 if chunks is None else 10, dtype)
            rows["a"], rows["b"].T[...] = np.arange(len(rows)) % 2, np.arange(len(rows))
            if name == "padded":
                rows["inner"]["z"], rows["s"] = 1 + 2j, "ab"
            root.create_dataset(name, data=rows, chunks=chunks)
        root.create_dataset("arrays", (5,), ("i4", (7, 9)), chunks=chunks)[1] = RAMP
    with h5py.File(here / "a.h5") as root:
        for name in types:
            got, want = here.read(f"a.h5/{name}"), repack_fields(root[name][...], recurse=True)
            assert got.dtype.names == want.dtype.names
            assert as_json(got[-7:]) == as_json(want[-7:])
            np.testing.assert_array_equal(got["b"], want["b"])
        np.testing.assert_array_equal(here.read("a.h5/arrays"), root["arrays"][...])


def test_numbers_and_strings_that_need_converting(here):
    narrow, odd = h5t.STD_I32BE.copy(), h5t.IEEE_F32BE.copy()
    narrow.set_precision(13)
    narrow.set_offset(5)
    odd.set_fields(26, 20, 6, 7, 13)
    odd.set_offset(7)
    odd.set_precision(20)
    odd.set_size(4)
    odd.set_ebias(31)
    nbit = h5p.create(h5p.DATASET_CREATE)
    nbit.set_chunk((4, 4))
    nbit.set_filter(h5py.h5z.FILTER_NBIT)
    with h5py.File(here / "a.h5", "w") as root:
        create(root, "narrow", narrow, RAMP - 30)
        create(root, "nbit", narrow, RAMP - 30, nbit)
        create(root, "odd", odd, (RAMP - 30) / 7, nbit)
        root.create_dataset("decimal", data=RAMP / 7, chunks=(4, 4), scaleoffset=3)
        for name, padding in {"spaces": h5t.STR_SPACEPAD, "ended": h5t.STR_NULLTERM}.items():
            text = h5t.C_S1.copy()
            text.set_size(4)
            text.set_strpad(padding)
            stored = h5d.create(root.id, name.encode(), text, h5s.create_simple((2,)))
            stored.write(h5s.ALL, h5s.ALL, np.array([b"a b ", b"c\0de"]), text)
        root.create_dataset("long", data=[str(n) for n in range(40_000)])
        root.create_dataset("filled", (5,), h5py.string_dtype(), chunks=(2,), fillvalue="é")[0] = (
            "a"
        )
    # The library needs to write in order to read a fill value of variable length.
    shutil.copy(here / "a.h5", here / "copy.h5")
    with h5py.File(here / "copy.h5", "r+") as root:
        for name, dataset in root.items():
            want = dataset.asstr()[...] if dataset.dtype == object else dataset[...]
            np.testing.assert_array_equal(here.read(f"a.h5/{name}"), want, name)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f8", "S3"])
def test_filters_on_lengths_that_fill_no_block(here, dtype):
    filters = [hdf5plugin.Bitshuffle(cname=name) for name in ("none", "lz4", "zstd")]
    filters += [hdf5plugin.Bitshuffle(nelems=16), hdf5plugin.LZ4(), {"compression": "lzf"}]
    data = (np.arange(20_003) // 7 % 100).astype(dtype)
    with h5py.File(here / "a.h5", "w") as root:
        for n, options in enumerate(filters):
            root.create_dataset(str(n), data=data, chunks=(10_013,), **options)
    for n in range(len(filters)):
        np.testing.assert_array_equal(here.read(f"a.h5/{n}"), data)


def test_what_is_not_read_fails_alone(here):
    with h5py.File(here / "a.h5", "w") as root:
        root["good"], root["wide"] = RAMP, np.ones(2, np.longdouble)
        root.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
        root.create_dataset("filtered", data=np.zeros(999), **hdf5plugin.Blosc2())
        root["lost"] = h5py.ExternalLink("lost.h5", "/v")
        root["outside"] = h5py.ExternalLink("../../outside.h5", "/v")
        root["dangling"], root["type"] = h5py.SoftLink("/nothing"), np.dtype("i4")
    here.refuses("a.h5/wide", 501, "wider than float64")
    here.refuses("a.h5/ragged", 501, "sequences")
    here.refuses("a.h5/filtered", 501, "32026")
    here.refuses("a.h5/lost", 502, "lost.h5")
    here.refuses("a.h5/outside", 403, "outside")
    assert here.children("a.h5") == ["filtered", "good", "lost", "outside", "ragged", "wide"]
    np.testing.assert_array_equal(here.read("a.h5/good"), RAMP)


def test_external_raw_files(here):
    raw = RAMP.tobytes()
    (here / "a.raw").write_bytes(b"head" + raw[:101])
    (here / "b.raw").write_bytes(raw[101:])
    with h5py.File(here / "a.h5", "w") as root:
        parts = [("a.raw", 4, 101), ("b.raw", 0, h5py.h5f.UNLIMITED)]
        root.create_dataset("v", RAMP.shape, RAMP.dtype, external=parts)
    np.testing.assert_array_equal(here.read("a.h5/v"), RAMP)


def test_a_file_that_is_being_written_is_right_or_an_error(here):
    with h5py.File(here / "a.h5", "w", libver="latest") as root:
        dataset = root.create_dataset("v", data=RAMP, chunks=(2, 9), maxshape=(None, 9))
        root.flush()
        here.refuses("a.h5/v", 502, "being written")
        root.swmr_mode = True
        for rows in range(8, 30):
            dataset.resize(rows, 0)
            dataset[-1] = rows
            dataset.flush()
            np.testing.assert_array_equal(here.read("a.h5/v"), dataset[...])


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_large_groups_and_indexes(here, libver):
    data = np.arange(150_000, dtype="i4").reshape(-1, 3)
    with h5py.File(here / "a.h5", "w", libver=libver) as root:
        root["v"] = RAMP
        for n in range(20_000):
            root[f"crowd/{'x' * (n % 50)}{n}"] = root["v"]
        for n, most in enumerate([(None, 3), (None, None), (60_000, None), (60_000, 4)]):
            root.create_dataset(str(n), data=data, chunks=(1, 1), maxshape=most)
    for n in range(0, 20_000, 777):
        assert here.node(f"a.h5/crowd/{'x' * (n % 50)}{n}")["shape"] == [7, 9]
    for n in range(4):
        np.testing.assert_array_equal(here.read(f"a.h5/{n}", sel="::7"), data[::7])


def test_scales_and_labels_name_axes(here):
    with h5py.File(here / "a.h5", "w") as root:
        root["g/v"], root["y"], root["aside/x"] = np.ones((2, 3, 4, 5)), [10, 20], [1, 2, 3]
        root["y"].make_scale()
        root["aside/x"].make_scale("across")
        root["g/v"].dims[0].attach_scale(root["y"])
        root["g/v"].dims[1].attach_scale(root["aside/x"])
        root["g/v"].dims[2].label = "band"
    node = here.node("a.h5/g/v")
    assert (node["format"], node["dims"]) == ("hdf5", ["y", "across", "band", None])


def enhanced(path):
    with netCDF4.Dataset(path, "w") as root:
        root.setncatts({"title": "é", "empty": "", "one": [1.5], "few": np.arange(3, dtype="u1")})
        root.setncattr_string("words", ["a", "b"])
        for name, length in {"t": None, "u": None, "x": 3, "len": 4, "pair": 2}.items():
            root.createDimension(name, length)
        root.createVariable("x", "f4", ("x",))[:] = [1, 2, 3]
        root.createVariable("t", "i4", ("t",))[:2] = [5, 6]
        root.createVariable("pair", "i2", ("pair", "x"))[:] = 4
        root.createVariable("len", "i2", ("x",))[:] = 3
        root.createVariable("chars", "S1", ("x", "len"))[:] = np.full((3, 4), b"a")
        root.createVariable("scalar", "f8").setncatts({"units": "m", "range": [0.0, np.inf]})
        root["scalar"][...] = 2
        for dtype in ("i1", "u2", "i4", "i8", "u8", "f4", "f8"):
            options = {"chunksizes": (2, 2), "fill_value": False}
            root.createVariable(f"unfilled_{dtype}", dtype, ("t", "x"), **options)[:3] = 7
        root.createVariable("big", ">f4", ("t",), endian="big")[:1] = 1
        root.createVariable("names", str, ("t",))[0] = "first"
        record = np.dtype([("a", "i1"), ("b", "f8")], align=True)
        root.createVariable("records", root.createCompoundType(record, "record"), ("x",))
        root["records"][:] = np.ones(3, record)
        inner = root.createGroup("a").createGroup("b")
        inner.createDimension("x", 5)
        inner.createVariable("longest", "f4", ("t", "u", "x"), fill_value=-1)[:6, :4] = 1


def by_h5netcdf(path):
    with h5netcdf.File(path, "w") as root:
        root.dimensions = {"t": None, "x": 3}
        root.resize_dimension("t", 2)
        root.create_variable("v", ("t", "x"), "f4", fillvalue=-1)[0] = 5
        root.create_group("g").create_variable("x", ("t",), "i4", data=[1, 2]).attrs["a"] = "b"


@pytest.mark.parametrize("write", [enhanced, by_h5netcdf])
def test_netcdf_is_shown_as_netcdf_c_shows_it(here, write):
    write(here / "a.nc")
    with netCDF4.Dataset(here / "a.nc") as root:
        root.set_auto_maskandscale(False)
        groups = [root]
        for group in groups:
            groups += group.groups.values()
            path = f"a.nc{group.path}".rstrip("/")
            assert here.children(path) == sorted([*group.groups, *group.variables])
            assert here.node(path)["attributes"] == {k: as_json(v) for k, v in vars(group).items()}
            for name, variable in group.variables.items():
                node = here.node(f"{path}/{name}")
                assert (node["format"], node["dims"]) == ("netcdf4", list(variable.dimensions))
                attributes = {key: as_json(variable.getncattr(key)) for key in variable.ncattrs()}
                assert list(node["attributes"].items()) == list(attributes.items())
                want = np.asarray(variable[...])
                assert as_json(here.read(f"{path}/{name}")) == as_json(want), name


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_xarray_on_the_view_equals_xarray_on_the_file(here, engine):
    values = np.random.default_rng(1).uniform(250, 300, (5, 3, 4))
    values[0, 1] = np.nan
    dims = ("time", "lat", "lon")
    dataset = xr.Dataset(
        {
            "packed": (dims, values, {"units": "K"}),
            "plain": (dims, values.astype("f4")),
            "land": (dims[1:], values[1] > 270),
            "name": ("lat", ["a", "é", ""]),
            "bounds": (("lat", "ends"), np.arange(6).reshape(3, 2)),
        },
        {"time": pd.date_range("2020", periods=5), "lat": [1.0, 2, 3], "height": 2.0},
        {"title": "A test", "levels": [1, 2]},
    )
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 270.0, "_FillValue": -32768}
    encoding = {"packed": packing | {"zlib": True, "chunksizes": (2, 2, 3)}}
    dataset.to_netcdf(here / "a.nc", engine=engine, encoding=encoding, unlimited_dims=["time"])
    view = f"{here.url}/v1/zarr/data/{here.folder.name}/a.nc"
    with warnings.catch_warnings(action="ignore"), xr.open_dataset(here / "a.nc") as want:
        xr.testing.assert_identical(xr.open_zarr(view, chunks=None).load(), want.load())


def test_a_variable_that_is_short_along_two_dimensions(here):
    """netCDF-C itself misplaces these values."""
    with netCDF4.Dataset(here / "a.nc", "w") as root:
        dims = [root.createDimension(name, None) for name in "tu"]
        root.createVariable("short", "i2", dims, chunksizes=(2, 2), fill_value=False)[:3, :1] = 7
        root.createVariable("long", "i2", dims)[:5, :4] = 1
    want = np.full((5, 4), netCDF4.default_fillvals["i2"])
    want[:3, :1] = 7
    np.testing.assert_array_equal(here.read("a.nc/short"), want)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_virtual_datasets(here, libver):
    with h5py.File(here / "100%.h5", "w") as root:
        root.create_dataset("chunked", data=RAMP, chunks=(2, 4), compression="gzip")
        root["narrow"] = -RAMP.astype(">i2")
    chunked, narrow = (h5py.VirtualSource("100%%.h5", n, RAMP.shape) for n in ("chunked", "narrow"))
    layout, outer = h5py.VirtualLayout((5, 14, 9), "i4"), h5py.VirtualLayout((14, 9), "i4")
    layout[0, :7], layout[1, ::2], layout[1, 1::2] = chunked, chunked, narrow
    layout[2, 3:7, 2:5] = chunked[::2, 1::3]
    layout[3, :9, 4] = h5py.VirtualSource(".", "own", (7, 9))[3]
    layout[4, 1:7, :4] = narrow[h5py.MultiBlockSlice(0, 4, 2, 3), h5py.MultiBlockSlice(1, 5, 2, 2)]
    outer[...] = h5py.VirtualSource(".", "v", layout.shape)[1]
    with h5py.File(here / "a.h5", "w", libver=libver) as root:
        root["own"] = 2 * RAMP
        root.create_virtual_dataset("v", layout, fillvalue=-5)
        root.create_virtual_dataset("outer", outer)
    with h5py.File(here / "a.h5") as root:
        assert root["v"][0, 1, 1] == RAMP[1, 1]
        np.testing.assert_array_equal(here.read("a.h5/v"), root["v"])
        np.testing.assert_array_equal(here.read("a.h5/v", sel=":,::3,1:"), root["v"][:, ::3, 1:])
        np.testing.assert_array_equal(here.read("a.h5/outer"), root["v"][1])


def test_virtual_datasets_grow_with_their_sources(here):
    def endless(start, stride, block):
        space = h5s.create_simple((0, 9), (h5s.UNLIMITED, 9))
        space.select_hyperslab((start, 0), (h5s.UNLIMITED, 1), (stride, 1), (block, 9))
        return space

    mappings = {
        "woven": [(endless(n, 2, 1), f"{n}.h5", endless(0, 1, 1)) for n in range(2)],
        "numbered": [(endless(0, 8, 7), "%b.h5", h5s.create_simple(RAMP.shape))],
    }
    with h5py.File(here / "a.h5", "w") as root:
        for name, parts in mappings.items():
            properties = h5p.create(h5p.DATASET_CREATE)
            for to, file, source in parts:
                properties.set_virtual(to, file.encode(), b"v", source)
            h5d.create(root.id, name.encode(), h5t.STD_I32LE, endless(0, 1, 1), properties)
    for n in range(6):
        with h5py.File(here / f"{n}.h5", "w") as root:
            root.create_dataset("v", data=RAMP + n, maxshape=(None, 9))
        with h5py.File(here / "a.h5") as root:
            for name in mappings:
                np.testing.assert_array_equal(here.read(f"a.h5/{name}"), root[name][...], name)


def test_virtual_datasets_that_are_refused(here):
    sources = {"lost": ("lost.h5", "v", (7, 9)), "circle": (".", "circle", (7, 9))}
    with h5py.File(here / "a.h5", "w") as root:
        root["flat"] = RAMP.ravel()
        for name, source in (sources | {"folded": (".", "flat", (63,))}).items():
            layout = h5py.VirtualLayout((7, 9), "i4")
            layout[...] = h5py.VirtualSource(*source)
            root.create_virtual_dataset(name, layout)
    here.refuses("a.h5/lost", 502, "lost.h5")
    here.refuses("a.h5/circle", 502, "circle")
    here.refuses("a.h5/folded", 501, "boxes")


def test_cell_ranger_has_labels(here):
    with h5py.File(here / "a.h5", "w") as root:
        for name, rows in {"matrix": "features/id", "hg19": "genes"}.items():
            arrays = {"data": [5, 6], "indices": [2, 0], "indptr": [0, 1, 2], "shape": [3, 2]}
            labels = {"barcodes": np.array(["A", "C"], "S"), rows: np.array(["x", "y", "z"], "S")}
            root.create_group(name).update(arrays | labels)
    for name, rows in {"matrix": "features", "hg19": "genes"}.items():
        assert here.read(f"a.h5/{name}", at=[f"{rows}=z", "barcodes=A"]) == 5


def test_each_resolution_of_a_cooler_is_a_matrix(here):
    with h5py.File(here / "a.mcool", "w") as root:
        for size, mode in {"10": "symmetric-upper", "20": "square"}.items():
            cooler = root.create_group(f"resolutions/{size}")
            cooler.attrs.update({"format": "HDF5::Cooler", "nbins": 2, "storage-mode": mode})
            cooler.update({"pixels/bin1_id": [0, 1], "pixels/bin2_id": [1, 1]})
            cooler.update({"pixels/count": [3, 4], "indexes/bin1_offset": [0, 1, 2]})
    assert here.read("a.mcool/resolutions/10/pixels").tolist() == [[0, 3], [3, 4]]
    assert here.read("a.mcool/resolutions/20/pixels").tolist() == [[0, 3], [0, 4]]
