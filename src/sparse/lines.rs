//! Where each line's entries lie. It is read once, checked whole, and kept until it changes.

use std::ops::Range;

use super::matrix::{ComponentArray, Matrix, Starts};
use crate::array::{Number, numbers, with_number};
use crate::error::{Result, ensure};
use crate::grid::Take;
use crate::read::Reading;

/// How many integers are read at a time.
const BLOCK: u64 = 1 << 21;

pub struct Lines {
    /// The lines that are stored, ascending; `None` if all are.
    numbers: Option<Vec<u64>>,
    /// Where each stored line starts, and where the last ends. They never run backwards.
    pointers: Vec<u64>,
}

/// A selected line that has entries.
pub struct Line {
    /// Its number in the take.
    pub taken: u64,
    pub entries: Range<u64>,
}

/// Gives `each` every integer of `member`, with its position. A negative one comes as a huge one.
async fn visit(
    reading: &Reading,
    member: &ComponentArray,
    mut each: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    let mut start = 0;
    while start < member.len {
        let tile = member.values.tiles()[0].locate(member.len.min(start + BLOCK) - 1);
        let end = member.len.min(tile.start + tile.edge);
        let slab = member.read(reading, start..end).await?;
        let visited = with_number!(&member.dtype, T => {
            let mut placed = (start..).zip(numbers::<T>(&slab.values));
            placed.try_for_each(|(at, number)| each(at, number.to_i128() as u64))
        }, else Ok(()));
        visited.map_err(|error| error.at(&member.name))?;
        start = end;
    }
    Ok(())
}

impl Lines {
    pub async fn load(reading: &Reading, matrix: &Matrix) -> Result<Self> {
        let (count, extent) = (matrix.indices.len, matrix.info.shape[matrix.major]);
        let limit = reading.engine.budget.largest_chunk();
        let keep = |list: &mut Vec<u64>, number: u64| {
            ensure!(
                (list.len() as u64) < limit / 8,
                TooLarge,
                "it has more lines than fit in half of working_memory"
            );
            list.push(number);
            Ok(())
        };
        let keep_line = |lines: &mut Vec<u64>, at: u64, line: u64| {
            ensure!(
                line < extent,
                Damaged,
                "index {} at position {at} is outside an axis of {extent}",
                line as i64
            );
            ensure!(
                lines.last() < Some(&line),
                Damaged,
                "the indices are not in order at position {at}"
            );
            keep(lines, line)
        };
        let (mut lines, mut pointers) = (Vec::new(), Vec::new());
        let has_every_line = match &matrix.starts {
            Starts::PerEntry(member) => {
                let each = |at, line| match lines.last() == Some(&line) {
                    true => Ok(()),
                    false => keep_line(&mut lines, at, line).map(|()| pointers.push(at)),
                };
                visit(reading, member, each).await?;
                pointers.push(count);
                false
            }
            Starts::Pointers { pointers: member, numbers } => {
                let each = |at, pointer| {
                    ensure!(
                        pointer <= count,
                        Damaged,
                        "pointer {at} is {}, and there are {count} entries",
                        pointer as i64
                    );
                    ensure!(
                        pointers.last() <= Some(&pointer),
                        Damaged,
                        "the pointers run backwards at position {at}"
                    );
                    keep(&mut pointers, pointer)
                };
                visit(reading, member, each).await?;
                // SciPy allows unused entries at the end. If none is used, the pointers are lost.
                let spans =
                    pointers.first() == Some(&0) && (count == 0 || pointers.last() > Some(&0));
                ensure!(
                    spans,
                    Damaged,
                    "{}: the pointers do not span the {count} entries",
                    member.name
                );
                if let Some(member) = numbers {
                    visit(reading, member, |at, line| keep_line(&mut lines, at, line)).await?;
                }
                numbers.is_none()
            }
        };
        Ok(Self { numbers: (!has_every_line).then_some(lines), pointers })
    }

    pub fn footprint(&self) -> u64 {
        8 * (self.pointers.capacity() + self.numbers.as_ref().map_or(0, Vec::capacity)) as u64
    }

    /// The first line of `take` that has entries, from its `from`th on.
    pub fn next(&self, take: &Take, mut from: u64) -> Option<Line> {
        while from < take.len() {
            let line = take.source(from);
            let stored = match &self.numbers {
                None => line as usize,
                Some(numbers) => match numbers.binary_search(&line) {
                    Ok(stored) => stored,
                    // Lines that are not stored are skipped at once, however many they are.
                    Err(later) => {
                        from = take.count_below(*numbers.get(later)?);
                        continue;
                    }
                },
            };
            let entries = self.pointers[stored]..self.pointers[stored + 1];
            if !entries.is_empty() {
                return Some(Line { taken: from, entries });
            }
            from += 1;
        }
        None
    }
}
