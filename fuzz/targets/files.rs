//! A folder of stored files. Its seeds decide which parser is under test.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hyperslab::fuzz::files(input);
});
