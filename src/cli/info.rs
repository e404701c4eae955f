//! `hyperslab info`.

use std::io::Write;
use std::sync::Arc;

use serde_json::Value;

use super::{Subject, printable};
use crate::catalog::{Array, Node};
use crate::error::Result;
use crate::grid::Axis;

const MOST_RUNS: usize = 14;

pub async fn run(subject: Subject) -> anyhow::Result<()> {
    let (service, root) = subject.open(false).await?;
    service.catalog.glance(&root).await?;
    let mut walk = service.catalog.walk(&root);
    let mut is_readable = false;
    while let Some((path, node)) = walk.next().await {
        is_readable |= node.as_ref().is_ok_and(|node| node.description.format != "folder");
        let depth = path[root.len()..].matches('/').count();
        let name = path.rsplit('/').next().unwrap_or_default();
        writeln!(std::io::stdout(), "{}{}", "  ".repeat(depth), printable(&line(name, node)))?;
    }
    anyhow::ensure!(
        is_readable,
        "no array or group in a format that is read was found at '{root}'"
    );
    Ok(())
}

fn line(name: &str, node: Result<Arc<Node>>) -> String {
    match node {
        Err(error) => format!("{name}  unreadable: {error}"),
        Ok(node) => match &node.array {
            None => format!("{name}/  {}", node.description.format),
            Some(array) => format!("{name}  {}  {}", node.description.format, summary(array)),
        },
    }
}

fn summary(array: &Array) -> String {
    let info = array.values.info();
    let extent = |(dim, len): (&Option<String>, &u64)| {
        dim.as_ref().map_or(len.to_string(), |dim| format!("{dim}: {len}"))
    };
    let shape: Vec<_> = info.dims.iter().zip(&info.shape).map(extent).collect();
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
