//! A table as an Arrow IPC stream. Batches share no state, so they are written in parallel.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Int64Array, PrimitiveArray, RecordBatch, StringArray,
    make_array,
};
use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_ipc::writer::{StreamEncoder, StreamWriter};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};

use super::table::{Rows, Series, Table};
use crate::array::time::{NAT, TimeUnit};
use crate::array::{DataType, numbers, spelling, varlen};
use crate::dataset::is_blank;
use crate::error::{Error, Result, ensure, error};

/// A continuation marker, and a message of no length.
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

fn failed(cause: ArrowError) -> Error {
    error!(Internal, "cannot write Arrow: {cause}")
}

pub struct Arrow {
    series: Vec<Series>,
    schema: SchemaRef,
    head: Vec<u8>,
    row_bytes: u64,
}

impl Arrow {
    pub fn new(series: Vec<Series>) -> Result<Self> {
        let field = |series: &Series| {
            let empty = array(&series.dtype, Cow::default(), &[])?;
            let units = series.units.iter().map(|units| ("units".to_owned(), units.clone()));
            let field = Field::new(&series.name, empty.data_type().clone(), true);
            Ok(field.with_metadata(units.collect::<std::collections::HashMap<_, _>>()))
        };
        let schema = Schema::new(series.iter().map(field).collect::<Result<Vec<_>>>()?);
        let row_bytes = series.iter().map(|series| series.cell_bytes() + 1).sum();
        let mut writer = StreamWriter::try_new(Vec::new(), &schema).map_err(failed)?;
        let head = std::mem::take(writer.get_mut());
        Ok(Self { series, schema: Arc::new(schema), head, row_bytes })
    }
}

impl Table for Arrow {
    fn head(&self) -> Vec<u8> {
        self.head.clone()
    }

    fn write(&self, rows: &Rows, out: &mut Vec<u8>) -> Result<()> {
        let column = |series: &Series| {
            let (cells, heap) = series.cells(rows);
            if !series.is_nullable {
                return array(&series.dtype, cells, heap);
            }
            let each = cells.chunks_exact(series.dtype.size());
            let present = BooleanBuffer::from_iter(each.map(|cell| !is_blank(&series.dtype, cell)));
            let data = array(&series.dtype, cells, heap)?.to_data().into_builder();
            Ok(make_array(data.nulls(Some(present.into())).build().map_err(failed)?))
        };
        let columns = self.series.iter().map(column).collect::<Result<_>>()?;
        let batch = RecordBatch::try_new(self.schema.clone(), columns).map_err(failed)?;
        let parts =
            StreamEncoder::try_new(&self.schema).and_then(|mut stream| stream.encode(&batch));
        // A stream of its own starts with the head, which has been sent.
        let mut skipped = self.head.len();
        for part in parts.map_err(failed)? {
            let start = skipped.min(part.len());
            out.extend_from_slice(&part[start..]);
            skipped -= start;
        }
        Ok(())
    }

    fn tail(&self) -> Vec<u8> {
        END_OF_STREAM.into()
    }

    fn row_bytes(&self) -> u64 {
        self.row_bytes
    }
}

/// Packed cells as the nearest Arrow type that loses nothing.
fn array(dtype: &DataType, cells: Cow<[u8]>, heap: &[u8]) -> Result<ArrayRef> {
    fn same<T: ArrowPrimitiveType>(cells: &Buffer) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(cells.clone().into(), None))
    }
    let cells = &match cells {
        Cow::Owned(cells) if cells.as_ptr().cast::<u64>().is_aligned() => Buffer::from_vec(cells),
        _ => Buffer::from(&*cells),
    };
    Ok(match dtype {
        DataType::Bool => {
            let bits = BooleanBuffer::collect_bool(cells.len(), |n| cells[n] != 0);
            Arc::new(BooleanArray::new(bits, None))
        }
        DataType::Int8 => same::<types::Int8Type>(cells),
        DataType::Int16 => same::<types::Int16Type>(cells),
        DataType::Int32 => same::<types::Int32Type>(cells),
        DataType::Int64 => same::<types::Int64Type>(cells),
        DataType::UInt8 => same::<types::UInt8Type>(cells),
        DataType::UInt16 => same::<types::UInt16Type>(cells),
        DataType::UInt32 => same::<types::UInt32Type>(cells),
        DataType::UInt64 => same::<types::UInt64Type>(cells),
        DataType::Float16 => same::<types::Float16Type>(cells),
        DataType::Float32 => same::<types::Float32Type>(cells),
        DataType::Float64 => same::<types::Float64Type>(cells),
        DataType::BFloat16 => {
            Arc::new(Float32Array::from_iter_values(numbers::<half::bf16>(cells).map(f32::from)))
        }
        DataType::DateTime(unit) | DataType::TimeDelta(unit) => match arrow_unit(*unit) {
            Some((name, factor)) => times(dtype, name, &rescaled(cells, factor)?),
            None => texts(dtype, cells, heap)?,
        },
        DataType::PaddedBytes(_) | DataType::Raw(_) | DataType::Bytes => {
            Arc::new(binary(dtype, cells, heap)?.finish())
        }
        _ => texts(dtype, cells, heap)?,
    })
}

/// The unit of Arrow's that divides `unit`, and how many times. Months and picoseconds have none.
fn arrow_unit(unit: TimeUnit) -> Option<(&'static str, i64)> {
    let (name, factor) = match unit.name {
        "W" => ("s", 7 * 86_400),
        "D" => ("s", 86_400),
        "h" => ("s", 3600),
        "m" => ("s", 60),
        "s" | "ms" | "us" | "ns" => (unit.name, 1),
        _ => return None,
    };
    Some((name, factor * i64::from(unit.scale)))
}

/// Counts of time multiplied by `factor`, with NaT as null.
fn rescaled(cells: &Buffer, factor: i64) -> Result<Int64Array> {
    let present = BooleanBuffer::from_iter(numbers::<i64>(cells).map(|count| count != NAT));
    let counts = Int64Array::new(cells.clone().into(), Some(present.into()));
    if factor == 1 {
        return Ok(counts);
    }
    counts.try_unary(|count| {
        count.checked_mul(factor).ok_or_else(|| {
            error!(NotAcceptable, "a time is beyond the range of Arrow's; use format=csv")
        })
    })
}

fn times(dtype: &DataType, unit: &str, counts: &Int64Array) -> ArrayRef {
    fn of<T: ArrowPrimitiveType<Native = i64>>(counts: &Int64Array) -> ArrayRef {
        Arc::new(counts.reinterpret_cast::<T>())
    }
    match (dtype, unit) {
        (DataType::DateTime(_), "s") => of::<types::TimestampSecondType>(counts),
        (DataType::DateTime(_), "ms") => of::<types::TimestampMillisecondType>(counts),
        (DataType::DateTime(_), "us") => of::<types::TimestampMicrosecondType>(counts),
        (DataType::DateTime(_), _) => of::<types::TimestampNanosecondType>(counts),
        (_, "s") => of::<types::DurationSecondType>(counts),
        (_, "ms") => of::<types::DurationMillisecondType>(counts),
        (_, "us") => of::<types::DurationMicrosecondType>(counts),
        _ => of::<types::DurationNanosecondType>(counts),
    }
}

fn texts(dtype: &DataType, cells: &[u8], heap: &[u8]) -> Result<ArrayRef> {
    let bytes = binary(dtype, cells, heap)?.finish();
    Ok(Arc::new(StringArray::try_from_binary(bytes).map_err(failed)?))
}

/// The bytes of each cell or, if it is not made of bytes, its text.
fn binary(dtype: &DataType, cells: &[u8], heap: &[u8]) -> Result<BinaryBuilder> {
    let mut builder = BinaryBuilder::new();
    for cell in cells.chunks_exact(dtype.size()) {
        let bytes: Cow<[u8]> = match dtype {
            DataType::String | DataType::Bytes => varlen::resolve(cell, heap).into(),
            DataType::Raw(_) => cell.into(),
            DataType::PaddedBytes(_) => spelling::unpadded(cell).into(),
            _ => spelling::text(dtype, cell, heap)?.unwrap_or_default().into_bytes().into(),
        };
        ensure!(
            builder.values_slice().len() + bytes.len() <= i32::MAX as usize,
            TooLarge,
            "the strings of one Arrow batch are over its limit of 2 GiB; select fewer"
        );
        builder.append_value(bytes);
    }
    Ok(builder)
}
