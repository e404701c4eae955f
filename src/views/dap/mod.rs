//! Any array, or the arrays of a group, as an OPeNDAP 2 dataset.
//!
//! The dataset is flat, as a classic NetCDF file is, and its variables are in order of name.

mod constraint;
mod text;
mod variable;
mod xdr;

use std::collections::BTreeMap;
use std::sync::Arc;

use constraint::Projection;
use futures::{StreamExt, stream};
pub use text::problem;
use variable::DapVariable;

use super::{all_readable, children};
use crate::array::Attributes;
use crate::catalog::{Node, Snapshot};
use crate::dataset::{Variable, cf, is_variable, pyramid};
use crate::error::{Kind, Result, bail, ensure, error, excerpt};
use crate::grid::Selection;
use crate::output::Body;
use crate::store::join;

/// How many variables are opened at once.
const AT_ONCE: usize = 16;

/// The three answers of the protocol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DapResponse {
    /// `.dds`: types and shapes.
    Structure,
    /// `.das`
    Attributes,
    /// `.dods`: the structure, and then the values.
    Data,
}

impl DapResponse {
    /// The node that a path names, and the answer that its ending asks for.
    pub fn of(path: &str) -> Result<(&str, Self)> {
        let (node, ending) = path.rsplit_once('.').unwrap_or_default();
        let response = match ending {
            "dds" => Self::Structure,
            "das" => Self::Attributes,
            "dods" => Self::Data,
            _ => bail!(
                BadRequest,
                "give this URL to an OPeNDAP 2 client, which adds .dds, .das or .dods to it"
            ),
        };
        Ok((node.trim_end_matches('/'), response))
    }

    /// The body for the node at `path` under the constraint in `query`, and its length if known.
    pub async fn body(
        self,
        snapshot: &Snapshot,
        path: &str,
        query: &str,
    ) -> Result<(Option<u64>, Body)> {
        let mut projections = constraint::parse(query)?;
        // Clients repeat their constraint here, and still expect every attribute.
        projections.retain(|_| self != Self::Attributes);
        let dataset = DapDataset::open(snapshot, path, &projections).await?;
        if projections.is_empty() {
            projections =
                dataset.variables.iter().map(|one| Projection::whole(&one.name)).collect();
        }
        let select =
            |(variable, projection): (&DapVariable, &Projection)| variable.select(projection);
        let selections: Vec<Selection> =
            dataset.variables.iter().zip(&projections).map(select).collect::<Result<_>>()?;
        let name = path.rsplit('/').next().unwrap_or_default();
        let text = match self {
            Self::Attributes => text::attributes(snapshot, &dataset).await?,
            _ => text::structure(name, &dataset.variables, &selections),
        };
        if self != Self::Data {
            return Ok((Some(text.len() as u64), stream::iter([Ok(text.into())]).boxed()));
        }
        xdr::body(snapshot, text + "Data:\n", dataset.variables, &selections)
    }
}

struct DapDataset {
    attributes: Attributes,
    variables: Vec<DapVariable>,
}

impl DapDataset {
    /// The variables that are `wanted`, or else all that can be read and sent.
    async fn open(snapshot: &Snapshot, path: &str, wanted: &[Projection]) -> Result<Self> {
        let node = snapshot.node(path).await?;
        let is_single =
            is_variable(&node) || pyramid::finest(snapshot, path, &node).await?.is_some();
        let (attributes, members) = match is_single {
            true => around(snapshot, path, &node).await?,
            false if wanted.is_empty() => {
                (node.attributes().clone(), arrays_in(snapshot, path).await?)
            }
            false => Default::default(),
        };
        let open = |name: String| {
            let member = match members.get(&name) {
                None if !is_single && !name.contains('/') && !name.is_empty() => {
                    Some(join(path, &name))
                }
                member => member.cloned(),
            };
            async move {
                let missing = || {
                    error!(BadRequest, "there is no variable '{}'; .dds lists them", excerpt(&name))
                };
                let variable = Variable::open(snapshot, &member.ok_or_else(missing)?).await;
                let variable = variable.map_err(|error| match error.kind() {
                    Kind::NotFound if !wanted.is_empty() => missing(),
                    _ => error,
                })?;
                DapVariable::new(name.clone(), variable).map_err(|error| error.at(excerpt(&name)))
            }
        };
        let names: Vec<String> = match wanted {
            [] => members.keys().cloned().collect(),
            _ => wanted.iter().map(|projection| projection.name.clone()).collect(),
        };
        let opened: Vec<_> =
            stream::iter(names.clone()).map(open).buffered(AT_ONCE).collect().await;
        // What was asked for by name must be there, and an array's coordinates do not stand in for it.
        let own = path.rsplit('/').next().filter(|_| is_single);
        for (name, outcome) in names.iter().zip(&opened) {
            if let Err(error) = outcome
                && (!wanted.is_empty() || Some(name.as_str()) == own)
            {
                return Err(error.clone());
            }
        }
        Ok(Self { attributes, variables: all_readable(opened)? })
    }
}

/// The paths of variables, by their names in the dataset.
type VariablePaths = BTreeMap<String, String>;

async fn arrays_in(snapshot: &Snapshot, group: &str) -> Result<VariablePaths> {
    let children = children(snapshot, group).await?;
    let children = all_readable(children.into_iter().map(|(name, node)| Ok((name, node?))))?;
    let (arrays, groups): (Vec<_>, Vec<_>) =
        children.into_iter().partition(|child| is_variable(&child.1));
    let groups: Vec<_> = groups.iter().take(20).map(|child| child.0.as_str()).collect();
    ensure!(
        !arrays.is_empty() || groups.is_empty(),
        BadRequest,
        "this group has no arrays of its own, and DAP2 has no groups; add one of these to the path: {}",
        excerpt(groups.join(", "))
    );
    Ok(arrays.into_iter().map(|(name, _)| (name.clone(), join(group, &name))).collect())
}

/// An array with its coordinates, their bounds and its grid mapping, and its group's attributes.
async fn around(
    snapshot: &Snapshot,
    path: &str,
    node: &Arc<Node>,
) -> Result<(Attributes, VariablePaths)> {
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let variable = Variable::open(snapshot, path).await?;
    let mut members = VariablePaths::from([(last(path), variable.path.clone())]);
    let mut add = |name: String, path: &str| _ = members.entry(name).or_insert(path.into());
    for axis in 0..variable.dims.len() {
        let Some(dimension) = pyramid::readable(variable.dimension(snapshot, axis).await)? else {
            continue;
        };
        if let Some((name, labels)) = dimension.name.clone().zip(dimension.variable()) {
            add(name, &labels.path);
        }
        dimension.bounds().inspect(|bounds| add(last(&bounds.path), &bounds.path));
    }
    for name in
        cf::text(variable.attributes(), "coordinates").unwrap_or_default().split_whitespace()
    {
        if let Some((path, _)) =
            pyramid::readable(variable.referred(snapshot, name).await)?.flatten()
        {
            add(last(&path), &path);
        }
    }
    variable.grid_mapping(snapshot).await?.inspect(|(path, _)| add(last(path), path));
    let group = match path.rsplit_once('/') {
        Some((parent, _)) if is_variable(node) => pyramid::readable(snapshot.node(parent).await)?,
        _ => Some(node.clone()).filter(|node| !is_variable(node)),
    };
    Ok((group.map(|group| group.attributes().clone()).unwrap_or_default(), members))
}
