//! `core/ndarray`: a view of one block, or inline values, and its mask.

use std::ops::Range;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::blocks::{BinaryBlocks, FileHead};
use super::yaml::{Item, YamlNode};
use super::{Document, FORMAT, datatype, frames, inline, members};
use crate::array::{ArrayInfo, Attributes, DataType, Layout, Swap};
use crate::codec::{BlockHeader, Encoding, Order};
use crate::error::{Result, ensure, error, excerpt};
use crate::format::kit::File;
use crate::format::{Chunked, Content, Description, Inline, Locator, Mask, json};
use crate::grid::{Axis, MAX_EXTENT, volume};

/// Elements in a block.
struct BlockView {
    info: ArrayInfo,
    swap: Swap,
    layout: Layout,
    header: BlockHeader,
    locator: Arc<dyn Locator>,
    /// Where the block's stored bytes are, unless the values are in memory.
    block: Option<(File, Range<u64>)>,
}

impl BlockView {
    fn in_memory(file: &Document, info: ArrayInfo, values: Vec<u8>) -> Self {
        let layout = Layout::c_order(&info.shape, info.dtype.size());
        let header = BlockHeader::plain(values.len() as u64);
        let locator = Arc::new(Inline(file.blocks.file.name().into(), values.into()));
        Self { info, swap: Swap::None, layout, header, locator, block: None }
    }

    /// The same elements, repeated to fill `shape` by NumPy's rules.
    fn broadcast(mut self, shape: &[u64]) -> Result<Self> {
        let own = &self.info.shape;
        let mut pairs = own.iter().rev().zip(shape.iter().rev());
        let fits = own.len() <= shape.len() && pairs.all(|(&own, &to)| own == to || own == 1);
        ensure!(fits, Damaged, "its shape {own:?} does not fit an array of shape {shape:?}");
        let mut strides = Layout::constant(shape.len()).strides;
        for (axis, stride) in strides[shape.len() - own.len()..].iter_mut().enumerate() {
            *stride = if own[axis] == 1 { 0 } else { self.layout.strides[axis] };
        }
        self.layout.strides = strides;
        Ok(Self { info: ArrayInfo::new(shape.into(), self.info.dtype)?, ..self })
    }

    async fn chunked(self) -> Result<Arc<Chunked>> {
        let Self { info, swap, layout, header, locator, block } = self;
        let codecs = header.compression_name()?.map(|name| json!({"name": name}));
        let order = Order::Strided(layout, header);
        let whole = Arc::new(Chunked {
            grid: info.shape.iter().map(|&extent| Axis::whole(extent)).collect::<Result<_>>()?,
            shards: Vec::new(),
            encoding: Encoding { dtype: info.dtype.clone(), steps: Vec::new(), order, swap },
            codecs: codecs.into_iter().collect(),
            locator,
            info,
        });
        let Some((file, data)) = block else { return Ok(whole) };
        frames::split(whole, &file, data).await
    }
}

/// Describes an ndarray, or a quantity that wraps one.
pub async fn describe(file: &Document, item: &Item) -> Result<Description> {
    let (array, mut attributes) = match item.quantity() {
        Some(value) => (value, members(item, &["value"])),
        None => (item, Attributes::new()),
    };
    if let Some(unit) = attributes.get("unit") {
        attributes.insert("units".into(), unit.clone());
    }
    let (values, nulls) = view(file, array).await?;
    // An explicit mask takes precedence over nulls.
    let mask = match array.get("mask").filter(|mask| !mask.is_null()) {
        Some(given) => mask(file, given, &values.info).await.map_err(|error| error.at("mask"))?,
        None => match nulls {
            Some(nulls) => Some(Mask::Array(nulls.chunked().await?)),
            None => None,
        },
    };
    let content = Content::Array { chunked: values.chunked().await?, mask };
    Ok(Description { format: FORMAT, attributes, content })
}

async fn mask(file: &Document, given: &Item, array: &ArrayInfo) -> Result<Option<Mask>> {
    if matches!(given.node, YamlNode::List(_) | YamlNode::Map(_)) {
        let flags = view(file, given).await?.0.broadcast(&array.shape)?;
        return Ok(Some(Mask::Array(flags.chunked().await?)));
    }
    // A value that the type cannot hold equals no element.
    let mut element = Vec::new();
    Ok(inline::write(given, &array.dtype, &mut element).ok().map(|()| Mask::Value(element.into())))
}

/// The values of an ndarray, and which of them are null if any is.
async fn view(file: &Document, item: &Item) -> Result<(BlockView, Option<BlockView>)> {
    let members = members(item, &["data", "mask"]);
    let Some(data) = item.as_list().map(|_| item).or_else(|| item.get("data")) else {
        return Ok((stored(file, &members).await?, None));
    };
    let dtype = members.contains_key("datatype").then(|| datatype::of(&members, false));
    let dtype = dtype.transpose()?.map(|(dtype, _)| dtype);
    // The `*` of a stream says nothing that the lists do not.
    let shape = json::optional(&members, "shape").ok().flatten();
    let inline::InlineArray { info, values, nulls } = inline::read(file, data, dtype, shape)?;
    let flags = ArrayInfo::new(info.shape.clone(), DataType::Bool)?;
    Ok((
        BlockView::in_memory(file, info, values),
        nulls.contains(&1).then(|| BlockView::in_memory(file, flags, nulls)),
    ))
}

async fn stored(file: &Document, members: &Attributes) -> Result<BlockView> {
    let (blocks, number) = match json::required(members, "source")? {
        Value::String(uri) => (external(file, &uri).await?, 0),
        number => (file.blocks.clone(), json::typed(number)?),
    };
    let block = blocks.get(number)?;
    let (dtype, swap) = datatype::of(members, false)?;
    dtype.validate()?;
    let (len, item) = (block.header.decoded_len(), dtype.size());
    ensure!(len <= MAX_EXTENT, Damaged, "block {number} claims to hold {len} bytes");
    let offset: u64 = json::optional(members, "offset")?.unwrap_or(0);
    let strides: Option<Vec<i64>> = json::optional(members, "strides")?;

    let mut lengths: Vec<Value> = json::required(members, "shape")?;
    let open_ended =
        lengths.first_mut().filter(|first| *first == "*").map(|first| *first = 1.into());
    let mut shape: Vec<u64> = json::typed(lengths.into()).map_err(|error| error.at("shape"))?;
    if open_ended.is_some() {
        let packed = volume(shape.iter().copied().chain([item as u64]));
        let row = strides.iter().flatten().next().map_or(packed, |stride| stride.unsigned_abs());
        shape[0] = len.saturating_sub(offset).checked_div(row).unwrap_or(0);
    }
    let info = ArrayInfo::new(shape, dtype)?;
    let layout = layout(&info, offset, strides, len)?;
    let data = block.data();
    let locator = blocks.file.locator(move |file, _| Ok(file.address(data.clone())));
    Ok(BlockView {
        info,
        swap,
        layout,
        header: block.header.clone(),
        locator,
        block: Some((blocks.file.clone(), block.data())),
    })
}

/// The layout of a view, every element of which must lie within the block's `len` bytes.
fn layout(info: &ArrayInfo, offset: u64, strides: Option<Vec<i64>>, len: u64) -> Result<Layout> {
    let (shape, item) = (&info.shape, info.dtype.size());
    if shape.contains(&0) {
        return Ok(Layout::constant(shape.len()));
    }
    let bytes = volume(shape.iter().copied().chain([item as u64]));
    ensure!(bytes <= MAX_EXTENT, TooLarge, "an array of shape {shape:?} has over 2^61 bytes");
    let mut strides = strides.map_or_else(|| Layout::c_order(shape, item).strides, Into::into);
    let (count, rank) = (strides.len(), shape.len());
    ensure!(count == rank, Damaged, "an array has {count} strides for {rank} axes");
    let (mut low, mut high) = (i128::from(offset), i128::from(offset) + item as i128);
    for (&extent, stride) in shape.iter().zip(&mut strides) {
        // NumPy leaves any stride on an axis of one element.
        *stride *= i64::from(extent > 1);
        let reach = i128::from(extent - 1) * i128::from(*stride);
        (low, high) = (low + reach.min(0), high + reach.max(0));
    }
    ensure!(
        low >= 0 && high <= len.into(),
        Damaged,
        "an array needs bytes {low} to {high} of a block that holds {len}"
    );
    Ok(Layout { offset: offset as i64, strides })
}

/// The first block of the file that `uri` names.
async fn external(file: &Document, uri: &str) -> Result<Arc<BinaryBlocks>> {
    let reference = match uri.contains("://") {
        true => uri.into(),
        false => percent_decode_str(uri).decode_utf8_lossy(),
    };
    let own = &file.blocks.file;
    let missing = || error!(Damaged, "this external block is missing, or is not in an ASDF file");
    let first = async {
        let other = own.follow(own.watch(), &reference).await?.ok_or_else(missing)?;
        let blocks = FileHead::open(other.clone()).await?.ok_or_else(missing)?.blocks(1).await?;
        other.release_start().await.map(|()| Arc::new(blocks))
    };
    first.await.map_err(|error| error.at(excerpt(reference.rsplit('/').next().unwrap_or_default())))
}
