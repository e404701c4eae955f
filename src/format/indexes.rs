//! Tables of references and manifests. They can be large, so they are kept here, within a bound,
//! and the stores that use them read them again once they are dropped.

use std::any::Any;
use std::sync::Arc;

use super::unique_id;
use crate::error::{Result, error};
use crate::store::{Evidence, Fresh, FreshCache};

type Cache = FreshCache<(u64, u128), Arc<dyn Any + Send + Sync>>;

#[derive(Clone)]
pub struct Indexes {
    cache: Arc<Cache>,
    owner: u64,
}

impl Indexes {
    pub fn new(capacity: u64) -> Self {
        Self { cache: Arc::new(FreshCache::for_metadata(capacity)), owner: unique_id() }
    }

    /// The same memory, under names that nobody else has.
    pub fn share(&self) -> Self {
        Self { cache: self.cache.clone(), owner: unique_id() }
    }

    /// The index named `id`, which never changes. `load` gives it with its size in bytes.
    pub async fn get<T: Any + Send + Sync>(
        &self,
        id: u128,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<T>> {
        let load = async {
            let (index, bytes) = load.await?;
            Ok(Fresh::new(Arc::new(index) as _, Evidence::default(), bytes))
        };
        let entry = self.cache.get_or_load(&(self.owner, id), false, load).await?;
        entry.value.clone().downcast().map_err(|_| error!(Internal, "two indexes share a name"))
    }
}
