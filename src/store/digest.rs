//! Names that outlast a process.

use std::hash::{Hash, Hasher};

/// A digest that is the same in every process of this version.
pub fn digest(value: impl Hash) -> u128 {
    struct Collected(Vec<u8>);

    impl Hasher for Collected {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            twox_hash::XxHash3_64::oneshot(&self.0)
        }
    }

    let mut hasher = Collected(Vec::with_capacity(256));
    (env!("CARGO_PKG_VERSION"), value).hash(&mut hasher);
    twox_hash::XxHash3_128::oneshot(&hasher.0)
}
