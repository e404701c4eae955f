//! The byte swaps that make stored elements little-endian.

use super::{DataType, Field};

/// The words of an element whose bytes are stored in reverse.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Swap {
    #[default]
    None,
    /// Every word of this width.
    Words(usize),
    /// Every word of this width, whose top bit is also flipped: FITS's way to store the other sign.
    Offset(usize),
    /// Each field of a record, with its size.
    Fields(Vec<(usize, Swap)>),
}

impl Swap {
    pub fn of(dtype: &DataType, big_endian: bool) -> Self {
        match dtype {
            _ if !big_endian || dtype.size() == 1 || dtype.is_varlen() => Self::None,
            DataType::PaddedBytes(_) | DataType::Raw(_) => Self::None,
            DataType::Utf32(_) | DataType::Complex64 => Self::Words(4),
            DataType::Complex128 => Self::Words(8),
            DataType::Record(fields) => {
                Self::record(fields.iter().map(|field| (field, Self::of(&field.dtype, true))))
            }
            _ => Self::Words(dtype.size()),
        }
    }

    /// The swap of a record whose fields each have their own byte order.
    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a Field, Self)>) -> Self {
        let fields: Vec<_> = fields.into_iter().map(|(field, swap)| (field.size(), swap)).collect();
        if fields.iter().all(|field| field.1 == Self::None) {
            Self::None
        } else {
            Self::Fields(fields)
        }
    }

    /// Swaps whole elements in place.
    pub fn apply(&self, elements: &mut [u8]) {
        match self {
            Self::None => {}
            Self::Words(width) => swap_words(elements, *width, false),
            Self::Offset(1) => elements.iter_mut().for_each(|byte| *byte ^= 0x80),
            Self::Offset(width) => swap_words(elements, *width, true),
            Self::Fields(fields) => {
                let size = fields.iter().map(|field| field.0).sum();
                for mut record in elements.chunks_exact_mut(size) {
                    for (size, swap) in fields {
                        let field;
                        (field, record) = record.split_at_mut(*size);
                        swap.apply(field);
                    }
                }
            }
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn swap_words(bytes: &mut [u8], width: usize, flip: bool) {
    macro_rules! swap {
        ($word:ty) => {
            for word in bytes.as_chunks_mut().0 {
                let top = <$word>::from(flip).rotate_right(1);
                *word = (<$word>::from_be_bytes(*word) ^ top).to_le_bytes();
            }
        };
    }
    match width {
        2 => swap!(u16),
        4 => swap!(u32),
        _ => swap!(u64),
    }
}
