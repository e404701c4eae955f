//! Micro-Manager's stacks, whose OME-XML has an image for each stage position. They are one array.

use serde_json::Value;

use super::directory::Tiff;
use crate::error::Result;
use crate::format::json;

/// The words that follow the TIFF header before the index map's offset, and before the summary.
const INDEX_MAP: (usize, u32) = (8, 54_773_648);
const SUMMARY: (usize, u32) = (32, 2_355_492);

/// The axes that count planes, from the slowest, if the file is Micro-Manager's. `R` is the position.
pub async fn order(tiff: &Tiff) -> Result<Option<[char; 4]>> {
    let start = tiff.file.start();
    let word = |at: usize| start.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let marked = [INDEX_MAP, SUMMARY].iter().all(|&(at, mark)| word(at) == Some(mark));
    let Some(len) = word(36).filter(|_| marked) else { return Ok(None) };
    let text = tiff.file.read(tiff.span("Micro-Manager's summary", 40, len.into())?).await?;
    let text = String::from_utf8_lossy(&text);
    let summary = json::parse(text.trim_end_matches('\0').as_bytes()).unwrap_or_default();
    let pair = |key: &str, [a, b]: [char; 2]| match summary.get(key) {
        Some(Value::Bool(false)) => [b, a],
        _ => [a, b],
    };
    let ([first, second], [third, last]) =
        (pair("TimeFirst", ['T', 'R']), pair("SlicesFirst", ['Z', 'C']));
    let is_stack = ["MicroManagerVersion", "Frames"].iter().all(|key| summary.get(key).is_some());
    Ok(is_stack.then_some([first, second, third, last]))
}
