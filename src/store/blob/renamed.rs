//! A blob that was reached through a reference goes by the reference's name.

use super::Blob;

impl Blob {
    /// The same bytes, which errors call `name`.
    pub fn renamed(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }
}
