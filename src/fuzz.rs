//! What the fuzzers in `fuzz/` call. Any input may be refused; none may panic, hang or be misread.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use fastrand::Rng;

use crate::catalog::{Catalog, Source};
use crate::error::{Kind, Result};
use crate::grid::{Pick, Selection, Selector};
use crate::memory::MIB;
use crate::read::{Engine, EngineOptions, Plan, Reading, SharedValues};

/// Ends each file of an input. A file is its key, a newline, and its bytes.
const SEPARATOR: &[u8] = b"\n--file--\n";
const MOST_NODES: usize = 16;
const MOST_ELEMENTS: u64 = 4096;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let options = EngineOptions {
        threads: 1,
        cache_size: 0,
        working_memory: 16 * MIB,
        whole_answer: 4 * MIB,
        max_response: 4 * MIB,
        max_chunks: 4096,
        max_decoded: 16 * MIB,
        patience: std::time::Duration::MAX,
    };
    Engine::new(options, None).expect("a thread can be started")
});

/// Parses a `sel` string, and asserts that what it selects lies inside the array.
pub fn selection(text: &str) {
    let (shape, dims) = ([10, 1 << 61, 0, 1], [Some("time".into()), Some("é".into()), None, None]);
    let mut selector = Selector::new(&shape, &dims);
    if selector.parse(text).is_ok() {
        let selection = selector.finish();
        for (pick, extent) in selection.picks.iter().zip(shape).filter(|(pick, _)| pick.len() > 0) {
            assert!(pick.get(0) < extent && pick.get(pick.len() - 1) < extent);
            assert!(pick.take().last_source() < extent);
        }
    }
}

/// Serves the files in `input`, and reads a part of each array in them.
/// Gives the number of arrays that were not refused.
pub fn files(input: &[u8]) -> usize {
    folder(unpack(input), twox_hash::XxHash3_64::oneshot(input))
}

pub(crate) fn folder(files: BTreeMap<String, Bytes>, seed: u64) -> usize {
    let source = Source::in_memory(files);
    let catalog = Catalog::new(&ENGINE, [("data".into(), source)].into(), MIB);
    let mut rng = Rng::with_seed(seed);
    futures::executor::block_on(async {
        let (mut walk, mut read) = (catalog.walk("data"), 0);
        for _ in 0..MOST_NODES {
            let Some((_, node)) = walk.next().await else { break };
            if let Some(array) = refusable(node).as_ref().and_then(|node| node.array.as_ref()) {
                let selection = draw(&mut rng, &array.values.info().shape);
                let outcome = ENGINE.run(compare(array.values.clone(), selection)).await;
                read += usize::from(refusable(outcome).is_some());
            }
        }
        read
    })
}

fn unpack(mut input: &[u8]) -> BTreeMap<String, Bytes> {
    let mut files = BTreeMap::new();
    while let Some(end) = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        let mut parts = input[..end].splitn(2, |&byte| byte == b'\n');
        let key = String::from_utf8_lossy(parts.next().unwrap_or_default());
        files.insert(key.into(), Bytes::copy_from_slice(parts.next().unwrap_or_default()));
        input = &input[end + SEPARATOR.len()..];
    }
    files
}

/// Bad input is never a fault of this program.
fn refusable<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.kind(), Kind::Internal, "{error}")).ok()
}

fn draw(rng: &mut Rng, shape: &[u64]) -> Selection {
    let mut room = MOST_ELEMENTS;
    let mut pick = |&extent: &u64| {
        if extent == 0 {
            return Pick::span(0..0);
        }
        let (start, step) = (if rng.bool() { 0 } else { rng.u64(..extent) }, rng.u64(1..=2));
        let len = rng.u64(1..=(extent - start).div_ceil(step).min(room));
        room /= len;
        Pick::Range { start, step: step as i64, len }
    };
    Selection { picks: shape.iter().map(&mut pick).collect(), dropped: vec![false; shape.len()] }
}

/// Decoding only what is needed must agree with decoding whole chunks, wherever that succeeds.
async fn compare(values: SharedValues, selection: Selection) -> Result<()> {
    let reading = Reading::new(&ENGINE, None, 0);
    let work = Plan::new(&reading, values.clone(), &selection).checked_work()?;
    let takes = selection.takes();
    let partial = refusable(reading.admit(work)?.slab(&values, &takes).await);
    let whole = reading.checking().slab(&values, &takes).await?;
    let partial = partial.expect("a part can be read, since the whole can");
    // Variable-length values lie in the order in which their chunks arrived.
    assert!(values.info().dtype.is_varlen() || partial.values[..] == whole.values[..]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_survives_the_change_of_any_byte() {
        let document =
            br#"{"zarr_format":2,"shape":[3,2],"chunks":[2,2],"dtype":"|u1","order":"C"}"#;
        let input = [b".zarray\n", &document[..], SEPARATOR, b"0.0\nabcd", SEPARATOR].concat();
        assert_eq!(unpack(&input)["0.0"], "abcd");
        assert_eq!(files(&input), 1);
        let changed = |at| files(&[&input[..at], b"9", &input[at + 1..]].concat());
        let read: usize = (0..input.len()).map(changed).sum();
        assert!((4..input.len()).contains(&read), "{read} of {} were read", input.len());
    }
}
