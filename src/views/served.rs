//! An array as the views hand it over: a client that applies CF gets the masks of `/v1/slice`.

use std::sync::Arc;

use crate::array::{Attributes, Number, with_number};
use crate::dataset::{Decoding, Variable, cf, is_bookkeeping};
use crate::error::Result;
use crate::read::SharedValues;

/// Whether an attribute would be applied a second time to decoded values.
fn is_applied(name: &str) -> bool {
    cf::ENCODING.contains(&name) || matches!(name, "categories" | "ordered")
}

pub struct Served {
    pub variable: Arc<Variable>,
    pub values: SharedValues,
    /// Whether `values` are the decoded ones.
    pub is_decoded: bool,
    /// What is left for the client to do.
    pub decoding: Option<Decoding>,
    pub attributes: Attributes,
}

impl Served {
    pub fn new(variable: Arc<Variable>) -> Result<Self> {
        let decoding = variable.decoding().ok().flatten();
        if !variable.needs_decoding() && decoding.is_none_or(attributes_can_say) {
            return Ok(Self::stored(variable));
        }
        let mut served = Self { values: variable.values()?, ..Self::stored(variable) };
        served.attributes.retain(|name, _| !is_applied(name));
        Ok(Self { is_decoded: true, decoding: None, ..served })
    }

    /// The stored values, whatever else it takes to understand them.
    pub fn stored(variable: Arc<Variable>) -> Self {
        let mut attributes = variable.attributes().clone();
        attributes.retain(|name, _| !is_bookkeeping(name));
        Self {
            values: variable.array().values.clone(),
            is_decoded: false,
            decoding: variable.decoding().ok().flatten().cloned(),
            attributes,
            variable,
        }
    }

    /// The elements that `_FillValue` and `missing_value` must name, if any must be named.
    pub fn missing(&self) -> Option<(&Vec<u8>, &[Vec<u8>])> {
        let missing = &self.decoding.as_ref()?.missing;
        let (first, rest) = missing.split_first()?;
        let repeats = rest.is_empty() && self.attributes.contains_key("missing_value");
        Some((first, if repeats { missing } else { rest }))
    }
}

/// Clients mask only real numbers, and JSON holds an infinity only in `_FillValue`.
fn attributes_can_say(decoding: &Decoding) -> bool {
    let Decoding { source, missing, .. } = decoding;
    with_number!(source,
        T => missing.iter().skip(1).all(|element| T::read(element).to_f64().is_finite()),
        else missing.is_empty())
}
