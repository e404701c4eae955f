//! A result as a PNG file: its range, then its pixels, then their compression.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use crate::error::Result;
use crate::output::Picture;
use crate::output::{Body, Encoders, Paid};
use crate::read::{Engine, Plan};

/// The pixels, their compressed form and the file are all held at the end.
const COPIES: u64 = 3;

pub fn body(engine: &Engine, plan: Plan, picture: Picture) -> Result<Body> {
    plan.checked_work()?;
    let memory = COPIES * picture.bytes() + picture.survey_bytes();
    engine.budget.check_fits("this picture", memory)?;
    let engine = engine.clone();
    let file = async move {
        let encoders = Encoders::holding(engine.clone(), memory, memory).await?;
        engine.run(draw(encoders, plan, picture)).await
    };
    Ok(stream::once(file).boxed())
}

async fn draw(encoders: Encoders, plan: Plan, mut picture: Picture) -> Result<Bytes> {
    // A result of several slabs is read twice, so that memory follows the pixels and not the type.
    let mut only_slab = None;
    if picture.needs_survey() {
        let mut slabs = plan.clone().slabs()?;
        while let Some(slab) = slabs.try_next().await? {
            picture.survey(&slab);
            only_slab = Some(slab).filter(|slab| slab.values.len() as u64 == plan.bytes());
        }
    }
    let slabs = match only_slab {
        Some(slab) => stream::iter([Ok(slab)]).boxed(),
        None => plan.slabs()?,
    };
    let (picture, permit) = (Arc::new(picture.surveyed()), encoders.permit.clone());
    let mut pixels = Vec::with_capacity(picture.bytes() as usize);
    let mut blocks = encoders.encode(slabs, picture.clone(), picture.item()).boxed();
    while let Some(block) = blocks.try_next().await? {
        pixels.extend_from_slice(&block);
    }
    Ok(Paid::bytes(picture.compress(&pixels)?, permit))
}
