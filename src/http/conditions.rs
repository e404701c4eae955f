//! Conditional and range requests, evaluated in the order of RFC 9110, section 13.2.2.
//!
//! No answer has a modification date, so the headers that compare one are ignored.

use std::ops::{Bound, Range};

use axum::http::request::Parts;
use axum::http::{Method, header};
use headers::{ETag, HeaderMapExt, IfMatch, IfNoneMatch, IfRange};

#[derive(Clone)]
pub struct Conditions {
    if_match: Option<IfMatch>,
    if_none_match: Option<IfNoneMatch>,
    if_range: Option<IfRange>,
    range: Option<headers::Range>,
}

#[derive(PartialEq, Eq)]
pub enum Verdict {
    Send,
    NotModified,
    Failed,
}

impl Conditions {
    pub fn of(Parts { method, headers, .. }: &Parts) -> Self {
        let if_range = headers.typed_get();
        // An `If-Range` that cannot be read matches nothing.
        let is_readable = if_range.is_some() || !headers.contains_key(header::IF_RANGE);
        Self {
            if_match: headers.typed_get(),
            if_none_match: headers.typed_get().filter(|_| method != Method::POST),
            if_range,
            range: headers.typed_get().filter(|_| method == Method::GET && is_readable),
        }
    }

    /// Whether the status may depend on the content.
    pub fn need_etag(&self) -> bool {
        self.if_match.is_some() || self.if_none_match.is_some()
    }

    pub fn has_range(&self) -> bool {
        self.range.is_some()
    }

    /// Only `*` matches an answer that has no ETag.
    pub fn verdict(&self, etag: Option<&ETag>) -> Verdict {
        let is_other = |it: &IfMatch| etag.map_or(!it.is_any(), |tag| !it.precondition_passes(tag));
        let is_known = |it: &IfNoneMatch| {
            etag.map_or_else(|| *it == IfNoneMatch::any(), |tag| !it.precondition_passes(tag))
        };
        if self.if_match.as_ref().is_some_and(is_other) {
            Verdict::Failed
        } else if self.if_none_match.as_ref().is_some_and(is_known) {
            Verdict::NotModified
        } else {
            Verdict::Send
        }
    }

    /// The part of `len` bytes to send, which is empty if `Range` selects none of them. Anything
    /// but one range of bytes is ignored.
    pub fn part(&self, etag: &ETag, len: u64) -> Option<Range<u64>> {
        let is_current = self.if_range.as_ref().is_none_or(|it| !it.is_modified(Some(etag), None));
        let range = self.range.as_ref().filter(|_| is_current)?;
        if range.satisfiable_ranges(u64::MAX).count() != 1 {
            return None;
        }
        match range.satisfiable_ranges(len).next() {
            // The library drops a suffix that is longer than the content.
            None => Some(0..len),
            Some((Bound::Included(first), Bound::Unbounded)) => Some(first..len),
            Some((Bound::Included(first), Bound::Included(last))) if first <= last => {
                Some(first..len.min(last.saturating_add(1)))
            }
            Some(_) => None,
        }
    }
}
