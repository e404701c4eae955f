//! Labels that have an order, sorted once so that every look-up is a binary search.

use smallvec::SmallVec;

pub trait SortKey: Copy + PartialOrd + Send + Sync + 'static {
    fn minus(self, other: Self) -> f64;
}

impl SortKey for f64 {
    fn minus(self, other: Self) -> f64 {
        self - other
    }
}

impl SortKey for i128 {
    fn minus(self, other: Self) -> f64 {
        self.saturating_sub(other) as f64
    }
}

/// A label and its index.
pub type IndexedLabel<K> = (K, u64);

/// Labels in ascending order. Missing labels are left out.
pub struct SortedLabels<K> {
    entries: Vec<IndexedLabel<K>>,
    /// By index: where CF bounds put the two edges of a cell, measured from its label.
    bounds: Vec<Option<[f64; 2]>>,
}

impl<K: SortKey> SortedLabels<K> {
    pub fn new(labels: impl Iterator<Item = Option<K>>) -> Self {
        let mut entries: Vec<_> = labels.zip(0..).filter_map(|(key, n)| Some((key?, n))).collect();
        entries.sort_by(|a, b| a.0.minus(b.0).total_cmp(&0.0).then(a.1.cmp(&b.1)));
        Self { entries, bounds: Vec::new() }
    }

    pub fn with_bounds(self, bounds: impl Iterator<Item = Option<[f64; 2]>>) -> Self {
        Self { bounds: bounds.collect(), ..self }
    }

    pub fn bounds(&self, index: u64) -> Option<[f64; 2]> {
        self.bounds.get(index as usize).copied().flatten().filter(|[low, high]| low < high)
    }

    /// The least label and the greatest.
    pub fn ends(&self) -> Option<[IndexedLabel<K>; 2]> {
        Some([*self.entries.first()?, *self.entries.last()?])
    }

    /// The distances between neighbouring labels that differ, in order.
    pub fn gaps(&self) -> impl DoubleEndedIterator<Item = f64> + Clone {
        self.entries.array_windows().map(|[a, b]| b.0.minus(a.0)).filter(|&gap| gap > 0.0)
    }

    /// The labels from `low` to `high`, both included.
    pub fn between(&self, low: K, high: K) -> &[IndexedLabel<K>] {
        let above = &self.entries[self.entries.partition_point(|entry| entry.0 < low)..];
        &above[..above.partition_point(|entry| entry.0 <= high)]
    }

    /// Whether a range lies wholly outside the line.
    pub fn misses(&self, low: K, high: K) -> bool {
        self.ends().is_none_or(|[least, greatest]| greatest.0 < low || high < least.0)
    }

    /// The indices of a range as they are stored, unless it lies wholly outside the line.
    pub fn range(&self, low: K, high: K) -> Option<Vec<u64>> {
        let mut indices: Vec<_> = self.between(low, high).iter().map(|entry| entry.1).collect();
        indices.sort_unstable();
        (!self.misses(low, high)).then_some(indices)
    }

    /// Every index of one of the line's own labels.
    pub fn places(&self, label: K) -> Vec<u64> {
        self.between(label, label).iter().map(|entry| entry.1).collect()
    }

    /// The labels to either side of `key`, the nearer first. In a tie it is the greater, as in xarray.
    pub fn around(&self, key: K) -> SmallVec<[IndexedLabel<K>; 2]> {
        let (below, above) =
            self.entries.split_at(self.entries.partition_point(|entry| entry.0 < key));
        let mut around: SmallVec<[IndexedLabel<K>; 2]> =
            above.first().into_iter().chain(below.last()).copied().collect();
        if matches!(around[..], [above, below] if key.minus(below.0) < above.0.minus(key)) {
            around.reverse();
        }
        around
    }

    /// The distances from one of the line's labels to the next lesser and the next greater.
    fn steps(&self, label: K) -> [Option<f64>; 2] {
        let start = self.entries.partition_point(|entry| entry.0 < label);
        let (below, rest) = self.entries.split_at(start);
        let above = rest.get(rest.partition_point(|entry| entry.0 <= label));
        [below.last(), above].map(|entry| Some(entry?.0.minus(label).abs()))
    }

    /// The shorter of them. It is infinite for the only label.
    pub fn step(&self, label: K) -> f64 {
        self.steps(label).into_iter().flatten().fold(f64::INFINITY, f64::min)
    }

    /// The label whose cell holds `key`. `slack` is how far rounding may have moved a label.
    ///
    /// Without bounds, a cell reaches three quarters of its shorter step, so that an uneven grid has
    /// no holes and a missing label leaves one. Past the line's ends it reaches half a step.
    pub fn cell(&self, key: K, slack: impl Fn(K) -> f64) -> Option<IndexedLabel<K>> {
        let around = self.around(key);
        let holds = |&(label, index): &IndexedLabel<K>, is_lenient: bool| {
            let offset = key.minus(label);
            let [low, high] = self.bounds(index).unwrap_or_else(|| {
                let steps = self.steps(label);
                let step = steps.into_iter().flatten().reduce(f64::min).unwrap_or(0.0);
                let [below, above] =
                    steps.map(|side| step * if side.is_some() { 0.75 } else { 0.500_000_1 });
                [-below, above]
            });
            match is_lenient {
                false => offset == 0.0 || (low..high).contains(&offset),
                true => (low - slack(label)..=high + slack(label)).contains(&offset),
            }
        };
        [false, true]
            .into_iter()
            .find_map(|lenient| around.iter().find(|entry| holds(entry, lenient)).copied())
    }
}
