//! All that a collection learns from one version of one member, as one small value.
//!
//! Attributes are left out, since only the first member's are shown. What members have in common,
//! such as their shapes and their latitudes, is shared between their surveys.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::labels::MemberLabels;

#[derive(PartialEq)]
pub struct Survey {
    /// The tag of the member's version, if all of this comes from one object.
    pub version: Option<u64>,
    pub contents: Arc<Contents>,
    /// One for each of the arrays in `contents`.
    pub facts: Box<[Facts]>,
}

/// What is often the same in many members. Each list is in order of path.
#[derive(Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Contents {
    pub groups: Vec<String>,
    pub arrays: Vec<Form>,
    /// What cannot be read, and why.
    pub failures: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ArrayRole {
    Data,
    /// The labels of an axis.
    Coordinate,
    /// The edges of a coordinate's cells.
    Bounds,
    /// A further coordinate of another array.
    Auxiliary,
    /// The grid mapping of another array.
    Projection,
}

/// The `(edge, count)` runs of each axis.
pub type Runs = Vec<Vec<(u64, u64)>>;

#[derive(PartialEq, Hash, Serialize, Deserialize)]
pub struct Form {
    pub path: String,
    pub role: ArrayRole,
    pub shape: Vec<u64>,
    pub dims: Vec<Option<String>>,
    /// The path of each axis's coordinate.
    pub coordinates: Vec<Option<String>>,
    /// For each axis, the labels that an image's metadata gives it.
    pub implied: Vec<Option<ImpliedAxis>>,
    /// The paths of its auxiliary coordinates and its grid mapping.
    pub auxiliaries: Vec<String>,
    pub grid: Runs,
    pub tiles: Runs,
    /// The decoded type.
    pub dtype: String,
    /// Dates have a calendar instead, since their units may differ.
    pub units: Option<String>,
    pub calendar: Option<String>,
    pub is_sparse: bool,
    /// Whether another array takes part in its values.
    pub is_paired: bool,
}

#[derive(Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub struct ImpliedAxis {
    pub digest: u64,
    pub are_names: bool,
}

#[derive(PartialEq)]
pub struct Facts {
    /// A digest of the packing, the missing values and the time units. Zero if there are none.
    pub encoding: u64,
    /// A digest of the values of an auxiliary coordinate, or of the parameters of a projection.
    pub digest: u64,
    /// Those of a coordinate or of bounds.
    pub labels: Option<Arc<MemberLabels>>,
}

impl Survey {
    pub fn facts_of(&self, path: &str) -> Option<(&Form, &Facts)> {
        self.contents.slot(path).map(|slot| (&self.contents.arrays[slot], &self.facts[slot]))
    }
}

impl Contents {
    pub fn slot(&self, path: &str) -> Option<usize> {
        self.arrays.binary_search_by(|form| form.path.as_str().cmp(path)).ok()
    }
}
