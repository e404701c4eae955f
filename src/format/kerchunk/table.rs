//! Keys and their targets, in 32 bytes and the key's own text each, sorted for search.

use std::collections::HashMap;

use crate::error::{Result, ensure};
use crate::store::{Entry, entries_from};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceTarget<'a> {
    /// Text, or `base64:` data.
    Inline(&'a str),
    Whole(&'a str),
    /// A URL, an offset and a length.
    Part(&'a str, u64, u64),
}

/// A part of the table's text.
#[derive(Clone, Copy)]
struct TextSpan(u32, u32);

#[derive(Clone, Copy)]
enum StoredReference {
    Inline(TextSpan),
    Whole(u32),
    Part(u32, u64, u64),
}

#[derive(Default)]
pub struct ReferenceTable {
    text: String,
    rows: Vec<(TextSpan, StoredReference)>,
    urls: Vec<TextSpan>,
}

impl TextSpan {
    fn of(self, text: &str) -> &str {
        &text[self.0 as usize..self.1 as usize]
    }
}

impl ReferenceTable {
    /// The first row whose key is not before `key`.
    fn position(&self, key: &str) -> usize {
        self.rows.partition_point(|(span, _)| span.of(&self.text) < key)
    }

    /// VirtualiZarr names the one chunk of a Zarr v2 scalar by no text, or by `c`, in place of `0`.
    pub fn get(&self, key: &str) -> Option<ReferenceTarget<'_>> {
        self.exactly(key).or_else(|| {
            let folder = key.strip_suffix('0').filter(|folder| folder.ends_with('/'))?;
            self.exactly(folder).or_else(|| self.exactly(&format!("{folder}c")))
        })
    }

    fn exactly(&self, key: &str) -> Option<ReferenceTarget<'_>> {
        let &(span, stored) = self.rows.get(self.position(key))?;
        let url = |number: u32| self.urls[number as usize].of(&self.text);
        (span.of(&self.text) == key).then(|| match stored {
            StoredReference::Inline(span) => ReferenceTarget::Inline(span.of(&self.text)),
            StoredReference::Whole(number) => ReferenceTarget::Whole(url(number)),
            StoredReference::Part(number, offset, length) => {
                ReferenceTarget::Part(url(number), offset, length)
            }
        })
    }

    pub fn footprint(&self) -> u64 {
        (self.text.len() + size_of_val(&self.rows[..]) + size_of_val(&self.urls[..])) as u64
    }

    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.urls.iter().map(|span| span.of(&self.text))
    }

    /// What lies directly below `folder`, without visiting the keys further down.
    pub fn entries(&self, folder: &str) -> Vec<Entry> {
        entries_from(|first| Some(self.rows.get(self.position(first))?.0.of(&self.text)), folder)
    }
}

/// Makes a table of at most `limit` bytes.
pub struct Builder {
    table: ReferenceTable,
    numbers: HashMap<Box<str>, u32>,
    limit: u64,
}

impl Builder {
    pub fn new(limit: u64) -> Self {
        Self {
            table: ReferenceTable::default(),
            numbers: HashMap::new(),
            limit: limit.min(u32::MAX.into()),
        }
    }

    /// Fails unless this many more rows and bytes of text fit.
    pub fn check_room(&self, rows: u64, text: usize) -> Result<()> {
        let rows = rows.saturating_add(self.table.rows.len() as u64);
        let bytes = rows.saturating_mul(size_of::<(TextSpan, StoredReference)>() as u64);
        let (text, limit) = ((self.table.text.len() + text) as u64, self.limit);
        ensure!(
            bytes.saturating_add(text) <= limit,
            TooLarge,
            "{rows} references take more memory than the limit, max_metadata, which is {limit}"
        );
        Ok(())
    }

    fn keep(&mut self, text: &str) -> Result<TextSpan> {
        self.check_room(1, text.len())?;
        let start = self.table.text.len() as u32;
        self.table.text.push_str(text);
        Ok(TextSpan(start, self.table.text.len() as u32))
    }

    fn number(&mut self, url: &str) -> Result<u32> {
        let count = self.table.urls.len() as u32;
        // Neighbours mostly share their file, which saves hashing.
        if self.table.urls.last().is_some_and(|last| last.of(&self.table.text) == url) {
            return Ok(count - 1);
        }
        if let Some(&number) = self.numbers.get(url) {
            return Ok(number);
        }
        let span = self.keep(url)?;
        self.table.urls.push(span);
        self.numbers.insert(url.into(), count);
        Ok(count)
    }

    /// Of two rows with one key, the later counts.
    pub fn add(&mut self, key: &str, target: ReferenceTarget) -> Result<()> {
        let stored = match target {
            ReferenceTarget::Inline(text) => StoredReference::Inline(self.keep(text)?),
            ReferenceTarget::Whole(url) => StoredReference::Whole(self.number(url)?),
            ReferenceTarget::Part(url, offset, length) => {
                StoredReference::Part(self.number(url)?, offset, length)
            }
        };
        let key = self.keep(key)?;
        self.table.rows.push((key, stored));
        Ok(())
    }

    /// Replaces each URL so far for which `expand` gives another.
    pub fn expand_urls(
        &mut self,
        mut expand: impl FnMut(&str) -> Result<Option<String>>,
    ) -> Result<()> {
        self.numbers.clear();
        for number in 0..self.table.urls.len() {
            if let Some(url) = expand(self.table.urls[number].of(&self.table.text))? {
                self.table.urls[number] = self.keep(&url)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> ReferenceTable {
        let ReferenceTable { mut text, mut rows, urls } = self.table;
        rows.sort_by(|a, b| a.0.of(&text).cmp(b.0.of(&text)));
        rows.dedup_by(|later, kept| {
            let same = later.0.of(&text) == kept.0.of(&text);
            if same {
                *kept = *later;
            }
            same
        });
        rows.shrink_to_fit();
        text.shrink_to_fit();
        ReferenceTable { text, rows, urls }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::store::entries_among;

    #[test]
    fn a_table_is_a_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut builder, mut map) = (Builder::new(1 << 20), BTreeMap::new());
        for offset in 0..500 {
            let part = |_| ["a", "a.b", "a0", "0", "é"][rng.usize(..5)];
            let key = (0..=offset % 3).map(part).collect::<Vec<_>>().join("/");
            let target = ReferenceTarget::Part(["x", "y", "z"][rng.usize(..3)], offset, 1);
            builder.add(&key, target).unwrap();
            map.insert(key, target);
        }
        let table = builder.finish();
        assert_eq!((table.get("b"), table.urls().count()), (None, 3));
        for folder in map.keys().map(String::as_str).chain([""]) {
            assert_eq!(table.get(folder), map.get(folder).copied());
            let mut entries = table.entries(folder);
            entries.sort();
            assert_eq!(entries, entries_among(map.keys().map(String::as_str), folder));
        }
    }
}
