//! Which axes of a result go down, across and into the colours of its picture, and which way up.

use futures::TryStreamExt;

use super::description::AxisSource;
use super::transpose::{Transposed, permuted};
use super::{POINT, Query, Request};
use crate::array::{Number, numbers, with_number};
use crate::dataset::Role;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::grid::{Pick, Selection, find_axis};
use crate::output::{Column, FirstRow, Labels};
use crate::read::{Plan, Reading};

impl Query {
    /// The result in the order of the picture's pixels, and the picture's shape.
    pub async fn oriented(&self, reading: &Reading, request: &Request) -> Result<(Plan, Vec<u64>)> {
        let is_free = request.order.is_none() || request.origin.is_none();
        let coordinates = if is_free { self.map_coordinates().await? } else { Vec::new() };
        let along = |axis: usize, roles: [Role; 2]| {
            let mut found = coordinates.iter().filter(move |(_, column)| column.axis == Some(axis));
            found.find(|(role, _)| roles.contains(role)).map(|(_, column)| column)
        };
        let northward = |axis| along(axis, [Role::Latitude, Role::Y]);
        let mut order = match &request.order {
            Some(names) => self.named_axes(names).map_err(|error| error.at("order"))?,
            None => self.longest_axes()?,
        };
        let is_sideways =
            along(order[0], [Role::Longitude, Role::X]).is_some() && northward(order[1]).is_some();
        if request.order.is_none() && is_sideways {
            order.swap(0, 1);
        }
        let is_upward = match request.origin {
            Some(origin) => origin == FirstRow::Lower,
            None => match northward(order[0]) {
                Some(labels) => ascends(labels),
                None => self.curves_northward(reading, order[0]).await?,
            },
        };

        let (values, selection) = &self.result;
        let kept: Vec<_> = selection.kept().collect();
        let shown: Vec<_> = permuted(&kept, &order);
        let others = (0..selection.picks.len()).filter(|axis| !shown.contains(axis));
        let all: Vec<_> = others.chain(shown.iter().copied()).collect();
        let mut picks = selection.picks.clone();
        if is_upward {
            picks[shown[0]] = picks[shown[0]].reversed();
        }
        let turned = Selection { picks: permuted(&picks, &all), dropped: vec![false; all.len()] };
        let plan = Plan::new(reading, Transposed::over(values.clone(), &all), &turned);
        Ok((plan, permuted(&self.header.shape, &order)))
    }

    /// The labels that have a role. Only an array with named axes can have any.
    async fn map_coordinates(&self) -> Result<Vec<(Role, Column)>> {
        if self.axes.iter().all(|axis| axis.name.is_none()) {
            return Ok(Vec::new());
        }
        let coordinates = self.coordinates(false).await;
        let coordinates = coordinates
            .map_err(|error| error.at("north cannot be found, so give order and origin"))?;
        Ok(coordinates.into_iter().filter_map(|it| Some((it.role?, it.column))).collect())
    }

    /// Whether an axis of the result runs north along the rows of a curved grid. The ends of the
    /// whole grid decide, so that all its tiles are the same way up.
    async fn curves_northward(&self, reading: &Reading, n: usize) -> Result<bool> {
        let (AxisSource::Stored { axis, pick } | AxisSource::Blocks { axis, pick, .. }) =
            &self.axes[n].source
        else {
            return Ok(false);
        };
        let latitude = self.selected.axes.auxiliary(Role::Latitude).await?;
        let Some(latitude) =
            latitude.filter(|it| it.axes.len() == 2 && it.axes[0] == *axis && pick.len() > 1)
        else {
            return Ok(false);
        };
        let (values, shape, mut means) =
            (latitude.variable.values()?, latitude.variable.shape(), Vec::new());
        for row in [0, shape[0] - 1] {
            let mut selection = Selection::all(shape);
            selection.picks[0] = Pick::span(row..row + 1);
            let (mut slabs, mut sum, mut count) =
                (Plan::new(reading, values.clone(), &selection).slabs()?, 0.0, 0.0);
            while let Some(slab) = slabs.try_next().await? {
                with_number!(values.info().dtype, T => {
                    for degrees in numbers::<T>(&slab.values).map(T::to_f64).filter(|it| it.abs() <= 90.0) {
                        (sum, count) = (sum + degrees, count + 1.0);
                    }
                }, else {});
            }
            means.push(sum / count);
        }
        Ok(if pick.get(0) < pick.get(pick.len() - 1) {
            means[0] < means[1]
        } else {
            means[0] > means[1]
        })
    }

    /// The result's axes, without those of length 1 while more than two are left.
    fn longest_axes(&self) -> Result<Vec<usize>> {
        let shape = &self.header.shape;
        let mut order: Vec<_> = (0..shape.len()).collect();
        while order.len() > 2
            && let Some(place) = order.iter().position(|&axis| shape[axis] == 1)
        {
            order.remove(place);
        }
        ensure!(
            (2..=3).contains(&order.len()),
            BadRequest,
            "png needs two axes, or a third of 3 or 4 colours, and the shape is {shape:?}; \
             change sel"
        );
        Ok(order)
    }

    /// The result's axes that `names` means. Numbers are those of the stored axes.
    fn named_axes(&self, names: &str) -> Result<Vec<usize>> {
        let mut order = Vec::new();
        for name in names.trim().trim_matches(['[', ']', '(', ')']).split(',').map(str::trim) {
            let axis = self.result_axis(name)?;
            ensure!(!order.contains(&axis), BadRequest, "'{name}' is given twice");
            order.push(axis);
        }
        let left_out = (0..self.axes.len()).find(|n| !order.contains(n) && self.axes[*n].len != 1);
        if let Some(axis) = left_out {
            let name = self.axes[axis].name.clone().unwrap_or(format!("number {axis}"));
            bail!(
                BadRequest,
                "it leaves out the result's axis {name}; add it, or select one index"
            );
        }
        ensure!((2..=3).contains(&order.len()), BadRequest, "give two axes, or three for RGB");
        Ok(order)
    }

    fn result_axis(&self, name: &str) -> Result<usize> {
        let is_named = |n: &usize| self.axes[*n].name.as_deref() == Some(name);
        if let [axis] = (0..self.axes.len()).filter(is_named).collect::<Vec<_>>()[..] {
            return Ok(axis);
        }
        let stored = find_axis(self.selected.axes.dims(), name)?;
        let found = self.axes.iter().position(|own| match own.source {
            AxisSource::Stored { axis, .. }
            | AxisSource::Blocks { axis, .. }
            | AxisSource::Groups { axis, .. } => axis == stored,
            AxisSource::Points => name == POINT,
        });
        found.ok_or_else(|| error!(BadRequest, "the selection drops '{}'", excerpt(name)))
    }
}

/// Whether the last label is a greater number than the first.
fn ascends(Column { pick, labels, .. }: &Column) -> bool {
    let Labels::Values { dtype, slab } = labels else { return false };
    let number = |n: u64| {
        let element = &slab.values[pick.get(n) as usize * dtype.size()..][..dtype.size()];
        with_number!(dtype, T => T::read(element).to_f64(), else f64::NAN)
    };
    pick.len() > 1 && number(0) < number(pick.len() - 1)
}
