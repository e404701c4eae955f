//! `reduce`, `axis`, `by` and `weights`: from their words to a reduction, and to its result's axes.

mod blocks;
mod calendar;
mod term;
mod values;
mod weights;

pub use blocks::block_labels;
pub use term::by_applies;
use term::{GroupTerm, Rule};

use super::axes::Named;
use super::description::{AxisSource, ResultAxis, ResultCoordinate, Steps};
use super::reduce::{AxisTable, Groups, ReducedAxis, Reducer};
use super::selected::Selected;
use super::{POINT, Reduction, Request};
use crate::array::{DataType, Slab};
use crate::dataset::{Companion, Coordinate, Dimension};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::grid::{MAX_RANK, Pick, Selection, find_axis};
use crate::memory::{Permit, overloaded};
use crate::read::SharedValues;

/// What a code or a weight takes, with the lists that are made on the way to it.
const TABLE_BYTES: u64 = 16;

/// The group of each position, and the label of each group.
type Coded = (Vec<u32>, ResultCoordinate);

/// Reads the labels and weights of a selection, and pays for them.
struct Tables<'a> {
    selected: &'a Selected,
    permits: Vec<Permit>,
}

/// The selected labels of a list.
struct Listed {
    dimension: Dimension,
    coordinate: std::sync::Arc<Coordinate>,
    /// Where they are in `coordinate`.
    places: Pick,
}

impl Tables<'_> {
    /// The axes of a table over these stored ones, once the points are gathered.
    fn shape(&self, stored: &[usize]) -> Vec<(usize, u64)> {
        let running = |&axis: &usize| {
            Some((self.selected.running(axis)?, self.selected.stored.picks[axis].len()))
        };
        let mut axes: Vec<_> = stored.iter().filter_map(running).collect();
        if let Some(&points) = axes.iter().find(|axis| axis.0 < self.selected.added()) {
            axes.retain(|&axis| axis != points);
            axes.insert(0, points);
        }
        axes
    }

    fn pay(&mut self, count: u64, each: u64) -> Result<()> {
        let (budget, bytes) =
            (&self.selected.axes.snapshot.engine().budget, count.saturating_mul(each));
        budget.check_fits(format_args!("a table of {count} values"), bytes)?;
        self.permits.push(budget.text.try_reserve(bytes).ok_or_else(overloaded)?);
        Ok(())
    }

    /// What is selected of an array along the stored `axes`, in C order of [`Self::shape`].
    async fn read(&mut self, array: &Companion, decodes: bool) -> Result<(DataType, Slab)> {
        let ((gather, selection), variable) = (self.selected.of(&array.axes), &array.variable);
        let values = if decodes {
            variable.values_behind(gather)
        } else {
            gather(variable.stored_values()?)
        };
        self.whole(values?, &selection).await
    }

    async fn whole(
        &mut self,
        values: SharedValues,
        selection: &Selection,
    ) -> Result<(DataType, Slab)> {
        let (takes, dtype) = (selection.takes(), values.info().dtype.clone());
        if selection.count() == 0 {
            return Ok((dtype, Slab::default()));
        }
        self.pay(selection.count(), values.element_weight() + TABLE_BYTES)?;
        let snapshot = &self.selected.axes.snapshot;
        let reading = snapshot.reading().admit(values.work(&takes))?;
        let slab = snapshot.engine().run(async move { reading.slab(&values, &takes).await });
        Ok((dtype, slab.await?))
    }

    async fn list(&mut self, named: &Named) -> Result<Listed> {
        let Selected { axes, stored, .. } = self.selected;
        let (axis, dimension) = axes.dimension(named).await?;
        let found = dimension.part(&axes.snapshot, &stored.picks[axis]).await?;
        let hint = format!(
            "{}/10 makes blocks of ten",
            axes.dims()[axis].clone().unwrap_or(axis.to_string())
        );
        let (coordinate, places) =
            found.ok_or_else(|| error!(BadRequest, "the axis has no labels; {hint}"))?;
        self.pay(places.len(), TABLE_BYTES)?;
        Ok(Listed { dimension, coordinate, places })
    }

    /// The groups of one term of `by`, and the axis of the result that they become.
    async fn groups(
        &mut self,
        GroupTerm { named, rule }: GroupTerm,
    ) -> Result<(Groups, ResultAxis)> {
        let Selected { axes, stored, .. } = self.selected;
        let (name, shape) = (axes.name_of(&named), self.shape(named.axes()));
        let running = named.axes().iter().filter(|&&axis| !stored.dropped[axis]);
        let Some(&axis) = running.min() else {
            bail!(BadRequest, "the selection leaves no axis to group; select a range or a list")
        };
        let (values, labels) = match rule {
            Rule::Blocks(size) => {
                ensure!(matches!(named, Named::Axis(_)), BadRequest, "only an axis has blocks");
                let (pick, name) = (stored.picks[axis].clone(), axes.dims()[axis].clone());
                let (len, size) = (pick.len().div_ceil(size), size.min(pick.len().max(2)));
                let source = AxisSource::Blocks { axis, pick, size };
                return Ok((
                    Groups::Blocks { axis: shape[0].0, size },
                    ResultAxis { name, len, source },
                ));
            }
            Rule::Values => self.by_value(&named, name).await?,
            Rule::Calendar(rule) => {
                let listed = self.list(&named).await?;
                axes.search(listed.places.len(), move || rule.apply(name, &listed)).await?
            }
        };
        let (name, len) = (Some(labels.column.name.clone()), labels.column.pick.len());
        let source = AxisSource::Groups { axis, labels: labels.into() };
        let codes = AxisTable { axes: shape, values };
        Ok((Groups::Coded { codes, count: len }, ResultAxis { name, len, source }))
    }
}

/// What an axis of the gathered selection is, if it is kept.
pub fn kept_axis(selected: &Selected, axis: usize) -> ResultAxis {
    let Some(axis) = axis.checked_sub(selected.added()) else {
        let len = selected.numbers.len();
        return ResultAxis { name: Some(POINT.into()), len, source: AxisSource::Points };
    };
    let (name, pick) = (selected.axes.dims()[axis].clone(), selected.stored.picks[axis].clone());
    ResultAxis { name, len: pick.len(), source: AxisSource::Stored { axis, pick } }
}

/// Reduces `input`, which is `selected` with its points gathered. Returns the result and its axes.
pub async fn reduce(
    selected: &Selected,
    input: (SharedValues, Selection),
    (request, reduction): (&Request, Reduction),
    counts_time: bool,
    steps: &mut Steps,
) -> Result<((SharedValues, Selection), Vec<ResultAxis>)> {
    let whole = match request.axis.as_deref() {
        Some(NO_AXES) => Vec::new(),
        Some(names) => reduced_axes(names, selected, &input.1).map_err(|error| error.at("axis"))?,
        None if request.by.is_empty() => input.1.kept().collect(),
        None => Vec::new(),
    };
    let mut tables = Tables { selected, permits: Vec::new() };
    let (mut groups, mut grouped) = (Vec::new(), Vec::new());
    ensure!(request.by.len() <= MAX_RANK, TooLarge, "by: the limit is {MAX_RANK} terms");
    for text in &request.by {
        let term = GroupTerm::parse(&selected.axes, text).await.map_err(|error| error.at("by"))?;
        let found = tables.groups(term).await;
        let (own, axis) = found.map_err(|error| error.at(format_args!("by: {}", excerpt(text))))?;
        let is_free = !own.axes().iter().any(|axis| whole.contains(axis));
        ensure!(is_free, BadRequest, "axis: by={} already reduces it; leave it out", excerpt(text));
        groups.push(own);
        grouped.push(Some(axis));
    }
    let mut weights = None;
    if let Some(name) = &request.weights {
        let applies = matches!(reduction, Reduction::Sum | Reduction::Mean | Reduction::Std);
        ensure!(applies, BadRequest, "weights: they apply only to mean, sum and std");
        let (table, has_units) = tables.weights(name).await.map_err(|error| error.at("weights"))?;
        (weights, steps.weights_have_units) = (Some(table), has_units);
    }

    let mut combined: Vec<_> = groups.iter().flat_map(Groups::axes).chain(whole.clone()).collect();
    combined.sort_unstable();
    combined.dedup();
    let names = combined.into_iter().filter_map(|axis| kept_axis(selected, axis).name);
    steps.reduction = Some((reduction, names.collect()));
    let is_sparse = selected.axes.variable.array().sparse && selected.points.is_empty();
    let (permits, engine) = (tables.permits, selected.axes.snapshot.engine().clone());
    let size = groups.iter().map(Groups::size).sum();
    let reducer =
        Reducer { reduction, axes: whole, groups, weights, permits, counts_time, is_sparse };
    let (result, outcomes) =
        selected.axes.search(size, move || reducer.apply(input, &engine)).await?;

    let axis = |outcome| match outcome {
        ReducedAxis::Kept(axis) => Some(kept_axis(selected, axis)),
        ReducedAxis::Groups(term) => grouped[term].take(),
    };
    let axes: Vec<_> = outcomes.into_iter().filter_map(axis).collect();
    for made in axes.iter().filter(|axis| matches!(axis.source, AxisSource::Groups { .. })) {
        let is_unique = axes.iter().filter(|other| other.name == made.name).count() == 1;
        let name = made.name.as_deref().unwrap_or_default();
        ensure!(is_unique, BadRequest, "by: the result would have two axes named '{name}'");
    }
    Ok((result, axes))
}

/// As in NumPy, this `axis` reduces each value by itself.
pub(super) const NO_AXES: &str = "()";

/// The axes of the gathered `selection` that `names` means. They name the stored axes.
fn reduced_axes(names: &str, selected: &Selected, selection: &Selection) -> Result<Vec<usize>> {
    let (mut axes, added, dims) = (Vec::new(), selected.added(), selected.axes.dims());
    for name in names.trim().trim_matches(['[', ']', '(', ')']).split(',').map(str::trim) {
        let axis = if added > 0 && name == POINT { 0 } else { find_axis(dims, name)? + added };
        ensure!(!axes.contains(&axis), BadRequest, "'{name}' is given twice");
        ensure!(
            !selection.dropped[axis],
            BadRequest,
            "the selection drops '{name}'; names and numbers mean the stored array's axes{}",
            if added > 0 { ", or 'point'" } else { "" }
        );
        axes.push(axis);
    }
    Ok(axes)
}
