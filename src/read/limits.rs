//! The limits on one request, which are checked before anything is read.

use super::{EngineOptions, Work};
use crate::error::{Result, ensure};

fn within(amount: u64, unit: &str, name: &str, limit: u64) -> Result<()> {
    ensure!(amount <= limit, TooLarge, "this needs {amount} {unit}; the limit, {name}, is {limit}");
    Ok(())
}

impl EngineOptions {
    pub fn check_response(&self, bytes: u64) -> Result<()> {
        within(bytes, "bytes of answer", "max_response", self.max_response)
    }
}

impl Work {
    /// The same cost, unless it is past a limit.
    pub fn checked(self, limits: &EngineOptions) -> Result<Self> {
        within(self.chunks, "chunks", "max_chunks", limits.max_chunks)?;
        within(self.bytes, "decoded bytes", "max_decoded", limits.max_decoded)?;
        Ok(self)
    }
}
