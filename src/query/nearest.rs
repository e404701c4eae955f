//! The nearest of some points in space, by a k-d tree that is only an order of the points.
//!
//! The middle point of any part of the list divides the others along the part's longest side.

pub type Vector = [f64; 3];

/// This many points are quicker to compare than to divide.
const LEAF: usize = 12;

#[derive(Clone, Copy)]
struct TreePoint {
    at: Vector,
    number: u64,
    /// The axis along which it divides its part, if it is the middle of one.
    axis: usize,
}

pub struct NearestTree {
    points: Vec<TreePoint>,
    bounds: [Vector; 2],
}

/// The least and the greatest corner of the box around `points`.
fn bounds(points: &[TreePoint]) -> [Vector; 2] {
    points.iter().fold([[f64::MAX; 3], [f64::MIN; 3]], |[low, high], TreePoint { at, .. }| {
        [[0, 1, 2].map(|n| low[n].min(at[n])), [0, 1, 2].map(|n| high[n].max(at[n]))]
    })
}

fn arrange(points: &mut [TreePoint]) {
    if points.len() > LEAF {
        let [low, high] = bounds(points);
        let side = |axis: &usize| high[*axis] - low[*axis];
        let axis = (0..3).max_by(|a, b| side(a).total_cmp(&side(b))).unwrap_or(0);
        let along = |a: &TreePoint, b: &TreePoint| a.at[axis].total_cmp(&b.at[axis]);
        let (before, middle, after) = points.select_nth_unstable_by(points.len() / 2, along);
        middle.axis = axis;
        arrange(before);
        arrange(after);
    }
}

fn squared([x, y, z]: Vector) -> f64 {
    x * x + y * y + z * z
}

/// Improves `best`, a squared distance and a number. `gaps` lead from `to` to the box of `points`.
fn search(points: &[TreePoint], to: &Vector, mut gaps: Vector, best: &mut (f64, u64)) {
    let compare = |point: &TreePoint, best: &mut (f64, u64)| {
        let found = (squared([0, 1, 2].map(|n| point.at[n] - to[n])), point.number);
        if found < *best {
            *best = found;
        }
    };
    if points.len() <= LEAF {
        return points.iter().for_each(|point| compare(point, best));
    }
    let (before, middle) = (&points[..points.len() / 2], &points[points.len() / 2]);
    let (after, gap) = (&points[points.len() / 2 + 1..], middle.at[middle.axis] - to[middle.axis]);
    let (near, far) = if gap > 0.0 { (before, after) } else { (after, before) };
    search(near, to, gaps, best);
    gaps[middle.axis] = gap;
    if squared(gaps) <= best.0 {
        compare(middle, best);
        search(far, to, gaps, best);
    }
}

impl NearestTree {
    /// Each point has a number. All are finite.
    pub fn new(points: impl Iterator<Item = (Vector, u64)>) -> Self {
        let mut points: Vec<_> =
            points.map(|(at, number)| TreePoint { at, number, axis: 0 }).collect();
        arrange(&mut points);
        Self { bounds: bounds(&points), points }
    }

    /// The number of the nearest point. Of several that are as near, the least.
    pub fn nearest(&self, to: Vector) -> Option<u64> {
        let ([low, high], mut best) = (self.bounds, (f64::INFINITY, u64::MAX));
        let gaps = [0, 1, 2].map(|n| to[n].max(low[n]).min(high[n]) - to[n]);
        search(&self.points, &to, gaps, &mut best);
        (!self.points.is_empty()).then_some(best.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_is_that_of_comparing_all() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..60 {
            // Coarse places make many ties.
            let (steps, count) = ([3, 20, 1 << 30][round % 3], rng.u64(..round as u64 * 20 + 1));
            let mut place =
                |reach: f64| [(); 3].map(|()| reach * f64::from(rng.i32(-steps..steps)));
            let points: Vec<_> = (0..count).map(|number| (place(1.0), number)).collect();
            let tree = NearestTree::new(points.iter().copied());
            for to in [0.5, 1.0, 3.0].repeat(20).into_iter().map(place) {
                let distance = |at: Vector| squared([0, 1, 2].map(|n| at[n] - to[n]));
                let naive = points.iter().min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)));
                assert_eq!(tree.nearest(to), naive.map(|point| point.1));
            }
        }
    }
}
