//! A repository's binary files: a header, then FlatBuffers, mostly compressed.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use icechunk_format::format_constants::{
    CompressionAlgorithmBin, FileTypeBin, ICECHUNK_FILE_HEADER_LEN, SpecVersionBin,
    parse_file_header,
};
use icechunk_format::{IcechunkFormatError, IcechunkFormatErrorKind, IcechunkResult};

use crate::error::{Error, Result, ensure, error, excerpt};
use crate::format::Probe;
use crate::store::join;

pub struct Files {
    pub probe: Probe,
    /// The repository's key in its source.
    pub root: String,
}

pub fn explain(cause: IcechunkFormatError) -> Error {
    match cause.kind {
        IcechunkFormatErrorKind::InvalidSpecVersion { found, .. } => {
            error!(Unsupported, "Icechunk format {found} is not supported")
        }
        other => error!(Damaged, "it is not a valid Icechunk file: {}", excerpt(other)),
    }
}

impl Files {
    pub fn new(probe: &Probe, root: &str) -> Self {
        Self { probe: probe.apart(), root: root.into() }
    }

    /// Reads a file that must exist. It never changes, so nothing watches it.
    pub async fn read<T>(
        &self,
        name: &str,
        kind: FileTypeBin,
        parse: impl FnOnce(SpecVersionBin, Vec<u8>) -> IcechunkResult<T>,
    ) -> Result<T> {
        let key = join(&self.root, name);
        let bytes = self.probe.apart().bytes(&key).await?;
        let bytes = bytes.ok_or_else(|| error!(Damaged, "{key}: it does not exist"))?;
        self.parse(&bytes, kind, parse).map_err(|error| error.at(&key))
    }

    pub fn parse<T>(
        &self,
        bytes: &[u8],
        kind: FileTypeBin,
        parse: impl FnOnce(SpecVersionBin, Vec<u8>) -> IcechunkResult<T>,
    ) -> Result<T> {
        let header = parse_file_header(bytes).map_err(explain)?;
        ensure!(header.file_type == kind, Damaged, "it is not an Icechunk {kind:?} file");
        let (stored, limit) = (&bytes[ICECHUNK_FILE_HEADER_LEN..], self.probe.limit);
        let mut body = Vec::new();
        match header.compression {
            CompressionAlgorithmBin::None => body.extend(stored),
            CompressionAlgorithmBin::Zstd => {
                zstd::Decoder::with_buffer(stored)
                    .and_then(|text| text.take(limit.saturating_add(1)).read_to_end(&mut body))
                    .map_err(|cause| error!(Damaged, "zstd cannot decode it: {cause}"))?;
            }
        }
        ensure!(
            body.len() as u64 <= limit,
            TooLarge,
            "it decodes to more than the limit, max_metadata, which is {limit}"
        );
        body.shrink_to_fit();
        // The crate verifies a file's structure, but trusts the numbers in it.
        let parsed = catch_unwind(AssertUnwindSafe(|| parse(header.spec_version, body)));
        parsed.map_err(|_| error!(Damaged, "it is not a valid Icechunk file"))?.map_err(explain)
    }
}
