//! Exact histograms in one pass, also when the range is not known beforehand.
//!
//! Then the bins are aligned multiples of a power of two wide. When the range outgrows them,
//! neighbours merge, and no value ever has to be looked at again.

use crate::error::{Result, ensure};

const MOST_BINS: usize = 1 << 16;

/// Bin `n` holds `edges[n] <= value < edges[n + 1]`. The last also holds its upper edge.
#[derive(Default, serde::Serialize, utoipa::ToSchema)]
pub struct Histogram {
    pub edges: Vec<f64>,
    pub counts: Vec<u64>,
}

/// The histogram that is wanted.
#[derive(Clone, Copy)]
pub struct Bins {
    count: usize,
    low: Option<f64>,
    high: Option<f64>,
}

impl Bins {
    pub fn new(count: usize, low: Option<f64>, high: Option<f64>) -> Result<Self> {
        ensure!((1..=MOST_BINS).contains(&count), BadRequest, "bins must be from 1 to {MOST_BINS}");
        let finite = low.iter().chain(&high).all(|bound| bound.is_finite());
        ensure!(finite, BadRequest, "vmin and vmax must be finite");
        if let (Some(low), Some(high)) = (low, high) {
            ensure!(low.lt(&high), BadRequest, "vmin must be less than vmax");
            ensure!((high - low).is_finite(), BadRequest, "vmin and vmax are too far apart");
        }
        Ok(Self { count, low, high })
    }

    fn bounds(&self) -> (f64, f64) {
        (self.low.unwrap_or(f64::MIN), self.high.unwrap_or(f64::MAX))
    }
}

/// A histogram being counted.
#[derive(Clone)]
pub struct Counter {
    bins: Bins,
    scale: BinScale,
    counts: Vec<u64>,
}

#[derive(Clone)]
enum BinScale {
    Fixed { edges: Vec<f64> },
    Growing(Aligned),
}

/// Bin `n` starts at `n * 2^exponent`, and is counted at `n` modulo the number of counts.
#[derive(Clone, Copy)]
struct Aligned {
    exponent: i32,
    /// The least and the greatest value counted.
    range: Option<(f64, f64)>,
}

impl Aligned {
    fn width(&self) -> f64 {
        f64::from_bits(((1023 + self.exponent) as u64) << 52)
    }

    fn numbering(&self) -> impl Fn(f64) -> i64 + use<> {
        let (width, per_unit) = (self.width(), 1.0 / self.width());
        move |value| {
            let truncated = (value * per_unit) as i64;
            truncated - i64::from(truncated as f64 * width > value)
        }
    }

    /// The bins from the first to the last that hold a value.
    fn occupied(&self) -> std::ops::Range<i64> {
        let number = self.numbering();
        self.range.map_or(0..0, |(low, high)| number(low)..number(high) + 1)
    }

    /// The narrowest bins that also cover `low..=high`, of which there are at most `most`.
    fn covering(mut self, (low, high): (f64, f64), most: usize) -> Self {
        let (low, high) = self.range.map_or((low, high), |(a, b)| (a.min(low), b.max(high)));
        self.range = Some((low, high));
        // Every edge must be a float of its own.
        while low.abs().max(high.abs()) / self.width() >= (1_u64 << 52) as f64
            || self.occupied().count() > most
        {
            self.exponent += 1;
        }
        self
    }

    /// Adds `counts`, which are in these bins, to `wider_counts`.
    fn pour(&self, counts: &[u64], wider: &Self, wider_counts: &mut [u64]) {
        let (shift, mask) = ((wider.exponent - self.exponent).min(63), counts.len() - 1);
        for bin in self.occupied() {
            wider_counts[(bin >> shift) as usize & mask] += counts[bin as usize & mask];
        }
    }
}

impl Counter {
    /// Unless the range is given, bins of integers are a whole number wide.
    pub fn new(bins: Bins, integers: bool) -> Self {
        if let (Some(low), Some(high)) = (bins.low, bins.high) {
            let width = (high - low) / bins.count as f64;
            let edges = (0..bins.count).map(|n| low + n as f64 * width).chain([high]).collect();
            return Self { bins, scale: BinScale::Fixed { edges }, counts: vec![0; bins.count] };
        }
        // Finer than was asked for, so that groups of bins can come close to the number wanted.
        let fine = (32 * bins.count).min(2 * MOST_BINS).next_power_of_two();
        let aligned = Aligned { exponent: if integers { 0 } else { -1022 }, range: None };
        Self { bins, scale: BinScale::Growing(aligned), counts: vec![0; fine] }
    }

    fn cover(&mut self, range: (f64, f64)) {
        let BinScale::Growing(aligned) = &mut self.scale else { return };
        let wider = aligned.covering(range, self.counts.len());
        if wider.exponent != aligned.exponent {
            let mut counts = vec![0; self.counts.len()];
            aligned.pour(&self.counts, &wider, &mut counts);
            self.counts = counts;
        }
        *aligned = wider;
    }

    /// Counts each of `values` this many `times`. `range` is their least and their greatest.
    pub fn add(
        &mut self,
        values: impl Iterator<Item = f64> + Clone,
        range: (f64, f64),
        times: u64,
    ) {
        let (low, high) = self.bins.bounds();
        let values = values.filter(|value| (low..=high).contains(value));
        let range = if low <= range.0 && range.1 <= high {
            Some(range)
        } else {
            values.clone().map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        };
        let Some(range) = range else { return };
        self.cover(range);
        let (last, counts) = (self.counts.len() - 1, &mut self.counts[..]);
        match &self.scale {
            BinScale::Growing(aligned) => {
                let number = aligned.numbering();
                values.for_each(|value| counts[number(value) as usize & last] += times);
            }
            BinScale::Fixed { edges } => {
                let per_unit = counts.len() as f64 / (high - low);
                for value in values {
                    let mut bin = (((value - low) * per_unit) as usize).min(last);
                    if value < edges[bin] || value >= edges[bin + 1] {
                        bin = edges[1..=last].partition_point(|&edge| edge <= value);
                    }
                    counts[bin] += times;
                }
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if let BinScale::Growing(Aligned { range: Some(range), .. }) = other.scale {
            self.cover(range);
        }
        match (&self.scale, &other.scale) {
            (BinScale::Growing(wider), BinScale::Growing(aligned)) => {
                aligned.pour(&other.counts, wider, &mut self.counts);
            }
            _ => self.counts.iter_mut().zip(&other.counts).for_each(|(sum, count)| *sum += count),
        }
    }

    pub fn finish(self) -> Histogram {
        let aligned = match self.scale {
            BinScale::Fixed { edges } => return Histogram { edges, counts: self.counts },
            BinScale::Growing(aligned) => aligned,
        };
        let Some((least, greatest)) = aligned.range else { return Histogram::default() };
        let (occupied, mask) = (aligned.occupied(), self.counts.len() - 1);
        let fine: Vec<u64> = occupied.clone().map(|bin| self.counts[bin as usize & mask]).collect();
        let group = fine.len().div_ceil(self.bins.count);
        let counts: Vec<u64> = fine.chunks(group).map(|bins| bins.iter().sum()).collect();
        let edge = |n: usize| (occupied.start + (n * group) as i64) as f64 * aligned.width();
        let mut edges: Vec<f64> = (0..=counts.len()).map(edge).collect();
        if least == greatest && aligned.exponent < 0 {
            edges = vec![least - 0.5, least + 0.5];
        }
        let (low, high) = self.bins.bounds();
        edges.iter_mut().for_each(|edge| *edge = edge.clamp(low, high));
        Histogram { edges, counts }
    }
}
