//! A dataset, as the array that the engine reads. An element that is itself an array adds axes.

use std::sync::Arc;

use super::attributes::Attributes;
use super::datatype::{Class, Datatype};
use super::element::Element;
use super::filters::Pipeline;
use super::header::kind;
use super::messages::{Dataspace, Layout, fill_value};
use super::object::Object;
use super::storage::{Source, Storage};
use super::{dimensions, heaps, netcdf};
use crate::array::{ArrayInfo, DataType, Swap, varlen};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Result, ensure};
use crate::format::{Chunked, Content, Description};
use crate::grid::{Axis, volume};
use crate::store::Watch;

/// The dataset's description, unless it is one that NetCDF hides.
pub async fn describe(object: &Object, watch: &Watch) -> Result<Option<Description>> {
    let Object { h5, header, is_netcdf, .. } = object;
    let (mut attributes, space) =
        futures::try_join!(Attributes::read(h5, header), Dataspace::of(h5, header))?;
    // In a file that is named as HDF5, it can still be read by the name that h5py shows.
    if netcdf::is_placeholder(&attributes) && netcdf::has_netcdf_ending(h5) {
        return Ok(None);
    }
    // AnnData 0.7 refers to a column's categories, which its Zarr stores name by this path.
    if attributes.references.contains_key("categories") {
        attributes
            .values
            .insert("categories".into(), format!("__categories/{}", object.name).into());
    }
    let dataset = Dataset::read(object, space).await?;
    let (dims, shape) = dimensions::of(object, &attributes, &dataset.space).await?;
    let chunked = Arc::new(dataset.chunked(object, watch, dims, shape).await?);
    let (attributes, content) =
        (attributes.shown(*is_netcdf), Content::Array { chunked, mask: None });
    Ok(Some(Description { format: object.format(), attributes, content }))
}

struct Dataset {
    space: Dataspace,
    datatype: Datatype,
    /// None for strings of variable length.
    element: Option<Element>,
    layout: Layout,
    pipeline: Pipeline,
    /// One stored element.
    fill: Option<Vec<u8>>,
}

impl Dataset {
    async fn read(Object { h5, header, .. }: &Object, space: Dataspace) -> Result<Self> {
        let datatype = Datatype::parse(h5.cursor(&header.required(h5, kind::DATATYPE).await?))?;
        let base = datatype.unnested().1;
        let element = match base.class {
            Class::VariableString => None,
            _ => Some(Element::of(base)?),
        };
        let layout = Layout::parse(h5, &header.required(h5, kind::LAYOUT).await?)?;
        let pipeline = match header.get(h5, kind::FILTERS).await? {
            Some(message) if matches!(layout, Layout::Chunked(_)) => {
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
    async fn chunked(
        self,
        object: &Object,
        watch: &Watch,
        dims: Vec<Option<String>>,
        shape: Vec<u64>,
    ) -> Result<Chunked> {
        let Self { space, datatype, element, layout, pipeline, mut fill } = self;
        let (h5, (inner, base)) = (&object.h5, datatype.unnested());
        let dtype = element.as_ref().map_or(DataType::String, |element| element.dtype.clone());
        let mut info = ArrayInfo::new([&shape[..], &inner].concat(), dtype.clone())?;
        info.dims.splice(..dims.len(), dims);
        let is_short = shape != space.shape;
        if let Some(element) = element.as_ref().filter(|element| element.conversion.is_copy())
            && is_short
            && fill.is_none()
        {
            // Swapping is its own inverse, so this also makes a stored element.
            fill = netcdf::default_fill(&dtype).map(|value| element.convert(&value));
        }
        match (&fill, &element) {
            (Some(fill), Some(element)) => info.fill = element.convert(fill).into(),
            (Some(fill), None) => {
                let encoded = heaps::strings(h5, fill, base.size).await?;
                info.fill =
                    varlen::pack([String::from_utf8_lossy(&encoded[8..]).as_bytes()].into_iter())
                        .into();
            }
            (None, _) => {}
        }
        let conversion = element.as_ref().map(|element| &element.conversion);
        let conversion =
            conversion.filter(|one| !one.is_copy()).map(|one| Step::Other(Arc::new(one.clone())));
        let is_plain = element.is_some() && conversion.is_none();
        let (source, edges) =
            Source::open(object, watch, layout, &space, datatype.size, is_plain).await?;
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
            chunk_len: volume(edges.iter().copied().chain([datatype.size as u64])),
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
