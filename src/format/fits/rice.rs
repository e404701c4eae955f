//! Rice decoding, as in section 10.4.1 of the FITS standard.
//!
//! The stream is the first value, then blocks of differences. A block begins with the number of low
//! bits that each difference states in full; the rest of it is a run of zeros that ends in a one.
//! The `ricecomp` crate reads a byte at a time, and overflows its shifts on damaged input.

use crate::error::{Result, ensure};

/// The bits that a window is sure to hold.
const WINDOW: u32 = 57;

/// The bits from `at` on, at the top of a word. Past the end they are ones, which end any run.
#[inline(always)]
fn window(input: &[u8], at: usize) -> u64 {
    let rest = input.get(at / 8..).unwrap_or_default();
    let word = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut word = [0xff; 8];
        word[..rest.len()].copy_from_slice(rest);
        word
    });
    u64::from_be_bytes(word) << (at % 8)
}

/// Fills `out` with values of `width` bytes (1, 2 or 4); the higher bits are meaningless.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
pub fn decode(input: &[u8], width: usize, block: usize, out: &mut [i32]) -> Result<()> {
    let bits = 8 * width as u32;
    let (code_bits, verbatim) = match width {
        1 => (3, 7),
        2 => (4, 15),
        _ => (5, 26),
    };
    let take = |at: &mut usize, count: u32| {
        let value = (window(input, *at) >> 32 >> (32 - count)) as u32;
        *at += count as usize;
        value
    };
    let mut at = 0;
    let mut last = take(&mut at, bits) as i32;
    for values in out.chunks_mut(block) {
        let code = take(&mut at, code_bits);
        ensure!(at <= 8 * input.len(), Damaged, "a Rice tile is cut short");
        ensure!(code <= verbatim, Damaged, "a Rice tile has the invalid code {code}");
        if code == 0 {
            values.fill(last);
            continue;
        }
        let low = code - 1;
        // `word` has `held` unread bits. Four values mostly fit, and loading it at a fixed beat is
        // a branch that the processor can predict.
        let (mut word, mut held) = (0u64, 0);
        for (n, value) in values.iter_mut().enumerate() {
            if n % 4 == 0 {
                (word, held) = (window(input, at), WINDOW);
            }
            let difference = if code == verbatim {
                take(&mut at, bits)
            } else {
                let mut zeros = word.leading_zeros();
                if zeros + code > held {
                    (word, held) = (window(input, at), WINDOW);
                    zeros = word.leading_zeros();
                }
                let len = zeros + code;
                if len <= held {
                    // The run's closing one is read as a bit above the low ones, and taken off.
                    let tail = (word >> (64 - len)) as u32;
                    (word, held, at) = (word << len, held - len, at + len as usize);
                    tail.wrapping_add(zeros.wrapping_sub(1) << low)
                } else {
                    let start = at;
                    while window(input, at) >> 32 == 0 {
                        at += 32;
                    }
                    at += window(input, at).leading_zeros() as usize + 1;
                    held = 0;
                    ((at - start - 1) as u32) << low | take(&mut at, low)
                }
            };
            last = last.wrapping_add((difference >> 1) as i32 ^ -((difference & 1) as i32));
            *value = last;
        }
    }
    ensure!(at <= 8 * input.len(), Damaged, "a Rice tile is cut short");
    Ok(())
}
