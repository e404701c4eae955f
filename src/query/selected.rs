//! What `sel`, `at`, `points` and `where` select together.

use super::Request;
use super::axes::{Axes, Curved, Named, Searchable};
use super::curved::CurvedSelection;
use super::description::ResultCoordinate;
use super::points::{Gathered, PointList};
use crate::dataset::LabelKeys;
use crate::error::{Result, ensure, error, excerpt};
use crate::grid::{Pick, Selection, Selector};
use crate::read::SharedValues;

/// An axis that `at` dropped.
pub struct Taken {
    pub axis: usize,
    pub name: String,
    pub label: String,
    /// For the body. Text matches exactly, so it would tell nothing new.
    pub(super) shown: Option<ResultCoordinate>,
}

pub struct Selected {
    pub axes: Axes,
    /// On the stored axes. An axis that the points fix has their list.
    pub stored: Selection,
    pub points: Vec<PointList>,
    /// The numbers that the request gave those points.
    pub numbers: Pick,
    /// Other labels that were used to find the points, for all those of the request.
    pub point_labels: Vec<ResultCoordinate>,
}

fn split(term: &str) -> Result<(&str, &str)> {
    let example = "write it as lat=40.5";
    term.split_once('=')
        .ok_or_else(|| error!(BadRequest, "'{}' names no axis; {example}", excerpt(term)))
}

impl Selected {
    /// Also returns the axes that `at` dropped.
    pub async fn new(axes: Axes, request: &Request) -> Result<(Self, Vec<Taken>)> {
        let mut selector = Selector::new(axes.shape(), axes.dims());
        if let Some(sel) = &request.sel {
            selector.parse(sel).map_err(|error| error.at("sel"))?;
        }
        // The rarer steps are boxed, so that a plain request does not carry their state.
        let (mut taken, mut points, mut point_labels) = (Vec::new(), Vec::new(), Vec::new());
        if !request.at.is_empty() {
            let selected = Box::pin(at(&axes, &request.at, &mut selector)).await;
            taken = selected.map_err(|error| error.at("at"))?;
        }
        if let Some(given) = &request.points {
            let resolved = Box::pin(given.resolve(&axes)).await;
            (points, point_labels) = resolved.map_err(|error| error.at("points"))?;
            for (axis, list) in &points {
                let chosen = selector.choose(*axis, Pick::List(list.clone()), false);
                chosen.map_err(|error| error.at("points"))?;
            }
        }
        let numbers = Pick::span(0..points.first().map_or(0, |list| list.1.len() as u64));
        let mut selected = Self { stored: selector.finish(), axes, points, numbers, point_labels };
        for term in &request.filters {
            Box::pin(selected.narrow(term)).await.map_err(|error| error.at("where"))?;
        }
        Ok((selected, taken))
    }

    /// Applies one term of `where`.
    async fn narrow(&mut self, term: &str) -> Result<()> {
        let (name, text) = split(term)?;
        let named = self.axes.named(name).await?;
        let labels = self.axes.searchable(&named).await;
        let Searchable { axis, name, index, .. } =
            labels.map_err(|error| error.at(excerpt(name)))?;
        let (pick, text) = (self.stored.picks[axis].clone(), text.to_owned());
        let steps =
            self.axes.shape()[axis].saturating_mul(text.len() as u64).saturating_add(pick.len());
        let search = move || {
            let matches = index.matching(&text)?;
            Ok((0..pick.len()).filter(|&n| matches[pick.get(n) as usize]).collect::<Vec<_>>())
        };
        let kept = self.axes.search(steps, search).await.map_err(|error| error.at(&name))?;
        ensure!(
            !(self.stored.dropped[axis] && kept.is_empty()),
            BadRequest,
            "{name}: the one position that is selected does not match"
        );
        if !self.is_fixed(axis) {
            self.stored.picks[axis] = self.stored.picks[axis].at(&kept);
            return Ok(());
        }
        self.numbers = self.numbers.at(&kept);
        for (axis, list) in &mut self.points {
            *list = kept.iter().map(|&n| list[n as usize]).collect();
            self.stored.picks[*axis] = Pick::List(list.clone());
        }
        Ok(())
    }

    /// Whether the points fix this axis.
    fn is_fixed(&self, axis: usize) -> bool {
        self.points.iter().any(|list| list.0 == axis)
    }

    /// How many axes come before the stored ones, once the points are gathered.
    pub fn added(&self) -> usize {
        usize::from(!self.points.is_empty())
    }

    /// The axis along which a stored one runs, once the points are gathered, unless it is dropped.
    pub fn running(&self, axis: usize) -> Option<usize> {
        let own = (!self.stored.dropped[axis]).then(|| axis + self.added());
        if self.is_fixed(axis) { Some(0) } else { own }
    }

    /// The same selection of an array that lies along `axes`: the step that gathers its points, and
    /// what is selected behind that step.
    pub fn of(
        &self,
        axes: &[usize],
    ) -> (impl Fn(&SharedValues) -> Result<SharedValues> + use<>, Selection) {
        let own = |(axis, list): &PointList| {
            Some((axes.iter().position(|own| own == axis)?, list.clone()))
        };
        let mut lists: Vec<_> = self.points.iter().filter_map(own).collect();
        lists.sort_by_key(|list| list.0);
        let each = |&axis: &usize| (self.stored.picks[axis].clone(), self.stored.dropped[axis]);
        let (picks, dropped) = axes.iter().map(each).unzip();
        let mut selection = Selection { picks, dropped };
        if !lists.is_empty() {
            selection = Gathered::selection(selection, &lists);
        }
        let gather = move |values: &SharedValues| match lists.len() {
            0 => Ok(values.clone()),
            _ => Gathered::over(values.clone(), &lists),
        };
        (gather, selection)
    }
}

/// Applies the terms of `at`. Returns the axes that they drop.
async fn at(axes: &Axes, terms: &[String], selector: &mut Selector<'_>) -> Result<Vec<Taken>> {
    let terms = terms.iter().map(|term| split(term)).collect::<Result<_>>()?;
    let sorted = axes.sorted(terms).await?;
    let mut each = Vec::new();
    for (named, text) in &sorted.lists {
        each.push(async move {
            pick(axes, named, text).await.map_err(|error| error.at(axes.name_of(named)))
        });
    }
    let mut picks =
        futures::future::join_all(each).await.into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(curved) = &sorted.curved {
        picks.extend(pick_curved(axes, curved).await?);
    }
    picks.sort_by_key(|pick| pick.0);
    let mut taken = Vec::new();
    for (axis, pick, label) in picks {
        selector.choose(axis, pick, label.is_some())?;
        taken.extend(label);
    }
    Ok(taken)
}

/// An axis, what is selected on it, and the label taken if that drops the axis.
type Picked = (usize, Pick, Option<Taken>);

async fn pick(axes: &Axes, named: &Named, text: &str) -> Result<Picked> {
    let Searchable { axis, name, dimension, index } = axes.searchable(named).await?;
    let (coordinate, text) = (index.coordinate.clone(), text.to_owned());
    let steps = dimension.len.saturating_mul(text.len() as u64);
    let (pick, dropped) = match (axes.search(steps, move || index.pick(&text)).await, named) {
        (Err(error), Named::Axis(_)) => {
            return Err(axes.with_aliases(error, axis, &dimension).await);
        }
        (outcome, _) => outcome?,
    };
    if !dropped {
        return Ok((axis, pick, None));
    }
    let shown = (!matches!(coordinate.keys, LabelKeys::Text)).then(|| {
        ResultCoordinate::stored(
            name.clone(),
            dimension,
            pick.clone(),
            Some((&coordinate, pick.clone())),
        )
    });
    let label = coordinate.text(pick.get(0))?;
    Ok((axis, pick, Some(Taken { axis, name, label, shown })))
}

async fn pick_curved(axes: &Axes, curved: &Curved<&str>) -> Result<[Picked; 2]> {
    let (grid, texts) = (curved.grid.clone(), curved.terms.map(|text| text.map(String::from)));
    let steps = curved.arrays[0].variable.shape().iter().product();
    let select = move || grid.select(texts.each_ref().map(Option::as_deref));
    let along = &curved.arrays[0].axes;
    Ok(match axes.search(steps, select).await? {
        CurvedSelection::Box(picks) => [0, 1].map(|n| (along[n], picks[n].clone(), None)),
        CurvedSelection::Cell(cell) => [0, 1].map(|n| {
            let (array, degrees) = (&curved.arrays[n], curved.grid.place(cell)[n]);
            let shown = ResultCoordinate::of_numbers(array, &[degrees]);
            let (name, label) = (array.name.clone(), shown.first_text());
            let taken = Taken { axis: along[n], name, label, shown: Some(shown) };
            (along[n], Pick::span(cell[n]..cell[n] + 1), Some(taken))
        }),
    })
}
