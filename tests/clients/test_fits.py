"""FITS, against Astropy and CFITSIO, with each as the writer."""

import fitsio
import netCDF4
import numpy as np
import pytest
import requests
from astropy.io import fits
from astropy.wcs import WCS
from reading import assert_reads, assert_refused, children, node, read

INTEGERS = ["u1", "i1", "i2", "u2", "i4", "u4"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(scope="module")
def url(serve, folder):
    return serve(f"data={folder}")


def sky(dtype, shape=(70, 45)):
    """Noise with a flat part and, in integers, the ends of the type."""
    rng = np.random.default_rng(5)
    values = rng.normal(60, 9, shape).astype(dtype)
    values[..., :16, :] = 7
    if values.dtype.kind == "f":
        values[..., 40, 3:5] = np.nan, 0
    else:
        ends = np.iinfo(dtype)
        values[..., 50:54, :] = rng.integers(ends.min, ends.max, (4, shape[-1]), dtype, True)
        values[..., 60, 9] = ends.max
    return values


@pytest.mark.parametrize("tile", [None, (16, 20), (99, 99)])
@pytest.mark.parametrize("method", ["RICE_1", "GZIP_1", "GZIP_2", "NOCOMPRESS"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_lossless_tiles(url, folder, dtype, method, tile):
    name, values = f"{dtype}_{method}_{tile and tile[0]}.fits", sky(dtype)
    fits.CompImageHDU(values, compression_type=method, tile_shape=tile).writeto(folder / name)
    assert_reads(url, f"{name}/1", values)


@pytest.mark.parametrize("dither", [-1, 1, 2])
@pytest.mark.parametrize("method", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_quantized_by_astropy(url, folder, dtype, method, dither):
    name = f"{dtype}_{method}_{dither}.fits"
    options = {"quantize_method": dither, "dither_seed": 9999, "tile_shape": (1, 16, 700)}
    unit = fits.CompImageHDU(sky(dtype, (2, 70, 900)), compression_type=method, **options)
    unit.writeto(folder / name)
    assert_reads(url, f"{name}/1", fits.getdata(folder / name))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        *[(dtype, {"compress": "RICE"}) for dtype in ["u1", "i2", "u2", "i4", "u4", "f4", "f8"]],
        *[(dtype, {"compress": "GZIP_2", "qlevel": None}) for dtype in ["i2", "f4", "f8"]],
        *[(dtype, {"compress": "PLIO"}) for dtype in ["u1", "i2", "u2", "i4"]],
        *[(dtype, {"compress": "HCOMPRESS"}) for dtype in ["u1", "i2", "u2", "f4"]],
        ("f4", {"compress": "RICE", "qmethod": "SUBTRACTIVE_DITHER_2"}),
        ("f4", {"compress": "GZIP", "qmethod": "NO_DITHER"}),
        ("i2", {"compress": "HCOMPRESS", "hcomp_scale": 4}),
        ("i2", {"compress": "HCOMPRESS", "hcomp_scale": 4, "hcomp_smooth": True}),
    ],
)
def test_tiles_by_cfitsio(url, folder, dtype, options):
    name, values = f"{dtype}_{'_'.join(map(str, options.values()))}.fz", sky(dtype)
    if options["compress"] == "PLIO" or "hcomp_scale" in options:
        values %= 100
    fitsio.write(folder / name, values, tile_dims=(16, 20), **options)
    assert_reads(url, f"{name}/1", fitsio.read(folder / name, 1))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_scaling_and_blank(url, folder, kind):
    name, stored = f"scaled_{kind.__name__}.fits", sky("i2")
    unit = kind(stored)
    unit.header.update(BLANK=7, BUNIT="Jy", BSCALE=0.1, BZERO=-6.1)
    fits.HDUList([fits.PrimaryHDU(), unit]).writeto(folder / name)
    assert_reads(url, f"{name}/1", stored, decode="false")
    assert_reads(url, f"{name}/1", fits.getdata(folder / name))
    assert np.isnan(read(url, f"{name}/1", sel="0,0"))
    attributes = node(url, f"{name}/1")["attributes"]
    assert [attributes[key] for key in ("units", "BITPIX", "NAXIS1")] == ["Jy", 16, 45]


def test_a_large_offset_keeps_every_step(url, folder):
    unit = fits.PrimaryHDU(stored := sky("i2"))
    unit.header.update(BSCALE=0.001, BZERO=2.4e6)
    unit.writeto(folder / "dates.fits")
    assert_reads(url, "dates.fits/0", stored * 0.001 + 2.4e6)


def test_blank_counts_before_the_unsigned_offset(url, folder):
    unit = fits.PrimaryHDU(np.array([0, 1, 32768, 65535], "u2"))
    unit.header["BLANK"] = -32768
    unit.writeto(folder / "blank.fits")
    np.testing.assert_array_equal(read(url, "blank.fits/0"), [np.nan, 1, 32768, 65535])
    fits.PrimaryHDU(wide := np.array([0, 2**63, 2**64 - 1], "u8")).writeto(folder / "wide.fits")
    assert_reads(url, "wide.fits/0", wide)


def test_names(url, folder):
    names = [("SCI", 1), ("ERR", 1), ("SCI", 2), ("", 1), ("1", 1)]
    units = [fits.ImageHDU(np.array([n]), name=a, ver=b) for n, (a, b) in enumerate(names, 1)]
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto(folder / "names.fits")
    assert children(url, "names.fits") == {"0", "SCI", "ERR", "3", "4", "5"}
    for name, position in {"sci": 1, "1": 1, "ERR": 2, "SCI,2": 3, "5": 5}.items():
        assert read(url, f"names.fits/{name}") == [position]
    assert_refused(url, "names.fits/6", 404, "names.fits/6")


def test_table(url, folder):
    rng, rows = np.random.default_rng(2), 20_000
    counts = rng.integers(0, 100, rows)
    columns = [
        fits.Column("flag", "L", array=counts > 50),
        fits.Column("bits", "11X", array=rng.random((rows, 11)) > 0.5),
        fits.Column("id", "K", bzero=2**63, array=counts.astype("u8") << np.uint64(57)),
        fits.Column("scaled", "J", array=counts),
        fits.Column("z", "C", array=counts * 1j + 2),
        fits.Column("grid", "6D", dim="(3,2)", array=rng.random((rows, 2, 3))),
        fits.Column("words", "8A", dim="(4,2)", array=np.stack([counts, -counts], 1).astype("S4")),
    ]
    fits.BinTableHDU.from_columns(columns).writeto(file := folder / "table.fits")
    fits.setval(file, "TSCAL4", value=0.5, ext=1)
    got, want = read(url, "table.fits/1"), fits.getdata(file)
    assert list(got.dtype.names) == want.names
    for name in want.names:
        values = np.array(want[name], "S4") if name == "words" else want[name]
        np.testing.assert_array_equal(got[name], values, name)
    fitsio.write(folder / "padded.fits", np.array([("a",), ("b c",)], [("name", "S5")]))
    assert read(url, "padded.fits/1")["name"].tolist() == [b"a", b"b c"]


def test_a_unit_that_is_not_read_blocks_no_other(url, folder):
    ragged = fits.Column("trace", "PJ()", array=[np.arange(900), np.arange(3)])
    units = [
        fits.PrimaryHDU(),
        fits.BinTableHDU.from_columns([ragged]),
        fits.TableHDU.from_columns([fits.Column("n", "I4", array=[1])]),
        fits.ImageHDU(values := sky("f4")),
    ]
    fits.HDUList(units).writeto(folder / "mixed.fits")
    assert_refused(url, "mixed.fits/1", 501, "trace")
    assert_refused(url, "mixed.fits/2", 501, "ASCII")
    assert_reads(url, "mixed.fits/3", values)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_netcdf_cutout_keeps_its_place_on_the_sky(url, folder, kind):
    header = fits.Header({"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "OBJECT": "M31"})
    header.update(
        CRVAL1=150.0, CRVAL2=2.0, CRPIX1=30, CRPIX2=40, CD1_1=-1e-3, CD1_2=2e-4, CD2_2=1e-3
    )
    header.update(A_ORDER=2, B_ORDER=2, A_2_0=1e-4, B_1_1=2e-4, CRPIX2A=3.5, CRVAL1A=9.0)
    name = f"placed_{kind.__name__}.fits"
    kind(sky("i2"), header).writeto(folder / name, checksum=True)

    def cards(**query):
        reply = requests.get(f"{url}/v1/slice/data/{name}/1", {"format": "netcdf", **query})
        with netCDF4.Dataset("cutout", memory=reply.content) as file:
            (image,) = (one for one in file.variables.values() if "OBJECT" in one.ncattrs())
            return {key: value for key, value in vars(image).items() if key.isupper()}

    cut = cards(sel="20:50,7:19")
    assert (cut["NAXIS1"], cut["NAXIS2"], cut["CRPIX1A"], cut["CRPIX2A"]) == (12, 30, -7, -16.5)
    got, whole = WCS(fits.Header(cut)), WCS(header)
    np.testing.assert_allclose(got.all_pix2world(3, 4, 0), whole.all_pix2world(10, 24, 0), 1e-12)
    for query in [{"sel": "::2"}, {"sel": "::-1"}, {"sel": "3"}, {"reduce": "mean", "axis": "0"}]:
        assert not {"CRPIX1", "CRVAL1", "CTYPE1", "CD1_1", "NAXIS1"} & set(cards(**query)), query
