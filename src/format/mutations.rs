//! No damaged byte of a small file may panic, hang or be blamed on this program.

use std::path::Path;

use fastrand::Rng;

use crate::fuzz;

const ROUNDS: usize = 400;

/// The files at or below `path`, with their keys.
fn files(path: &Path, key: String) -> Vec<(String, Vec<u8>)> {
    let Ok(entries) = path.read_dir() else { return vec![(key, std::fs::read(path).unwrap())] };
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let below = |name: &std::ffi::OsString| {
        files(&path.join(name), crate::store::join(&key, name.to_str().unwrap()))
    };
    names.iter().flat_map(below).collect()
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    // Most of a FITS file is padding.
    let is_padding =
        |at: usize| matches!(bytes[at..], [0, 0, 0, 0, 0, 0, 0, 0, ..] | [b' ', b' ', ..]);
    let at = (0..100).map(|_| rng.usize(..bytes.len())).find(|&at| !is_padding(at)).unwrap_or(0);
    match rng.u8(..8) {
        0 => bytes.truncate(at + 1),
        1 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
        2 => bytes[at.saturating_sub(rng.usize(..19))..=at].fill(b'9'),
        3 => bytes[at] = rng.u8(b'0'..=b'9'),
        4 => bytes[at] = rng.u8(..),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
}

fn survives(group: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/small").join(group);
    let (all, mut rng) = (files(&folder, String::new()), Rng::with_seed(1));
    for (key, original) in &all {
        let top = key.split('/').next().unwrap();
        let is_needed =
            |other: &String| other != key && (other.starts_with(top) || other.ends_with(".bin"));
        for _ in 0..ROUNDS {
            let mut bytes = original.clone();
            (0..rng.u8(1..3)).for_each(|_| damage(&mut rng, &mut bytes));
            let others = all.iter().filter(|(other, _)| is_needed(other)).cloned();
            let files = others.chain([(key.clone(), bytes)]);
            fuzz::folder(files.map(|(key, bytes)| (key, bytes.into())).collect(), rng.u64(..));
        }
    }
}

#[test]
fn netcdf3_survives_damage() {
    survives("netcdf3");
}

#[test]
fn fits_survives_damage() {
    survives("fits");
}

#[test]
fn archives_survive_damage() {
    survives("archives");
}
