//! A result as a tidy table: the labels of each axis, then the value, in columns of plain types.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Column, Encoder, Format, Framing, Header, Labels, arrow, csv};
use crate::array::{DataType, Field, Slab, varlen};
use crate::error::{Result, bail, ensure};
use crate::grid::Pick;

/// As many as a spreadsheet has.
const MOST_COLUMNS: usize = 1 << 14;

/// Some consecutive rows.
pub struct Rows<'a> {
    /// For each axis of the result, the position of each row on it.
    pub positions: &'a [Vec<u64>],
    pub values: &'a [u8],
    pub heap: &'a [u8],
    pub len: usize,
}

impl<'a> Rows<'a> {
    /// The position of each row on an axis. On one that was dropped, all have the same.
    pub fn on(&self, axis: Option<usize>) -> Cow<'a, [u64]> {
        axis.map_or_else(|| vec![0; self.len].into(), |axis| self.positions[axis][..].into())
    }
}

/// A format's way to write a table.
pub trait Table: Send + Sync {
    fn head(&self) -> Vec<u8>;

    fn write(&self, rows: &Rows, out: &mut Vec<u8>) -> Result<()>;

    fn tail(&self) -> Vec<u8>;

    /// About how many bytes one row becomes.
    fn row_bytes(&self) -> u64;
}

/// One column of the table. It is neither a record nor complex.
pub struct Series {
    pub name: String,
    pub dtype: DataType,
    /// What it labels, unless it holds values.
    pub labels: Option<Column>,
    /// Whether NaN and empty text stand for missing entries.
    pub is_nullable: bool,
    pub units: Option<String>,
    /// Where it lies in a label or a value, and the size of that.
    offset: usize,
    stride: usize,
}

impl Series {
    /// The packed cells of `rows`, and the heap that they point into.
    pub fn cells<'a>(&'a self, rows: &Rows<'a>) -> (Cow<'a, [u8]>, &'a [u8]) {
        match &self.labels {
            Some(column) => self.labels_at(column, &rows.on(column.axis)),
            None if self.stride == self.dtype.size() => (rows.values.into(), rows.heap),
            None => (self.gather(rows.values, 0..rows.len as u64).into(), rows.heap),
        }
    }

    /// The packed labels at these positions of `column`'s axis, and their heap.
    pub fn labels_at<'a>(&self, column: &'a Column, at: &[u64]) -> (Cow<'a, [u8]>, &'a [u8]) {
        let numbers = at.iter().map(|&position| column.pick.get(position));
        match &column.labels {
            Labels::Values { slab, .. } => (self.gather(&slab.values, numbers).into(), &slab.heap),
            Labels::Indices => {
                (numbers.map(u64::to_le_bytes).collect::<Vec<_>>().into_flattened().into(), &[])
            }
        }
    }

    fn gather(&self, elements: &[u8], numbers: impl Iterator<Item = u64>) -> Vec<u8> {
        fn fixed<const N: usize>(bytes: &[u8], starts: impl Iterator<Item = usize>) -> Vec<u8> {
            let cell = |start: usize| bytemuck::pod_read_unaligned(&bytes[start..start + N]);
            starts.map(cell).collect::<Vec<[u8; N]>>().into_flattened()
        }
        let starts = numbers.map(|n| n as usize * self.stride + self.offset);
        match self.dtype.size() {
            4 => fixed::<4>(elements, starts),
            8 => fixed::<8>(elements, starts),
            16 => fixed::<16>(elements, starts),
            size => starts.flat_map(|start| &elements[start..start + size]).copied().collect(),
        }
    }

    /// The size of a cell. A long label counts in full, since it may be on every row.
    pub fn cell_bytes(&self) -> u64 {
        let longest = |pick: &Pick, slab: &Slab| {
            let slot = |n| &slab.values[pick.get(n) as usize * varlen::SLOT..][..varlen::SLOT];
            (0..pick.len()).map(|n| varlen::resolve(slot(n), &slab.heap).len()).max()
        };
        let text = match &self.labels {
            Some(Column { pick, labels: Labels::Values { dtype, slab }, .. })
                if dtype.is_varlen() =>
            {
                longest(pick, slab)
            }
            _ => None,
        };
        (self.dtype.size() + text.unwrap_or(0)) as u64
    }
}

/// Gives a name that is already in use the ending `_2`, `_3` and so on.
#[derive(Default)]
pub struct UniqueNames(HashMap<String, u64>);

impl UniqueNames {
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.0.contains_key(&name) {
            let uses = self.0.entry(wanted.into()).or_default();
            *uses += 1;
            name = format!("{wanted}_{uses}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// Appends the name and type of each plain part of an element, in the order of its bytes.
fn flatten(name: &str, dtype: &DataType, parts: &mut Vec<(String, DataType)>) -> Result<()> {
    let inner = |part: &str| if name.is_empty() { part.into() } else { format!("{name}.{part}") };
    if let DataType::Record(fields) = dtype {
        for field in fields.iter() {
            for item in item_names(field) {
                flatten(&inner(&item), &field.dtype, parts)?;
            }
        }
    } else if let Some(part) = dtype.complex_part() {
        parts.extend(["real", "imag"].map(|name| (inner(name), part.clone())));
    } else {
        parts.push((if name.is_empty() { "value" } else { name }.into(), dtype.clone()));
    }
    ensure!(
        parts.len() <= MOST_COLUMNS,
        TooLarge,
        "the table would have more columns than the limit, {MOST_COLUMNS}; use format=npy"
    );
    Ok(())
}

/// A field's name or, if the field is an array, `name[0][0]`, `name[0][1]` and so on.
pub fn item_names(field: &Field) -> impl Iterator<Item = String> {
    (0..field.count() as u64).map(|mut rest| {
        let mut indices = String::new();
        for len in field.shape.iter().rev() {
            indices.insert_str(0, &format!("[{}]", rest % len));
            rest /= len;
        }
        format!("{}{indices}", field.name)
    })
}

/// What the columns that come from one array, or from one list of labels, are.
pub struct Heading {
    /// Empty for the values of the only array.
    pub name: String,
    pub dtype: DataType,
    pub labels: Option<Column>,
    pub is_nullable: bool,
    pub units: Option<String>,
}

impl Heading {
    pub fn of_labels(column: Column, units: Option<String>) -> Self {
        let (name, dtype) = (column.name.clone(), column.dtype());
        Self { name, dtype, labels: Some(column), is_nullable: false, units }
    }

    pub fn of_values(name: &str, header: &Header, units: Option<String>) -> Self {
        let (dtype, is_nullable) = (header.dtype.clone(), header.is_nullable);
        Self { name: name.into(), dtype, labels: None, is_nullable, units }
    }
}

/// The size of a row's values, which lie one after another.
fn record_size(headings: &[Heading]) -> usize {
    headings.iter().filter(|it| it.labels.is_none()).map(|it| it.dtype.size()).sum()
}

/// A `csv` or `arrow` table, which will have `rows` rows.
pub fn new(format: Format, headings: &[Heading], rows: u64) -> Result<Box<dyn Table>> {
    let (mut series, mut names, mut record) = (Vec::new(), UniqueNames::default(), 0);
    for Heading { name, dtype: whole, labels, is_nullable, units } in headings {
        let (mut parts, mut label) = (Vec::new(), 0);
        flatten(name, whole, &mut parts)?;
        let (end, stride) = match labels {
            Some(_) => (&mut label, whole.size()),
            None => (&mut record, record_size(headings)),
        };
        for (name, dtype) in parts {
            let (name, labels, units, offset) =
                (names.claim(&name), labels.clone(), units.clone(), *end);
            *end += dtype.size();
            series.push(Series {
                name,
                dtype,
                labels,
                is_nullable: *is_nullable,
                units,
                offset,
                stride,
            });
        }
    }
    Ok(match format {
        Format::Arrow => Box::new(arrow::Arrow::new(series)?),
        Format::Csv => Box::new(csv::Csv::new(series, rows)?),
        Format::Raw | Format::Npy | Format::Npz | Format::Json | Format::Png | Format::Netcdf => {
            bail!(Internal, "this format is no table")
        }
    })
}

/// The framing of a table with a row for each element of `shape`, and the size of a row's values.
pub fn framing(format: Format, shape: &[u64], headings: &[Heading]) -> Result<(Framing, usize)> {
    let rows = crate::grid::volume(shape.iter().copied());
    let (table, item) = (new(format, headings, rows)?, record_size(headings));
    let (head, tail) = (table.head(), table.tail());
    let encoder = EveryElement { table, shape: shape.into(), item };
    Ok((Framing { head, encoder: Some(Arc::new(encoder)), tail }, item))
}

/// A row for each element, in C order.
struct EveryElement {
    table: Box<dyn Table>,
    shape: Vec<u64>,
    item: usize,
}

/// The positions of `count` elements from `first`, on an axis that moves every `span` elements.
fn positions(first: u64, count: usize, span: u64, extent: u64) -> Vec<u64> {
    let mut positions = Vec::with_capacity(count);
    let (mut at, mut repeats) = (first / span % extent, span - first % span);
    while positions.len() < count {
        let left = (count - positions.len()) as u64;
        if span == 1 {
            positions.extend(at..extent.min(at + left));
            at = 0;
        } else {
            positions.extend(std::iter::repeat_n(at, repeats.min(left) as usize));
            (at, repeats) = (if at + 1 == extent { 0 } else { at + 1 }, span);
        }
    }
    positions
}

impl Encoder for EveryElement {
    fn encode(
        &self,
        slab: &Slab,
        elements: Range<usize>,
        position: u64,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let len = elements.len();
        let on_axis = |axis: usize| {
            positions(position, len, self.shape[axis + 1..].iter().product(), self.shape[axis])
        };
        let positions: Vec<_> = (0..self.shape.len()).map(on_axis).collect();
        let values = &slab.values[elements.start * self.item..elements.end * self.item];
        self.table.write(&Rows { positions: &positions, values, heap: &slab.heap, len }, out)
    }

    fn element_bytes(&self) -> u64 {
        self.table.row_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_those_of_division() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (first, count) = (rng.u64(0..500), rng.usize(0..60));
            let (span, extent) = (rng.u64(1..9), rng.u64(1..9));
            let naive: Vec<_> = (first..first + count as u64).map(|n| n / span % extent).collect();
            assert_eq!(positions(first, count, span, extent), naive);
        }
    }

    #[test]
    fn names_never_clash() {
        let mut names = UniqueNames::default();
        let claimed = ["x", "x_2", "x", "x", "x_2"].map(|name| names.claim(name));
        assert_eq!(claimed, ["x", "x_2", "x_3", "x_4", "x_2_2"]);
    }
}
