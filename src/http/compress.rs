//! Compresses answers on the engine's threads, where a sample shows that it pays.

use std::io::{self, Write};

use axum::http::{HeaderMap, HeaderName, header};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::error::{Error, Result, error};
use crate::output::Paid;
use crate::read::Engine;

/// A shorter answer is never compressed.
pub const SMALLEST: usize = 1 << 10;
const SAMPLE: usize = 16 << 10;
/// One task compresses this much, so that a long answer takes turns with other work.
const BLOCK: usize = 512 << 10;

/// The items of an `Accept`-like header that are not refused, the most wanted first.
pub fn preferences(headers: &HeaderMap, name: HeaderName) -> Vec<(&str, f32)> {
    let items = headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|list| list.split(','));
    let mut weighted: Vec<_> = items
        .filter_map(|item| {
            let mut parts = item.split(';').map(str::trim);
            let name = parts.next().filter(|name| !name.is_empty())?;
            let quality =
                parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0);
            (quality > 0.0).then_some((name, quality))
        })
        .collect();
    weighted.sort_by(|a, b| f32::total_cmp(&b.1, &a.1));
    weighted
}

#[derive(Clone, Copy)]
pub enum Coding {
    Zstd,
    Gzip,
}

impl Coding {
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let wanted = preferences(headers, header::ACCEPT_ENCODING);
        let quality = |coding: Self| {
            wanted.iter().find(|item| item.0.eq_ignore_ascii_case(coding.name())).map(|item| item.1)
        };
        let best = if quality(Self::Zstd) >= quality(Self::Gzip) { Self::Zstd } else { Self::Gzip };
        let plain = wanted.iter().find(|item| item.0.eq_ignore_ascii_case("identity"));
        quality(best).filter(|&quality| plain.is_none_or(|plain| quality >= plain.1)).map(|_| best)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
        }
    }

    /// Whether a sample from the middle of the largest part shrinks by enough.
    pub async fn pays(self, engine: &Engine, parts: impl Iterator<Item = &Bytes>) -> Result<bool> {
        let Some(part) = parts.max_by_key(|part| part.len()).filter(|part| part.len() >= SMALLEST)
        else {
            return Ok(false);
        };
        let start = part.len().saturating_sub(SAMPLE) / 2;
        let sample = part.slice(start..part.len().min(start + SAMPLE));
        // gzip is several times slower, so it has to save more.
        let percent = if matches!(self, Self::Zstd) { 85 } else { 70 };
        let trial = async move {
            let mut compressor = Compressor::new(self).map_err(failed)?;
            let size = compressor.feed(&sample).map_err(failed)?.len()
                + compressor.finish().map_err(failed)?.len();
            Ok(100 * size < percent * sample.len())
        };
        engine.run(trial).await
    }

    pub fn compress(
        self,
        engine: Engine,
        body: BoxStream<'static, Result<Bytes>>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let cut = |part: Bytes| {
            stream::iter(
                (0..part.len())
                    .step_by(BLOCK)
                    .map(move |at| Ok::<_, Error>(part.slice(at..part.len().min(at + BLOCK)))),
            )
        };
        let start = (Some(Compressor::new(self).map_err(failed)?), body.map_ok(cut).try_flatten());
        let compressed = stream::try_unfold(start, move |(compressor, mut blocks)| {
            let engine = engine.clone();
            async move {
                let Some(mut compressor) = compressor else { return Ok(None) };
                let block = blocks.try_next().await?;
                let step = async move {
                    match block {
                        Some(block) => {
                            // The block holds the permit, which a slow client must not outlast.
                            let bytes = compressor.feed(&block).map_err(failed)?;
                            Ok((Paid::bytes(bytes, block), Some(compressor)))
                        }
                        None => Ok((compressor.finish().map_err(failed)?.into(), None)),
                    }
                };
                let (bytes, compressor) = engine.run(step).await?;
                Ok(Some((bytes, (compressor, blocks))))
            }
        });
        Ok(compressed.try_filter(|part| std::future::ready(!part.is_empty())).boxed())
    }
}

fn failed(cause: io::Error) -> Error {
    error!(Internal, "cannot compress the answer: {cause}")
}

enum Compressor {
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Gzip(flate2::write::GzEncoder<Vec<u8>>),
}

impl Compressor {
    fn new(coding: Coding) -> io::Result<Self> {
        Ok(match coding {
            Coding::Zstd => Self::Zstd(zstd::Encoder::new(Vec::new(), 1)?),
            Coding::Gzip => {
                Self::Gzip(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()))
            }
        })
    }

    /// Returns what is ready to be sent.
    fn feed(&mut self, block: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Zstd(encoder) => {
                encoder.write_all(block).map(|()| std::mem::take(encoder.get_mut()))
            }
            Self::Gzip(encoder) => {
                encoder.write_all(block).map(|()| std::mem::take(encoder.get_mut()))
            }
        }
    }

    fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Zstd(encoder) => encoder.finish(),
            Self::Gzip(encoder) => encoder.finish(),
        }
    }
}
