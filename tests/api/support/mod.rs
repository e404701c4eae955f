//! Servers, stores and arrays for the tests.

mod arrays;
pub mod asdf;
mod server;
mod store;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use arrays::*;
pub use server::*;
pub use store::*;
pub use wire::*;

/// The unpacked fixtures: stores in `data/`, their values in `expected/`, and `cases.json`.
pub fn corpus() -> &'static Path {
    static UNPACKED: LazyLock<PathBuf> = LazyLock::new(|| {
        let packed = include_bytes!("../../fixtures/corpus.tar.zst");
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let folder = scratch.join(format!("corpus-{:x}", twox_hash::XxHash3_64::oneshot(packed)));
        if !folder.exists() {
            let draft = tempfile::tempdir_in(scratch).unwrap();
            tar::Archive::new(zstd::Decoder::new(&packed[..]).unwrap()).unpack(&draft).unwrap();
            // Another test process may get there first.
            _ = std::fs::rename(&draft, &folder);
        }
        folder
    });
    &UNPACKED
}

pub fn put(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// Replaces a file at once, as object stores and careful writers do.
pub fn replace(path: &Path, bytes: &[u8]) {
    put(path.with_extension("new"), bytes);
    std::fs::rename(path.with_extension("new"), path).unwrap();
}

/// Waits up to ten seconds for `condition`.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    for _ in 0..500 {
        if condition() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    panic!("it never happened that {what}");
}
