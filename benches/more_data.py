"""Add other formats and layouts to the race's data: python more_data.py DATA"""

import json
import sys
import warnings
from pathlib import Path

import asdf
import h5py
import icechunk
import numpy as np
import tensorstore
import xarray
import zarr
from kerchunk.hdf import SingleHdf5ToZarr
from zarr.codecs import BytesCodec, TransposeCodec


def layouts(data: Path, days: np.ndarray, planes: np.ndarray) -> None:
    chunks = (30, 90, 180)
    turned = [TransposeCodec(order=(2, 1, 0))]
    zarr.create_array(data / "transposed", data=days[:120], chunks=chunks, filters=turned)
    big = BytesCodec(endian="big")
    zarr.create_array(data / "big_endian", data=days[:120], chunks=chunks, serializer=big)
    zarr.create_array(data / "tiny", data=planes[0], chunks=(16, 16))
    absent = zarr.create_array(data / "absent", shape=(8192, 8192), chunks=(128, 128), dtype="u2")
    for corner in range(0, 8192, 512):
        absent[corner : corner + 128, corner : corner + 128] = planes[0, :128, :128]


def labelled(data: Path, days: np.ndarray) -> None:
    coords = {
        "time": np.datetime64("2021-01-01", "ns") + np.arange(len(days)).astype("m8[D]"),
        "lat": ("lat", np.arange(360) / 2 - 89.75, {"units": "degrees_north"}),
        "lon": ("lon", np.arange(720) / 2, {"units": "degrees_east"}),
    }
    packing = {"dtype": "int16", "scale_factor": 1 / 64, "add_offset": 273.0, "_FillValue": -32768}
    dataset = xarray.Dataset({"tas": (("time", "lat", "lon"), days)}, coords)
    dataset.to_zarr(data / "packed", encoding={"tas": packing | {"chunks": (30, 90, 180)}})


def formats(data: Path, days: np.ndarray, planes: np.ndarray) -> None:
    image = planes[:64].reshape(8192, 8192).astype("f4")
    asdf.AsdfFile({"image": image}).write_to(data / "plain.asdf")
    packed = asdf.AsdfFile({"image": image[:2048, :2048].copy()})
    packed.write_to(data / "zlib.asdf", all_array_compression="zlib")

    n5: dict[str, object] = {
        "dimensions": planes.shape[::-1],
        "blockSize": [64] * 3,
        "dataType": "uint16",
    }
    n5["compression"] = {"type": "gzip", "level": 4}
    spec = {"driver": "n5", "kvstore": f"file://{data}/n5/", "metadata": n5, "create": True}
    tensorstore.open(spec).result().T.write(planes).result()

    with h5py.File(data / "days.h5", "w") as file:
        file.create_dataset(
            "tas", data=days[:60], chunks=(10, 90, 180), compression="gzip", shuffle=True
        )
    with (data / "days.h5").open("rb") as handle:
        (data / "days.json").write_text(json.dumps(SingleHdf5ToZarr(handle, "days.h5").translate()))

    icechunk.set_logs_filter("error")
    repository = icechunk.Repository.create(icechunk.local_filesystem_storage(str(data / "repo")))
    session = repository.writable_session("main")
    zarr.create_group(session.store).create_array("tas", data=days[:120], chunks=(30, 90, 180))
    session.commit("Add temperatures")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1]).resolve()
    temperatures, volume = (
        np.asarray(zarr.open_array(folder / name)[...]) for name in ("regular", "plain")
    )
    layouts(folder, temperatures, volume)
    labelled(folder, temperatures)
    formats(folder, temperatures, volume)
