//! `sparse=true`: the stored entries of a result, collected from its pieces and never made dense.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::Query;
use crate::array::{Piece, Sink, SparsePiece};
use crate::error::{Result, ensure, error};
use crate::grid::Takes;
use crate::output::sparse::{self, SparseResult};
use crate::output::{Body, Encoders, Paid};
use crate::output::{Entries, Format, npz};
use crate::read::{Reading, SharedValues};

/// About what an entry becomes as text.
const ENCODED_BYTES: u64 = 32;

/// How many entries an answer may have, and the setting that decides it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Limit(u64, &'static str);

pub async fn body(reading: &Reading, query: &Query, format: Format) -> Result<Body> {
    let ((values, selection), header) = (query.result.clone(), query.header.clone());
    sparse::check(format, &header.dtype)?;
    let [rows, columns] = &selection.picks[..] else {
        return Err(error!(BadRequest, "sparse: only a matrix has entries"));
    };
    let (shape, item, count) =
        ([rows.len(), columns.len()], header.dtype.size(), selection.count());
    let (takes, none) = (selection.takes(), Entries::new(shape, item));
    let work = if count == 0 { Default::default() } else { values.work(&takes) };
    let (reading, engine) = (reading.admit(work)?, &reading.engine);
    let labels = if query.shows_labels(format) { Some(query.columns(format).await?) } else { None };

    let weight =
        none.entry_bytes() + if format == Format::Npz { npz::entry_bytes(item) } else { 0 };
    let limit = Limit(engine.budget.share() / weight, "working_memory")
        .min(Limit(engine.options.max_response / (8 + item as u64), "max_response"));
    let engine = engine.clone();
    let parts = async move {
        let encoders =
            Encoders::streaming(engine.clone(), count.saturating_mul(ENCODED_BYTES)).await?;
        let most = count.min(limit.0) * weight;
        let mut permit = engine.budget.slabs.reserve(most, most).await?;
        let jobs = async move {
            let (entries, fill) = collect(&reading, &values, &takes, &none, limit).await?;
            let fill = fill.unwrap_or_else(|| values.info().fill.to_vec());
            let matrix =
                SparseResult { header, shape, kept: selection.kept().collect(), fill, entries };
            let held = matrix.count() * weight;
            Ok((matrix.jobs(format, labels.as_deref())?, held))
        };
        let (jobs, held) = engine.run(jobs).await?;
        permit.shrink(held);
        let permit = Arc::new(permit);
        let parts = encoders.run(stream::iter(jobs).map(Ok));
        Result::<_>::Ok(parts.map_ok(move |part| Paid::bytes(part, permit.clone())))
    };
    Ok(stream::once(parts).try_flatten().boxed())
}

/// The entries in row-major order, and the value between them if there is any room between them.
async fn collect(
    reading: &Reading,
    values: &SharedValues,
    takes: &Takes,
    none: &Entries,
    limit: Limit,
) -> Result<(Vec<Entries>, Option<Vec<u8>>)> {
    let collector = Arc::new(Collector { none: none.clone(), limit, found: Mutex::default() });
    if takes.iter().all(|take| take.len() > 0) {
        values.clone().pieces(reading, takes, collector.clone()).await?;
    }
    let FoundEntries { parts, fill, .. } = std::mem::take(&mut *collector.found.lock());
    Ok((Entries::in_order(parts), fill))
}

#[derive(Default)]
struct FoundEntries {
    parts: Vec<Entries>,
    count: u64,
    fill: Option<Vec<u8>>,
}

struct Collector {
    none: Entries,
    limit: Limit,
    found: Mutex<FoundEntries>,
}

impl Collector {
    fn note_fill(&self, fill: &[u8]) -> Result<()> {
        ensure!(
            self.found.lock().fill.get_or_insert_with(|| fill.into()) == fill,
            NotAcceptable,
            "the blocks of this matrix have different fill values; leave out sparse=true"
        );
        Ok(())
    }
}

impl Sink for Collector {
    fn put(&self, _: &Piece) -> Result<()> {
        Err(error!(Changed, "the array is no longer sparse; try again"))
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let (len, Limit(most, setting)) = (piece.positions.len() as u64, self.limit);
        if len < piece.takes[0].len().saturating_mul(piece.takes[1].len()) {
            self.note_fill(piece.fill)?;
        }
        if len == 0 {
            return Ok(());
        }
        let mut found = self.found.lock();
        found.count += len;
        ensure!(
            found.count <= most,
            TooLarge,
            "this has more than the {most} entries that {setting} allows; select fewer"
        );
        drop(found);
        let part = self.none.part(piece.positions, piece.values);
        self.found.lock().parts.push(part);
        Ok(())
    }
}
