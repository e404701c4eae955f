//! Arrays whose values are nested lists in the tree.

use serde_json::Value;

use super::Document;
use super::yaml::{Item, YamlNode};
use crate::array::{ArrayInfo, DataType};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::zarr::fill;
use crate::grid::volume;

pub struct InlineArray {
    pub info: ArrayInfo,
    /// Little-endian, in C order.
    pub values: Vec<u8>,
    /// A byte for each element, which is 1 where it is null.
    pub nulls: Vec<u8>,
}

/// Reads `data`. A type or a shape that is not given is that of the values.
pub fn read(
    file: &Document,
    data: &Item,
    dtype: Option<DataType>,
    shape: Option<Vec<u64>>,
) -> Result<InlineArray> {
    let shape = shape.unwrap_or_else(|| shape_of(data, dtype.as_ref()));
    let mut elements = Vec::new();
    flatten(data, &shape, &mut elements)?;
    let dtype = dtype.unwrap_or_else(|| type_of(&elements));
    let info = ArrayInfo::new(shape, dtype)?;
    file.hold(volume([elements.len() as u64, info.dtype.size() as u64]))?;
    let mut values = Vec::with_capacity(elements.len() * info.dtype.size());
    for item in &elements {
        write(item, &info.dtype, &mut values)?;
    }
    Ok(InlineArray {
        info,
        values,
        nulls: elements.iter().map(|item| item.is_null().into()).collect(),
    })
}

/// The lengths of the first list at each level, but for the levels inside one element.
fn shape_of(data: &Item, mut dtype: Option<&DataType>) -> Vec<u64> {
    let lists = std::iter::successors(data.as_list(), |items| items.first()?.as_list());
    let mut shape: Vec<u64> = lists.map(|items| items.len() as u64).collect();
    while let Some(DataType::Record(fields)) = dtype
        && let Some(first) = fields.first().filter(|_| !shape.contains(&0))
    {
        shape.truncate(shape.len().saturating_sub(1 + first.shape.len()));
        dtype = Some(&first.dtype);
    }
    shape
}

fn flatten<'a>(item: &'a Item, shape: &[u64], elements: &mut Vec<&'a Item>) -> Result<()> {
    let Some((&length, inner)) = shape.split_first() else {
        elements.push(item);
        return Ok(());
    };
    let items = item.as_list().filter(|items| items.len() as u64 == length);
    let items =
        items.ok_or_else(|| error!(Damaged, "inline data lacks a list of {length} items"))?;
    items.iter().try_for_each(|item| flatten(item, inner, elements))
}

/// The narrowest of the standard's types that holds every element.
fn type_of(elements: &[&Item]) -> DataType {
    let any = |test: fn(&YamlNode) -> bool| elements.iter().any(|item| test(&item.node));
    let characters = |item: &&Item| match &item.node {
        YamlNode::Plain(Value::String(text)) => Some(text.chars().count() as u32),
        _ => None,
    };
    match elements.iter().filter_map(characters).max() {
        Some(longest) => DataType::Utf32(longest.max(1)),
        None if any(|node| matches!(node, YamlNode::Complex(..))) => DataType::Complex128,
        None if any(|node| matches!(node, YamlNode::Float(_))) => DataType::Float64,
        None if any(|node| matches!(node, YamlNode::Plain(Value::Number(_)))) => DataType::Int64,
        None if any(|node| matches!(node, YamlNode::Plain(Value::Bool(_)))) => DataType::Bool,
        None => DataType::Float64,
    }
}

/// Appends one little-endian element. Null is zero.
pub fn write(item: &Item, dtype: &DataType, out: &mut Vec<u8>) -> Result<()> {
    let invalid = || error!(Damaged, "{} is not a valid {dtype}", excerpt(item.to_json()));
    match (dtype, &item.node) {
        (DataType::PaddedBytes(_), YamlNode::Plain(Value::String(text))) => {
            let padding = dtype.size().checked_sub(text.len()).ok_or_else(invalid)?;
            out.extend(text.bytes().chain(std::iter::repeat_n(0, padding)));
        }
        (DataType::Record(fields), YamlNode::List(items)) => {
            ensure!(items.len() == fields.len(), Damaged, "{}", invalid());
            for (field, item) in fields.iter().zip(items) {
                let mut elements = Vec::new();
                flatten(item, &field.shape, &mut elements)?;
                elements.iter().try_for_each(|element| write(element, &field.dtype, out))?;
            }
        }
        (_, YamlNode::List(_) | YamlNode::Map(_)) => bail!(Damaged, "{}", invalid()),
        _ => out.extend(fill::parse(&item.to_json(), dtype).map_err(|_| invalid())?),
    }
    Ok(())
}
