//! FITS: a group of header and data units (HDUs), each found by its position or its `EXTNAME`.
//!
//! Only a header tells where the next one lies, so they are scanned as far as a request needs.

mod header;
mod image;
mod rice;
mod table;
mod tile;
mod tiles;

use std::collections::HashSet;
use std::sync::Arc;

use header::{BLOCK, FitsHeader};
use tokio::sync::Mutex;

use super::contiguous::within;
use super::kit::File;
use super::{Content, Description, Tree};
use crate::error::{Kind, Result, bail, ensure, excerpt};
use crate::store::Watch;

const FORMAT: &str = "fits";

const MOST_UNITS: usize = 100_000;

pub async fn open(file: File) -> Result<Option<Description>> {
    let is_assigned = |rest: &[u8]| rest.trim_ascii_start().starts_with(b"=");
    if !file.start().strip_prefix(b"SIMPLE").is_some_and(is_assigned) {
        return Ok(None);
    }
    let header = FitsHeader::read(&file, 0).await?;
    let scanned = Mutex::new(vec![Hdu::of(0, &header)?]);
    let content = Content::Tree(Arc::new(Hdus { file, scanned }));
    Ok(Some(Description { format: FORMAT, attributes: header.cards, content }))
}

struct Hdu {
    start: u64,
    /// Where its data ends, before the padding.
    end: u64,
    name: Option<String>,
    version: i64,
}

impl Hdu {
    fn of(start: u64, header: &FitsHeader) -> Result<Self> {
        let is_usable = |name: &&str| {
            let is_position = name.bytes().all(|byte| byte.is_ascii_digit());
            !is_position && !name.starts_with('.') && !name.contains(['/', '\\', ','])
        };
        Ok(Self {
            start,
            end: header.end.saturating_add(header.data_len()?),
            name: header.text("EXTNAME").map(str::trim).filter(is_usable).map(Into::into),
            version: header.integer("EXTVER").unwrap_or(1),
        })
    }

    /// Names are compared as Astropy does: `sci` is the first `SCI`, and `SCI,2` gives `EXTVER`.
    fn answers(&self, position: usize, asked: &str) -> bool {
        let (name, version) = asked.split_once(',').map_or((asked, None), |(a, b)| (a, Some(b)));
        let own = self.name.as_deref().or((position == 0).then_some("PRIMARY"));
        asked == position.to_string()
            || own.is_some_and(|own| own.eq_ignore_ascii_case(name))
                && version.is_none_or(|version| version.parse() == Ok(self.version))
    }
}

struct Hdus {
    file: File,
    /// The first units of the file; at least one.
    scanned: Mutex<Vec<Hdu>>,
}

impl Hdus {
    async fn find(&self, name: &str) -> Result<Option<Arc<Description>>> {
        let mut units = self.scanned.lock().await;
        let mut position = 0;
        while !units[position].answers(position, name) {
            position += 1;
            if position == units.len() && !self.scan(&mut units).await? {
                return Ok(None);
            }
        }
        let start = units[position].start;
        drop(units);
        let described = describe(&self.file, FitsHeader::read(&self.file, start).await?);
        described.map(|unit| Some(Arc::new(unit))).map_err(|e| e.at(format!("HDU {position}")))
    }

    /// Adds the next unit, unless there is none.
    async fn scan(&self, units: &mut Vec<Hdu>) -> Result<bool> {
        let (file, last) = (&self.file, &units[units.len() - 1]);
        let start = last.end.div_ceil(BLOCK).saturating_mul(BLOCK);
        if last.end > file.len().next_multiple_of(BLOCK) {
            within(file, 0, last.end)?;
        }
        if start >= file.len() {
            return Ok(false);
        }
        // The standard allows other records after the last unit.
        if !b"XTENSION".starts_with(&file.read(start..file.len().min(start + 8)).await?) {
            return Ok(false);
        }
        ensure!(units.len() < MOST_UNITS, TooLarge, "it has over {MOST_UNITS} HDUs, the limit");
        units.push(Hdu::of(start, &FitsHeader::read(file, start).await?)?);
        Ok(true)
    }
}

#[async_trait::async_trait]
impl Tree for Hdus {
    /// A unit is listed by its name if that leads to it, and otherwise by its position.
    async fn names(&self) -> Result<Vec<String>> {
        let mut units = self.scanned.lock().await;
        let is_broken = loop {
            match self.scan(&mut units).await {
                Ok(true) => {}
                Ok(false) => break false,
                Err(error) if error.kind() == Kind::Damaged => break true,
                Err(error) => return Err(error.at(self.file.name())),
            }
        };
        let mut taken = HashSet::new();
        let name = |(position, unit): (usize, &Hdu)| {
            let own = unit.name.as_deref().unwrap_or(if position == 0 { "PRIMARY" } else { "" });
            let is_first = taken.insert(own.to_ascii_uppercase());
            unit.name.clone().filter(|_| is_first).unwrap_or_else(|| position.to_string())
        };
        let mut names: Vec<_> = units.iter().enumerate().map(name).collect();
        // A header that cannot be read is listed, so that its reason shows.
        let has_more = units.last().is_some_and(|last| last.end < self.file.len());
        names.extend((is_broken && has_more).then(|| units.len().to_string()));
        Ok(names)
    }

    async fn child(&self, _: &Watch, name: &str) -> Result<Option<Arc<Description>>> {
        self.find(name).await.map_err(|error| error.at(self.file.name()))
    }
}

fn describe(file: &File, header: FitsHeader) -> Result<Description> {
    within(file, header.end, header.data_len()?)?;
    match header.text("XTENSION").map(str::trim) {
        _ if header.is_random_groups() => bail!(Unsupported, "random groups are not supported"),
        None | Some("IMAGE" | "IUEIMAGE") => image::describe(file, header),
        Some("BINTABLE") if header.is_true("ZIMAGE") => tiles::describe(file, header),
        Some("BINTABLE") if header.is_true("ZTABLE") => {
            bail!(Unsupported, "tile-compressed tables are not supported")
        }
        Some("BINTABLE" | "A3DTABLE") => table::describe(file, header),
        Some("TABLE") => bail!(Unsupported, "ASCII tables are not supported"),
        Some(other) => bail!(Unsupported, "the extension '{}' is not supported", excerpt(other)),
    }
}
