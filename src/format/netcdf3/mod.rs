//! Classic NetCDF: CDF-1, CDF-2 and CDF-5.
//!
//! Every variable is one uncompressed chunk. Records alternate between variables, which is only a
//! longer stride on the first axis. A variable that the file is too short for is damaged.

mod header;

use std::collections::BTreeMap;
use std::sync::Arc;

use header::{CdfDimension, CdfHeader, CdfVariable, Stop};

use super::contiguous::{Contiguous, within};
use super::kit::File;
use super::{Content, Description};
use crate::array::{ArrayInfo, Layout, Swap};
use crate::codec::{BlockHeader, Encoding, Order};
use crate::error::{Result, ensure, excerpt};
use crate::grid::volume;

const FORMAT: &str = "netcdf3";

pub async fn open(file: File) -> Result<Option<Description>> {
    let [b'C', b'D', b'F', version @ (1 | 2 | 5), ..] = file.start()[..] else { return Ok(None) };
    let header = read_header(&file, version).await?;
    let records = Records::of(&header, file.len())?;
    let mut children = BTreeMap::new();
    for variable in header.variables {
        let name = variable.name.clone();
        let child = describe(&file, &header.dimensions, &records, variable);
        let child = child.map(Arc::new).map_err(|error| error.at(excerpt(&name)).at(file.name()));
        let is_new = children.insert(name.clone(), child).is_none();
        ensure!(is_new, Damaged, "two variables are named '{}'", excerpt(name));
    }
    let content = Content::Tree(Arc::new(children));
    Ok(Some(Description { format: FORMAT, attributes: header.attributes, content }))
}

/// Nothing states the header's length, so a long one is read in growing steps.
async fn read_header(file: &File, version: u8) -> Result<CdfHeader> {
    let limit = file.limit();
    let mut parsed = header::parse(&file.start(), version, limit);
    loop {
        let needed = match parsed {
            Ok(header) => return Ok(header),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Needs(needed)) => within(file, 0, needed)?.end,
        };
        ensure!(
            needed <= limit,
            TooLarge,
            "its header is over the limit, max_metadata, of {limit}"
        );
        let len = needed.saturating_mul(4).min(file.len()).min(limit);
        parsed = header::parse(&file.read_once(0..len).await?, version, limit);
    }
}

struct Records {
    count: u64,
    /// The bytes from one record to the next.
    stride: u64,
}

/// Whether a variable has records, and the bytes of one record or else of all of it.
fn extent(dimensions: &[CdfDimension], variable: &CdfVariable) -> (bool, u64) {
    let mut lengths = variable.dimensions.iter().map(|&id| dimensions[id].len).peekable();
    let has_records = lengths.next_if_eq(&0).is_some();
    (has_records, volume(lengths.chain([variable.dtype.size() as u64])))
}

impl Records {
    /// Also refuses variables that overlap, which is how a damaged length or offset shows.
    fn of(header: &CdfHeader, file_len: u64) -> Result<Self> {
        let extents = header.variables.iter().map(|one| (one, extent(&header.dimensions, one)));
        let mut extents: Vec<_> = extents.collect();
        extents.sort_by_key(|(variable, _)| variable.begin);
        let in_record: Vec<_> = extents.iter().filter(|(_, extent)| extent.0).collect();
        let stride = match in_record[..] {
            [&(_, (_, len))] => len,
            _ => in_record.iter().fold(0u64, |sum, (_, (_, len))| {
                sum.saturating_add(len.div_ceil(4).saturating_mul(4))
            }),
        };
        let first = in_record.first().map_or(file_len, |(variable, _)| variable.begin);
        let count = header.records.unwrap_or(file_len.saturating_sub(first) / stride.max(1));
        let mut end = header.len;
        for &(variable, (has_records, len)) in &extents {
            if has_records && count == 0 {
                continue;
            }
            // A record variable lies within the first record, and any other in none.
            let is_misplaced =
                variable.begin.checked_sub(first).is_some_and(|at| match has_records {
                    true => at > stride.saturating_sub(len),
                    false => count > 1 && at < stride.saturating_mul(count),
                });
            ensure!(
                variable.begin >= end && !is_misplaced,
                Damaged,
                "the variable '{}' overlaps another part of the file",
                excerpt(&variable.name)
            );
            end = variable.begin.saturating_add(len);
        }
        Ok(Self { count, stride })
    }
}

fn describe(
    file: &File,
    dimensions: &[CdfDimension],
    records: &Records,
    variable: CdfVariable,
) -> Result<Description> {
    let (has_records, mut len) = extent(dimensions, &variable);
    ensure!(len > 0, Damaged, "the record dimension is not its first");
    let own = || variable.dimensions.iter().map(|&id| &dimensions[id]);
    let shape = own().map(|one| if one.len == 0 { records.count } else { one.len }).collect();
    let mut info = ArrayInfo::new(shape, variable.dtype.clone())?;
    info.dims = own().map(|dimension| Some(dimension.name.clone())).collect();
    info.fill = variable.fill.into();
    let mut order = Order::c(info.shape.len());
    if has_records && records.count == 0 {
        len = 0;
    } else if has_records && records.count > 1 {
        let mut layout = Layout::c_order(&info.shape, info.dtype.size());
        layout.strides[0] = records.stride as i64;
        len = len.saturating_add(records.stride.saturating_mul(records.count - 1));
        order = Order::Strided(layout, BlockHeader::plain(len));
    }
    let swap = Swap::of(&variable.dtype, true);
    let encoding = Encoding { dtype: variable.dtype, steps: Vec::new(), order, swap };
    let chunked = Arc::new(Contiguous::new(file, variable.begin, len)?.whole(info, encoding)?);
    let content = Content::Array { chunked, mask: None };
    Ok(Description { format: FORMAT, attributes: variable.attributes, content })
}
