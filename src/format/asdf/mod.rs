//! ASDF files: every array in the YAML tree is a node, and the rest of the tree is attributes.

mod blocks;
mod datatype;
mod frames;
mod inline;
mod ndarray;
mod scalar;
mod table;
mod yaml;
mod zarr;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::{FutureExt, StreamExt};

use self::blocks::{BinaryBlocks, FileHead};
use self::yaml::{Item, YamlNode, YamlTag};
use super::{Content, Description, kit};
use crate::array::Attributes;
use crate::error::{Result, ensure};

const FORMAT: &str = "asdf";
/// How many arrays may be waiting for an external file or a chunk map at once.
const AT_ONCE: usize = 32;

/// What the arrays of one file are described from.
struct Document {
    blocks: Arc<BinaryBlocks>,
    /// The bytes of inline values and chunk maps that the description holds.
    held: AtomicU64,
}

impl Document {
    /// Counts `bytes` more against the limit on metadata.
    fn hold(&self, bytes: u64) -> Result<()> {
        let limit = self.blocks.file.limit();
        let add = |held: u64| held.checked_add(bytes).filter(|&held| held <= limit);
        ensure!(
            self.held.try_update(Relaxed, Relaxed, add).is_ok(),
            TooLarge,
            "its inline arrays and chunk maps need {bytes} more bytes; the limit, \
             max_metadata, is {limit}"
        );
        Ok(())
    }

    async fn array(&self, item: &Item) -> DescribedItem {
        let described = match item.tag {
            YamlTag::Zarr => zarr::describe(self, item).await,
            _ => ndarray::describe(self, item).await,
        };
        described.map(Arc::new).map_err(|error| error.at(self.blocks.file.name()))
    }
}

type DescribedItem = Result<Arc<Description>>;

/// The root of `file`, if it is an ASDF file.
pub async fn open(file: kit::File) -> Result<Option<Description>> {
    let limit = file.limit();
    let Some(head) = FileHead::open(file).await? else { return Ok(None) };
    let root = yaml::parse(head.tree()?, limit)?;
    let blocks = Arc::new(head.blocks(usize::MAX).await?);
    let file = Document { blocks, held: AtomicU64::new(0) };
    let mut found = HashMap::new();
    find_arrays(&root, &mut found);
    let pending: Vec<_> = found
        .into_iter()
        .map(|(address, item)| file.array(item).map(move |array| (address, array)).boxed())
        .collect();
    let arrays = futures::stream::iter(pending).buffer_unordered(AT_ONCE).collect().await;
    Ok(Some(group(&root, &arrays)))
}

/// What `name` is inside an array: the `value` of a quantity, or a field of its records.
pub fn part_of(array: &Arc<Description>, name: &str) -> Result<Option<Arc<Description>>> {
    match array.format {
        FORMAT if name == "value" && array.attributes.contains_key("unit") => {
            Ok(Some(array.clone()))
        }
        FORMAT => Ok(table::field(array, name)?.map(Arc::new)),
        _ => Ok(None),
    }
}

/// Tells items apart. Aliases share an address, so their array is described once.
fn address(item: &Item) -> usize {
    std::ptr::from_ref(item).addr()
}

fn find_arrays<'a>(parent: &'a Item, found: &mut HashMap<usize, &'a Item>) {
    for (_, item) in parent.children().filter(|(_, item)| item.has_arrays) {
        if item.is_array() {
            found.insert(address(item), item);
        } else {
            find_arrays(item, found);
        }
    }
}

fn group(parent: &Item, arrays: &HashMap<usize, DescribedItem>) -> Description {
    let (mut attributes, mut children) =
        (Attributes::from_iter(parent.tag_member()), BTreeMap::new());
    for (name, item) in parent.children() {
        if item.has_arrays {
            let array = arrays.get(&address(item)).cloned();
            children
                .insert(path_part(&name), array.unwrap_or_else(|| Ok(group(item, arrays).into())));
        } else {
            attributes.insert(name, item.to_json());
        }
    }
    for (name, column) in table::columns(parent, arrays) {
        children.entry(path_part(name)).or_insert(column);
    }
    Description { format: FORMAT, attributes, content: Content::Tree(Arc::new(children)) }
}

/// A key of the tree, spelled so that it can be one part of a path.
fn path_part(key: &str) -> String {
    match key {
        "" => "%00".into(),
        "." | ".." => key.replace('.', "%2E"),
        _ => key.replace('/', "%2F"),
    }
}

/// The members of a mapping as JSON, without those named in `except`.
fn members(item: &Item, except: &[&str]) -> Attributes {
    let YamlNode::Map(entries) = &item.node else { return Attributes::new() };
    let wanted = entries.iter().filter(|(name, _)| !except.contains(&name.as_str()));
    wanted.map(|(name, member)| (name.clone(), member.to_json())).collect()
}
