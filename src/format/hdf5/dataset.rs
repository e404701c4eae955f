//! A dataset, as the array that the engine reads. An element that is itself an array adds axes.

use std::sync::Arc;

use futures::FutureExt;

use super::attributes::{self, ObjectAttributes};
use super::datatype::{Class, Datatype};
use super::element::Element;
use super::file::Hdf5;
use super::filters::Pipeline;
use super::header::kind;
use super::messages::{Chunking, DataLayout, Dataspace, fill_value};
use super::object::Hdf5Object;
use super::storage::{ChunkSource, Storage};
use super::{dimensions, heaps, joined, mappings, netcdf};
use crate::array::{ArrayInfo, DataType, Swap, varlen};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Result, bail, ensure};
use crate::format::{Chunked, Content, Description, netcdf_default_fill};
use crate::grid::{Axis, volume};
use crate::store::Watch;

/// The dataset's description, unless it is one that NetCDF hides.
///
/// `depth` counts the virtual datasets that led to it.
pub async fn describe(
    object: &Arc<Hdf5Object>,
    watch: &Watch,
    depth: u8,
) -> Result<Option<Description>> {
    let Hdf5Object { h5, header, is_netcdf, .. } = &**object;
    let mut dataset = Hdf5Dataset::read(object).await?;
    // Attributes in a heap take two round trips or more, which is time enough for this.
    if let DataLayout::Chunked(Chunking { index: Some(index), edges, .. }) = &dataset.layout
        && attributes::dense(h5, header)?.is_some()
    {
        index.read_ahead(h5, edges.len());
    }
    let bound = dimensions::upper_bound(object, &dataset.space).boxed();
    let (mut attributes, bound) = futures::try_join!(ObjectAttributes::read(h5, header), bound)?;
    if netcdf::is_placeholder(&attributes) && *is_netcdf && !netcdf::keeps_stored_names(h5) {
        return Ok(None);
    }
    // AnnData 0.7 refers to a column's categories, which its Zarr stores name by this path.
    if attributes.references.contains_key("categories") {
        attributes
            .values
            .insert("categories".into(), format!("__categories/{}", object.name).into());
    }
    let mappings = match dataset.layout {
        DataLayout::Virtual(Some(place)) => {
            Some(mappings::read(object, watch, place, &mut dataset.space.shape).await?)
        }
        _ => None,
    };
    let (dims, shape) = dimensions::of(object, &attributes, &dataset.space, bound).await?;
    let info = dataset.info(h5, dims, shape).await?;
    let content = match mappings {
        Some(mappings) => {
            let is_flat = info.shape.len() == dataset.space.shape.len();
            ensure!(is_flat, Unsupported, "virtual datasets of array types are not supported");
            Content::Joined(Arc::new(joined::join(object, info, mappings, depth)?))
        }
        None => Content::Array {
            chunked: Arc::new(dataset.chunked(object, watch, info).await?),
            mask: None,
        },
    };
    Ok(Some(Description {
        format: object.format(),
        attributes: attributes.shown(*is_netcdf),
        content,
    }))
}

struct Hdf5Dataset {
    space: Dataspace,
    datatype: Datatype,
    /// None for strings of variable length.
    element: Option<Element>,
    layout: DataLayout,
    pipeline: Pipeline,
    /// One stored element.
    fill: Option<Vec<u8>>,
}

impl Hdf5Dataset {
    async fn read(Hdf5Object { h5, header, .. }: &Hdf5Object) -> Result<Self> {
        let space = Dataspace::of(h5, header).await?;
        let datatype = Datatype::parse(h5.cursor(&header.required(h5, kind::DATATYPE).await?))?;
        let base = datatype.unnested().1;
        let element = match base.class {
            Class::VariableString if base.size == 8 + h5.widths.address => None,
            Class::VariableString => bail!(Damaged, "its type of string has the wrong size"),
            _ => Some(Element::of(base)?),
        };
        let layout = DataLayout::parse(h5, &header.required(h5, kind::LAYOUT).await?)?;
        let pipeline = match header.get(h5, kind::FILTERS).await? {
            Some(message) if matches!(layout, DataLayout::Chunked(_)) => {
                Pipeline::parse(h5.cursor(&message))?
            }
            _ => Pipeline::default(),
        };
        let fill = fill_value(h5, header).await?.map(Vec::from);
        let fits = fill.as_ref().is_none_or(|fill| fill.len() == datatype.size);
        ensure!(fits, Damaged, "its fill value is not one element");
        let is_uniform =
            fill.iter().all(|fill| fill.chunks(base.size).all(|one| fill.starts_with(one)));
        ensure!(
            is_uniform,
            Unsupported,
            "a fill value that is an array of different values is not supported"
        );
        let fill = fill.map(|fill| fill[..base.size].to_vec());
        Ok(Self { space, datatype, element, layout, pipeline, fill })
    }

    /// The array of this `shape`, which in NetCDF may be larger than what is stored.
    async fn info(
        &mut self,
        h5: &Hdf5,
        dims: Vec<Option<String>>,
        shape: Vec<u64>,
    ) -> Result<ArrayInfo> {
        let (inner, base) = self.datatype.unnested();
        let dtype = self.element.as_ref().map_or(DataType::String, |element| element.dtype.clone());
        let mut info = ArrayInfo::new([&shape[..], &inner].concat(), dtype)?;
        info.dims.splice(..dims.len(), dims);
        if let Some(element) = self.element.as_ref().filter(|element| element.conversion.is_copy())
            && shape != self.space.shape
            && self.fill.is_none()
        {
            // Swapping is its own inverse, so this also makes a stored element.
            self.fill = netcdf_default_fill(&info.dtype).map(|value| element.convert(&value));
        }
        match (&self.fill, &self.element) {
            (Some(fill), Some(element)) => info.fill = element.convert(fill).into(),
            (Some(fill), None) => {
                let encoded = heaps::strings(h5, fill, base.size).await?;
                let text = String::from_utf8_lossy(&encoded[8..]);
                info.fill = varlen::pack([text.as_bytes()].into_iter()).into();
            }
            (None, _) => {}
        }
        Ok(info)
    }

    async fn chunked(self, object: &Hdf5Object, watch: &Watch, info: ArrayInfo) -> Result<Chunked> {
        let Self { space, datatype, element, layout, pipeline, fill } = self;
        let (h5, (inner, base)) = (&object.h5, datatype.unnested());
        let (dtype, is_short) = (info.dtype.clone(), !info.shape.starts_with(&space.shape));
        let conversion = element.as_ref().map(|element| &element.conversion);
        let conversion =
            conversion.filter(|one| !one.is_copy()).map(|one| Step::Other(Arc::new(one.clone())));
        let is_plain = element.is_some() && conversion.is_none();
        let (source, edges) =
            ChunkSource::open(object, watch, layout, &space, datatype.size, is_plain).await?;
        let chunk_len = volume(edges.iter().copied().chain([datatype.size as u64]));
        // The engine limits the size of a chunk's values, and does not see their padding.
        if base.size > 4 * dtype.size() {
            h5.admit("a chunk with its padding", chunk_len)?;
        }
        let grid = info.shape.iter().zip(edges.iter().chain(&inner));
        let grid =
            grid.map(|(&extent, &edge)| Axis::regular(extent, edge)).collect::<Result<_>>()?;
        let steps =
            element.iter().flat_map(|_| pipeline.steps(0)).chain(conversion.clone()).collect();
        let swap = element.map_or(Swap::None, |element| element.swap);
        let encoding = Encoding { dtype, steps, order: Order::c(info.shape.len()), swap };
        let codecs = pipeline.codecs();
        let storage = Storage {
            h5: h5.clone(),
            name: object.name.clone(),
            chunk_len,
            size: base.size,
            padding: is_short.then(|| fill.unwrap_or_else(|| vec![0; base.size])),
            encoding: encoding.clone(),
            source,
            space,
            edges,
            pipeline,
            conversion,
        };
        Ok(Chunked { info, grid, shards: Vec::new(), encoding, locator: Arc::new(storage), codecs })
    }
}
