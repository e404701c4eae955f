//! One snapshot as a store of Zarr keys. Manifests are read when a chunk first needs them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use icechunk_format::format_constants::FileTypeBin;
use icechunk_format::manifest::{ChunkPayload, Manifest, ManifestRef, VirtualChunkRef};
use icechunk_format::snapshot::{NodeData, NodeSnapshot, Snapshot};
use icechunk_format::{ChunkIndices, IcechunkFormatErrorKind, ManifestId, NodeId, SnapshotId};

use super::file::{Files, explain};
use super::stamp;
use crate::error::{Result, error, excerpt};
use crate::format::Indexes;
use crate::store::{Blob, Entry, Origin, Reference, Store, Want, entries_among, join};

pub struct SnapshotStore {
    files: Files,
    /// By path, without the leading `/`.
    nodes: BTreeMap<String, NodeSnapshot>,
    containers: HashMap<String, String>,
    /// The source's own. Manifests never change, so a new commit reads only those that it added.
    manifests: Indexes,
    origin: Origin,
}

impl SnapshotStore {
    pub async fn open(
        files: Files,
        id: &SnapshotId,
        containers: HashMap<String, String>,
        manifests: Indexes,
    ) -> Result<Self> {
        let keyed = |node: NodeSnapshot| (node.path.to_string().trim_matches('/').into(), node);
        let parse = |version, body| {
            Snapshot::from_buffer(version, body)?.iter().map(|node| node.map(keyed)).collect()
        };
        let nodes = files.read(&format!("snapshots/{id}"), FileTypeBin::Snapshot, parse).await?;
        // Only the manifests tell where virtual chunks lie, so they may lie wherever is allowed.
        let remote = files.probe.links.reach_remote();
        let origin = Origin { remote, ..files.probe.store.origin() };
        Ok(Self { files, nodes, containers, manifests, origin })
    }

    /// The array that `key` lies in, with its manifests and the rest of the key.
    fn array_of<'a>(&self, key: &'a str) -> Option<(&NodeId, &[ManifestRef], &'a str)> {
        let cuts = key.match_indices('/').map(|(at, _)| (&key[..at], &key[at + 1..]));
        [("", key)].into_iter().chain(cuts).find_map(|(path, rest)| match self.nodes.get(path)? {
            NodeSnapshot { id, node_data: NodeData::Array { manifests, .. }, .. } => {
                Some((id, &manifests[..], rest))
            }
            _ => None,
        })
    }

    async fn manifest(&self, id: &ManifestId) -> Result<Arc<Manifest>> {
        let load = async {
            let (name, parse) = (format!("manifests/{id}"), |_, body| Manifest::from_buffer(body));
            let manifest = self.files.read(&name, FileTypeBin::Manifest, parse).await?;
            let bytes = manifest.bytes().len() as u64;
            Ok((manifest, bytes))
        };
        self.manifests
            .get(id.0.iter().fold(0, |name, &byte| name << 8 | u128::from(byte)), load)
            .await
    }

    async fn payload(&self, key: &str) -> Result<Option<ChunkPayload>> {
        let Some((node, manifests, rest)) = self.array_of(key) else { return Ok(None) };
        let Some(mut cell) = cell(rest) else { return Ok(None) };
        // An array of no axes spells its chunk `c`, or `0`.
        if manifests.first().is_some_and(|first| first.extents.is_empty()) && cell == [0] {
            cell.clear();
        }
        let Some(holder) = manifests.iter().find(|manifest| manifest.extents.contains(&cell))
        else {
            return Ok(None);
        };
        match self.manifest(&holder.object_id).await?.get_chunk_payload(node, &ChunkIndices(cell)) {
            Ok(payload) => Ok(Some(payload)),
            Err(cause) => match cause.kind {
                IcechunkFormatErrorKind::ChunkCoordinatesNotFound { .. } => Ok(None),
                _ => Err(explain(cause).at(self.name(key))),
            },
        }
    }

    async fn open_virtual(&self, name: &str, chunk: VirtualChunkRef, want: Want) -> Result<Blob> {
        let url = match chunk.location.parse_vcc() {
            None => chunk.location.url().to_owned(),
            Some((container, path)) => {
                let unknown = || error!(Damaged, "no container is named '{}'", excerpt(container));
                self.containers.get(container).ok_or_else(unknown)?.clone() + path
            }
        };
        let target = self.files.probe.links.follow("", &url)?;
        let blob = Reference::part(target, chunk.offset, chunk.length).open(name, want).await?;
        if let Some(recorded) = &chunk.checksum {
            stamp::verify(recorded, &url, &blob)?;
        }
        Ok(blob)
    }

    /// Every stored chunk of an array, as one flat folder of names like `0.1`.
    async fn chunks(&self, node: &NodeId, manifests: &[ManifestRef]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for holder in manifests {
            let manifest = self.manifest(&holder.object_id).await?;
            let named =
                |cause| explain(cause).at(self.name(&format!("manifests/{}", holder.object_id)));
            for chunk in manifest.iter(node.clone()).map_err(named)? {
                let numbers: Vec<_> =
                    chunk.map_err(named)?.0.0.iter().map(u32::to_string).collect();
                entries.push(Entry { name: numbers.join("."), is_folder: false });
            }
        }
        Ok(entries)
    }
}

/// Chunks are recorded by their numbers, whichever way the array's metadata spells their keys.
fn cell(key: &str) -> Option<Vec<u32>> {
    let parts = key.split(['/', '.']).skip(usize::from(key.split(['/', '.']).next() == Some("c")));
    parts.map(|part| part.parse().ok()).collect()
}

#[async_trait::async_trait]
impl Store for SnapshotStore {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let name = self.name(key);
        if let (path, "zarr.json") = key.rsplit_once('/').unwrap_or(("", key)) {
            let document = |node: &NodeSnapshot| Blob::in_memory(&name, node.user_data.clone(), 0);
            return Ok(self.nodes.get(path).map(document));
        }
        let Some(payload) = self.payload(key).await? else { return Ok(None) };
        let blob = match payload {
            ChunkPayload::Inline(bytes) => Ok(Blob::in_memory(&name, bytes, 0)),
            ChunkPayload::Ref(chunk) => {
                let file =
                    (self.files.probe.store.clone(), self.name(&format!("chunks/{}", chunk.id)));
                Reference::part(file, chunk.offset, chunk.length).open(&name, want).await
            }
            ChunkPayload::Virtual(chunk) => self.open_virtual(&name, chunk, want).await,
            _ => Err(error!(Unsupported, "this kind of chunk is not supported")),
        };
        blob.map(Some).map_err(|error| error.at(&name))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        match self.array_of(&join(folder, "0")) {
            Some((node, manifests, "0" | "c/0")) => self.chunks(node, manifests).await.map(Some),
            Some(_) => Ok(None),
            None => {
                let below = self.nodes.range(folder.to_owned()..).map(|(path, _)| path);
                let documents: Vec<_> = below
                    .take_while(|path| path.starts_with(folder))
                    .map(|path| join(path, "zarr.json"))
                    .collect();
                Ok(Some(entries_among(documents.iter().map(String::as_str), folder)))
            }
        }
    }

    fn origin(&self) -> Origin {
        self.origin
    }

    fn name(&self, key: &str) -> String {
        join(&self.files.root, key)
    }
}
