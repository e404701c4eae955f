//! The real number types behind one trait, so that arithmetic on elements is written once.

use std::ops::Add;

use half::{bf16, f16};

/// An integer or a float, stored little-endian at any alignment.
pub trait Number: bytemuck::Pod + PartialOrd + Send + Sync {
    const FLOAT: bool;

    fn to_f64(self) -> f64;
    /// Rounds to the nearest float, or truncates and saturates to an integer.
    fn from_f64(value: f64) -> Self;
    /// Exact for integers; truncates a float.
    fn to_i128(self) -> i128;
    /// Wraps to an integer, or rounds to a float.
    fn from_i128(value: i128) -> Self;
    /// Integers wrap, as in NumPy.
    fn plus(self, other: Self) -> Self;

    #[inline]
    fn read(bytes: &[u8]) -> Self {
        bytemuck::pod_read_unaligned(bytes)
    }

    #[inline]
    fn write(self, bytes: &mut [u8]) {
        bytes.copy_from_slice(bytemuck::bytes_of(&self));
    }

    /// Converts as NumPy's `astype` does.
    #[inline]
    fn cast<T: Number>(self) -> T {
        if Self::FLOAT { T::from_f64(self.to_f64()) } else { T::from_i128(self.to_i128()) }
    }
}

/// The numbers in `bytes`.
#[inline]
pub fn numbers<T: Number>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> + Clone {
    bytes.chunks_exact(size_of::<T>()).map(T::read)
}

macro_rules! primitives {
    ($float:literal, $plus:ident, $($type:ty),+) => {$(
        impl Number for $type {
            const FLOAT: bool = $float;

            #[inline]
            fn to_f64(self) -> f64 { self as f64 }
            #[inline]
            fn from_f64(value: f64) -> Self { value as Self }
            #[inline]
            fn to_i128(self) -> i128 { self as i128 }
            #[inline]
            fn from_i128(value: i128) -> Self { value as Self }
            #[inline]
            fn plus(self, other: Self) -> Self { self.$plus(other) }
        }
    )+};
}

primitives!(false, wrapping_add, i8, i16, i32, i64, u8, u16, u32, u64);
primitives!(true, add, f32, f64);

macro_rules! halves {
    ($($type:ty),+) => {$(
        impl Number for $type {
            const FLOAT: bool = true;

            fn to_f64(self) -> f64 { self.into() }
            fn from_f64(value: f64) -> Self { Self::from_f32(narrow_to_odd(value)) }
            fn to_i128(self) -> i128 { f64::from(self) as i128 }
            fn from_i128(value: i128) -> Self { <Self as Number>::from_f64(value as f64) }
            fn plus(self, other: Self) -> Self { self + other }
        }
    )+};
}

halves!(f16, bf16);

/// Narrows so that rounding again to a half gives what rounding once would have.
fn narrow_to_odd(value: f64) -> f32 {
    let narrow = value as f32;
    if !narrow.is_finite() || f64::from(narrow) == value || narrow.to_bits() % 2 == 1 {
        narrow
    } else if f64::from(narrow) < value {
        narrow.next_up()
    } else {
        narrow.next_down()
    }
}

/// `with_number!(dtype, T => body, else other)` evaluates `body` with `T` as the [`Number`] for
/// `dtype`, or `other` if there is none. A `bool` is a `u8`.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr, else $other:expr) => {
        $crate::array::with_number!(@arms $dtype, $T, $body, $other,
            Bool u8, Int8 i8, Int16 i16, Int32 i32, Int64 i64,
            UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64,
            Float16 half::f16, BFloat16 half::bf16, Float32 f32, Float64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $other:expr, $($variant:ident $type:ty),+) => {
        match $dtype {
            $($crate::array::DataType::$variant => {
                type $T = $type;
                $body
            })+
            _ => $other,
        }
    };
}

pub(crate) use with_number;
