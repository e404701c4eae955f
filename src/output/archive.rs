//! Several arrays as the zip archive of `.npy` files that `numpy.load` opens, written as a stream.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::member::{OutputArray, started};
use super::npz::failed;
use super::{BLOCK_BYTES, Body, UniqueNames, npy};
use crate::array::DataType;
use crate::error::Result;
use crate::grid::volume;
use crate::read::Engine;

/// What the archive's writer has written and the body has not yet taken.
#[derive(Clone, Default)]
struct PendingBytes(Arc<Mutex<Vec<u8>>>);

impl Write for PendingBytes {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

enum ArchiveStep {
    Begin(String, Vec<u8>),
    Write(Bytes),
    Finish,
}

fn code_points(text: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(text).chars().flat_map(|c| u32::from(c).to_le_bytes()).collect()
}

pub async fn body(engine: &Engine, members: Vec<OutputArray>) -> Result<Body> {
    let (mut names, mut heads, mut arrays) = (UniqueNames::default(), Vec::new(), Vec::new());
    for member in members {
        // NumPy could only pickle strings of any length.
        let (dtype, slabs) = match member.dtype {
            DataType::String => {
                let (width, slabs) = member.texts(engine).await?.padded(4, code_points);
                (DataType::Utf32(width as u32 / 4), slabs)
            }
            DataType::Bytes => {
                let (width, slabs) = member.texts(engine).await?.padded(1, <[u8]>::to_vec);
                (DataType::PaddedBytes(width as u32), slabs)
            }
            _ => (member.dtype.clone(), member.slabs()?),
        };
        // A name must not lead out of the folder that the archive is unpacked in.
        let name = names.claim(&member.name.replace(['/', '\\', '\0'], "_")) + ".npy";
        heads.push(ArchiveStep::Begin(name, npy::header(&dtype, &member.shape)?));
        arrays.push((volume(member.shape).saturating_mul(dtype.size() as u64), slabs));
    }
    let (engine, written) = (engine.clone(), PendingBytes::default());
    let steps = stream::once(async move {
        let members = heads.into_iter().zip(started(&engine, arrays));
        stream::iter(members).flat_map(|(head, slabs)| {
            let blocks = slabs.map_ok(|slab| {
                let (len, bytes, block) =
                    (slab.values.len(), slab.values.freeze(), BLOCK_BYTES as usize);
                let part = move |at| {
                    Result::<_>::Ok(ArchiveStep::Write(bytes.slice(at..len.min(at + block))))
                };
                stream::iter((0..len).step_by(block).map(part))
            });
            stream::iter([Ok(head)]).chain(blocks.try_flatten())
        })
    });
    let mut archive = Some(ZipWriter::new_stream(written.clone()));
    let mut take = move |step| {
        match (step, &mut archive) {
            (ArchiveStep::Begin(name, header), Some(archive)) => {
                archive
                    .start_file(name, SimpleFileOptions::DEFAULT.large_file(true))
                    .map_err(failed)?;
                archive.write_all(&header).map_err(failed)?;
            }
            (ArchiveStep::Write(bytes), Some(archive)) => {
                archive.write_all(&bytes).map_err(failed)?
            }
            _ => _ = archive.take().map(ZipWriter::finish).transpose().map_err(failed)?,
        }
        Ok(std::mem::take(&mut *written.0.lock()).into())
    };
    let steps = steps.flatten().chain(stream::iter([Ok(ArchiveStep::Finish)]));
    Ok(steps.map(move |step| step.and_then(&mut take)).boxed())
}
