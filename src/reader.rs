//! The engine as a library: the same requests, with no server.

use std::path::Path;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use crate::config::{Overrides, Settings};
use crate::error::Result;
use crate::output::Format;
use crate::output::Payload;
use crate::query::{Answer, Request};
use crate::service::Service;
use crate::store::join;

/// Reads the arrays at one location. It has threads and a cache of its own, so keep it.
pub struct Reader {
    service: Service,
    root: String,
}

/// The result of a [`Request`].
#[non_exhaustive]
pub struct Slice {
    /// The result's shape. With `vars`, this and `dtype` are empty.
    pub shape: Vec<u64>,
    /// The Zarr v3 name of its type, such as `float32`.
    pub dtype: String,
    /// Its bytes. Over 16 MiB are read as they are asked for, and end with an error if that fails.
    pub body: BoxStream<'static, Result<Bytes>>,
}

impl Reader {
    /// Opens a path or URL with the default settings, or with those in a TOML file.
    ///
    /// Nothing is read yet.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn open(location: &str, config: Option<&Path>) -> Result<Self> {
        let file = config.map(Overrides::from_file).transpose()?.unwrap_or_default();
        let (service, root) =
            Service::around(Settings::layered(Overrides::default(), file), location, true, None)?;
        Ok(Self { service, root })
    }

    /// Reads from the array at `path` below the location. The format is `raw` unless one is given.
    pub async fn read(&self, path: &str, request: &Request) -> Result<Slice> {
        let (path, format) = (&join(&self.root, path), request.format.unwrap_or(Format::Raw));
        let Service { catalog, settings, .. } = &self.service;
        let attempt = |snapshot| async move {
            let Answer { header, length, body, .. } =
                Answer::new(&snapshot, path, request, format, settings.max_pixels).await?;
            let body = Payload::begin(body, length).await?.into_body();
            let (shape, dtype) =
                header.map(|it| (it.shape, it.dtype.to_string())).unwrap_or_default();
            Ok(Slice { shape, dtype, body })
        };
        catalog.read(attempt).await
    }
}

impl Slice {
    /// The whole body, in memory.
    pub async fn into_bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(part) = self.body.try_next().await? {
            bytes.extend_from_slice(&part);
        }
        Ok(bytes)
    }
}
