//! One snapshot as a store of Zarr keys. Manifests are read when a chunk first needs them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use icechunk_format::format_constants::FileTypeBin;
use icechunk_format::manifest::{Checksum, ChunkPayload, Manifest, ManifestRef, VirtualChunkRef};
use icechunk_format::snapshot::{NodeData, NodeSnapshot, Snapshot};
use icechunk_format::{ChunkIndices, IcechunkFormatErrorKind, ManifestId, NodeId, SnapshotId};

use super::file::{Files, explain};
use super::stamp;
use crate::error::{Result, error, excerpt};
use crate::grid::Coords;
use crate::store::{Blob, Entry, Extent, Keys, Object, Origin, Store, Want, entries_among, join};

pub struct SnapshotStore {
    files: Files,
    /// By path, without the leading `/`.
    nodes: BTreeMap<String, NodeSnapshot>,
    containers: HashMap<String, String>,
    origin: Origin,
}

impl SnapshotStore {
    pub async fn open(
        files: Files,
        id: &SnapshotId,
        containers: HashMap<String, String>,
    ) -> Result<Self> {
        let keyed = |node: NodeSnapshot| (node.path.to_string().trim_matches('/').into(), node);
        let parse = |version, body| {
            Snapshot::from_buffer(version, body)?.iter().map(|node| node.map(keyed)).collect()
        };
        let nodes = files.read(&format!("snapshots/{id}"), FileTypeBin::Snapshot, parse).await?;
        // Only the manifests tell where virtual chunks lie, so they may lie wherever is allowed.
        let remote = files.probe.links.reach_remote();
        let origin = Origin { remote, ..files.probe.store.origin() };
        Ok(Self { files, nodes, containers, origin })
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
        // Manifests never change, so a new commit reads only those that it added.
        let name = id.0.iter().fold(0, |name, &byte| name << 8 | u128::from(byte));
        self.files.probe.indexes.get(name, load).await
    }

    async fn payload(
        &self,
        node: &NodeId,
        manifests: &[ManifestRef],
        cell: &[u64],
    ) -> Result<Option<ChunkPayload>> {
        let cell: Option<Vec<u32>> = cell.iter().map(|&number| number.try_into().ok()).collect();
        let holder = |cell: &Vec<u32>| manifests.iter().find(|it| it.extents.contains(cell));
        let Some((holder, cell)) = cell.as_ref().and_then(holder).zip(cell) else {
            return Ok(None);
        };
        match self.manifest(&holder.object_id).await?.get_chunk_payload(node, &ChunkIndices(cell)) {
            Ok(payload) => Ok(Some(payload)),
            Err(cause) => match cause.kind {
                IcechunkFormatErrorKind::ChunkCoordinatesNotFound { .. } => Ok(None),
                _ => Err(explain(cause)),
            },
        }
    }

    fn extent(
        &self,
        name: &str,
        payload: ChunkPayload,
        targets: &mut VirtualFiles,
    ) -> Result<Extent> {
        Ok(match payload {
            ChunkPayload::Inline(bytes) => Extent::inline(name, bytes),
            ChunkPayload::Ref(chunk) => {
                let key = self.name(&format!("chunks/{}", chunk.id));
                let file = Object::referred_to((self.files.probe.store.clone(), key));
                Extent::part(file.into(), chunk.offset, chunk.length)
            }
            ChunkPayload::Virtual(chunk) => {
                Extent::part(self.target(&chunk, targets)?, chunk.offset, chunk.length)
            }
            _ => return Err(error!(Unsupported, "this kind of chunk is not supported")),
        })
    }

    /// The file that a virtual chunk lies in.
    fn target(&self, chunk: &VirtualChunkRef, targets: &mut VirtualFiles) -> Result<Arc<Object>> {
        let url = match chunk.location.parse_vcc() {
            None => chunk.location.url().to_owned(),
            Some((container, path)) => {
                let unknown = || error!(Damaged, "no container is named '{}'", excerpt(container));
                self.containers.get(container).ok_or_else(unknown)?.clone() + path
            }
        };
        if let Some((_, object)) = targets.get(&url).filter(|known| known.0 == chunk.checksum) {
            return Ok(object.clone());
        }
        let mut object = Object::referred_to(self.files.probe.links.follow("", &url)?);
        if let Some(recorded) = chunk.checksum.clone() {
            let url = url.clone();
            object = object.checked(move |blob| stamp::verify(&recorded, &url, blob));
        }
        let object = Arc::new(object);
        targets.insert(url, (chunk.checksum.clone(), object.clone()));
        Ok(object)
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

/// The files that one batch of virtual chunks lies in, by URL, with their recorded versions.
type VirtualFiles = HashMap<String, (Option<Checksum>, Arc<Object>)>;

#[async_trait::async_trait]
impl Store for SnapshotStore {
    async fn open(&self, key: &str, _: Want) -> Result<Option<Blob>> {
        let (path, "zarr.json") = key.rsplit_once('/').unwrap_or(("", key)) else {
            return Ok(None);
        };
        let document =
            |node: &NodeSnapshot| Blob::in_memory(&self.name(key), node.user_data.clone(), 0);
        Ok(self.nodes.get(path).map(document))
    }

    /// Chunks are recorded by their numbers, whichever way the array's metadata spells their keys.
    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        let first = keys.of(&[0]);
        let Some((node, manifests, _)) = self.array_of(&first) else {
            return Ok(None);
        };
        let (mut extents, mut targets) = (Vec::with_capacity(cells.len()), VirtualFiles::new());
        for cell in cells {
            let name = self.name(&keys.of(cell));
            let extent = self.payload(node, manifests, cell).await.and_then(|payload| {
                payload.map_or(Ok(Extent::Absent), |it| self.extent(&name, it, &mut targets))
            });
            extents.push(extent.map_err(|error| error.at(&name))?);
        }
        Ok(Some(extents))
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
