//! Opens one member, and reads its metadata and coordinates into a [`Survey`].

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::Value;
use twox_hash::{XxHash3_64, XxHash3_128};

use super::labels::{Clock, MemberLabels};
use super::survey::{ArrayRole, Contents, Facts, Form, ImpliedAxis, Runs, Survey};
use crate::array::{Attributes, DataType};
use crate::catalog::{MEMBER, Node, Snapshot};
use crate::dataset::time::{Calendar, Units};
use crate::dataset::{Coordinate, Variable, cf, is_lasting, is_variable};
use crate::error::{Kind, Result, bail, ensure};
use crate::grid::{Axis, Selection, Take, Takes, count};
use crate::read::Reading;
use crate::store::{Versions, Watch, digest, join};

/// The most arrays and groups that one member may have.
const MOST_NODES: usize = 10_000;
/// Larger auxiliary coordinates are compared by their corners.
const MOST_COMPARED: u64 = 1 << 16;
/// About the memory that one label takes while it is read.
const LABEL_BYTES: u64 = 32;

/// A member as it is opened, by the paths inside it.
#[derive(Default)]
pub struct OpenedMember {
    pub groups: BTreeMap<String, Arc<Node>>,
    pub variables: BTreeMap<String, Arc<Variable>>,
    /// The labels that have each [`ImpliedAxis::digest`].
    pub implied: BTreeMap<u64, Arc<Coordinate>>,
}

/// Keeps one copy of values that have one digest, for as long as any is in use.
#[derive(Default)]
pub struct Interner(Mutex<foldhash::HashMap<u128, Weak<dyn Any + Send + Sync>>>);

impl Interner {
    fn get<T: Any + Send + Sync>(&self, digest: u128, make: impl FnOnce() -> T) -> Arc<T> {
        let known = self.0.lock().get(&digest).and_then(Weak::upgrade);
        known.and_then(|value| value.downcast().ok()).unwrap_or_else(|| {
            let value = Arc::new(make());
            self.0.lock().insert(digest, Arc::downgrade(&value) as _);
            value
        })
    }

    pub fn forget_unused(&self) {
        self.0.lock().retain(|_, value| value.strong_count() > 0);
    }
}

impl Survey {
    /// Reads the metadata and the coordinates of the member that `snapshot` holds.
    pub async fn of(
        snapshot: &Snapshot,
        limit: u64,
        interner: &Interner,
    ) -> Result<(Self, Versions, OpenedMember)> {
        let (mut contents, watch) = (Contents::default(), Watch::default());
        let mut opened = open(snapshot, &mut contents.failures).await?;
        let mut links = ArrayLinks::default();
        let mut forms = Vec::new();
        for (path, variable) in &opened.variables {
            forms.push(links.form(snapshot, path, variable).await);
        }
        let reading = Reading::for_metadata(snapshot.engine(), &watch);
        let reader = &MemberReader { reading, limit, interner };
        let each = forms.into_iter().zip(&opened.variables).map(|(form, (path, variable))| {
            let (role, parent) = links.roles.get(path).cloned().unwrap_or((ArrayRole::Data, None));
            async move { reader.facts(Form { role, ..form? }, variable, parent).await }
        });
        let outcomes = futures::future::join_all(each.collect::<Vec<_>>()).await;
        let mut facts = Vec::new();
        for (path, outcome) in opened.variables.keys().zip(outcomes) {
            if let Some((form, fact)) = or_noted(outcome, path, &mut contents.failures)? {
                contents.arrays.push(form);
                facts.push(fact);
            }
        }
        contents.failures.sort();
        contents.groups = opened.groups.keys().cloned().collect();
        opened.variables.retain(|path, _| contents.slot(path).is_some());
        opened.implied = links.implied;
        let versions = Versions::all(vec![snapshot.versions(), watch.finish()]);
        let version = versions.identity().and_then(|(_, tag)| tag);
        let contents = interner.get(digest(&contents), || contents);
        Ok((Self { version, contents, facts: facts.into() }, versions, opened))
    }
}

/// One array that cannot be read leaves the member's others readable.
fn or_noted<T>(
    outcome: Result<T>,
    path: &str,
    failures: &mut Vec<(String, String)>,
) -> Result<Option<T>> {
    match outcome {
        Err(error) if is_lasting(&error) => failures.push((path.into(), error.to_string())),
        outcome => return outcome.map(Some),
    }
    Ok(None)
}

async fn open(snapshot: &Snapshot, failures: &mut Vec<(String, String)>) -> Result<OpenedMember> {
    let root = match snapshot.node(MEMBER).await {
        Err(error) if error.kind() == Kind::NotFound => {
            bail!(NotFound, "there is no file or store of arrays by this name")
        }
        root => root?,
    };
    let (mut opened, mut pending, mut count) =
        (OpenedMember::default(), vec![(String::new(), Ok(root))], 0);
    while let Some((path, node)) = pending.pop() {
        let full = join(MEMBER, &path);
        let Some(node) = or_noted(node, &path, failures)? else { continue };
        if is_variable(&node) {
            let variable = or_noted(Variable::open(snapshot, &full).await, &path, failures)?;
            opened.variables.extend(variable.map(|variable| (path, variable)));
            continue;
        }
        let children = snapshot.children(&full, None, MOST_NODES + 1).await?;
        ensure!(
            children.listable,
            Unsupported,
            "its arrays cannot be listed; consolidate its metadata"
        );
        count += children.nodes.len();
        ensure!(
            count <= MOST_NODES,
            TooLarge,
            "it has more than {MOST_NODES} arrays and groups, which is the limit"
        );
        pending.extend(children.nodes.into_iter().map(|(name, node)| (join(&path, &name), node)));
        snapshot.node(&full).await?;
        opened.groups.insert(path, node);
    }
    Ok(opened)
}

/// How a member's arrays refer to each other.
#[derive(Default)]
struct ArrayLinks {
    /// The arrays that serve others. Bounds come with their coordinate.
    roles: BTreeMap<String, (ArrayRole, Option<Arc<Variable>>)>,
    /// The coordinate of an axis of some name and length, as seen from some group.
    coordinates: BTreeMap<(String, String, u64), String>,
    implied: BTreeMap<u64, Arc<Coordinate>>,
}

fn inner(path: &str) -> String {
    path.split_once('/').map_or("", |(_, inner)| inner).into()
}

impl ArrayLinks {
    /// The path of the axis's coordinate, or else its implied labels.
    async fn labels(
        &mut self,
        snapshot: &Snapshot,
        variable: &Variable,
        axis: usize,
    ) -> Result<(Option<String>, Option<ImpliedAxis>)> {
        let Some(name) = variable.dims[axis].clone() else { return Ok((None, None)) };
        let group = variable.path.rsplit_once('/').map_or("", |(group, _)| group);
        let key = (group.to_owned(), name, variable.shape()[axis]);
        if let Some(known) = self.coordinates.get(&key) {
            return Ok((Some(known.clone()), None));
        }
        let dimension = variable.dimension(snapshot, axis).await?;
        let Some(labels) = dimension.variable() else {
            let implied = if dimension.is_small(snapshot) {
                dimension.coordinate(snapshot).await?
            } else {
                None
            };
            return Ok((
                None,
                implied.map(|labels| {
                    let digest =
                        digest((&labels.slab.values[..], &labels.slab.heap, &labels.units)) as u64;
                    let are_names = labels.dtype.is_varlen();
                    self.implied.insert(digest, labels);
                    ImpliedAxis { digest, are_names }
                }),
            ));
        };
        if let Some(bounds) = dimension.bounds() {
            self.roles.insert(inner(&bounds.path), (ArrayRole::Bounds, Some(labels.clone())));
        }
        let path = inner(&labels.path);
        self.roles.insert(path.clone(), (ArrayRole::Coordinate, None));
        self.coordinates.insert(key, path.clone());
        Ok((Some(path), None))
    }

    /// The array's form, as if it were data.
    async fn form(&mut self, snapshot: &Snapshot, path: &str, variable: &Variable) -> Result<Form> {
        let (array, mut labels, mut auxiliaries) = (variable.array(), Vec::new(), Vec::new());
        for axis in 0..variable.dims.len() {
            labels.push(self.labels(snapshot, variable, axis).await?);
        }
        let (coordinates, implied) = labels.into_iter().unzip();
        let mut served = Vec::new();
        served.extend(
            variable.grid_mapping(snapshot).await?.map(|(path, _)| (path, ArrayRole::Projection)),
        );
        for reference in
            cf::text(variable.attributes(), "coordinates").unwrap_or_default().split_whitespace()
        {
            served.extend(
                variable
                    .referred(snapshot, reference)
                    .await?
                    .map(|(path, _)| (path, ArrayRole::Auxiliary)),
            );
        }
        for (path, role) in served {
            self.roles.entry(inner(&path)).or_insert((role, None));
            auxiliaries.push(inner(&path));
        }
        let runs = |grid: &[Axis]| -> Result<Runs> {
            grid.iter()
                .map(|axis| Ok(axis.clipped()?.runs().filter(|run| run.1 > 0).collect()))
                .collect()
        };
        Ok(Form {
            path: path.into(),
            role: ArrayRole::Data,
            shape: variable.shape().into(),
            dims: variable.dims.clone(),
            coordinates,
            implied,
            auxiliaries,
            grid: runs(&array.grid)?,
            tiles: runs(array.values.tiles())?,
            dtype: variable.values()?.info().dtype.to_string(),
            units: variable.units().map(Into::into),
            calendar: None,
            is_sparse: array.sparse,
            is_paired: variable.needs_decoding(),
        })
    }
}

/// How the variable's numbers count time, if they do. Bounds may leave that to their coordinate.
pub fn clock(variable: &Variable, coordinate: Option<&Variable>) -> Option<(Clock, Units)> {
    let text = |name| {
        [variable].into_iter().chain(coordinate).find_map(|one| cf::text(one.attributes(), name))
    };
    let clock = Clock {
        units: text("units")?.into(),
        calendar: text("calendar").unwrap_or_default().into(),
    };
    let units = clock.parsed().filter(|_| variable.array().values.info().dtype.is_real())?;
    Some((clock, units))
}

/// A digest of a grid mapping: of CF's parameters, or else of its text, which writers spell in many ways.
fn projection(attributes: &Attributes) -> u64 {
    let mut parts: Vec<_> = match cf::text(attributes, "grid_mapping_name") {
        None => attributes
            .iter()
            .filter(|(name, _)| {
                name.contains("wkt") || name.contains("epsg") || *name == "spatial_ref"
            })
            .map(|(name, value)| format!("{name} {value}"))
            .collect(),
        Some(kind) => {
            let parameter = |(name, value): (&String, &Value)| {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                let numbers = items.iter().map(|item| Some(item.as_f64()? as f32));
                let numbers = numbers
                    .collect::<Option<Vec<_>>>()
                    .filter(|_| !name.starts_with('_') && name != "GeoTransform")?;
                Some(format!("{name} {numbers:?}"))
            };
            attributes.iter().filter_map(parameter).chain([kind.into()]).collect()
        }
    };
    parts.sort_unstable();
    digest(parts) as u64
}

struct MemberReader<'a> {
    reading: Reading,
    limit: u64,
    interner: &'a Interner,
}

impl MemberReader<'_> {
    async fn facts(
        &self,
        mut form: Form,
        variable: &Variable,
        coordinate: Option<Arc<Variable>>,
    ) -> Result<(Form, Facts)> {
        let stored = &variable.array().values.info().dtype;
        let (clock, units) = clock(variable, coordinate.as_deref()).unzip();
        if units.is_some() || matches!(stored, DataType::DateTime(_)) {
            // These two give an instant the same number, and since 1582 the same date.
            let calendar =
                units.map(|units| units.calendar).filter(|&one| one != Calendar::Proleptic);
            form.calendar = Some(calendar.unwrap_or(Calendar::Standard).name().into());
            form.units = None;
        }
        let decoding = variable.decoding()?;
        let encoding = match (decoding, units) {
            (None, None) => 0,
            _ => XxHash3_64::oneshot(format!("{stored} {decoding:?} {units:?}").as_bytes()),
        };
        let (mut facts, mut takes) =
            (Facts { encoding, digest: 0, labels: None }, Selection::all(&form.shape).takes());
        match form.role {
            ArrayRole::Data => {}
            ArrayRole::Projection => facts.digest = projection(variable.attributes()),
            ArrayRole::Auxiliary => {
                if count(&takes) > MOST_COMPARED {
                    let ends = |&len: &u64| Take::Even {
                        from: 0,
                        step: len.max(2) - 1,
                        len: len.min(2),
                        to: 0,
                        backward: false,
                    };
                    takes = form.shape.iter().map(ends).collect();
                }
                facts.digest = digest(&self.labels(variable, &takes, 1, clock).await?.keys) as u64;
            }
            ArrayRole::Coordinate | ArrayRole::Bounds => {
                let mut width = 1;
                // Each row of a coordinate of characters is one label.
                if form.role == ArrayRole::Coordinate && form.shape.len() == 2 {
                    form.implied.pop();
                    width = form.shape.remove(1) as usize;
                    _ = (
                        form.dims.pop(),
                        form.coordinates.pop(),
                        form.grid.pop(),
                        form.tiles.pop(),
                    );
                }
                let labels = self.labels(variable, &takes, width, clock).await?;
                if !labels.texts.is_empty() {
                    form.dtype = DataType::String.to_string();
                }
                facts.labels = Some(labels);
            }
        }
        Ok((form, facts))
    }

    async fn labels(
        &self,
        variable: &Variable,
        takes: &Takes,
        width: usize,
        clock: Option<Clock>,
    ) -> Result<Arc<MemberLabels>> {
        let (count, limit) = (count(takes), self.limit);
        let (stored, decoded) = (&variable.array().values, variable.labels(clock.is_some())?);
        ensure!(
            count.saturating_mul(LABEL_BYTES + stored.element_weight()) <= limit,
            TooLarge,
            "its {count} labels need more memory than max_metadata, which is {limit}"
        );
        stored.work(takes).checked(&self.reading.engine.options)?;
        let slab = self.reading.slab(stored, takes).await?;
        let other = match variable.decoding()?.is_some() || variable.needs_decoding() {
            true => Some(self.reading.slab(&decoded, takes).await?),
            false => None,
        };
        let (dtype, shown) = (&decoded.info().dtype, other.as_ref().unwrap_or(&slab));
        let parts = [&slab.values[..], &shown.values, &shown.heap].map(XxHash3_128::oneshot);
        let make = || MemberLabels::new(dtype, shown, width, &slab.values, clock.clone());
        Ok(self.interner.get(digest((parts, dtype.to_string(), width, &clock)), make))
    }
}
