//! The one engine: plan, fetch, decode, cache and assemble, within the memory budget.

mod admission;
mod affinity;
mod container;
mod dense;
mod disk;
mod engine;
mod job;
mod join;
mod parts;
mod plan;
mod producer;
mod reading;
mod stored;
mod streamed;
#[cfg(test)]
mod tests;
mod used;
mod values;

pub use dense::Dense;
pub use engine::{Engine, EngineOptions};
pub use join::{Join, Part, Parts, values_of};
pub use plan::{Plan, WHOLE_ANSWER};
pub use reading::Reading;
pub use used::{Change, Nodes};
pub use values::{SharedValues, Values, Work};
