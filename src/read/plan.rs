//! A selection as a stream of slabs in C order, with back-pressure and in bounded memory.

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::producer::Producer;
use super::{Reading, SharedValues, Work};
use crate::array::{Assembly, Slab};
use crate::error::Result;
use crate::grid::{Cuts, Selection, Take, Takes, volume};
use crate::memory::{Buffer, MIB};

/// An answer up to this size is complete before any of it is sent.
pub const WHOLE_ANSWER: u64 = 16 * MIB;
/// The most that is copied out of the cache on the caller's own thread.
const INLINE: Work = Work { chunks: 256, bytes: 2 * MIB };

#[derive(Clone)]
pub struct Plan {
    reading: Reading,
    values: SharedValues,
    takes: Takes,
    /// `None` if the result is one slab.
    cuts: Option<Cuts>,
    /// The memory that the whole result would need.
    weight: u64,
    /// Whether it is read side by side with others, and so must never be held whole.
    is_column: bool,
}

impl Plan {
    pub fn new(reading: &Reading, values: SharedValues, selection: &Selection) -> Self {
        let (engine, element, takes) =
            (&reading.engine, values.element_weight(), selection.takes());
        let weight = selection.count().saturating_mul(element);
        let cuts = (weight > engine.options.whole_answer).then(|| {
            // Enough chunks to keep every thread, or the network, busy.
            let target =
                if values.is_remote() { 32 } else { 2 * engine.options.threads as u64 } * MIB;
            Cuts::new(
                values.tiles(),
                &selection.picks,
                &takes,
                target / element,
                engine.budget.share() / 2 / element,
            )
        });
        Self { reading: reading.clone(), takes, values, cuts, weight, is_column: false }
    }

    /// One of `columns` plans that are read side by side. Their slabs fit in memory together.
    pub fn column(
        reading: &Reading,
        values: SharedValues,
        selection: &Selection,
        columns: u64,
    ) -> Self {
        let (mut plan, budget) = (Self::new(reading, values, selection), &reading.engine.budget);
        // A stream has up to four slabs at a time, and a third of the pool is for making the next.
        let room = budget.slabs.lane(plan.weight).size() / 6 / columns;
        if plan.weight > room {
            let (dtype, element) = (&plan.values.info().dtype, plan.values.element_weight());
            let held = if dtype.is_varlen() { element } else { dtype.size() as u64 };
            let most = (room / held).min(budget.share() / 2 / element);
            plan.cuts =
                Some(Cuts::new(plan.values.tiles(), &selection.picks, &plan.takes, most, most));
            plan.is_column = true;
        }
        plan
    }

    /// The size of the result as packed elements.
    pub fn bytes(&self) -> u64 {
        volume(self.takes.iter().map(Take::len).chain([self.values.info().dtype.size() as u64]))
    }

    /// The cost, counting a chunk once for every slab that needs it.
    pub fn work(&self) -> Work {
        match self.cuts.clone().filter(|_| self.bytes() <= self.reading.engine.options.max_response)
        {
            Some(_) if self.values.resumes(&self.reading.engine, &self.takes) => {
                self.values.work(&self.takes)
            }
            Some(cuts) => cuts.map(|takes| self.values.work(&takes)).sum(),
            None if self.weight == 0 => Work::default(),
            None => self.values.work(&self.takes),
        }
    }

    /// The cost, unless it is past a limit.
    pub fn checked_work(&self) -> Result<Work> {
        let limits = &self.reading.engine.options;
        limits.check_response(self.bytes())?;
        self.work().checked(limits)
    }

    /// Checks the limits. Nothing is read until the stream is polled, nor after it is dropped.
    pub fn slabs(mut self) -> Result<BoxStream<'static, Result<Slab>>> {
        let work = self.checked_work()?;
        self.reading = self.reading.admit(work)?;
        Ok(match self.cuts.take() {
            None => stream::once(self.only_slab(work)).boxed(),
            Some(cuts)
                if !self.is_column
                    && self.bytes() <= WHOLE_ANSWER
                    && self.is_lighter_once_made() =>
            {
                stream::once(self.joined_slab(cuts)).boxed()
            }
            Some(cuts) => {
                let Self { reading, values, takes, .. } = self;
                let producer = Producer::new(reading.resuming_streams(), values, cuts, &takes);
                stream::once(async { producer.stream() }).flatten().boxed()
            }
        })
    }

    async fn only_slab(self, work: Work) -> Result<Slab> {
        let Self { reading, values, takes, weight, .. } = self;
        let engine = &reading.engine;
        let permit = engine.budget.slabs.reserve(weight, weight).await?;
        let is_small = (1..=INLINE.bytes).contains(&weight) && work.chunks <= INLINE.chunks;
        let mut cached = None;
        if is_small && engine.chunks.is_some() {
            let assembly = Assembly::new(&takes, &values.info().dtype, &engine.budget.text);
            cached = values.cached_pieces(&reading, &takes, &assembly)?.then_some(assembly);
        }
        let mut slab = match cached {
            Some(assembly) => {
                reading.check_versions().await?;
                assembly.finish()?
            }
            None => {
                let (engine, reading) = (engine.clone(), reading.resuming_streams());
                let fill = async move {
                    let slab = reading.slab(&values, &takes).await?;
                    reading.finish().await.map(|()| slab)
                };
                engine.run(fill).await?
            }
        };
        slab.values.charge([permit]);
        Ok(slab)
    }

    /// Whether making the result takes more memory than keeping it, as with a reduction.
    fn is_lighter_once_made(&self) -> bool {
        self.bytes() < self.weight && !self.values.info().dtype.is_varlen()
    }

    /// A short answer is held whole until it is sent, so its parts must not wait for each other's
    /// memory. They are made in turn, under one permit.
    async fn joined_slab(self, cuts: Cuts) -> Result<Slab> {
        let (engine, bytes) = (self.reading.engine.clone(), self.bytes());
        let needed = bytes + self.weight.min(engine.budget.share() / 2);
        let mut permit = engine.budget.slabs.reserve(needed, self.weight).await?;
        let fill = async move {
            let reading = self.reading.resuming_streams();
            let (mut joined, mut end) = (Buffer::new(bytes as usize), 0);
            for takes in cuts {
                let part = reading.slab(&self.values, &takes).await?.values;
                joined[end..][..part.len()].copy_from_slice(&part);
                end += part.len();
            }
            reading.finish().await?;
            permit.shrink(bytes);
            joined.charge([permit]);
            Ok(joined.into())
        };
        engine.run(fill).await
    }
}
