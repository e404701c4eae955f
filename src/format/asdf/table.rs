//! A table's columns by name, whether each is an array or a field of one array of records.

use std::collections::HashMap;
use std::sync::Arc;

use super::yaml::{Item, YamlNode};
use super::{DescribedItem, FORMAT, address, members};
use crate::array::{ArrayInfo, Attributes, DataType, Field, Layout, Swap};
use crate::codec::{Encoding, Order};
use crate::error::Result;
use crate::format::{Chunked, Content, Description, Mask};
use crate::grid::Axis;

/// The columns of `table` that are arrays, with their names. None unless it is a table.
pub fn columns<'a>(
    table: &'a Item,
    arrays: &'a HashMap<usize, DescribedItem>,
) -> impl Iterator<Item = (&'a str, DescribedItem)> {
    let is_table = table.spelled_tag.as_ref().is_some_and(|tag| tag.contains("/table-"));
    let list = move |name| table.get(name).filter(|_| is_table).and_then(Item::as_list);
    list("columns").unwrap_or_default().iter().enumerate().filter_map(move |(n, column)| {
        let listed = list("colnames").and_then(|names| names.get(n)).map(|name| &**name);
        let YamlNode::Plain(name) = &listed.or(column.get("name"))?.node else { return None };
        // A quantity is its own array. A column has it in `data`, and a time in `value`.
        let mut inner = ["data", "value"].into_iter().filter(|_| !column.is_array());
        let described = match inner.find_map(|key| Some((key, column.get(key)?))) {
            Some((key, data)) => arrays.get(&address(data))?.clone().map(|array| {
                let Content::Array { chunked, mask } = &array.content else { return array };
                let content = Content::Array { chunked: chunked.clone(), mask: mask.clone() };
                let mut attributes = array.attributes.clone();
                attributes.extend(members(column, &[key]));
                attributes
                    .extend(attributes.get("unit").map(|unit| ("units".into(), unit.clone())));
                Arc::new(Description { format: FORMAT, attributes, content })
            }),
            None => arrays.get(&address(column))?.clone(),
        };
        Some((name.as_str()?, described))
    })
}

/// The field `name` of an array of records, as an array.
pub fn field(records: &Description, name: &str) -> Result<Option<Description>> {
    let Content::Array { chunked, mask } = &records.content else { return Ok(None) };
    let Some(column) = view(chunked, name)? else { return Ok(None) };
    let mask = match mask {
        None => None,
        Some(Mask::Array(flags)) => {
            let flags = view(flags, name)?.unwrap_or(flags.clone());
            if flags.info.shape != column.info.shape {
                return Ok(None);
            }
            Some(Mask::Array(flags))
        }
        // One field cannot tell whether its whole record is the missing one.
        Some(Mask::Value(_) | Mask::DeclaredFill) => return Ok(None),
    };
    let content = Content::Array { chunked: column, mask };
    Ok(Some(Description { format: FORMAT, attributes: Attributes::new(), content }))
}

/// The same block, seen from the field's first byte. A field that is an array adds its axes.
fn view(records: &Chunked, name: &str) -> Result<Option<Arc<Chunked>>> {
    let Encoding {
        dtype: DataType::Record(fields),
        order: Order::Strided(layout, header),
        swap,
        ..
    } = &records.encoding
    else {
        return Ok(None);
    };
    let Some(n) = fields.iter().position(|field| field.name == name) else { return Ok(None) };
    let Field { dtype, shape, .. } = &fields[n];
    let mut layout = layout.clone();
    layout.offset += fields[..n].iter().map(Field::size).sum::<usize>() as i64;
    layout.strides.extend(Layout::c_order(shape, dtype.size()).strides);
    let info = ArrayInfo::new([&records.info.shape[..], shape].concat(), dtype.clone())?;
    let swap = if let Swap::Fields(each) = swap { each[n].1.clone() } else { Swap::None };
    let order = Order::Strided(layout, header.clone());
    Ok(Some(Arc::new(Chunked {
        grid: info.shape.iter().map(|&extent| Axis::whole(extent)).collect::<Result<_>>()?,
        shards: Vec::new(),
        encoding: Encoding { dtype: dtype.clone(), steps: Vec::new(), order, swap },
        locator: records.locator.clone(),
        codecs: records.codecs.clone(),
        info,
    })))
}
