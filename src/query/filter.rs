//! `where`: every index whose label matches.

use super::labels::Index;
use crate::error::Result;

impl Index {
    /// For each index, whether its label is this one, one of this list, or in this range.
    pub fn matching(&self, text: &str) -> Result<Vec<bool>> {
        // Only a list takes every place of a label that occurs more than once.
        let (pick, _) =
            self.pick(text).or_else(|error| self.pick(&format!("[{text}]")).or(Err(error)))?;
        let mut matches = vec![false; self.coordinate.len() as usize];
        (0..pick.len()).for_each(|n| matches[pick.get(n) as usize] = true);
        Ok(matches)
    }
}
