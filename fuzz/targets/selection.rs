//! The `sel` notation.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| hyperslab::fuzz::selection(text));
