//! The mappings of a virtual dataset. Those without an end get one from what their sources hold.

use std::sync::Arc;

use super::file::all;
use super::heaps::HeapCollection;
use super::hyperslab::{DataspaceSelection, StridedBlocks};
use super::messages::Dataspace;
use super::object::{Hdf5Object, other_root};
use crate::error::{Result, bail, ensure};
use crate::store::Watch;

const SAME_FILE: &str = ".";

/// A file and a dataset in it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceDataset {
    pub file: Arc<str>,
    pub path: Arc<str>,
}

impl SourceDataset {
    /// The dataset, unless it or its file does not exist.
    pub async fn open(
        &self,
        from: &Arc<Hdf5Object>,
        watch: &Watch,
    ) -> Result<Option<Arc<Hdf5Object>>> {
        let root = match &*self.file {
            SAME_FILE => Some(from.top()),
            file => other_root(&from.h5, watch, file).await?,
        };
        let Some(root) = root else { return Ok(None) };
        Ok(root.at(watch, &self.path).await?.filter(|object| object.header.is_dataset()))
    }

    /// In both names, `%b` stands for the number of a block, and `%%` for `%`.
    fn numbered(&self, block: u64) -> Self {
        let expand = |name: &Arc<str>| match name.contains('%') {
            true => {
                Vec::from_iter(name.split("%%").map(|part| part.replace("%b", &block.to_string())))
                    .join("%")
                    .into()
            }
            false => name.clone(),
        };
        Self { file: expand(&self.file), path: expand(&self.path) }
    }
}

/// The elements of `from`, in C order, are those of `to`.
pub struct VirtualMapping {
    pub source: SourceDataset,
    pub from: DataspaceSelection,
    pub to: Vec<StridedBlocks>,
}

/// Reads the mappings from an object of the global heap, and grows `shape` to what they hold.
pub async fn read(
    dataset: &Arc<Hdf5Object>,
    watch: &Watch,
    (collection, number): (u64, u32),
    shape: &mut [u64],
) -> Result<Vec<VirtualMapping>> {
    let collection = HeapCollection::read(&dataset.h5, collection).await?;
    let stored = parse(dataset, collection.object(number)?, shape)?;
    let endless =
        |mapping: &VirtualMapping| mapping.to.iter().position(|blocks| blocks.len.is_none());
    let growing: Vec<_> = stored.iter().filter_map(endless).collect();
    let ended = all(stored.into_iter().map(|mapping| async move {
        match endless(&mapping) {
            Some(axis) => end(dataset, watch, mapping, axis).await,
            None => Ok(vec![VirtualMapping { source: mapping.source.numbered(0), ..mapping }]),
        }
    }));
    let mut mappings: Vec<_> = ended.await?.into_iter().flatten().collect();
    mappings.retain(|mapping| mapping.to.iter().all(|blocks| blocks.end() > 0));
    for axis in (0..shape.len()).filter(|axis| growing.contains(axis)) {
        shape[axis] = mappings.iter().map(|mapping| mapping.to[axis].end()).max().unwrap_or(0);
    }
    Ok(mappings)
}

fn parse(dataset: &Hdf5Object, stored: &[u8], shape: &[u64]) -> Result<Vec<VirtualMapping>> {
    let (h5, mut mappings) = (&dataset.h5, Vec::<VirtualMapping>::new());
    super::file::verify(stored, "its mappings")?;
    let mut cursor = h5.cursor(stored);
    let version = cursor.version("a list of mappings", 0..=1)?;
    for _ in 0..cursor.length()? {
        // Version 1 may give the number of an earlier mapping in place of a name.
        let flags = if version == 1 { cursor.u8()? } else { 0 };
        let mut name = |is_earlier: bool, of: fn(&SourceDataset) -> &Arc<str>| {
            if !is_earlier {
                return cursor.text(1).map(Arc::from);
            }
            match mappings.get(cursor.length()? as usize) {
                Some(earlier) => Ok(of(&earlier.source).clone()),
                None => bail!(Damaged, "a mapping refers to a later one"),
            }
        };
        let file = if flags & 4 != 0 {
            SAME_FILE.into()
        } else {
            name(flags & 1 != 0, |source| &source.file)?
        };
        let source = SourceDataset { file, path: name(flags & 2 != 0, |source| &source.path)? };
        let (from, to) =
            (DataspaceSelection::parse(&mut cursor)?, DataspaceSelection::parse(&mut cursor)?);
        let is_short = source.file.len() + source.path.len() <= 8192;
        ensure!(is_short, TooLarge, "the names in a mapping have over 8,192 bytes");
        mappings.push(VirtualMapping { source, from, to: to.axes(shape)? });
        h5.admit("the list of its mappings", (mappings.len() * weight(shape.len())) as u64)?;
    }
    Ok(mappings)
}

pub fn weight(rank: usize) -> usize {
    size_of::<VirtualMapping>() + 2 * rank * size_of::<StridedBlocks>()
}

/// Ends a mapping that is unlimited along `axis`. A source that does not exist has not begun yet.
async fn end(
    dataset: &Arc<Hdf5Object>,
    watch: &Watch,
    mut mapping: VirtualMapping,
    axis: usize,
) -> Result<Vec<VirtualMapping>> {
    if let DataspaceSelection::Grid(from) = &mut mapping.from
        && let Some(own) = from.iter().position(|blocks| blocks.len.is_none())
    {
        mapping.source = mapping.source.numbered(0);
        let Some(source) = mapping.source.open(dataset, watch).await? else {
            return Ok(Vec::new());
        };
        let shape = Dataspace::of(&source.h5, &source.header).await?.shape;
        from[own].len = Some(from[own].count_below(shape.get(own).copied().unwrap_or(0)));
        mapping.to[axis].len = from[own].len;
        return Ok(vec![mapping]);
    }
    // Each block comes from a source of its own, up to the first that is missing.
    let is_numbered = mapping.source.numbered(0) != mapping.source.numbered(1);
    ensure!(is_numbered, Damaged, "a mapping has no end, but its source has");
    let (mut found, blocks) = (Vec::new(), mapping.to[axis]);
    loop {
        let first = found.len() as u64;
        let sources: Vec<_> =
            (first..first + first.clamp(4, 64)).map(|n| mapping.source.numbered(n)).collect();
        let opened = all(sources.iter().map(|source| source.open(dataset, watch))).await?;
        for (source, opened) in sources.iter().zip(opened) {
            if opened.is_none() {
                return Ok(found);
            }
            let mut to = mapping.to.clone();
            to[axis] = StridedBlocks::span(
                blocks.get(blocks.block.saturating_mul(found.len() as u64)),
                blocks.block,
            );
            found.push(VirtualMapping { source: source.clone(), from: mapping.from.clone(), to });
        }
        dataset
            .h5
            .admit("the list of its mappings", (found.len() * weight(mapping.to.len())) as u64)?;
    }
}
