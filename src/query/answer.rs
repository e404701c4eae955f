//! A request as a stream of bytes in some format.

use futures::future::try_join_all;
use futures::{StreamExt, TryFutureExt, stream};

use super::subset::{Subset, portable};
use super::{LabelOrigin, Query, Request, ResultCoordinate, picture, sparse, variables};
use crate::array::spelling;
use crate::catalog::Snapshot;
use crate::dataset::{cf, optional, unless_unreadable};
use crate::error::{Result, bail, ensure};
use crate::output::table::{self, Heading};
use crate::output::{
    ArrayContent, Body, Encoders, Format, Framing, Header, Labels, OutputArray, Picture, Style,
    archive, json, netcdf, records, started,
};
use crate::read::Plan;

pub struct Answer {
    /// `None` with `vars`.
    pub header: Option<Header>,
    /// The name and label of each axis that `at` dropped.
    pub taken: Vec<(String, String)>,
    /// The length of the body, if it is known without reading.
    pub length: Option<u64>,
    /// Reads nothing of the array until it is polled.
    pub body: Body,
}

/// The length of a body if it is known, and the body.
type Measured = (Option<u64>, Body);

impl Answer {
    /// Checks the request against the arrays at `path` and the limits.
    pub async fn new(
        snapshot: &Snapshot,
        path: &str,
        request: &Request,
        format: Format,
        max_pixels: u64,
    ) -> Result<Self> {
        check_parameters(request, format)?;
        let engine = snapshot.engine();
        // The commonest answers need no names, and so no other node.
        if request.vars.is_none() && matches!(format, Format::Raw | Format::Npy) {
            let Query { header, plan, taken, .. } =
                Query::showing(snapshot, path, request, false).await?;
            let (framing, bytes) = (Framing::binary(format, &header)?, plan.bytes());
            let (length, body) = framing.body(engine, plan.slabs()?, bytes, header.dtype.size());
            let taken = taken.into_iter().map(|taken| (taken.name, taken.label)).collect();
            return Ok(Self { header: Some(header), taken, length, body });
        }
        Box::pin(Self::described(snapshot, path, request, format, max_pixels)).await
    }

    async fn described(
        snapshot: &Snapshot,
        path: &str,
        request: &Request,
        format: Format,
        max_pixels: u64,
    ) -> Result<Self> {
        let is_sparse = request.sparse == Some(true);
        let is_dense = is_sparse && !snapshot.node(path).await?.array()?.sparse;
        ensure!(!is_dense, BadRequest, "sparse: this array is dense; leave out sparse=true");
        let queries = &variables::queries(snapshot, path, request).await?[..];
        let (first, is_several) = (&queries[0].1, request.vars.is_some());
        if !is_sparse {
            // Labels are read only for a request that is within the limits.
            variables::checked_work(snapshot, queries)?;
        }
        let (length, body) = match format {
            Format::Json | Format::Csv | Format::Arrow | Format::Npz if is_sparse => {
                (None, sparse::body(snapshot.reading(), first, format).await?)
            }
            Format::Raw | Format::Npy => {
                bail!(
                    BadRequest,
                    "vars: this format holds one array; use npz, netcdf, json, csv or arrow"
                )
            }
            Format::Png => {
                let Request { vmin, vmax, scale, .. } = *request;
                let style = Style { vmin, vmax, scale, cmap: request.cmap.as_deref() };
                let (plan, shape) = first.oriented(snapshot.reading(), request).await?;
                let picture = Picture::new(&shape, &first.header.dtype, style, max_pixels)?;
                (None, picture::body(snapshot.engine(), plan, picture)?)
            }
            Format::Json if is_several => (None, json_of_several(snapshot, queries).await?),
            Format::Json => json_of_one(snapshot, first).await?,
            Format::Csv | Format::Arrow => table(snapshot, queries, format, is_several).await?,
            Format::Npz => (None, npz(snapshot, queries).await?),
            Format::Netcdf => {
                let group = if is_several {
                    Some(path)
                } else {
                    first.variable().path.rsplit_once('/').map(|it| it.0)
                };
                let group = match group {
                    Some(group) => unless_unreadable(optional(snapshot, group).await)?,
                    None => None,
                };
                let attributes =
                    group.map(|group| portable(group.attributes())).unwrap_or_default();
                if is_several {
                    // Arrays share a dimension, and so must agree on its labels.
                    coordinates(queries, false).await?;
                }
                let members = Subset::of(snapshot, queries, request).await?;
                let (length, body) = netcdf::body(snapshot.engine(), &attributes, members).await?;
                (Some(length), body)
            }
        };
        let mut taken = Vec::new();
        for found in queries.iter().flat_map(|(_, query)| &query.taken) {
            let pair = (found.name.clone(), found.label.clone());
            if !taken.contains(&pair) {
                taken.push(pair);
            }
        }
        Ok(Self { header: (!is_several).then(|| first.header.clone()), taken, length, body })
    }
}

/// Refuses a parameter that `format` would ignore.
fn check_parameters(request: &Request, format: Format) -> Result<()> {
    let for_png = [
        ("vmin", request.vmin.is_some()),
        ("vmax", request.vmax.is_some()),
        ("cmap", request.cmap.is_some()),
        ("scale", request.scale.is_some()),
        ("order", request.order.is_some()),
        ("origin", request.origin.is_some()),
    ];
    if let Some((name, _)) = for_png.iter().find(|given| given.1 && format != Format::Png) {
        bail!(BadRequest, "{name}: it applies only to format=png");
    }
    let is_sparse = request.sparse == Some(true);
    if request.vars.is_some() {
        ensure!(
            !is_sparse && format != Format::Png,
            BadRequest,
            "vars: a picture or a sparse answer is of one array"
        );
    } else if !is_sparse {
        ensure!(
            format != Format::Npz,
            BadRequest,
            "format=npz needs sparse=true or vars; or use npy"
        );
    }
    let has_entries = match format {
        Format::Json | Format::Csv | Format::Arrow | Format::Npz => true,
        Format::Raw | Format::Npy | Format::Png | Format::Netcdf => false,
    };
    ensure!(
        !is_sparse || has_entries,
        BadRequest,
        "sparse: it applies only to the formats json, csv, arrow and npz"
    );
    ensure!(
        !is_sparse || request.reduce.is_none() && request.points.is_none(),
        BadRequest,
        "sparse: the result of reduce or points is dense; leave out sparse=true"
    );
    Ok(())
}

impl Query {
    pub(super) fn shows_labels(&self, format: Format) -> bool {
        matches!(format, Format::Csv | Format::Arrow) || format == Format::Json && self.by_label
    }
}

fn is_bare(coordinate: &ResultCoordinate) -> bool {
    matches!(coordinate.column.labels, Labels::Indices)
}

/// The labels of all the arrays, each list once.
async fn coordinates(
    queries: &[(String, Query)],
    is_lenient: bool,
) -> Result<Vec<ResultCoordinate>> {
    let each: Vec<_> = queries.iter().map(|(_, query)| query.coordinates(is_lenient)).collect();
    let mut all = Vec::<ResultCoordinate>::new();
    for own in try_join_all(each).await? {
        let earlier = all.len();
        for labels in own {
            match all[..earlier].iter().find(|other| other.column.name == labels.column.name) {
                // Axes without labels, such as unnamed ones, may differ in length.
                Some(other) => ensure!(
                    other.column.has_same_labels(&labels.column)
                        || is_bare(other) && is_bare(&labels),
                    BadRequest,
                    "vars: the arrays have different labels on '{}'; ask for them one by one",
                    labels.column.name
                ),
                None => all.push(labels),
            }
        }
    }
    Ok(all)
}

async fn json_of_one(snapshot: &Snapshot, query: &Query) -> Result<Measured> {
    let (engine, Query { header, plan, .. }) = (snapshot.engine(), query);
    let framing = if query.by_label {
        let (header, columns) = (header.clone(), query.columns(Format::Json).await?);
        engine.run(async move { json::framing(&header, Some(&columns)) }).await?
    } else {
        json::framing(header, None)?
    };
    Ok(framing.body(engine, plan.clone().slabs()?, plan.bytes(), header.dtype.size()))
}

async fn json_of_several(snapshot: &Snapshot, queries: &[(String, Query)]) -> Result<Body> {
    let columns: Vec<_> =
        coordinates(queries, true).await?.into_iter().map(|it| it.column).collect();
    let engine = snapshot.engine().clone();
    let coords = engine.run(async move { json::coords(&columns) }).await?;
    let (mut before, mut parts, mut arrays) =
        ([b"{", &coords[..], b",\"vars\":{"].concat(), vec![], vec![]);
    let mut expected = 0;
    for (name, query) in queries {
        let mut framing = json::framing(&query.header, None)?;
        spelling::string(name, &mut before);
        before.extend(format!(":{{\"units\":{},", serde_json::json!(query.units())).bytes());
        framing.head.splice(..1, std::mem::replace(&mut before, b",".into()));
        let (item, each) = (
            query.header.dtype.size(),
            framing.encoder.as_ref().map_or(0, |it| it.element_bytes()),
        );
        expected = (query.plan.bytes() / item as u64).saturating_mul(each).saturating_add(expected);
        parts.push((framing, item));
        arrays.push((query.plan.bytes(), query.plan.clone().slabs()?));
    }
    // One answer takes its room once, since its parts must not wait for each other's.
    let members = Encoders::streaming(engine.clone(), expected).map_ok(move |encoders| {
        let each = stream::iter(parts.into_iter().zip(started(&engine, arrays)));
        each.flat_map(move |((Framing { head, encoder, tail }, item), slabs)| {
            let values = encoder.map(|encoder| encoders.clone().encode(slabs, encoder, item));
            let edge = |bytes: Vec<u8>| stream::iter([Ok(bytes.into())]);
            edge(head).chain(stream::iter(values).flatten()).chain(edge(tail))
        })
    });
    Ok(members.try_flatten_stream().chain(stream::iter([Ok("}}".into())])).boxed())
}

async fn table(
    snapshot: &Snapshot,
    queries: &[(String, Query)],
    format: Format,
    is_named: bool,
) -> Result<Measured> {
    let (first, Query { header: Header { shape, dims, .. }, .. }) = &queries[0];
    let spelled = |query: &Query| {
        (0..query.axes.len())
            .map(|n| format!("{}: {}", query.axis_name(n), query.axes[n].len))
            .collect::<Vec<_>>()
            .join(", ")
    };
    for (name, query) in queries {
        ensure!(
            (&query.header.shape, &query.header.dims) == (shape, dims),
            BadRequest,
            "vars: '{first}' ({}) and '{name}' ({}) cannot share a table, since their axes differ; use netcdf, json or npz",
            spelled(&queries[0].1),
            spelled(query)
        );
    }
    let is_aligned =
        |(_, query): &(_, Query)| query.selected.numbers == queries[0].1.selected.numbers;
    ensure!(
        queries.iter().all(is_aligned),
        BadRequest,
        "vars: where keeps different points of each array"
    );
    let labels = coordinates(queries, false).await?.into_iter().map(
        |ResultCoordinate { column, origin, .. }| {
            let units = match origin {
                LabelOrigin::Indices => None,
                LabelOrigin::Stored { dimension, .. } => dimension.units,
                LabelOrigin::Made { attributes, .. } => {
                    cf::text(&attributes, "units").map(Into::into)
                }
            };
            // Dates are shown as such, and no longer count in the stored units.
            let units = units.filter(|_| column.dtype().is_real());
            Heading::of_labels(column, units)
        },
    );
    let values = queries.iter().map(|(name, query)| {
        Heading::of_values(if is_named { name } else { "" }, &query.header, query.units())
    });
    let (headings, shape): (Vec<_>, _) = (labels.chain(values).collect(), shape.clone());
    let (framing, item) =
        snapshot.engine().run(async move { table::framing(format, &shape, &headings) }).await?;
    let column = |(_, Query { header, result: (values, selection), .. }): &(_, Query)| {
        let plan =
            Plan::column(snapshot.reading(), values.clone(), selection, queries.len() as u64);
        Ok((header.dtype.clone(), plan.slabs()?))
    };
    let slabs = match queries {
        [(_, only)] => only.plan.clone().slabs()?,
        _ => records(queries.iter().map(column).collect::<Result<Vec<_>>>()?),
    };
    let bytes = queries.iter().map(|(_, query)| query.plan.bytes()).sum();
    Ok(framing.body(snapshot.engine(), slabs, bytes, item))
}

async fn npz(snapshot: &Snapshot, queries: &[(String, Query)]) -> Result<Body> {
    let array = |(name, Query { header, plan, .. }): &(String, Query)| {
        let content = ArrayContent::Read(plan.clone().into());
        OutputArray::new(
            name.clone(),
            Vec::new(),
            header.shape.clone(),
            header.dtype.clone(),
            content,
        )
    };
    let mut members: Vec<_> = queries.iter().map(array).collect();
    for ResultCoordinate { column, .. } in coordinates(queries, false).await? {
        let is_asked_for = queries
            .iter()
            .any(|(name, query)| *name == column.name && query.steps.reduction.is_none());
        if matches!(column.labels, Labels::Values { .. }) && !is_asked_for {
            let (name, shape) =
                (column.name.clone(), column.axis.map(|_| column.pick.len()).into_iter().collect());
            members.push(OutputArray::new(
                name,
                Vec::new(),
                shape,
                column.dtype(),
                ArrayContent::Labels(column),
            ));
        }
    }
    archive::body(snapshot.engine(), members).await
}
