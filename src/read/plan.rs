//! A selection as a stream of slabs in C order, with back-pressure and in bounded memory.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryFutureExt};

use super::{Engine, EngineOptions, Reading, SharedValues, Work};
use crate::array::{Assembly, Slab};
use crate::error::{Result, ensure};
use crate::grid::{Cuts, Selection, Take, Takes, volume};
use crate::memory::{Buffer, MIB, Permit, Pool};

/// An answer up to this size is complete before any of it is sent.
pub const WHOLE_ANSWER: u64 = 16 * MIB;
/// The most that is copied out of the cache on the caller's own thread.
const INLINE: Work = Work { chunks: 256, bytes: 2 * MIB };

fn within(amount: u64, unit: &str, name: &str, limit: u64) -> Result<()> {
    ensure!(amount <= limit, TooLarge, "this needs {amount} {unit}; the limit, {name}, is {limit}");
    Ok(())
}

impl Work {
    /// The same cost, unless it is past a limit.
    pub fn checked(self, limits: &EngineOptions) -> Result<Self> {
        within(self.chunks, "chunks", "max_chunks", limits.max_chunks)?;
        within(self.bytes, "decoded bytes", "max_decoded", limits.max_decoded)?;
        Ok(self)
    }
}

#[derive(Clone)]
pub struct Plan {
    engine: Engine,
    values: SharedValues,
    takes: Takes,
    /// `None` if the result is one slab.
    cuts: Option<Cuts>,
    /// The memory that the whole result would need.
    weight: u64,
}

impl Plan {
    pub fn new(engine: &Engine, values: SharedValues, selection: &Selection) -> Self {
        let element = values.element_weight();
        let weight = selection.count().saturating_mul(element);
        let cuts = (weight > engine.options.whole_answer).then(|| {
            // Enough chunks to keep every thread, or the network, busy.
            let target =
                if values.is_remote() { 32 } else { 2 * engine.options.threads as u64 } * MIB;
            Cuts::new(
                values.tiles(),
                &selection.picks,
                target / element,
                engine.budget.share() / 2 / element,
            )
        });
        Self { engine: engine.clone(), takes: selection.takes(), values, cuts, weight }
    }

    /// The size of the result as packed elements.
    pub fn bytes(&self) -> u64 {
        volume(self.takes.iter().map(Take::len).chain([self.values.info().dtype.size() as u64]))
    }

    /// The cost, counting a chunk once for every slab that needs it.
    pub fn work(&self) -> Work {
        match self.cuts.clone().filter(|_| self.bytes() <= self.engine.options.max_response) {
            Some(_) if self.values.resumes(&self.engine, &self.takes) => {
                self.values.work(&self.takes)
            }
            Some(cuts) => cuts.map(|takes| self.values.work(&takes)).sum(),
            None if self.weight == 0 => Work::default(),
            None => self.values.work(&self.takes),
        }
    }

    /// The cost, unless it is past a limit.
    pub fn checked_work(&self) -> Result<Work> {
        let limits = &self.engine.options;
        within(self.bytes(), "bytes of answer", "max_response", limits.max_response)?;
        self.work().checked(limits)
    }

    /// Checks the limits. Nothing is read until the stream is polled, nor after it is dropped.
    pub fn slabs(mut self) -> Result<BoxStream<'static, Result<Slab>>> {
        let work = self.checked_work()?;
        Ok(match self.cuts.take() {
            None => stream::once(self.only_slab(work)).boxed(),
            Some(cuts) if self.bytes() <= WHOLE_ANSWER && self.is_lighter_once_made() => {
                stream::once(self.joined_slab(cuts, work)).boxed()
            }
            Some(cuts) => {
                stream::once(async move { self.many_slabs(cuts, work) }).flatten().boxed()
            }
        })
    }

    async fn only_slab(self, work: Work) -> Result<Slab> {
        let permit = self.engine.budget.slabs.reserve(self.weight, self.weight).await;
        if self.engine.chunks.is_some()
            && (1..=INLINE.bytes).contains(&self.weight)
            && work.chunks <= INLINE.chunks
        {
            let assembly = Assembly::new(
                &self.takes,
                &self.values.info().dtype,
                self.engine.budget.largest_chunk(),
            );
            if self.values.cached_pieces(&self.engine, &self.takes, &assembly)? {
                return Ok(paid(assembly.finish(), [permit]));
            }
        }
        let reading = Reading::new(&self.engine, work).resuming_streams();
        let slab = fill(reading.clone(), self.values, self.takes).await?;
        reading.finish_streams().await?;
        Ok(paid(slab, [permit]))
    }

    /// Whether making the result takes more memory than keeping it, as with a reduction.
    fn is_lighter_once_made(&self) -> bool {
        self.bytes() < self.weight && !self.values.info().dtype.is_varlen()
    }

    /// A short answer is held whole until it is sent, so its parts must not wait for each other's
    /// memory. They are made in turn, under one permit.
    async fn joined_slab(self, cuts: Cuts, work: Work) -> Result<Slab> {
        let (budget, bytes) = (&self.engine.budget, self.bytes());
        let needed = bytes + self.weight.min(budget.share() / 2);
        let mut permit = budget.slabs.reserve(needed, self.weight).await;
        let reading = Reading::new(&self.engine, work).resuming_streams();
        let (mut joined, mut end) = (Buffer::new(bytes as usize), 0);
        for takes in cuts {
            let part = fill(reading.clone(), self.values.clone(), takes).await?.values;
            joined[end..][..part.len()].copy_from_slice(&part);
            end += part.len();
        }
        reading.finish_streams().await?;
        permit.shrink(bytes);
        Ok(paid(joined.into(), [permit]))
    }

    /// Slabs are filled ahead of the consumer, as far as the request's share of memory allows.
    fn many_slabs(self, cuts: Cuts, work: Work) -> impl Stream<Item = Result<Slab>> {
        let is_lighter = self.is_lighter_once_made();
        let Self { engine, values, takes, weight: total, .. } = self;
        let (reading, share) = (
            Reading::new(&engine, work).resuming_streams(),
            Arc::new(Pool::new(engine.budget.share())),
        );
        let (whole, mut remaining) = (reading.clone(), cuts.clone().count());
        // A stream that served a later slab first would have to begin again.
        let at_once = if values.is_remote() && !values.resumes(&engine, &takes) { 2 } else { 1 };
        let (reserver, element) = (engine.clone(), values.element_weight());
        // Permits are taken in the order of the slabs, so a later one never blocks an earlier.
        let reserve = move |takes: Takes| {
            let (engine, share) = (reserver.clone(), share.clone());
            let weight = volume(takes.iter().map(Take::len)) * element;
            async move {
                let own = share.reserve(weight).await;
                (takes, [own, engine.budget.slabs.reserve(weight, total).await])
            }
        };
        let start = move |(takes, mut permits): (_, [Permit; 2])| {
            fill(reading.clone(), values.clone(), takes).map_ok(move |slab| {
                if is_lighter {
                    permits.iter_mut().for_each(|permit| permit.shrink(slab.values.len() as u64));
                }
                paid(slab, permits)
            })
        };
        let mut filled = stream::iter(cuts).then(reserve).map(start).buffered(at_once).boxed();
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let producer = engine.run(async move {
            while let Ok(slot) = sender.reserve().await
                && let Some(slab) = filled.next().await
            {
                let slab = slab?;
                remaining -= 1;
                // With the last slab, a client would take the answer for complete.
                if remaining == 0 {
                    whole.finish_streams().await?;
                }
                slot.send(slab);
            }
            Ok(())
        });
        // The producer's end is the stream's: one that died must not look like one that finished.
        let end = stream::once(producer).filter_map(|outcome| async { outcome.err().map(Err) });
        stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(end)
    }
}

fn fill(
    reading: Reading,
    values: SharedValues,
    takes: Takes,
) -> impl Future<Output = Result<Slab>> {
    reading.engine.clone().run(async move {
        let (values, takes) = (&values, &takes);
        reading.steadily(|reading| async move { reading.slab(values, takes).await }).await
    })
}

fn paid(mut slab: Slab, permits: impl IntoIterator<Item = Permit>) -> Slab {
    slab.values.charge(permits);
    slab
}
