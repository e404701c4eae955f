//! Every format that is one file.

use super::FileFormat;
use crate::format::{asdf, fits, hdf5, kerchunk, netcdf3, numpy, parquet, tiff, unread, zip};

pub const FORMATS: &[FileFormat] = &[
    FileFormat { endings: &["asdf"], open: |file| Box::pin(asdf::open(file)) },
    FileFormat { endings: &["json"], open: |file| Box::pin(kerchunk::open(file)) },
    FileFormat {
        endings: &["tif", "tiff", "btf", "tf2", "tf8", "svs", "stk"],
        open: |file| Box::pin(tiff::open(file)),
    },
    FileFormat { endings: &["ome"], open: |file| Box::pin(tiff::open_companion(file)) },
    FileFormat {
        endings: &["nc", "nc3", "cdf", "netcdf"],
        open: |file| Box::pin(netcdf3::open(file)),
    },
    FileFormat { endings: hdf5::ENDINGS, open: |file| Box::pin(hdf5::open(file)) },
    FileFormat { endings: &["fits", "fit", "fts", "fz"], open: |file| Box::pin(fits::open(file)) },
    FileFormat { endings: &["npy"], open: |file| Box::pin(numpy::open(file)) },
    FileFormat { endings: &["zip", "ozx", "npz"], open: |file| Box::pin(zip::open(file)) },
    FileFormat { endings: &["preffs"], open: |file| Box::pin(parquet::preffs::open(file)) },
    FileFormat { endings: unread::ENDINGS, open: |file| Box::pin(unread::open(file)) },
];
