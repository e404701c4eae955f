//! No damaged file panics or hangs, even where the damage comes with a matching checksum.

use std::io::Read;
use std::ops::Range;

use fastrand::Rng;
use hdf5_reader::checksum::jenkins_lookup3;

fn fixture(name: &str) -> Vec<u8> {
    let packed = include_bytes!("../../../tests/fixtures/hdf5.tar.zst");
    let mut archive = tar::Archive::new(zstd::Decoder::new(&packed[..]).unwrap());
    let mut entries = archive.entries().unwrap().map(Result::unwrap);
    let mut bytes = Vec::new();
    entries
        .find(|entry| entry.path().unwrap().ends_with(name))
        .unwrap()
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

/// The structures that start with a signature and are followed by their checksum.
fn checksummed(file: &[u8]) -> Vec<Range<usize>> {
    let signatures = ["OHDR", "OCHK", "FRHP", "BT", "FA", "EA"];
    let starts = (0..file.len()).filter(|&at| {
        at == 0 || signatures.iter().any(|one| file[at..].starts_with(one.as_bytes()))
    });
    let structure = |start: usize| {
        let mut ranges = (start + 8..(start + 600).min(file.len() - 4)).map(|end| start..end);
        ranges.find(|range| {
            file[range.end..].starts_with(&jenkins_lookup3(&file[range.clone()]).to_le_bytes())
        })
    };
    starts.filter_map(structure).collect()
}

fn survives_changes(name: &str, fewest_checksums: usize) {
    let file = fixture(name);
    let structures = checksummed(&file);
    assert!(structures.len() >= fewest_checksums);
    // Most of a small file is unused room.
    let used: Vec<_> = (4..file.len()).filter(|&at| file[at - 4..=at] != [0; 5]).collect();
    let turns = std::env::var("MUTATIONS").map_or(600, |turns| turns.parse().unwrap());
    let mut rng = Rng::with_seed(13);
    for _ in 0..turns {
        let mut changed = file.clone();
        for _ in 0..rng.usize(1..4) {
            let at = used[rng.usize(..used.len())];
            match rng.u8(..4) {
                0 => changed[at] ^= 1 << rng.u8(..8),
                1 => changed[at] = rng.u8(..),
                2 => changed[at] = rng.u8(..4),
                _ => changed[at..].iter_mut().take(rng.usize(1..=8)).for_each(|byte| *byte = 0xff),
            }
        }
        for structure in &structures {
            let sum = jenkins_lookup3(&changed[structure.clone()]);
            changed[structure.end..][..4].copy_from_slice(&sum.to_le_bytes());
        }
        crate::fuzz::files(&[name.as_bytes(), b"\n", &changed, b"\n--file--\n"].concat());
    }
}

#[test]
fn a_file_of_the_oldest_version_survives_changes() {
    survives_changes("old.h5", 0);
}

#[test]
fn a_file_of_the_newest_version_survives_changes() {
    survives_changes("new.h5", 20);
}
