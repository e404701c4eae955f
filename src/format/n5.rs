//! N5.

use super::{Description, Probe};
use crate::error::Result;

pub async fn detect(_probe: &Probe, _key: &str) -> Result<Option<Description>> {
    Ok(None)
}
