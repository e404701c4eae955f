//! What the commands show of a collection.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::printable;
use crate::collection::Collection;
use crate::error::Kind;
use crate::service::Service;

const TICK: Duration = Duration::from_millis(250);

/// Opens the members, with a progress bar unless that is quick. The command keeps to those.
pub async fn open(collection: &Arc<Collection>) -> anyhow::Result<()> {
    collection.freeze();
    let style = ProgressStyle::with_template("opening {wide_bar} {human_pos}/{human_len} {eta}")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut opening = std::pin::pin!(collection.open());
    loop {
        if let Ok(root) = tokio::time::timeout(TICK, &mut opening).await {
            // Any other failure is the command's to report, as that of a node.
            return match root {
                Err(error) if error.kind() == Kind::NotFound => Err(error.into()),
                _ => Ok(()),
            };
        }
        let (opened, members) = collection.progress();
        bar.set_length(members.max(1));
        bar.set_position(opened);
    }
}

/// A line for the members of the collection that `path` lies in, and one for each gap.
pub async fn notes(service: &Service, path: &str) -> Vec<String> {
    let name = path.split('/').next().unwrap_or_default();
    let Some(collection) = service.collections.get(name) else { return Vec::new() };
    let root = collection.open().await;
    let Some(overview) = root.as_ref().ok().and_then(|root| root.overview()) else {
        return Vec::new();
    };
    let along = overview.axis.as_ref().map(|axis| format!(", joined along '{axis}'"));
    let members = format!("members: {}{}", overview.members, along.unwrap_or_default());
    let gaps = overview.gaps.iter().map(|gap| format!("note: {gap}"));
    [members].into_iter().chain(gaps).map(|line| printable(&line)).collect()
}
