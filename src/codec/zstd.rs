//! Zstandard, stopping once the last needed byte is out.

use std::cell::RefCell;

use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use super::{Need, Stored, too_long};
use crate::error::{Error, Result, ensure, error};

const LONGEST_HEADER: u64 = 18;
const LARGEST_BLOCK: usize = 128 << 10;

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(context());
}

fn context() -> DCtx<'static> {
    let mut context = DCtx::create();
    // The output is the window, so nothing is copied and no window is too large.
    for parameter in [DParameter::StableOutBuffer(true), DParameter::WindowLogMax(31)] {
        context.set_parameter(parameter).expect("zstd knows its own parameters");
    }
    context
}

/// The content size of the first frame.
pub fn stated_len(input: &dyn Stored) -> Result<Option<u64>> {
    let header = input.read(0..input.len().min(LONGEST_HEADER))?;
    Ok(zstd_safe::get_frame_content_size(&header).ok().flatten())
}

pub fn decode(input: &[u8], out: &mut [u8], need: Need) -> Result<usize> {
    let end = need.and_then(<[_]>::last).map_or(out.len(), |range| range.end);
    decode_prefix(input, out, end)
}

/// Decodes at least the first `end` bytes, and returns the length of the whole content.
pub fn decode_prefix(input: &[u8], out: &mut [u8], end: usize) -> Result<usize> {
    let limit = out.len();
    let failure = |code: usize| -> Error {
        match zstd_safe::get_error_name(code) {
            "Destination buffer is too small" => too_long(limit),
            reason => error!(Damaged, "zstd cannot decode it: {reason}"),
        }
    };
    CONTEXT.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).map_err(failure)?;
        if end.next_multiple_of(LARGEST_BLOCK) >= limit || !may_stop_early(input, limit) {
            return context.decompress(out, input).map_err(failure);
        }
        // Feeding exactly what zstd asks for makes it decode one block at a time, in place.
        let (mut output, mut fed, mut wanted) = (OutBuffer::around(out), 0, 1);
        while output.pos() < end {
            ensure!(
                wanted > 0 && fed < input.len(),
                Damaged,
                "zstd cannot decode it: it ends early"
            );
            let mut part = InBuffer::around(&input[fed..input.len().min(fed + wanted)]);
            wanted = context.decompress_stream(&mut output, &mut part).map_err(failure)?;
            fed += part.pos();
        }
        Ok(limit)
    })
}

/// Whether `input` is one complete frame of `len` bytes that has no checksum to verify.
fn may_stop_early(input: &[u8], len: usize) -> bool {
    const HAS_CHECKSUM: u8 = 0b100;
    zstd_safe::find_frame_compressed_size(input) == Ok(input.len())
        && zstd_safe::get_frame_content_size(input).is_ok_and(|size| size == Some(len as u64))
        && input[4] & HAS_CHECKSUM == 0
}
