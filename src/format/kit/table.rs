//! Every format that is one file.

use super::FileFormat;
use crate::format::{asdf, kerchunk, tiff};

pub const FORMATS: &[FileFormat] = &[
    FileFormat { endings: &["asdf"], open: |file| Box::pin(asdf::open(file)) },
    FileFormat { endings: &["json"], open: |file| Box::pin(kerchunk::open(file)) },
    FileFormat {
        endings: &["tif", "tiff", "btf", "tf2", "tf8", "svs", "stk"],
        open: |file| Box::pin(tiff::open(file)),
    },
    FileFormat { endings: &["ome"], open: |file| Box::pin(tiff::open_companion(file)) },
];
