//! A step with a new first axis, `point`, after which the axes that the points fix have length 1.
//!
//! Points are grouped by tile, and each group is one read, so no chunk is read twice.

use std::collections::HashMap;
use std::sync::Arc;

use super::PointList;
use crate::array::{ArrayInfo, Layout, Piece, Sink, SparsePiece, View};
use crate::error::Result;
use crate::grid::{Axis, Coords, Pick, Selection, Take, Takes};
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
type Member = (u32, usize, u64);

impl Gathered {
    /// There is at least one list, and all have one length.
    pub fn over(inner: SharedValues, lists: &[PointList]) -> Result<SharedValues> {
        let (mut info, mut tiles) = (inner.info().clone(), inner.tiles().to_vec());
        let count = lists[0].1.len();
        let tile = |point: usize| lists.iter().map(move |(axis, list)| (*axis, list[point]));
        let cells: Vec<u64> = (0..count)
            .flat_map(tile)
            .map(|(axis, index)| tiles[axis].locate(index).chunk)
            .collect();
        let mut numbers = HashMap::new();
        let group = |cell| {
            let next = numbers.len() as u32;
            *numbers.entry(cell).or_insert(next)
        };
        let groups = cells.chunks_exact(lists.len()).map(group).collect();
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

    /// The points of `take`, group by group.
    fn members(&self, take: &Take) -> Vec<Member> {
        let member =
            |n| (self.groups[take.source(n) as usize], take.source(n) as usize, take.target(n));
        let mut members: Vec<_> = (0..take.len()).map(member).collect();
        members.sort_by_key(|member| member.0);
        members
    }

    /// The read that holds a group's points: on their axes, each of their indices once.
    fn read(&self, group: &[Member], takes: &[Take]) -> Takes {
        let mut takes = Takes::from(&takes[1..]);
        for (axis, list) in &self.lists {
            let mut indices: Vec<_> = group.iter().map(|member| list[member.1]).collect();
            indices.sort_unstable();
            indices.dedup();
            takes[*axis] = Take::listed(indices.into_iter().zip(0..).collect());
        }
        takes
    }
}

fn same_group(a: &Member, b: &Member) -> bool {
    a.0 == b.0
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
        let members = self.members(&takes[0]);
        // A group costs its tile, which its first point names as well as all of them.
        members
            .chunk_by(same_group)
            .map(|group| self.inner.work(&self.read(&group[..1], takes)))
            .sum()
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let (members, takes) = (self.members(&takes[0]), Arc::<[Take]>::from(takes));
        let groups: Vec<Vec<Member>> = members.chunk_by(same_group).map(Vec::from).collect();
        let (engine, width) = (&reading.engine, reading.engine.width(self.is_remote()));
        let tasks = groups.into_iter().map(move |group| {
            let (this, reading, takes, sink) =
                (self.clone(), reading.clone(), takes.clone(), sink.clone());
            async move {
                let read = this.read(&group, &takes);
                let picker = Arc::new(Picker::new(&this, &group, &read, sink));
                this.inner.clone().pieces(&reading, &read, picker).await
            }
        });
        engine.run_all(width, tasks).await
    }
}

/// Picks one group's points out of the pieces of its read.
struct Picker {
    /// The axes that the points fix.
    axes: Vec<usize>,
    /// Each point's positions in the read on those axes, and its position in the result. Sorted.
    points: Vec<(Coords, u64)>,
    item: usize,
    sink: Arc<dyn Sink>,
}

/// The pairs of `take` as positions and their sources, sorted.
fn by_position(take: &Take) -> Vec<(u64, u64)> {
    let mut pairs: Vec<_> = (0..take.len()).map(|n| (take.target(n), take.source(n))).collect();
    pairs.sort_unstable();
    pairs
}

impl Picker {
    fn new(step: &Gathered, group: &[Member], read: &[Take], sink: Arc<dyn Sink>) -> Self {
        let placed = |&(_, point, target): &Member| {
            let position = |(axis, list): &PointList| read[*axis].count_below(list[point]);
            (step.lists.iter().map(position).collect(), target)
        };
        let mut points: Vec<_> = group.iter().map(placed).collect();
        points.sort_unstable();
        let axes = step.lists.iter().map(|list| list.0).collect();
        Self { axes, points, item: step.info.dtype.size(), sink }
    }

    /// The numbers of the points that `takes` holds, with their bytes from the view's offset.
    fn inside(&self, takes: &[Take], strides: &[i64]) -> Vec<(usize, i64)> {
        let pairs: Vec<_> = self.axes.iter().map(|&axis| by_position(&takes[axis])).collect();
        let offset = |positions: &Coords| {
            let along =
                positions.iter().zip(&pairs).zip(&self.axes).map(|((position, pairs), &axis)| {
                    let found = pairs.binary_search_by_key(position, |pair| pair.0).ok()?;
                    Some(pairs[found].1 as i64 * strides[axis])
                });
            along.sum::<Option<i64>>()
        };
        let first = self.points.partition_point(|point| point.0[0] < pairs[0][0].0);
        let end = self.points.partition_point(|point| point.0[0] <= pairs[0][pairs[0].len() - 1].0);
        (first..end).filter_map(|n| Some((n, offset(&self.points[n].0)?))).collect()
    }

    /// Hands on a piece whose first axis is `points`, in units of one byte.
    fn hand_on(&self, points: Take, takes: &[Take], mut view: View) -> Result<()> {
        let mut takes = Takes::from(takes);
        for &axis in &self.axes {
            (takes[axis], view.layout.strides[axis]) = (Take::span(0..1, 0), 0);
        }
        view.layout.strides.insert(0, i64::from(points.last_source() > 0));
        takes.insert(0, points);
        self.sink.put(&Piece { takes: &takes, view })
    }
}

impl Sink for Picker {
    /// Nothing is copied: the points become an axis whose indices are their bytes in the view.
    fn put(&self, piece: &Piece) -> Result<()> {
        let Layout { offset, strides } = &piece.view.layout;
        let inside = self.inside(piece.takes, strides);
        let Some(least) = inside.iter().map(|point| point.1).min() else { return Ok(()) };
        let pair = |&(n, bytes): &(usize, i64)| ((bytes - least) as u64, self.points[n].1);
        let layout = Layout { offset: offset + least, strides: strides.clone() };
        let points = Take::listed(inside.iter().map(pair).collect());
        self.hand_on(points, piece.takes, View { layout, ..piece.view })
    }

    /// Each point becomes a dense row, which is one element long if the points fix both axes.
    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let key = |entry: &usize| -> Coords {
            self.axes.iter().map(|&axis| piece.positions[*entry][axis]).collect()
        };
        let mut entries = Vec::from_iter(0..piece.positions.len());
        entries.sort_by_cached_key(key);
        let free = (0..2).find(|axis| !self.axes.contains(axis));
        let takes = piece.takes.each_ref().map(Take::packed);
        let places = free.map_or(vec![(0, 0)], |axis| by_position(&takes[axis]));
        let layout = Layout { offset: 0, strides: [self.item as i64; 2][..].into() };
        for (n, _) in self.inside(piece.takes, &[0, 0]) {
            let (positions, target) = &self.points[n];
            let mut row = piece.fill.repeat(places.len());
            let own = &entries[entries.partition_point(|entry| key(entry) < *positions)..];
            for &entry in own.iter().take_while(|entry| key(entry) == *positions) {
                let position = free.map_or(0, |axis| piece.positions[entry][axis]);
                let place = places[places.partition_point(|pair| pair.0 < position)].1 as usize;
                let value = &piece.values[entry * self.item..][..self.item];
                row[place * self.item..][..self.item].copy_from_slice(value);
            }
            let view = View { layout: layout.clone(), ..View::constant(&row, 2) };
            self.hand_on(Take::span(0..1, *target), &takes, view)?;
        }
        Ok(())
    }
}
