//! ASDF files made on the spot, byte by byte, so that any of those bytes can be wrong.

use std::io::Write;

use md5::{Digest, Md5};

/// The start of a file whose root mapping is `tree`.
pub fn head(tree: &str) -> Vec<u8> {
    format!(
        "#ASDF 1.0.0\n%YAML 1.1\n%TAG ! tag:stsci.edu:asdf/\n--- !core/asdf-1.1.0\n{tree}\n...\n"
    )
    .into()
}

/// The entry `name` of a tree, for a little-endian array with these further `members`.
pub fn ndarray(name: &str, members: &str) -> String {
    format!("{name}: !core/ndarray-1.1.0 {{byteorder: little, {members}}}\n")
}

pub fn header(
    flags: u32,
    compression: &[u8; 4],
    used: u64,
    decoded: u64,
    md5: [u8; 16],
) -> Vec<u8> {
    let sizes = [used, used, decoded].map(u64::to_be_bytes).concat();
    [b"\xd3BLK\x00\x30", &flags.to_be_bytes()[..], compression, &sizes, &md5].concat()
}

/// A block of `stored` bytes that decode to `decoded` bytes, with the checksum of the former.
pub fn encoded_block(compression: &[u8; 4], stored: &[u8], decoded: usize) -> Vec<u8> {
    let md5 = Md5::digest(stored).into();
    [&header(0, compression, stored.len() as u64, decoded as u64, md5), stored].concat()
}

pub fn block(data: &[u8]) -> Vec<u8> {
    encoded_block(&[0; 4], data, data.len())
}

pub fn zlib(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// A raw LZ4 block that is one run of literals.
pub fn lz4_literals(data: &[u8]) -> Vec<u8> {
    let mut block = vec![(data.len().min(15) as u8) << 4];
    if let Some(more) = data.len().checked_sub(15) {
        block.resize(1 + more / 255, 255);
        block.push((more % 255) as u8);
    }
    [&block, data].concat()
}

/// A file with a block index, whose offsets pass through `spoil`.
pub fn indexed(tree: &str, blocks: &[Vec<u8>], spoil: impl Fn(&mut Vec<usize>)) -> Vec<u8> {
    let (mut file, mut offsets) = (head(tree), Vec::new());
    for block in blocks {
        offsets.push(file.len());
        file.extend(block);
    }
    spoil(&mut offsets);
    let lines: String = offsets.iter().map(|offset| format!("- {offset}\n")).collect();
    file.extend(format!("#ASDF BLOCK INDEX\n%YAML 1.1\n---\n{lines}...\n").bytes());
    file
}

pub fn file(tree: &str, blocks: &[Vec<u8>]) -> Vec<u8> {
    indexed(tree, blocks, |_| ())
}
