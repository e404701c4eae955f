//! Matrices of which one triangle is stored, and the other is its reflection.

use std::sync::Arc;

use parking_lot::Mutex;

use super::arithmetic::negate;
use super::matrix::{Matrix, Reflection, Structure};
use crate::array::{Piece, Sink, SparsePiece};
use crate::error::{Result, bail, ensure};
use crate::grid::Take;
use crate::read::Reading;

/// The entries of the pieces that it is given.
struct GatheredEntries {
    entries: Mutex<(Vec<[u64; 2]>, Vec<u8>)>,
    limit: u64,
}

impl Sink for GatheredEntries {
    fn put(&self, _: &Piece) -> Result<()> {
        bail!(Internal, "a sparse matrix gave a dense piece")
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let (positions, values) = &mut *self.entries.lock();
        positions.extend_from_slice(piece.positions);
        values.extend_from_slice(piece.values);
        let fits = (size_of_val(&**positions) + values.len()) as u64 <= self.limit;
        ensure!(
            fits,
            TooLarge,
            "the selected entries of a symmetric matrix must fit in half of working_memory"
        );
        Ok(())
    }
}

/// Both triangles meet in every line, so they are gathered into one piece.
pub async fn pieces(
    matrix: Arc<Matrix>,
    structure: Structure,
    reading: &Reading,
    takes: [Take; 2],
    sink: &dyn Sink,
) -> Result<()> {
    let gather = async |takes: [Take; 2], off_diagonal: bool| {
        let gathered = Arc::new(GatheredEntries {
            entries: Mutex::default(),
            limit: reading.engine.budget.largest_chunk() / 2,
        });
        matrix.clone().stored(reading, takes, off_diagonal, gathered.clone()).await?;
        Result::<_>::Ok(std::mem::take(&mut *gathered.entries.lock()))
    };
    let reflected = [takes[1].clone(), takes[0].clone()];
    let ((mut positions, mut values), (places, mut mirrored)) =
        futures::try_join!(gather(takes.clone(), false), gather(reflected, true))?;
    let dtype = &matrix.info.dtype;
    match (structure.reflection, dtype.complex_part()) {
        (Reflection::Negated, part) => negate(part.as_ref().unwrap_or(dtype), &mut mirrored),
        (Reflection::Conjugated, Some(part)) => {
            mirrored
                .chunks_exact_mut(dtype.size())
                .for_each(|value| negate(&part, &mut value[part.size()..]));
        }
        _ => {}
    }
    positions.extend(places.into_iter().map(|[row, column]| [column, row]));
    values.extend(mirrored);
    sink.put_sparse(&SparsePiece {
        takes: &takes,
        fill: &matrix.info.fill,
        positions: &positions,
        values: &values,
    })
}
