//! Every node in the terms of another protocol, for clients that know nothing of this server.
//!
//! A view hands over stored values and the CF attributes that decode them. Where attributes cannot
//! say what the values mean, it hands over decoded ones.

pub mod dap;
mod served;
pub mod zarr;

use std::sync::Arc;

use crate::catalog::{Node, Snapshot};
use crate::error::{Result, ensure, excerpt};

/// A child that cannot be read comes with the reason.
type ViewChild = (String, Result<Arc<Node>>);

/// The most children of one group.
const MOST_CHILDREN: usize = 100_000;

/// All the children of a group, or an error: a part of them would look like the whole.
async fn children(snapshot: &Snapshot, path: &str) -> Result<Vec<ViewChild>> {
    let page = snapshot.children(path, None, MOST_CHILDREN).await?;
    let path = excerpt(path);
    ensure!(page.listable, Unsupported, "the store cannot list '{path}'; open its arrays by name");
    ensure!(
        page.next.is_none(),
        TooLarge,
        "'{path}' has over {MOST_CHILDREN} children, which is the limit; open them by name"
    );
    Ok(page.nodes)
}

/// Those that can be read. A group in which nothing can be read fails, since it is not empty.
fn all_readable<T>(outcomes: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut read, mut failure) = (Vec::new(), None);
    for outcome in outcomes {
        match outcome {
            Ok(one) => read.push(one),
            Err(error) if crate::dataset::is_lasting(&error) => _ = failure.get_or_insert(error),
            Err(error) => return Err(error),
        }
    }
    failure.filter(|_| read.is_empty()).map_or(Ok(read), Err)
}
