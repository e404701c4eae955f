//! The surveys of a bucket's members in the cache on disk, so that a restart opens only new files.
//!
//! A survey is used only while the listing gives its member the same ETag, size and date. All of a
//! collection's are one entry, in which what they share stands once.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::labels::MemberLabels;
use super::survey::{Contents, Facts, Survey};
use crate::disk::{Disk, EntryContent};

/// The number of a member's root, its key, and what the listing says of its version.
pub type Listed = (usize, Arc<str>, u64);

#[derive(Default, Serialize, Deserialize)]
struct SavedIndex {
    contents: Vec<Arc<Contents>>,
    labels: Vec<Arc<MemberLabels>>,
    surveys: Vec<(Listed, SavedSurvey)>,
}

/// A [`Survey`], with a position in a list of the index for each shared part.
#[derive(Serialize, Deserialize)]
struct SavedSurvey {
    version: Option<u64>,
    contents: usize,
    facts: Vec<(u64, u64, Option<usize>)>,
}

/// Queues `surveys` to be written as the entry `name`.
pub fn save<'a>(disk: &Disk, name: u128, surveys: impl Iterator<Item = (Listed, &'a Survey)>) {
    fn position<T>(
        value: &Arc<T>,
        list: &mut Vec<Arc<T>>,
        all: &mut HashMap<usize, usize>,
    ) -> usize {
        *all.entry(Arc::as_ptr(value).addr()).or_insert_with(|| {
            list.push(value.clone());
            list.len() - 1
        })
    }
    let (mut index, mut positions) = (SavedIndex::default(), HashMap::new());
    for (listed, Survey { version, contents, facts }) in surveys {
        let contents = position(contents, &mut index.contents, &mut positions);
        let facts = facts.iter().map(|Facts { encoding, digest, labels }| {
            let labels = labels.as_ref().map(|it| position(it, &mut index.labels, &mut positions));
            (*encoding, *digest, labels)
        });
        let survey = SavedSurvey { version: *version, contents, facts: facts.collect() };
        index.surveys.push((listed, survey));
    }
    if !index.surveys.is_empty()
        && let Ok(bytes) = serde_json::to_vec(&index)
        && let Some(room) = disk.reserve(bytes.len() as u64)
    {
        disk.keep(name, EntryContent { seal: name, notes: Vec::new(), bytes: bytes.into() }, room);
    }
}

/// The surveys in the entry `name`, if there is a sound one.
pub async fn load(disk: &Disk, name: u128) -> Option<HashMap<Listed, Survey>> {
    let entry = disk.find(name).await.filter(|entry| entry.seal == name)?;
    let bytes = entry.read(std::slice::from_ref(&(0..entry.len as usize))).await?;
    let SavedIndex { contents, labels, surveys } = serde_json::from_slice(&bytes).ok()?;
    let facts = |(encoding, digest, position): (u64, u64, Option<usize>)| Facts {
        encoding,
        digest,
        labels: position.and_then(|n| labels.get(n).cloned()),
    };
    let restored = |(listed, saved): (Listed, SavedSurvey)| {
        let contents = contents.get(saved.contents)?.clone();
        let facts = saved.facts.into_iter().map(facts).collect();
        Some((listed, Survey { version: saved.version, contents, facts }))
    };
    surveys.into_iter().map(restored).collect()
}
