//! AnnData, from 0.7 on: columns that are stored in parts, and the axes that a place implies.

use super::{cf, groups_above, optional};
use crate::catalog::{Node, Snapshot};
use crate::error::Result;

pub fn encoding(node: &Node) -> Option<&str> {
    cf::text(node.attributes(), "encoding-type")
}

/// The paths of a column's arrays.
pub enum ColumnPaths {
    Nullable { values: String, mask: String },
    Categorical { codes: String, categories: String },
}

/// `None` unless the node at `path` is a nullable or categorical column.
pub fn parts(node: &Node, path: &str) -> Option<ColumnPaths> {
    let part = |name| format!("{path}/{name}");
    if node.array.is_some() {
        // In 0.7 a column is its codes, and the table keeps the categories.
        let given = node.attributes().get("categories")?.as_str()?;
        let (table, name) = path.rsplit_once('/')?;
        let categories = format!("{table}/__categories/{name}");
        let is_column = given.ends_with(&categories[table.len() + 1..]);
        return is_column.then(|| ColumnPaths::Categorical { codes: path.into(), categories });
    }
    match encoding(node)? {
        "categorical" => {
            Some(ColumnPaths::Categorical { codes: part("codes"), categories: part("categories") })
        }
        kind if kind.starts_with("nullable-") => {
            Some(ColumnPaths::Nullable { values: part("values"), mask: part("mask") })
        }
        _ => None,
    }
}

/// The path of the index, if the node at `path` is a table.
pub fn index(node: &Node, path: &str) -> Option<String> {
    let column = cf::text(node.attributes(), "_index").unwrap_or("_index");
    (encoding(node) == Some("dataframe")).then(|| format!("{path}/{column}"))
}

/// The places in an AnnData group that `path` could have: that group, and the names of the axes.
fn places(path: &str) -> impl Iterator<Item = (&str, &'static [&'static str])> {
    groups_above(path).take(4).filter_map(move |root| {
        let inside: Vec<_> = path[root.len() + 1..].split('/').collect();
        let (slot, column) = match inside[..] {
            ["X"] | ["layers", _] => return Some((root, &["obs", "var"][..])),
            [slot @ ("obsp" | "varp"), _] | [slot @ ("obsm" | "varm"), _] => (slot, &[][..]),
            [slot @ ("obsm" | "varm"), _, ..] => (slot, &inside[2..]),
            [slot @ ("obs" | "var"), ..] => (slot, &inside[1..]),
            _ => return None,
        };
        let has_rows = match column {
            ["__categories", ..] => false,
            ["data" | "indices" | "indptr"] => slot.len() == 3,
            [] | [_] | [_, "codes" | "values" | "mask"] => true,
            _ => false,
        };
        has_rows.then_some((root, if slot.starts_with("obs") { &["obs"][..] } else { &["var"] }))
    })
}

/// The names that its place in an AnnData group gives to the leading axes of the array at `path`.
pub async fn dims(snapshot: &Snapshot, path: &str) -> Result<Option<&'static [&'static str]>> {
    for (root, names) in places(path) {
        let is = async |path: &str, kinds: &[&str]| {
            let node = optional(snapshot, path).await?;
            Result::<_>::Ok(
                node.as_deref().and_then(encoding).is_some_and(|kind| kinds.contains(&kind)),
            )
        };
        // Before 0.8, only the tables say what they are.
        let table = format!("{root}/{}", names[names.len() - 1]);
        if is(root, &["anndata", "raw"]).await? || is(&table, &["dataframe"]).await? {
            return Ok(Some(names));
        }
    }
    Ok(None)
}
