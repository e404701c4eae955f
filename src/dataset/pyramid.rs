//! Images that are stored at several resolutions.

use super::ImageAxis;
use crate::catalog::{Node, Snapshot};
use crate::error::Result;

#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct Pyramid {
    pub levels: Vec<String>,
}

pub async fn image_axes(_: &Snapshot, _: &str, _: &Node) -> Result<Option<Vec<ImageAxis>>> {
    Ok(None)
}

pub async fn finest(_: &Snapshot, _: &str, _: &Node) -> Result<Option<String>> {
    Ok(None)
}

pub async fn of(_: &Snapshot, _: &str, _: &Node) -> Result<Option<Pyramid>> {
    Ok(None)
}
