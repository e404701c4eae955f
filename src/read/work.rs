//! The cost of a read, which is known before anything is read.

/// What a read costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub chunks: u64,
    /// Their decoded size, or that of the selected elements if repeated indices make that more.
    /// Partial decoding and the cache may make the real work less.
    pub bytes: u64,
}

impl std::iter::Sum for Work {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            chunks: sum.chunks.saturating_add(part.chunks),
            bytes: sum.bytes.saturating_add(part.bytes),
        })
    }
}
