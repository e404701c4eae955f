//! The one engine: plan, fetch, decode, cache and assemble, within the memory budget.

mod admission;
mod affinity;
mod cache;
mod chunked;
mod container;
mod cursor;
mod dense;
mod disk;
mod engine;
mod job;
mod join;
mod lazy;
mod limits;
mod map;
mod parts;
mod plan;
mod producer;
mod reading;
mod stored;
mod streamed;
mod tasks;
#[cfg(test)]
mod tests;
mod used;
mod values;
mod work;

pub use dense::Dense;
pub use engine::{Engine, EngineOptions};
pub use join::{Join, Part, Parts, values_of};
pub use map::{Convert, Mapped, unchanged};
pub use plan::{Plan, WHOLE_ANSWER};
pub use reading::Reading;
pub use used::{Change, Nodes};
pub use values::{SharedValues, Values};
pub use work::Work;
