//! A step with a new first axis, `point`, after which the axes that the points fix have length 1.
//!
//! Points are grouped by tile, and each group is one read, so no chunk is read twice.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::PointList;
use super::picker::Picker;
use crate::array::{ArrayInfo, Sink};
use crate::error::Result;
use crate::grid::{Axis, Pick, Selection, Take, Takes};
use crate::query::POINT;
use crate::read::{Reading, SharedValues, Values, Work};

pub struct Gathered {
    inner: SharedValues,
    info: ArrayInfo,
    tiles: Vec<Axis>,
    lists: Vec<PointList>,
    /// For each point, the number of its tile among those that hold a point.
    groups: Vec<u32>,
}

/// A point's group, its number, and its position in the result.
type GroupedPoint = (u32, usize, u64);

impl Gathered {
    /// There is at least one list, and all have one length.
    pub fn over(inner: SharedValues, lists: &[PointList]) -> Result<SharedValues> {
        let (mut info, mut tiles) = (inner.info().clone(), inner.tiles().to_vec());
        let count = lists[0].1.len();
        // Each axis in turn divides the groups further.
        let mut groups = vec![0; count];
        for (axis, list) in lists {
            let mut numbers = HashMap::default();
            for (group, &index) in groups.iter_mut().zip(&**list) {
                let next = numbers.len() as u32;
                *group = *numbers.entry((*group, tiles[*axis].locate(index).chunk)).or_insert(next);
            }
        }
        for &(axis, _) in lists {
            (info.shape[axis], tiles[axis]) = (1, Axis::whole(1)?);
        }
        info.shape.insert(0, count as u64);
        info.dims.insert(0, Some(POINT.into()));
        tiles.insert(0, Axis::whole(count as u64)?);
        Ok(Arc::new(Self { inner, info, tiles, lists: lists.into(), groups }))
    }

    /// Every point, and what `stored` selects on the other axes.
    pub fn selection(mut stored: Selection, lists: &[PointList]) -> Selection {
        for &(axis, _) in lists {
            (stored.picks[axis], stored.dropped[axis]) = (Pick::span(0..1), true);
        }
        stored.picks.insert(0, Pick::span(0..lists[0].1.len() as u64));
        stored.dropped.insert(0, false);
        stored
    }

    fn member(&self, take: &Take, n: u64) -> GroupedPoint {
        let point = take.source(n) as usize;
        (self.groups[point], point, take.target(n))
    }

    /// The read that holds a group's points: on their axes, each of their indices once.
    fn read(&self, group: &[GroupedPoint], takes: &[Take]) -> Takes {
        let mut takes = Takes::from(&takes[1..]);
        for (axis, list) in &self.lists {
            let indices = group.iter().map(|member| list[member.1]);
            let (low, high) = indices
                .clone()
                .fold((u64::MAX, 0), |(low, high), index| (low.min(index), high.max(index)));
            // So many points have nearly every index between them.
            takes[*axis] = if high - low < group.len() as u64 {
                Take::span(low..high + 1, 0)
            } else {
                Take::listed(indices.collect::<BTreeSet<_>>().into_iter().zip(0..).collect())
            };
        }
        takes
    }

    fn picker(&self, group: &[GroupedPoint], read: &[Take], sink: Arc<dyn Sink>) -> Picker {
        let placed = |&(_, point, target): &GroupedPoint| {
            let position = |(axis, list): &PointList| read[*axis].count_below(list[point]);
            (self.lists.iter().map(position).collect(), target)
        };
        let axes = self.lists.iter().map(|list| list.0).collect();
        Picker::new(axes, group.iter().map(placed).collect(), self.info.dtype.size(), sink)
    }
}

#[async_trait::async_trait]
impl Values for Gathered {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        // A group costs its tile, which its first point names as well as all of them.
        let mut is_counted = vec![false; self.groups.len()];
        let firsts = (0..takes[0].len())
            .map(|n| self.member(&takes[0], n))
            .filter(|member| !std::mem::replace(&mut is_counted[member.0 as usize], true));
        firsts.map(|first| self.inner.work(&self.read(&[first], takes))).sum()
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let mut members: Vec<_> = (0..takes[0].len()).map(|n| self.member(&takes[0], n)).collect();
        members.sort_by_key(|member| member.0);
        let groups = members.chunk_by(|a, b| a.0 == b.0).map(Vec::from);
        let takes = Arc::<[Take]>::from(takes);
        let (engine, width) = (&reading.engine, reading.engine.width(self.is_remote()));
        let tasks = groups.map(move |group| {
            let (this, reading, takes, sink) =
                (self.clone(), reading.clone(), takes.clone(), sink.clone());
            async move {
                let read = this.read(&group, &takes);
                let picker = Arc::new(this.picker(&group, &read, sink));
                this.inner.clone().pieces(&reading, &read, picker).await
            }
        });
        engine.run_all(width, tasks).await
    }
}
