//! Icechunk repositories.

use super::{Description, Probe};
use crate::error::Result;

pub async fn detect(
    _probe: &Probe,
    _key: &str,
    _revision: &Revision,
) -> Result<Option<Description>> {
    Ok(None)
}

/// Which version of a repository is served.
#[derive(Clone, Debug)]
pub enum Revision {
    Branch(String),
}

impl Default for Revision {
    fn default() -> Self {
        Self::Branch("main".into())
    }
}
