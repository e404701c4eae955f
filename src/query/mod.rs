//! What a request asks of an array, as steps on the engine's stream.

mod answer;
mod batch;
mod blocks;
mod cast;
mod coords;
mod decode;
mod map;
mod mask;
mod outlet;
mod picture;
mod points;
mod reduce;
mod request;
mod sparse;
pub mod view;

pub use answer::Answer;
pub use blocks::{Block, Blocks};
pub use decode::Decoding;
pub use outlet::Paid;
pub use reduce::{Bins, Stats};
pub use request::Request;

use crate::catalog::Catalog;
use crate::error::{Result, ensure};
use crate::grid::{Selection, Selector, find_axis};
use crate::output::Header;
use crate::read::{Engine, Plan, Reading, SharedValues, Work};

/// A request, resolved against an array. No chunk of that array has been read yet.
pub struct Query {
    /// The stored array, and what is selected from it.
    pub stored: (SharedValues, Selection),
    pub header: Header,
    /// The array whose selection is the result: the stored one, behind every step of the request.
    pub result: (SharedValues, Selection),
    pub plan: Plan,
    /// Whether labels were used to select.
    pub by_label: bool,
    /// The name and label of each axis that `at` dropped.
    pub taken: Vec<(String, String)>,
}

impl Query {
    pub async fn new(
        engine: &Engine,
        catalog: &Catalog,
        path: &str,
        request: &Request,
    ) -> Result<Self> {
        let node = catalog.node(path).await?;
        let values = node.array()?.values.clone();
        let info = values.info();
        let mut selector = Selector::new(&info.shape, &info.dims);
        if let Some(sel) = &request.sel {
            selector.parse(sel).map_err(|error| error.at("sel"))?;
        }
        let selection = selector.finish();
        let mut result = (values.clone(), selection.clone());
        if request.decode != Some(false)
            && let Some(decoding) = Decoding::of(&node)?
        {
            let mask =
                decode::mask_of(&Reading::new(engine, Work::default()), node.array()?).await?;
            result.0 = decoding.apply(result.0, mask);
        }
        if let Some(reduction) = request.reduce {
            let axes = match &request.axis {
                Some(names) => {
                    reduced_axes(names, &info.dims, &selection).map_err(|error| error.at("axis"))?
                }
                None => selection.kept().collect(),
            };
            result = reduce::reduce(result, reduction, &axes)?;
        }
        ensure!(
            request.reduce.is_some() || request.axis.is_none(),
            BadRequest,
            "axis: it needs reduce"
        );
        if let Some(dtype) = &request.dtype {
            result.0 = cast::cast(result.0, dtype).map_err(|error| error.at("dtype"))?;
        }
        let dims = result.1.kept().map(|axis| info.dims[axis].clone()).collect();
        let header = Header { shape: result.1.shape(), dtype: result.0.info().dtype.clone(), dims };
        let plan = Plan::new(engine, result.0.clone(), &result.1);
        Ok(Self {
            result,
            stored: (values, selection),
            header,
            plan,
            by_label: false,
            taken: Vec::new(),
        })
    }
}

fn reduced_axes(names: &str, dims: &[Option<String>], selection: &Selection) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for name in names.split(',').map(str::trim) {
        let axis = find_axis(dims, name)?;
        ensure!(!axes.contains(&axis), BadRequest, "axis {axis} is given twice");
        ensure!(!selection.dropped[axis], BadRequest, "the selection drops axis {axis}");
        axes.push(axis);
    }
    Ok(axes)
}
