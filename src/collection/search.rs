//! Finds what a pattern matches, listing only the folders that can lead to a match.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};

use super::fields::{self, Capture, FieldLabel};
use super::holding::Holding;
use super::pattern::Pattern;
use crate::catalog::Source;
use crate::error::{Result, bail, ensure};
use crate::store::{Entry, Location, Want, join};

/// The most members that a collection may have, and the most folders searched for them.
pub const MOST_MEMBERS: usize = 1 << 21;
const MAX_DEPTH: usize = 64;
/// How many folders are listed at once.
const WIDTH: usize = 64;

/// One pattern, and the source at its fixed prefix.
pub struct Root {
    pub pattern: Pattern,
    pub source: Arc<Source>,
    /// The source's own.
    pub store: Arc<Holding>,
    /// What tells this root from the collection's others, in the names of members.
    pub name: String,
}

pub struct FoundMember {
    pub key: String,
    /// Changes with the file, if the listing tells versions.
    pub mark: Option<u64>,
    pub labels: Box<[FieldLabel]>,
}

/// A key that has matched the segments before `next`.
struct PartialMatch {
    key: String,
    next: usize,
    captures: Vec<(usize, Capture)>,
    mark: Option<u64>,
}

impl Root {
    /// What the member at `key` is called.
    pub fn name_of(&self, key: &str) -> String {
        join(&self.name, key)
    }

    pub async fn search(&self) -> Result<Vec<FoundMember>> {
        let mut pending =
            vec![PartialMatch { key: String::new(), next: 0, captures: Vec::new(), mark: None }];
        let (mut found, mut visited) = (Vec::new(), 0);
        while !pending.is_empty() {
            visited += pending.len();
            let steps = std::mem::take(&mut pending).into_iter().map(|partial| self.step(partial));
            let mut steps = futures::stream::iter(steps).buffer_unordered(WIDTH).boxed();
            while let Some(longer) = steps.try_next().await? {
                for partial in longer {
                    if partial.next < self.pattern.segments.len() {
                        pending.push(partial);
                        continue;
                    }
                    let PartialMatch { key, mark, captures, .. } = partial;
                    let labels = fields::labels(&self.pattern.fields, &captures);
                    let labels = labels.map_err(|error| error.at(&key))?;
                    found.extend(labels.map(|labels| FoundMember { key, mark, labels }));
                }
                ensure!(
                    found.len().max(visited + pending.len()) <= MOST_MEMBERS,
                    TooLarge,
                    "'{}' matches more than {MOST_MEMBERS} members or folders, which is the limit",
                    self.pattern.text
                );
            }
        }
        Ok(found)
    }

    /// The entries of one folder that carry the match further.
    async fn step(
        &self,
        PartialMatch { key, next, captures, .. }: PartialMatch,
    ) -> Result<Vec<PartialMatch>> {
        let (segments, store) = (&self.pattern.segments, &self.source.store);
        let depth = key.matches('/').count();
        ensure!(depth < MAX_DEPTH, TooLarge, "{key}: it lies more than {MAX_DEPTH} folders deep");
        let is_deep = segments[next].is_deep();
        let at = next + usize::from(is_deep);
        let (segment, is_last) = (&segments[at], at + 1 == segments.len());
        // A name before a wildcard needs no listing, and one that is listed by itself must exist.
        if let Some(name) = segment.literal().filter(|_| !is_deep) {
            let key = join(&key, &name);
            let is_there = !is_last || segments.len() == 1 || self.exists(&key).await?;
            return Ok(Vec::from_iter(is_there.then(|| PartialMatch {
                key,
                next: at + 1,
                captures,
                mark: None,
            })));
        }
        let stem = if is_deep { String::new() } else { segment.stem() };
        let Some(entries) = store.list_marked(&key, &stem).await? else {
            bail!(
                StoreFailed,
                "the store cannot list what '{}' matches; give `location` as a list of the members",
                self.pattern.text
            );
        };
        let mut longer = Vec::new();
        for (Entry { name, is_folder }, mark) in entries {
            let fits =
                if is_last { !(is_folder && self.pattern.takes_every_file()) } else { is_folder };
            let matched = fits.then(|| segment.matches(&name)).flatten();
            let is_member = is_last && matched.is_some();
            let key = join(&key, &name);
            if is_deep
                && is_folder
                && !is_member
                && !name.starts_with('.')
                && !self.source.is_loop(&key)
            {
                longer.push(PartialMatch {
                    key: key.clone(),
                    next,
                    captures: captures.clone(),
                    mark: None,
                });
            }
            if let Some(mut more) = matched {
                more.extend_from_slice(&captures);
                longer.push(PartialMatch { key, next: at + 1, captures: more, mark });
            }
        }
        Ok(longer)
    }

    async fn exists(&self, key: &str) -> Result<bool> {
        let store = &self.source.store;
        Ok(store.open(key, Want::Nothing).await?.is_some()
            || store.list(key).await?.is_some_and(|entries| !entries.is_empty()))
    }
}

/// For each root, the end of its path by which it differs from the others. No host is named.
pub fn names_of<'a>(roots: impl Iterator<Item = &'a Location>) -> Vec<String> {
    let parts = |root: &Location| {
        let path = match root {
            Location::Path(path) => path.to_string_lossy().into_owned(),
            Location::Url(url) => url.path().into(),
        };
        path.split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    let paths: Vec<_> = roots.map(parts).collect();
    let shared =
        |path: &Vec<String>| path.iter().zip(&paths[0]).take_while(|(a, b)| a == b).count();
    let common = paths.iter().map(shared).min().unwrap_or(0);
    paths.iter().map(|path| path[common..].join("/")).collect()
}
