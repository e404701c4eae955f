//! `hyperslab info`.

use std::io::Write;

use serde_json::Value;

use super::{Subject, collection, printable};
use crate::catalog::{Node, Snapshot};
use crate::dataset::{Summary, Variable, cf, is_variable, pyramid};
use crate::error::Result;
use crate::grid::Axis;

const MOST_RUNS: usize = 14;

pub async fn run(subject: Subject) -> anyhow::Result<()> {
    let (service, root) = subject.open(false).await?;
    service.catalog.glance(&root).await?;
    let mut walk = service.catalog.walk(&root);
    let mut is_readable = false;
    while let Some((path, node)) = walk.next().await {
        is_readable |=
            node.as_ref().is_ok_and(|node| !matches!(node.description.format, "folder" | "zip"));
        let depth = path[root.len()..].matches('/').count();
        let name = path.rsplit('/').next().unwrap_or_default();
        let described = async {
            let (path, node) = (&path, &node?);
            service
                .catalog
                .read(|snapshot| async move { line(&snapshot, path, name, node).await })
                .await
        };
        let line = described.await.unwrap_or_else(|error| format!("{name}  unreadable: {error}"));
        writeln!(std::io::stdout(), "{}{}", "  ".repeat(depth), printable(&line))?;
    }
    for note in collection::notes(&service, &root).await {
        writeln!(std::io::stdout(), "{note}")?;
    }
    anyhow::ensure!(
        is_readable,
        "no array or group in a format that is read was found at '{root}'"
    );
    Ok(())
}

async fn line(snapshot: &Snapshot, path: &str, name: &str, node: &Node) -> Result<String> {
    let format = node.description.format;
    if !is_variable(node) {
        let levels = pyramid::of(snapshot, path, node).await.ok().flatten();
        let levels = levels.map(|pyramid| format!("  pyramid of {} levels", pyramid.levels.len()));
        return Ok(format!("{name}/  {format}{}", levels.unwrap_or_default()));
    }
    let variable = Variable::open(snapshot, path).await?;
    let facts = meaning(&variable, &Summary::of(snapshot, &variable).await?);
    Ok([name.into(), format.into(), storage(&variable)]
        .into_iter()
        .chain(facts)
        .collect::<Vec<_>>()
        .join("  "))
}

fn meaning(variable: &Variable, summary: &Summary) -> Vec<String> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let mut facts = Vec::from_iter(summary.units.as_ref().map(|units| format!("[{units}]")));
    if let Some(missing) = &summary.missing {
        let mut kinds: Vec<_> = missing.values.iter().map(plain).collect();
        kinds.extend(missing.valid_min.map(|least| format!("below {least}")));
        kinds.extend(missing.valid_max.map(|greatest| format!("above {greatest}")));
        kinds.extend(missing.mask.then(|| "by mask".into()));
        facts.push(format!("missing {}", kinds.join(", ")));
    }
    facts.extend(
        summary
            .packing
            .as_ref()
            .map(|by| format!("packed * {} + {}", by.scale_factor, by.add_offset)),
    );
    facts.extend(summary.categories.map(|count| format!("{count} categories")));
    facts.extend(summary.grid_mapping.as_ref().and_then(|mapping| {
        Some(format!("on {}", cf::text(&mapping.attributes, "grid_mapping_name")?))
    }));
    for axis in &summary.axes {
        let name = axis.name.as_deref().unwrap_or("labels");
        facts.extend(axis.error.as_ref().map(|error| format!("{name}: {error}")));
        // Labels that an array holds are shown once, on the line of that array.
        let Some(extent) = &axis.coordinate else { continue };
        let Some((first, last)) = extent.first.as_ref().zip(extent.last.as_ref()) else { continue };
        let span = format!("{} to {}", plain(first), plain(last));
        match (&extent.path, &axis.units) {
            (None, Some(units)) => facts.push(format!("{name} {span} [{units}]")),
            (None, None) => facts.push(format!("{name} {span}")),
            (Some(path), _) => facts.extend((*path == variable.path).then_some(span)),
        }
    }
    facts
}

fn storage(variable: &Variable) -> String {
    let array = variable.array();
    let info = array.values.info();
    let extent = |(dim, len): (&Option<String>, &u64)| {
        dim.as_ref().map_or(len.to_string(), |dim| format!("{dim}: {len}"))
    };
    let shape: Vec<_> = variable.dims.iter().zip(&info.shape).map(extent).collect();
    let grid: Vec<_> = array.grid.iter().map(edges).collect();
    let unit = if array.subchunks.is_empty() { "chunks" } else { "shards" };
    let mut text = format!("{} ({})  {unit} ({})", info.dtype, shape.join(", "), grid.join(", "));
    for subchunk in &array.subchunks {
        text += &format!(
            " of ({})",
            subchunk.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")
        );
    }
    format!("{text}  {}", codec_names(&array.codecs).join(" > "))
}

fn edges(axis: &Axis) -> String {
    let runs: Vec<_> = axis.runs().take(MOST_RUNS + 1).collect();
    if let [(edge, _)] = runs[..] {
        return edge.to_string();
    }
    let spell = |&(edge, count): &(u64, u64)| {
        if count == 1 { edge.to_string() } else { format!("{edge}x{count}") }
    };
    let shown: Vec<_> = runs.iter().take(MOST_RUNS).map(spell).collect();
    format!("[{}{}]", shown.join(" "), if runs.len() > MOST_RUNS { " ..." } else { "" })
}

fn codec_names(codecs: &[Value]) -> Vec<&str> {
    let mut names = Vec::new();
    for codec in codecs {
        names.extend(
            ["name", "id", "type"]
                .iter()
                .find_map(|member| codec[member].as_str())
                .or(codec.as_str()),
        );
        names.extend(
            codec["configuration"]["codecs"]
                .as_array()
                .map(|inner| codec_names(inner))
                .unwrap_or_default(),
        );
    }
    names
}
