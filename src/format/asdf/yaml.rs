//! The YAML tree. An alias shares its anchor's item, and is charged as if it were a copy.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use super::scalar;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::json;
use crate::memory::MIB;

const MAX_DEPTH: usize = 128;
/// The most that all aliases may expand to.
const MAX_ALIASED: u64 = 64 * MIB;
/// What an item weighs besides its text.
const ITEM_BYTES: u64 = 128;

/// The tags that change how an item is read. Any other is looked through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum YamlTag {
    Other,
    Ndarray,
    Zarr,
    Quantity,
    /// A mapping that is written as a list of its entries.
    Ordered,
}

pub enum YamlNode {
    /// Null, a boolean, an integer or text.
    Plain(Value),
    Float(f64),
    Complex(f64, f64),
    List(Vec<Arc<Item>>),
    /// No key is repeated.
    Map(YamlEntries),
}

type YamlEntries = Vec<(String, Arc<Item>)>;

pub struct Item {
    pub tag: YamlTag,
    /// The full name of a mapping's tag, unless that is one of YAML's own.
    pub spelled_tag: Option<Box<str>>,
    pub node: YamlNode,
    /// Whether it is an array, or has one somewhere inside.
    pub has_arrays: bool,
    /// The bytes and the levels that it has with its aliases expanded.
    weight: u64,
    depth: usize,
}

impl Item {
    fn new(tag: YamlTag, spelled_tag: Option<Box<str>>, node: YamlNode) -> Result<Arc<Self>> {
        let mut weight = ITEM_BYTES + spelled_tag.as_ref().map_or(0, |tag| tag.len() as u64);
        let mut depth = 0;
        let mut has_arrays = matches!(tag, YamlTag::Ndarray | YamlTag::Zarr);
        let mut count = |key: &str, inner: &Self| {
            weight += key.len() as u64 + inner.weight;
            depth = depth.max(inner.depth + 1);
            has_arrays |= inner.has_arrays;
        };
        match &node {
            YamlNode::List(items) => items.iter().for_each(|inner| count("", inner)),
            YamlNode::Map(entries) => entries.iter().for_each(|(key, inner)| count(key, inner)),
            YamlNode::Plain(Value::String(text)) => weight += text.len() as u64,
            _ => {}
        }
        check_depth(depth)?;
        Ok(Arc::new(Self { tag, spelled_tag, node, has_arrays, weight, depth }))
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        let YamlNode::Map(entries) = &self.node else { return None };
        entries.iter().find(|entry| entry.0 == name).map(|entry| &*entry.1)
    }

    /// The array inside a quantity, which is a `value` and its `unit`.
    pub fn quantity(&self) -> Option<&Self> {
        let wraps = self.tag == YamlTag::Quantity && self.get("unit").is_some();
        self.get("value").filter(|value| wraps && value.tag == YamlTag::Ndarray)
    }

    pub fn is_array(&self) -> bool {
        matches!(self.tag, YamlTag::Ndarray | YamlTag::Zarr) || self.quantity().is_some()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.node, YamlNode::Plain(Value::Null))
    }

    pub fn as_list(&self) -> Option<&[Arc<Self>]> {
        if let YamlNode::List(items) = &self.node { Some(items) } else { None }
    }

    /// The entries of a mapping, or the items of a list named by position.
    pub fn children(&self) -> impl Iterator<Item = (String, &Self)> {
        let entries = if let YamlNode::Map(entries) = &self.node { &entries[..] } else { &[] };
        let items = self.as_list().unwrap_or_default().iter().enumerate();
        let named = entries.iter().map(|(name, item)| (name.clone(), &**item));
        named.chain(items.map(|(position, item)| (position.to_string(), &**item)))
    }

    /// The attribute that keeps a mapping's tag.
    pub fn tag_member(&self) -> Option<(String, Value)> {
        self.spelled_tag.as_deref().map(|tag| ("$tag".into(), tag.into()))
    }

    pub fn to_json(&self) -> Value {
        match &self.node {
            YamlNode::Plain(value) => value.clone(),
            YamlNode::Float(number) => json::float(*number),
            YamlNode::Complex(re, im) => [json::float(*re), json::float(*im)].into(),
            YamlNode::List(items) => items.iter().map(|item| item.to_json()).collect(),
            YamlNode::Map(_) => {
                let members = self.children().map(|(name, item)| (name, item.to_json()));
                self.tag_member().into_iter().chain(members).collect()
            }
        }
    }
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, TooLarge, "its tree is nested deeper than the limit, {MAX_DEPTH}");
    Ok(())
}

fn spelled(tag: Option<&saphyr_parser::Tag>) -> Option<String> {
    tag.map(|tag| [&*tag.handle, &tag.suffix].concat())
}

/// A tag's full name, without its version.
fn tag_name(tag: Option<&saphyr_parser::Tag>) -> String {
    let full = spelled(tag).unwrap_or_default();
    full.rsplit_once('-').map_or(&*full, |(name, _)| name).into()
}

fn known_tag(name: &str) -> YamlTag {
    match name {
        "tag:stsci.edu:asdf/core/ndarray" | "!core/ndarray" => YamlTag::Ndarray,
        "tag:yaml.org,2002:omap" => YamlTag::Ordered,
        _ if name.ends_with("/tags/zarr") => YamlTag::Zarr,
        _ if name.ends_with("/quantity") => YamlTag::Quantity,
        _ => YamlTag::Other,
    }
}

/// A list or a mapping that has not ended yet. A mapping's keys and values alternate.
struct Open {
    anchor: usize,
    tag: YamlTag,
    spelled_tag: Option<Box<str>>,
    items: Vec<Arc<Item>>,
    /// The positions in `items` of each `<<`.
    merges: Vec<usize>,
}

impl Open {
    fn into_list(self) -> Result<YamlNode> {
        Ok(match self.tag {
            YamlTag::Ordered => YamlNode::Map(first_of_each(entries_of(&self.items)?)),
            _ => YamlNode::List(self.items),
        })
    }

    /// A mapping's own keys override merged ones, and an earlier merge overrides a later.
    fn into_map(self) -> Result<YamlNode> {
        let (mut own, mut merged) = (Vec::new(), Vec::new());
        for (n, [key, value]) in self.items.as_chunks().0.iter().enumerate() {
            if self.merges.binary_search(&(2 * n)).is_err() {
                let simple = key.depth == 0 || key.depth == 1 && key.as_list().is_some();
                ensure!(
                    simple,
                    Unsupported,
                    "keys that are mappings or nested lists are not supported"
                );
                let name = match key.to_json() {
                    Value::String(name) => name,
                    other => other.to_string(),
                };
                own.push((name, value.clone()));
                continue;
            }
            merged.extend(entries_of(value.as_list().unwrap_or(std::slice::from_ref(value)))?);
        }
        own.reverse();
        let mut own = first_of_each(own);
        own.reverse();
        Ok(YamlNode::Map(first_of_each([own, merged].concat())))
    }
}

fn entries_of(mappings: &[Arc<Item>]) -> Result<YamlEntries> {
    let mut all = Vec::new();
    for mapping in mappings {
        let YamlNode::Map(entries) = &mapping.node else {
            bail!(Damaged, "its tree merges something that is not a mapping");
        };
        all.extend_from_slice(entries);
    }
    Ok(all)
}

fn first_of_each(mut entries: YamlEntries) -> YamlEntries {
    let mut seen = HashSet::new();
    entries.retain(|(name, _)| seen.insert(name.clone()));
    entries
}

/// The first document of `text`, or null if there is none. Its items may weigh up to `limit`.
pub fn parse(text: &str, limit: u64) -> Result<Arc<Item>> {
    let null = || Item::new(YamlTag::Other, None, YamlNode::Plain(Value::Null));
    let (mut open, mut anchors) = (Vec::<Open>::new(), HashMap::<usize, Arc<Item>>::new());
    let (mut aliased, mut room) = (0, limit / ITEM_BYTES);
    for event in Parser::new_from_str(text) {
        let (event, _) = event.map_err(|cause| match cause.info() {
            deep if deep.contains("limit") => {
                error!(TooLarge, "its tree is nested deeper than the limit, {MAX_DEPTH}")
            }
            _ => error!(Damaged, "its tree is not valid YAML: {}", excerpt(&cause)),
        })?;
        let (anchor, item) = match event {
            Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                let is_own = |tag: &String| tag != "!" && !tag.starts_with("tag:yaml.org,");
                let spelled_tag = spelled(tag.as_deref()).filter(is_own).map(Box::<str>::from);
                // A short handle can stand for a long prefix.
                let len = spelled_tag.as_ref().map_or(0, |tag| tag.len() as u64);
                room = room.saturating_sub(len / ITEM_BYTES);
                let tag = known_tag(&tag_name(tag.as_deref()));
                open.push(Open { anchor, tag, spelled_tag, items: Vec::new(), merges: Vec::new() });
                check_depth(open.len())?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(mut ended) = open.pop() else { continue };
                let (anchor, tag, is_list) = (ended.anchor, ended.tag, event == Event::SequenceEnd);
                let spelled_tag = ended.spelled_tag.take().filter(|_| !is_list);
                let node = if is_list { ended.into_list()? } else { ended.into_map()? };
                (anchor, Item::new(tag, spelled_tag, node)?)
            }
            Event::Scalar(text, style, anchor, tag) => {
                let plain = style == ScalarStyle::Plain;
                if let Some(parent) = open.last_mut().filter(|_| plain && text == "<<") {
                    parent.merges.push(parent.items.len());
                }
                let node = scalar::resolve(&text, plain, &tag_name(tag.as_deref()));
                (anchor, Item::new(YamlTag::Other, None, node)?)
            }
            // An item that refers to one around it would never end, so the reference is null.
            Event::Alias(anchor) => {
                let item = anchors.get(&anchor).cloned().map_or_else(null, Ok)?;
                aliased += item.weight;
                ensure!(
                    aliased <= MAX_ALIASED,
                    TooLarge,
                    "the aliases in its tree expand past the limit, 64 MiB"
                );
                (0, item)
            }
            _ => continue,
        };
        room = room.checked_sub(1).ok_or_else(|| {
            let most = limit / ITEM_BYTES;
            error!(
                TooLarge,
                "its tree has over {most} items, which is the limit that max_metadata sets"
            )
        })?;
        if anchor != 0 {
            anchors.insert(anchor, item.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.items.push(item),
            None => return Ok(item),
        }
    }
    null()
}
