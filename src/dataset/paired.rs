//! Values that come from two stored arrays: with a mask, or as codes and their categories.

use std::sync::Arc;

use super::decode::blank;
use crate::array::{
    ArrayInfo, DataType, Number, Piece, Sink, Slab, View, batch, numbers, with_number,
};
use crate::error::{Result, bail, ensure};
use crate::grid::{Axis, Pick, Take, Takes};
use crate::memory::Buffer;
use crate::read::{Engine, Reading, SharedValues, Values, Work};

enum Second {
    /// Of the same shape. An element is missing where this is not zero.
    Mask(SharedValues),
    /// A list, in which the first array gives positions. A negative one is missing.
    Categories(SharedValues),
}

pub struct Paired {
    first: SharedValues,
    second: Second,
    info: ArrayInfo,
}

impl Paired {
    /// `values` are of a type that has a blank.
    pub fn masked(values: SharedValues, mask: SharedValues) -> SharedValues {
        let info = values.info().clone();
        Arc::new(Self { first: values, second: Second::Mask(mask), info })
    }

    /// So are `categories`.
    pub fn categorical(codes: SharedValues, categories: SharedValues) -> Result<SharedValues> {
        let kind = &codes.info().dtype;
        let fits = kind.is_real() && !kind.is_float() && categories.info().shape.len() == 1;
        ensure!(fits, Damaged, "a categorical needs integer codes and a list of categories");
        let dtype = categories.info().dtype.clone();
        let info = ArrayInfo { fill: blank(&dtype).into(), dtype, ..codes.info().clone() };
        Ok(Arc::new(Self { first: codes, second: Second::Categories(categories), info }))
    }

    async fn slab(&self, reading: &Reading, takes: &[Take]) -> Result<Slab> {
        let blank = blank(&self.info.dtype);
        match &self.second {
            Second::Mask(mask) => {
                let (mut slab, flags) = futures::try_join!(
                    reading.slab(&self.first, takes),
                    reading.slab(mask, takes)
                )?;
                let flags = flags.values.chunks_exact(mask.info().dtype.size());
                let pairs = slab.values.chunks_exact_mut(blank.len()).zip(flags);
                for (value, _) in pairs.filter(|(_, flag)| flag.iter().any(|&byte| byte != 0)) {
                    value.copy_from_slice(&blank);
                }
                Ok(slab)
            }
            Second::Categories(categories) => {
                let codes =
                    positions(&self.first.info().dtype, &reading.slab(&self.first, takes).await?);
                let (count, greatest) = (categories.info().shape[0], codes.iter().max());
                if let Some(code) = greatest.filter(|&&code| code >= 0 && code as u64 >= count) {
                    bail!(Damaged, "a code is {code}, and there are {count} categories");
                }
                // Of more categories than elements, only those that occur are read.
                let known = codes.iter().map(|&code| u64::try_from(code).ok());
                let is_listed = count > codes.len() as u64;
                let pick = match is_listed {
                    true => Pick::List(known.clone().map(|code| code.unwrap_or(0)).collect()),
                    false => Pick::span(0..count),
                };
                let labels = reading.slab(categories, &[pick.take()]).await?;
                let mut values = Buffer::new(codes.len() * blank.len());
                for (n, (value, code)) in
                    values.chunks_exact_mut(blank.len()).zip(known).enumerate()
                {
                    let at =
                        code.map(|code| if is_listed { n } else { code as usize } * blank.len());
                    value.copy_from_slice(
                        at.map_or(&blank, |at| &labels.values[at..][..blank.len()]),
                    );
                }
                Ok(Slab { values, heap: labels.heap })
            }
        }
    }
}

fn positions(dtype: &DataType, codes: &Slab) -> Vec<i64> {
    let code = |code: i128| code.min(i64::MAX.into()) as i64;
    with_number!(dtype, T => numbers::<T>(&codes.values).map(T::to_i128).map(code).collect(), else Vec::new())
}

#[async_trait::async_trait]
impl Values for Paired {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        self.first.tiles()
    }

    fn is_remote(&self) -> bool {
        self.first.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        let second = match &self.second {
            Second::Mask(mask) => mask.work(takes),
            Second::Categories(all) if all.info().shape[0] == 0 => Work::default(),
            Second::Categories(all) => all.work(&[Take::span(0..all.info().shape[0], 0)]),
        };
        [self.first.work(takes), second].into_iter().sum()
    }

    fn element_weight(&self) -> u64 {
        match &self.second {
            Second::Mask(mask) => 2 * self.first.element_weight() + mask.element_weight(),
            Second::Categories(all) => self.first.element_weight() + 16 + 3 * all.element_weight(),
        }
    }

    fn resumes(&self, engine: &Engine, takes: &[Take]) -> bool {
        self.first.resumes(engine, takes)
    }

    /// The two arrays may be chunked differently, so both are assembled, a bounded part at a time.
    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let most = reading.engine.budget.share() / 2 / self.element_weight();
        for part in batch::tiled_parts(takes, self.tiles(), most) {
            let in_order: Takes = part.iter().map(Take::renumbered).collect();
            let Slab { values, mut heap } = self.slab(reading, &in_order).await?;
            // The slots of a view point into its own bytes, so they go behind their text.
            let text = heap.len();
            if text > 0 {
                heap.extend_from_slice(&values);
            }
            let bytes = if text > 0 { &heap[..] } else { &values[..] };
            let mut view = View::packed(bytes, &batch::lengths(&part), self.info.dtype.size());
            view.layout.offset += text as i64;
            let placed: Takes = part.iter().map(Take::packed).collect();
            sink.put(&Piece { takes: &placed, view })?;
        }
        Ok(())
    }
}
