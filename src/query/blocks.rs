//! A selection cut into boxes of the result that share no chunk. Nothing is expanded per chunk.

use std::collections::HashMap;
use std::ops::Range;

use crate::grid::{Axis, Pick, Selection, volume};

/// A box of the result.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Block {
    /// What to ask `/v1/slice` for.
    pub sel: String,
    /// Where its values go in the whole result.
    pub offset: Vec<u64>,
    pub shape: Vec<u64>,
}

/// Where the positions of one axis of the result may be cut.
enum Seams {
    /// Wherever a range enters another chunk.
    Chunks { chunks: Axis, step: i64 },
    /// The positions of a list that have no chunk on both sides, with its start and its end.
    Listed(Vec<u64>),
}

struct AxisCuts {
    pick: Pick,
    seams: Seams,
    /// The most positions in a block, unless no seam comes sooner.
    most: u64,
}

impl AxisCuts {
    /// An axis whose blocks are as short as they can be.
    fn new(chunks: &Axis, pick: &Pick) -> Self {
        let (seams, most) = match *pick {
            Pick::Range { step, len, .. } => {
                let most = chunks.longest_edge().div_ceil(step.unsigned_abs()).min(len);
                (Seams::Chunks { chunks: chunks.clone(), step }, most)
            }
            Pick::List(ref list) => {
                let holders = list.iter().map(|&index| chunks.locate(index).chunk).zip(1..);
                let (ends, mut seams, mut reach): (HashMap<_, u64>, _, _) =
                    (holders.clone().collect(), vec![0], 0);
                for (chunk, end) in holders {
                    reach = ends[&chunk].max(reach);
                    seams.extend((reach == end).then_some(end));
                }
                let most = seams.array_windows().map(|[a, b]| b - a).max().unwrap_or(0);
                (Seams::Listed(seams), most)
            }
        };
        Self { pick: pick.clone(), seams, most }
    }

    /// The last seam at or before position `n`, which is in the result.
    fn seam_before(&self, n: u64) -> u64 {
        match &self.seams {
            Seams::Listed(seams) => seams[seams.partition_point(|&seam| seam <= n) - 1],
            Seams::Chunks { chunks, step } => {
                let index = self.pick.get(n);
                let span = chunks.locate(index);
                let entry = if *step > 0 { span.start } else { span.start + span.edge - 1 };
                n.saturating_sub(index.abs_diff(entry) / step.unsigned_abs())
            }
        }
    }

    /// The positions of the block that starts at the seam `from`.
    fn block(&self, from: u64) -> Range<u64> {
        let end = from + self.most;
        from..if end >= self.pick.len() { self.pick.len() } else { self.seam_before(end) }
    }
}

/// A pick in `sel`'s notation, as a range where it is one.
fn spell(pick: &Pick) -> String {
    let (first, last) = (pick.get(0) as i64, pick.get(pick.len() - 1) as i64);
    let step = if pick.len() > 1 { pick.get(1) as i64 - first } else { 1 };
    if let Pick::List(list) = pick
        && (step == 0 || list.array_windows().any(|&[a, b]| b as i64 - a as i64 != step))
    {
        return format!("{list:?}").replace(' ', "");
    }
    match step {
        1 => format!("{first}:{}", last + 1),
        2.. => format!("{first}:{}:{step}", last + 1),
        _ if last == 0 => format!("{first}::{step}"),
        _ => format!("{first}:{}:{step}", last - 1),
    }
}

/// Yields the blocks in C order.
pub struct Blocks {
    lines: Vec<AxisCuts>,
    dropped: Vec<bool>,
    corner: Option<Vec<u64>>,
}

impl Blocks {
    /// Blocks of at most `elements`, unless the least that shares no chunk is more.
    pub fn new(chunks: &[Axis], selection: &Selection, elements: u64) -> Self {
        let mut lines: Vec<_> = chunks
            .iter()
            .zip(&selection.picks)
            .map(|(axis, pick)| AxisCuts::new(axis, pick))
            .collect();
        let corner = (selection.count() > 0).then(|| vec![0; lines.len()]);
        for axis in (0..lines.len()).rev().filter(|_| corner.is_some()) {
            let others = lines.iter().enumerate().filter(|&(other, _)| other != axis);
            let room = elements / volume(others.map(|(_, line)| line.most));
            let line = &mut lines[axis];
            line.most = room.clamp(line.most, line.pick.len());
        }
        Self { lines, dropped: selection.dropped.clone(), corner }
    }

    /// Where the next block starts on every stored axis, if there is one.
    pub fn into_corner(self) -> Option<Vec<u64>> {
        self.corner
    }

    /// Goes on from a [`Self::into_corner`].
    pub fn resume(self, corner: &[u64]) -> Option<Self> {
        let is_seam =
            |(line, &n): (&AxisCuts, &u64)| n < line.pick.len() && line.seam_before(n) == n;
        let fits = corner.len() == self.lines.len() && self.lines.iter().zip(corner).all(is_seam);
        fits.then_some(Self { corner: Some(corner.into()), ..self })
    }
}

impl Iterator for Blocks {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        let mut corner = self.corner.take()?;
        let spans: Vec<_> =
            self.lines.iter().zip(&corner).map(|(line, &n)| line.block(n)).collect();
        let (mut terms, mut offset, mut shape) = (Vec::new(), Vec::new(), Vec::new());
        for ((line, span), &dropped) in self.lines.iter().zip(&spans).zip(&self.dropped) {
            if dropped {
                terms.push(line.pick.get(0).to_string());
            } else {
                terms.push(spell(&line.pick.part(span.clone())));
                offset.push(span.start);
                shape.push(span.end - span.start);
            }
        }
        let has_more = |&axis: &usize| spans[axis].end < self.lines[axis].pick.len();
        if let Some(axis) = (0..spans.len()).rfind(has_more) {
            corner[axis] = spans[axis].end;
            corner[axis + 1..].fill(0);
            self.corner = Some(corner);
        }
        Some(Block { sel: terms.join(","), offset, shape })
    }
}
