//! The keys of an array's chunks.

/// How a cell of the grid is spelled as a key.
#[derive(Clone)]
pub enum Keys {
    /// The one chunk has this key.
    Single(String),
    /// The cell's numbers follow `prefix`.
    Joined { prefix: String, separator: char, reversed: bool },
}

impl Keys {
    pub fn of(&self, cell: &[u64]) -> String {
        match self {
            Self::Single(key) => key.clone(),
            Self::Joined { prefix, separator, reversed } => {
                let mut key = String::with_capacity(prefix.len() + 8 * cell.len());
                key.push_str(prefix);
                for n in 0..cell.len() {
                    key.extend((n > 0).then_some(separator));
                    key.push_str(
                        itoa::Buffer::new()
                            .format(cell[if *reversed { cell.len() - 1 - n } else { n }]),
                    );
                }
                key
            }
        }
    }
}
