//! What a request asks of an array, as steps on the engine's stream.

mod answer;
mod blocks;
mod coords;
mod outlet;
mod picture;
mod points;
mod reduce;
mod request;
mod sparse;
pub mod view;

pub use answer::Answer;
pub use blocks::{Block, Blocks};
pub use outlet::Paid;
pub use request::Request;

use crate::catalog::Catalog;
use crate::error::Result;
use crate::grid::{Selection, Selector};
use crate::output::Header;
use crate::read::{Engine, Plan, SharedValues};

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
        let dims = selection.kept().map(|axis| info.dims[axis].clone()).collect();
        let header = Header { shape: selection.shape(), dtype: info.dtype.clone(), dims };
        let plan = Plan::new(engine, values.clone(), &selection);
        let stored = (values, selection);
        Ok(Self {
            result: stored.clone(),
            stored,
            header,
            plan,
            by_label: false,
            taken: Vec::new(),
        })
    }
}
