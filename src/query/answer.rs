//! A request as a stream of bytes in some format.

use futures::stream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::outlet::Outlet;
use super::payload::Body;
use super::{Query, Request, picture, sparse};
use crate::catalog::Snapshot;
use crate::error::{Result, bail, ensure};
use crate::output::{Format, Framing, Header, Picture, Style};
use crate::read::{Engine, Plan};

pub struct Answer {
    pub header: Header,
    /// The name and label of each axis that `at` dropped.
    pub taken: Vec<(String, String)>,
    /// The length of the body, if it is known without reading.
    pub length: Option<u64>,
    /// Reads nothing of the array until it is polled.
    pub body: Body,
}

impl Answer {
    /// Checks the request against the array at `path` and the limits.
    pub async fn new(
        snapshot: &Snapshot,
        path: &str,
        request: &Request,
        format: Format,
        max_pixels: u64,
    ) -> Result<Self> {
        let Request { vmin, vmax, scale, .. } = *request;
        let style = Style { vmin, vmax, scale, cmap: request.cmap.as_deref() };
        let is_sparse = request.sparse == Some(true);
        check_parameters(request, style, format)?;
        if is_sparse {
            ensure!(
                snapshot.node(path).await?.array()?.sparse,
                BadRequest,
                "sparse: this array is dense; leave out sparse=true"
            );
        }
        let shows_names = matches!(format, Format::Json | Format::Csv | Format::Arrow);
        let query = Query::showing(snapshot, path, request, shows_names).await?;
        let engine = snapshot.engine();
        let (length, body) = if is_sparse {
            (None, Box::pin(sparse::body(snapshot.reading(), &query, format)).await?)
        } else if format == Format::Png {
            let picture = Picture::new(&query.header, style, max_pixels)?;
            (None, picture::body(engine, query.plan, picture)?)
        } else {
            let framing = query.framing(engine, format).await?;
            framed(engine, query.plan, query.header.dtype.size(), framing)?
        };
        let taken = query.taken.into_iter().map(|taken| (taken.name, taken.label)).collect();
        Ok(Self { header: query.header, taken, length, body })
    }
}

/// Refuses a parameter that `format` would ignore.
fn check_parameters(request: &Request, style: Style, format: Format) -> Result<()> {
    let for_png = [
        ("vmin", style.vmin.is_some()),
        ("vmax", style.vmax.is_some()),
        ("cmap", style.cmap.is_some()),
        ("scale", style.scale.is_some()),
    ];
    if let Some((name, _)) = for_png.iter().find(|given| given.1 && format != Format::Png) {
        bail!(BadRequest, "{name}: it applies only to format=png");
    }
    if request.sparse != Some(true) {
        ensure!(format != Format::Npz, BadRequest, "format=npz needs sparse=true; or use npy");
        return Ok(());
    }
    ensure!(
        !matches!(format, Format::Raw | Format::Npy | Format::Png),
        BadRequest,
        "sparse: it applies only to the formats json, csv, arrow and npz"
    );
    ensure!(
        request.reduce.is_none() && request.points.is_none(),
        BadRequest,
        "sparse: the result of reduce or points is dense; leave out sparse=true"
    );
    Ok(())
}

impl Query {
    pub(super) fn shows_labels(&self, format: Format) -> bool {
        matches!(format, Format::Csv | Format::Arrow) || format == Format::Json && self.by_label
    }

    async fn framing(&self, engine: &Engine, format: Format) -> Result<Framing> {
        if matches!(format, Format::Raw | Format::Npy) {
            return Framing::binary(format, &self.header);
        }
        if !self.shows_labels(format) {
            return Framing::labelled(format, &self.header, None);
        }
        // Labels are read only for a request that is within the limits.
        self.plan.checked_work()?;
        let (header, columns) = (self.header.clone(), Box::pin(self.columns(format)).await?);
        engine.run(async move { Framing::labelled(format, &header, Some(&columns)) }).await
    }
}

/// The length of the body if it is known, and the body.
fn framed(
    engine: &Engine,
    plan: Plan,
    item: usize,
    Framing { head, encoder, tail }: Framing,
) -> Result<(Option<u64>, Body)> {
    let (bytes, slabs) = (plan.bytes(), plan.slabs()?);
    let length = encoder.is_none().then(|| bytes.saturating_add((head.len() + tail.len()) as u64));
    let elements = match encoder {
        None => slabs.map_ok(|slab| slab.values.freeze()).boxed(),
        Some(encoder) => {
            let expected = (bytes / item as u64).saturating_mul(encoder.element_bytes());
            let outlet = Outlet::streaming(engine.clone(), expected);
            outlet
                .map_ok(move |outlet| outlet.encode(slabs, encoder, item))
                .try_flatten_stream()
                .boxed()
        }
    };
    let edge = |bytes: Vec<u8>| stream::iter((!bytes.is_empty()).then(|| Ok(bytes.into())));
    Ok((length, edge(head).chain(elements).chain(edge(tail)).boxed()))
}
