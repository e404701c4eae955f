//! A filter pipeline, as the steps that undo it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::cursor::{Cursor, text};
use crate::codec::hdf5::Plugin;
use crate::codec::{Checksum, Step};
use crate::error::{Result, ensure, excerpt};

/// The filters in the order in which the writer applied them.
#[derive(Default)]
pub struct Pipeline(Vec<(Step, Value)>);

impl Pipeline {
    pub fn parse(mut cursor: Cursor) -> Result<Self> {
        let (version, count) = (cursor.version("a filter pipeline", 1..=2)?, cursor.u8()?);
        ensure!(count <= 32, Damaged, "it has {count} filters");
        cursor.skip_if(version == 1, 6)?;
        let filters = (0..count).map(|_| {
            let id = cursor.u16()?;
            let name_len = if version == 1 || id >= 256 { cursor.u16()? } else { 0 };
            let count = cursor.skip(2)?.u16()?;
            let name = text(cursor.take(name_len)?);
            let values = (0..count).map(|_| cursor.u32()).collect::<Result<Vec<_>>>()?;
            cursor.skip_if(version == 1 && count % 2 == 1, 4)?;
            let (name, step) = filter(id, &name, &values);
            Ok((step, json!({"name": name, "configuration": {"id": id, "values": values}})))
        });
        filters.collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The steps that decode a chunk which skipped the filters whose bits are set in `mask`.
    pub fn steps(&self, mask: u32) -> Vec<Step> {
        let applied = self.0.iter().enumerate().filter(|(n, _)| mask >> n & 1 == 0);
        applied.rev().map(|(_, (step, _))| step.clone()).collect()
    }

    /// The filters as they are shown to users.
    pub fn codecs(&self) -> Vec<Value> {
        self.0.iter().map(|(_, shown)| shown.clone()).collect()
    }
}

/// A filter that is not read fails only on a chunk that went through it: writers skip optional
/// filters that they lack.
fn filter<'a>(id: usize, name: &'a str, values: &[u32]) -> (&'a str, Step) {
    let plugin = |plugin| Step::Other(Arc::new(plugin));
    match (id, Checksum::named("fletcher32", false)) {
        (1, _) => ("deflate", Step::Zlib),
        (2, _) if let [size @ 1..=u32::MAX] = *values => ("shuffle", Step::Shuffle(size as usize)),
        (3, Some(checksum)) => ("fletcher32", Step::Checksum(checksum)),
        (4, _) => ("szip", plugin(Plugin::Szip(values.into()))),
        (5, _) => ("nbit", plugin(Plugin::Nbit(values.into()))),
        (6, _) => ("scaleoffset", plugin(Plugin::ScaleOffset(values.into()))),
        (307, _) => ("bzip2", Step::Bz2),
        (32000, _) => ("lzf", plugin(Plugin::Lzf)),
        (32001, _) => ("blosc", Step::Blosc),
        (32004, _) => ("lz4", plugin(Plugin::Lz4)),
        (32008, _) => ("bitshuffle", plugin(Plugin::Bitshuffle(values.into()))),
        (32015, _) => ("zstd", Step::Zstd),
        _ if name.is_empty() => ("unknown", plugin(Plugin::Unread(id.to_string()))),
        _ => (name, plugin(Plugin::Unread(format!("{id} ({})", excerpt(name))))),
    }
}
