//! Every format that is one file.

use super::FileFormat;
use crate::format::{asdf, kerchunk};

pub const FORMATS: &[FileFormat] = &[
    FileFormat { endings: &["asdf"], open: |file| Box::pin(asdf::open(file)) },
    FileFormat { endings: &["json"], open: |file| Box::pin(kerchunk::open(file)) },
];
