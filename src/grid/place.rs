//! The chunks that a selection touches: planned per axis, with the product taken lazily.

use smallvec::SmallVec;

use super::{Axis, Coords, Take, Takes};

/// One chunk on one axis, and what is taken from it, counted from its start.
#[derive(Clone, Debug)]
pub struct Hit {
    pub chunk: u64,
    pub start: u64,
    /// The declared length.
    pub edge: u64,
    /// The length inside the array or shard.
    pub inside: u64,
    pub take: Take,
}

/// One chunk, and what is taken from it.
#[derive(Clone, Debug)]
pub struct Place(pub SmallVec<[Hit; 4]>);

impl Place {
    pub fn cell(&self) -> Coords {
        self.0.iter().map(|hit| hit.chunk).collect()
    }

    pub fn nominal(&self) -> Coords {
        self.0.iter().map(|hit| hit.edge).collect()
    }

    pub fn clipped(&self) -> Coords {
        self.0.iter().map(|hit| hit.inside).collect()
    }

    pub fn takes(&self) -> Takes {
        self.0.iter().map(|hit| hit.take.clone()).collect()
    }
}

/// Walks one axis: `next` is the first pair of `take` that lies beyond the current hit.
struct AxisWalk {
    axis: Axis,
    take: Take,
    next: u64,
}

impl AxisWalk {
    fn hit_from(&mut self, first: u64) -> Hit {
        let span = self.axis.locate(self.take.source(first));
        self.next = self.take.count_below(span.start + span.edge);
        Hit {
            chunk: span.chunk,
            start: span.start,
            edge: span.edge,
            inside: span.edge.min(self.axis.extent() - span.start),
            take: self.take.part(first..self.next, span.start),
        }
    }
}

/// The chunks that hold a taken element, in C order.
pub struct Places {
    walks: SmallVec<[AxisWalk; 4]>,
    upcoming: Option<Place>,
}

impl Places {
    pub fn new(axes: &[Axis], takes: &[Take]) -> Self {
        let walk = |(axis, take): (&Axis, &Take)| AxisWalk {
            axis: axis.clone(),
            take: take.clone(),
            next: 0,
        };
        let mut walks: SmallVec<_> = axes.iter().zip(takes).map(walk).collect();
        let any = takes.iter().all(|take| take.len() > 0);
        let upcoming = any
            .then(|| Place(walks.iter_mut().map(|walk: &mut AxisWalk| walk.hit_from(0)).collect()));
        Self { walks, upcoming }
    }

    /// Goes to the first chunk that starts, on each axis, at `origin` or beyond.
    pub fn resume(mut self, origin: &[u64]) -> Option<Self> {
        let hit = |(walk, &start): (&mut AxisWalk, &u64)| {
            let first = walk.take.count_below(start);
            (first < walk.take.len()).then(|| walk.hit_from(first))
        };
        self.upcoming.as_ref().filter(|_| origin.len() == self.walks.len())?;
        self.upcoming =
            Some(Place(self.walks.iter_mut().zip(origin).map(hit).collect::<Option<_>>()?));
        Some(self)
    }
}

impl Iterator for Places {
    type Item = Place;

    fn next(&mut self) -> Option<Place> {
        let Some(moving) = self.walks.iter().rposition(|walk| walk.next < walk.take.len()) else {
            return self.upcoming.take();
        };
        let upcoming = self.upcoming.as_mut()?;
        let current = upcoming.clone();
        for (axis, walk) in self.walks.iter_mut().enumerate().skip(moving) {
            upcoming.0[axis] = walk.hit_from(if axis == moving { walk.next } else { 0 });
        }
        Some(current)
    }
}
