//! A variable's axes, and the arrays along them, by the names that a request gives them.

use std::sync::Arc;

use super::curved::CurvedGrid;
use super::labels::LabelIndex;
use crate::catalog::Snapshot;
use crate::dataset::{Companion, Dimension, Role, Variable};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::grid::find_axis;

#[derive(Clone)]
pub struct Axes {
    pub snapshot: Snapshot,
    pub variable: Arc<Variable>,
}

/// What a name in a request stands for.
pub enum Named {
    Axis(usize),
    Array(Companion),
}

impl Named {
    pub fn axes(&self) -> &[usize] {
        match self {
            Self::Axis(axis) => std::slice::from_ref(axis),
            Self::Array(array) => &array.axes,
        }
    }
}

/// Labels along one axis, ready for search.
pub struct Searchable {
    pub axis: usize,
    pub name: String,
    pub dimension: Dimension,
    pub index: Arc<LabelIndex>,
}

/// The terms of a request that name the latitudes and the longitudes of a curved grid.
pub struct Curved<T> {
    pub arrays: [Companion; 2],
    pub terms: [Option<T>; 2],
    pub grid: Arc<CurvedGrid>,
}

/// Terms, each with the labels that it names.
pub struct Sorted<T> {
    /// In order of axis.
    pub lists: Vec<(Named, T)>,
    pub curved: Option<Curved<T>>,
}

/// Whether `name` is an axis of `variable`, or an array along its axes.
pub async fn applies(snapshot: &Snapshot, variable: &Arc<Variable>, name: &str) -> Result<bool> {
    let axes = Axes { snapshot: snapshot.clone(), variable: variable.clone() };
    unless_refused(axes.find(name).await).map(|found| found.flatten().is_some())
}

/// `None` in place of an error that only says that a name does not fit an array.
pub fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == crate::error::Kind::BadRequest => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Axes {
    pub fn dims(&self) -> &[Option<String>] {
        &self.variable.dims
    }

    pub fn shape(&self) -> &[u64] {
        self.variable.shape()
    }

    pub fn name(&self, axis: usize) -> String {
        self.dims()[axis].clone().unwrap_or_else(|| format!("dim_{axis}"))
    }

    pub fn name_of(&self, named: &Named) -> String {
        match named {
            Named::Axis(axis) => self.name(*axis),
            Named::Array(array) => array.name.clone(),
        }
    }

    /// An axis comes before an array of the same name.
    pub async fn find(&self, name: &str) -> Result<Option<Named>> {
        let name = name.trim();
        match find_axis(self.dims(), name) {
            Ok(axis) => Ok(Some(Named::Axis(axis))),
            Err(error) if self.dims().iter().flatten().any(|dim| dim == name) => Err(error),
            Err(_) => Ok(self.variable.companion(&self.snapshot, name).await?.map(Named::Array)),
        }
    }

    pub async fn named(&self, name: &str) -> Result<Named> {
        match self.find(name).await? {
            Some(named) => Ok(named),
            None => Err(self.unknown(name.trim()).await),
        }
    }

    /// The error for a name that stands for nothing, which lists those that do.
    pub async fn unknown(&self, name: &str) -> Error {
        let axes = find_axis(self.dims(), name).err().map(|error| error.to_string());
        error!(BadRequest, "{}{}", axes.unwrap_or_default(), self.other_names().await)
    }

    /// The end of a message that has listed the axes.
    pub async fn other_names(&self) -> String {
        let names = Box::pin(self.variable.companion_names(&self.snapshot)).await;
        let shown: Vec<_> = names.iter().take(50).map(excerpt).collect();
        let more = if names.len() > shown.len() { ", ..." } else { "" };
        match names.len() {
            0 => String::new(),
            _ => format!(", and the arrays along them are [{}{more}]", shown.join(", ")),
        }
    }

    /// Adds to the refusal of a label that the axis has other labels, such as the symbols of genes.
    pub async fn with_aliases(&self, error: Error, axis: usize, own: &Dimension) -> Error {
        let aliases = Box::pin(self.variable.aliases(&self.snapshot, axis, own)).await;
        let names = aliases.iter().flatten().filter_map(|alias| alias.name.as_ref());
        match &names.take(10).map(excerpt).collect::<Vec<_>>()[..] {
            [] => error,
            names => error.reworded(format!(
                "{error}; this axis also has labels in [{}], so try at={}=...",
                names.join(", "),
                names[0]
            )),
        }
    }

    /// The axis that a list of labels lies along, and those labels.
    pub async fn dimension(&self, named: &Named) -> Result<(usize, Dimension)> {
        let &[axis] = named.axes() else {
            bail!(BadRequest, "labels must have one axis, and these have {}", named.axes().len())
        };
        let dimension = match named {
            Named::Axis(_) => self.variable.dimension(&self.snapshot, axis).await,
            Named::Array(Companion { name, variable, .. }) => {
                Dimension::new(&self.snapshot, name, variable.clone()).await
            }
        };
        Ok((axis, dimension?))
    }

    pub async fn searchable(&self, named: &Named) -> Result<Searchable> {
        let (axis, dimension) = self.dimension(named).await?;
        let coordinate = dimension.coordinate(&self.snapshot).await?.ok_or_else(|| {
            let wanted = format!("no array of {} labels has the axis's name", dimension.len);
            error!(BadRequest, "{wanted}, in this group or above it; select by index with sel")
        })?;
        let index = LabelIndex::of(self.snapshot.reading(), coordinate).await?;
        Ok(Searchable { axis, name: self.name_of(named), dimension, index })
    }

    /// Finds what each term names. Two terms on one axis are refused before any label is read.
    pub async fn sorted<T>(&self, terms: Vec<(&str, T)>) -> Result<Sorted<T>> {
        let (mut lists, mut surfaces) = (Vec::<(Named, T)>::new(), [None, None]);
        for (name, term) in terms {
            match self.named(name).await? {
                Named::Array(array) if array.axes.len() == 2 => {
                    let place = [Role::Latitude, Role::Longitude]
                        .iter()
                        .position(|&role| array.role() == Some(role))
                        .ok_or_else(|| {
                            let name = &array.name;
                            error!(
                                BadRequest,
                                "{name} has two axes, and is no latitude or longitude"
                            )
                        })?;
                    ensure!(surfaces[place].is_none(), BadRequest, "{name} is selected twice");
                    surfaces[place] = Some((array, term));
                }
                named => {
                    if let Some((other, _)) =
                        lists.iter().find(|list| list.0.axes() == named.axes())
                    {
                        let axis = named.axes().first().copied().unwrap_or(0);
                        let shown = self.dims().get(axis).cloned().flatten();
                        let shown = shown.map_or(String::new(), |name| format!(" ({name})"));
                        let is_same = self.name_of(other) == self.name_of(&named);
                        let hint = if is_same { "" } else { "; where narrows it by other labels" };
                        bail!(BadRequest, "axis {axis}{shown} is selected twice{hint}");
                    }
                    lists.push((named, term));
                }
            }
        }
        lists.sort_by(|a, b| a.0.axes().cmp(b.0.axes()));
        let [(latitude, north), (longitude, east)] = surfaces.map(Option::unzip);
        let arrays = match (latitude, longitude) {
            (None, None) => return Ok(Sorted { lists, curved: None }),
            (Some(latitude), Some(longitude)) => [latitude, longitude],
            (Some(latitude), None) => [latitude, self.partner(Role::Longitude).await?],
            (None, Some(longitude)) => [self.partner(Role::Latitude).await?, longitude],
        };
        let [a, b] = &arrays;
        ensure!(a.axes == b.axes, BadRequest, "{} and {} have different axes", a.name, b.name);
        let grid = Box::pin(CurvedGrid::of(self.snapshot.reading(), [a, b])).await?;
        Ok(Sorted { lists, curved: Some(Curved { arrays, terms: [north, east], grid }) })
    }

    async fn partner(&self, role: Role) -> Result<Companion> {
        let missing =
            || error!(BadRequest, "a curved grid needs both its latitude and its longitude");
        self.auxiliary(role).await?.ok_or_else(missing)
    }

    /// The array with this role among those that the attribute `coordinates` names.
    pub async fn auxiliary(&self, role: Role) -> Result<Option<Companion>> {
        let names = crate::dataset::cf::text(self.variable.attributes(), "coordinates");
        for name in names.unwrap_or_default().split_whitespace() {
            let found = unless_refused(self.variable.companion(&self.snapshot, name).await)?;
            if let Some(array) = found.flatten().filter(|array| array.role() == Some(role)) {
                return Ok(Some(array));
            }
        }
        Ok(None)
    }

    /// Runs a search of about this many steps, on the engine's threads unless it is short.
    pub async fn search<T: Send + 'static>(
        &self,
        steps: u64,
        search: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        /// Up to this many steps, changing threads costs more.
        const INLINE: u64 = 1 << 16;
        if steps <= INLINE {
            search()
        } else {
            self.snapshot.engine().run(async { search() }).await
        }
    }
}
