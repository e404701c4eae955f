"""TIFF files from tifffile, GDAL and Pillow, against those libraries and rioxarray."""

import io
import itertools

import numpy as np
import pyproj
import pytest
import rasterio
import requests
import rioxarray
import tifffile
import xarray as xr
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(15)
NUMBERS = itertools.count()
UTM = {"crs": "EPSG:32633", "transform": Affine(30, 0, 4e5, 0, -30, 52e5)}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("tiff")


@pytest.fixture(scope="module")
def url(serve, root):
    return serve(f"data={root}")


@pytest.fixture
def file(root):
    return root / f"{next(NUMBERS)}.tif"


@pytest.fixture(scope="module")
def get(url):
    def answer(file, path="0/data", route="slice", status=200, **parameters):
        target = f"{url}/v1/{route}/data/{file.name}/{path}".rstrip("/")
        response = requests.get(target, parameters, timeout=60)
        assert response.status_code == status, response.text
        return response

    return answer


@pytest.fixture(scope="module")
def read(get):
    def array(file, path="0/data", decode="false", **parameters):
        body = get(file, path, format="npy", decode=decode, **parameters).content
        return np.load(io.BytesIO(body))

    return array


@pytest.fixture(scope="module")
def view(url):
    def dataset(file, level=0):
        store = f"{url}/v1/zarr/data/{file.name}/{level}"
        return xr.open_zarr(store, decode_coords="all", chunks=None)

    return dataset


def noise(dtype, shape, top=120):
    values = RNG.integers(0, top, shape, dtype="u8")
    if np.dtype(dtype).kind in "fc":
        return (values / 7 - 3 + (1j * values if np.dtype(dtype).kind == "c" else 0)).astype(dtype)
    return values.astype(dtype)


def gradient(bands, rows=70, columns=90):
    band, y, x = np.ogrid[:bands, :rows, :columns]
    return (band * 25 + y + x * (band % 2)).astype("u1")


def by_gdal(file, data, driver="GTiff", edit=lambda _: None, **options):
    size = dict(zip(("count", "height", "width"), data.shape, strict=True))
    with rasterio.open(file, "w", driver, **{"dtype": data.dtype} | size | options) as out:
        out.write(data)
        edit(out)


def bands_first(got, like):
    return got.reshape(like.shape) if got.shape[-1] == like.shape[-1] else np.moveaxis(got, -1, 0)


def same(got, want):
    np.testing.assert_array_equal(got, want.astype(want.dtype.newbyteorder("<")), strict=True)


def matches_tifffile(file, read):
    with tifffile.TiffFile(file) as tiff:
        for n, series in enumerate(tiff.series):
            for k, level in enumerate(series.levels):
                same(read(file, f"{f'image{n}/' if n else ''}{k}/data"), level.asarray())


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">u2", ">i4", "<u8", ">f2", "<f4", ">f8", ">c8"])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "zstd", "packbits", "lzma"])
def test_every_layout_of_every_type_and_codec(root, read, dtype, compression):
    cuts = [{"rowsperstrip": 7}, {"tile": (16, 32)}]
    for cut, planar in itertools.product(cuts, ["contig", "separate"]):
        samples = int(RNG.integers(2, 6))
        data = noise(dtype, (2, 37, 45, samples) if planar == "contig" else (2, samples, 37, 45))
        predicts = compression and dtype not in ("<u8", ">c8") and RNG.random() < 0.7
        options = {"planarconfig": planar, "compression": compression, "predictor": bool(predicts)}
        file = root / f"{next(NUMBERS)}.tif"
        big = bool(RNG.random() < 0.5)
        tifffile.imwrite(file, data, photometric="minisblack", bigtiff=big, **cut, **options)
        same(read(file), data)
        same(read(file, sel="1,1::3,-9:"), data[1, 1::3, -9:])


WIDTHS = [
    (bits, options)
    for bits in (1, 2, 3, 7, 9, 12, 15, 17, 24, 31)
    for options in ({}, {"tiled": True, "compress": "lzw"}, {"endianness": "big"})
    # GDAL reverses these bytes, against the specification and tifffile.
    if not (bits == 24 and "endianness" in options)
]


@pytest.mark.parametrize(("bits", "options"), WIDTHS)
def test_integers_of_any_width(file, read, bits, options):
    data = noise(np.min_scalar_type(2**bits - 1), (3, 21, 37), 2**bits)
    by_gdal(file, data, nbits=bits, **options)
    np.testing.assert_array_equal(bands_first(read(file), data), data)


@pytest.mark.parametrize("dtype", ["complex_int16", "complex64", "complex128"])
@pytest.mark.parametrize("options", [{}, {"endianness": "big", "compress": "deflate"}])
def test_complex_samples(file, read, dtype, options):
    data = noise("i2", (1, 9, 11)) - 1j * noise("i2", (1, 9, 11))
    by_gdal(file, data.astype("c8"), dtype=dtype, **options)
    np.testing.assert_array_equal(read(file), data[0])


@pytest.mark.parametrize(
    ("bands", "options", "slack"),
    [
        (1, {"compress": "jpeg"}, 2),
        (2, {"compress": "jpeg"}, 2),
        (3, {"compress": "jpeg"}, 2),
        (3, {"compress": "jpeg", "interleave": "band"}, 2),
        (3, {"compress": "jpeg", "photometric": "ycbcr"}, 4),
        (4, {"compress": "jpeg"}, 2),
        (3, {"compress": "webp"}, 4),
        (3, {"compress": "webp", "webp_lossless": True}, 0),
        (4, {"compress": "webp", "webp_lossless": True}, 0),
        (1, {"compress": "lerc"}, 0),
        (3, {"compress": "lerc_deflate"}, 0),
        (4, {"compress": "lerc_zstd"}, 0),
    ],
)
@pytest.mark.parametrize(
    "cut", [{"blockysize": 32}, {"tiled": True, "blockxsize": 32, "blockysize": 48}]
)
def test_picture_codecs_agree_with_gdal(file, read, bands, options, slack, cut):
    data = gradient(bands)
    if bands == 4:
        data[3] = 255
        data[3, :9, :9] = 0
    by_gdal(file, data, **options, **cut)
    with rasterio.open(file) as source:
        want = source.read()
    visible = want[3] > 0 if bands == 4 else True
    assert (np.abs(bands_first(read(file), want).astype(int) - want) * visible).max() <= slack


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_lerc_keeps_nan(file, read, bands, dtype):
    data = noise(dtype, (bands, 40, 50))
    data[RNG.random(data.shape) < 0.1] = np.nan
    by_gdal(file, data, compress="lerc")
    same(bands_first(read(file), data), data)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_png_tiles(file, read, dtype):
    data = noise(dtype, (40, 50, 3), 250)
    tifffile.imwrite(file, data, compression="png", tile=(32, 32))
    same(read(file), data)


@pytest.mark.parametrize("compression", ["tiff_ccitt", "group3", "group4"])
@pytest.mark.parametrize("tags", [{}, {266: 2}, {292: 5}, {292: 1}])
def test_fax_codings(file, read, compression, tags):
    data = RNG.random((41, 203)) < 0.1
    Image.fromarray(data).save(file, compression=compression, tiffinfo=tags, strip_size=400)
    same(read(file), data)


@pytest.mark.parametrize(
    "shape",
    [(7,), (1, 7), (7, 1), (5, 6, 1), (1, 1, 5, 6), (3, 5, 6), (2, 1, 4, 5, 6), (2, 5, 6, 3)],
)
@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"truncate": True}])
def test_shapes_are_those_of_tifffile(file, read, shape, options):
    tifffile.imwrite(file, noise("u2", shape), **options)
    matches_tifffile(file, read)


def test_volumes_in_tiles(file, read):
    data = noise("u2", (21, 40, 50))
    tifffile.imwrite(file, data, tile=(8, 16, 32), volumetric=True, compression="zlib")
    same(read(file), data)


@pytest.mark.parametrize("metadata", [{}, None])
@pytest.mark.parametrize("subifds", [2, None])
def test_pyramids_and_later_images(file, read, metadata, subifds):
    data, options = noise("u2", (5, 65, 99)), {"metadata": metadata, "tile": (16, 16)}
    with tifffile.TiffWriter(file) as writer:
        writer.write(data, subifds=subifds, **options)
        writer.write(data[:, ::2, ::2], subfiletype=1, **options)
        writer.write(data[:, ::4, ::4], subfiletype=1, **options)
        writer.write(noise("f4", (9, 8)), **options)
    matches_tifffile(file, read)
    assert read(file, "2/data").shape == (5, 17, 25)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"truncate": True}])
@pytest.mark.parametrize(("axes", "shape"), [("TZCYX", (2, 3, 2, 9, 8)), ("ZYXS", (5, 9, 8, 3))])
def test_imagej_stacks(file, read, get, options, axes, shape):
    data, about = noise("u1", shape), {"axes": axes, "spacing": 2.5, "unit": "um"}
    tifffile.imwrite(file, data, imagej=True, resolution=(4, 4), metadata=about, **options)
    same(read(file), data)
    assert get(file, route="nodes").json()["dims"] == list(axes.lower().replace("s", "c"))
    at = read(file, at=["z=5", "x=0.5"])
    same(at, data.take(2, axes.index("X")).take(2, axes.index("Z")))


@pytest.mark.parametrize("about", [{"imagej": True}, {}, {"ome": True}])
def test_a_description_that_outlived_its_pages_is_ignored(root, file, read, about):
    tifffile.imwrite(root / "stack", noise("u1", (6, 20, 30)), photometric="minisblack", **about)
    with tifffile.TiffFile(root / "stack") as stack:
        plane = stack.pages[0].asarray()[:, : 25 if "ome" in about else 30]
        tifffile.imwrite(file, plane, description=stack.pages[0].description, metadata=None)
    same(read(file), plane)


@pytest.mark.parametrize("axes", ["TCZYX", "ZTCYX", "CZYXS", "TSYX", "AZYX"])
def test_ome_axes(file, read, axes):
    data = noise("u2", [{"S": 3, "Y": 9, "X": 8, "C": 2}.get(axis, 5) for axis in axes])
    samples = {"photometric": "rgb"} if "S" in axes else {}
    tifffile.imwrite(file, data, ome=True, metadata={"axes": axes}, **samples)
    matches_tifffile(file, read)


def test_ome_names_and_scales_are_labels(file, read, get):
    data = noise("u2", (2, 5, 64, 96))
    about = {
        "axes": "CZYX",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeZ": 2,
        "Channel": {"Name": ["DAPI", "GFP"]},
    }
    with tifffile.TiffWriter(file, ome=True) as writer:
        writer.write(data, subifds=1, metadata=about)
        writer.write(data[..., ::2, ::2], subfiletype=1)
    same(read(file, at=["c=GFP", "z=4", "x=10"]), data[1, 2, :, 20])
    same(read(file, "1/data", at=["c=DAPI", "x=10.25"]), data[0, :, ::2, 20])
    same(read(file, "", sel="0,0"), data[0, 0])
    assert 'Name="DAPI"' in get(file, "", "nodes").json()["attributes"]["ome_xml"]


def test_a_map_is_read_by_its_coordinates(file, read):
    data = noise("i2", (1, 300, 400))
    data[0, 2, 3] = -9999

    def pack(out):
        out.scales, out.offsets, out.units = [0.5], [10], ["K"]

    by_gdal(file, data, "COG", pack, nodata=-9999, blocksize=128, **UTM)
    want = np.where(data[0] == -9999, np.nan, data[0] * 0.5 + 10)
    np.testing.assert_array_equal(read(file, decode="true"), want)
    for level in (0, 1, 2):
        with rasterio.open(file, **({"overview_level": level - 1} if level else {})) as source:
            for x, y in zip(
                RNG.uniform(4e5, 4.12e5, 9), RNG.uniform(5.191e6, 52e5, 9), strict=True
            ):
                got = read(file, f"{level}/data", at=[f"x={x}", f"y={y}"])
                assert got == next(source.sample([(x, y)]))[0]


SYSTEMS = [
    "EPSG:4326",
    "EPSG:4269",
    "EPSG:3857",
    "EPSG:32633",
    "EPSG:32719",
    "EPSG:2263",
    "EPSG:27700",
    "+proj=longlat +a=3396190 +b=3376200",
    "+proj=sinu +R=6371007.181",
    "+proj=utm +zone=12 +ellps=GRS80",
    "+proj=utm +zone=12 +south +datum=WGS84 +units=us-ft",
    "+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=NAD83",
    "+proj=lcc +lat_0=40 +lon_0=-97 +lat_1=33 +lat_2=45 +x_0=3e5 +datum=WGS84 +units=ft",
    "+proj=lcc +lat_0=40 +lon_0=9 +lat_1=40 +k_0=0.99 +datum=WGS84",
    "+proj=laea +lat_0=51 +lon_0=10 +x_0=4e6 +y_0=3e6 +ellps=GRS80",
    "+proj=stere +lat_0=-90 +lat_ts=-70 +lon_0=40 +datum=WGS84",
    "+proj=stere +lat_0=90 +k=0.99 +lon_0=-44 +datum=WGS84",
    "+proj=sterea +lat_0=52 +lon_0=5 +k=0.9999 +ellps=bessel +towgs84=565,50,465",
    "+proj=tmerc +lat_0=3 +lon_0=9 +k=0.9 +x_0=1e5 +ellps=intl +pm=paris",
    "+proj=merc +lat_ts=20 +lon_0=30 +datum=WGS84",
    "+proj=merc +k=0.9 +lon_0=30 +datum=WGS84",
    "+proj=eqc +lat_ts=20 +lon_0=180 +R=1737400",
    "+proj=cea +lat_ts=30 +lon_0=5 +datum=WGS84",
    "+proj=aeqd +lat_0=20 +lon_0=5 +datum=WGS84",
    "+proj=omerc +lat_0=4 +lonc=115 +alpha=53 +gamma=52 +k=0.99 +x_0=9e4 +datum=WGS84",
    "+proj=omerc +no_uoff +lat_0=4 +lonc=115 +alpha=53 +gamma=52 +k=0.99 +datum=WGS84",
    "+proj=robin +lon_0=11 +datum=WGS84",
    "+proj=moll +lon_0=11 +datum=WGS84",
]


@pytest.mark.parametrize("crs", SYSTEMS)
def test_rioxarray_opens_the_view_in_the_right_place(file, view, crs):
    size = 0.25 if pyproj.CRS(crs).is_geographic else 2500
    data, transform = noise("i2", (1, 30, 40)), Affine(size, 0, 8 * size, 0, -size, 90 * size)
    by_gdal(file, data, crs=crs, transform=transform, nodata=5)
    got, want = view(file)["data"], rioxarray.open_rasterio(file, masked=True)[0]
    np.testing.assert_array_equal(got, want)
    assert got.rio.transform().almost_equals(transform)
    assert got.rio.bounds() == pytest.approx(want.rio.bounds())
    move = pyproj.Transformer.from_crs(got.rio.crs, want.rio.crs, always_xy=True)
    corner = want.rio.bounds()[:2]
    assert move.transform(*corner) == pytest.approx(corner, abs=size * 1e-5)
    if crs.startswith("EPSG"):
        assert got.rio.crs == want.rio.crs


def test_overviews_and_points_keep_their_place(file, view):
    def as_points(out):
        out.update_tags(AREA_OR_POINT="Point")

    by_gdal(file, noise("u1", (1, 301, 403)), "COG", as_points, blocksize=128, **UTM)
    for level, options in enumerate([{}, {"overview_level": 0}, {"overview_level": 1}]):
        got, want = view(file, level), rioxarray.open_rasterio(file, **options)
        np.testing.assert_allclose(got.x, want.x, rtol=1e-14)
        np.testing.assert_allclose(got.y, want.y, rtol=1e-14)


def test_a_rotated_map_has_a_transform_and_no_coordinates(file, view, get):
    transform = UTM["transform"] * Affine.rotation(20)
    by_gdal(file, noise("u1", (1, 30, 40)), crs=UTM["crs"], transform=transform)
    got = view(file)["data"]
    assert not {"x", "y"} & set(got.coords)
    assert got.rio.transform().almost_equals(transform)
    get(file, status=400, at="x=5")


def test_control_points_are_no_transform(file, get):
    points = [GroundControlPoint(y, x, x + y * y, y) for y, x in [(0, 0), (9, 0), (3, 9)]]
    by_gdal(file, noise("u1", (1, 10, 10)), crs="EPSG:4326", gcps=points)
    get(file, "0/x", status=404)


def test_bands_have_numbers_names_and_a_mask(file, read, get):
    data, valid = gradient(3, 300, 400), RNG.random((300, 400)) < 0.5

    def describe(out):
        out.descriptions, out.scales = ["red", "a<b & c", "nir"], [1, 2, 3]
        out.write_mask(valid)

    by_gdal(file, data, "COG", describe, blocksize=128, **UTM)
    same(read(file, at="band=2"), data[1])
    same(read(file, at="band_name=nir"), data[2])
    same(read(file, "0/mask"), valid)
    assert read(file, "1/mask").shape == (150, 200)
    assert get(file, "0/band_name").json()["data"] == ["red", "a<b & c", "nir"]
    assert get(file, route="nodes").json()["attributes"]["scales"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("u1", 0), ("i8", -(2**53) + 1), ("f4", -3.4028234663852886e38), ("f4", 0.1)],
)
def test_nodata_is_missing_and_fills_absent_tiles(file, read, dtype, nodata):
    data = noise(dtype, (1, 40, 50)) + np.array(1, dtype)
    data[0, :16, :16] = data[0, 20, 20] = nodata
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    by_gdal(file, data, nodata=nodata, **tiles, **UTM)
    same(read(file), data[0])
    same(np.isnan(read(file, decode="true")), data[0] == np.array(nodata, dtype))
