//! Finds all damage below a path, by reading each stored object whole, on its own.

mod stored;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::array::{Piece, Sink, SparsePiece};
use crate::catalog::{Array, Catalog, Snapshot};
use crate::error::{Error, Result, ensure};
use crate::format::{Chunked, Content, Mask};
use crate::grid::{Axis, Place, Places, Selection, Take, Takes, volume};
use crate::read::{Dense, Engine, SharedValues};

/// Up to this many cells, asking for each is as quick as listing those that are stored.
const FEW_CELLS: u64 = 256;

/// Hears how a check goes, from any thread.
pub trait Observer: Send + Sync {
    /// The array at `path` comes next, in this many steps.
    fn begin(&self, path: &str, steps: u64);

    fn step(&self);

    /// Something cannot be read. Each reason is told once, and begins with its key.
    fn found(&self, problem: &Error);
}

pub struct CheckSummary {
    pub arrays: u64,
    pub problems: usize,
}

#[derive(Clone)]
struct Check {
    engine: Engine,
    catalog: Catalog,
    observer: Arc<dyn Observer>,
    told: Arc<Mutex<HashSet<String>>>,
}

pub async fn check(
    engine: &Engine,
    catalog: &Catalog,
    root: &str,
    observer: Arc<dyn Observer>,
) -> Result<CheckSummary> {
    let check =
        Check { engine: engine.clone(), catalog: catalog.clone(), observer, told: Arc::default() };
    let can_list = !matches!(catalog.source(root)?.store.list("").await, Ok(None));
    let (mut walk, mut arrays) = (catalog.walk(root).thorough(), 0);
    while let Some((path, node)) = walk.next().await {
        let outcome = async {
            let node = node?;
            // Each set of references is asked once, at its top. That may be its only array.
            let is_top = matches!(node.description.format, "kerchunk" | "preffs");
            if is_top || path == root || path.ends_with(".json") {
                check.targets(&path, &node.description.content).await?;
            }
            let Some(array) = &node.array else { return Ok(()) };
            arrays += 1;
            check.array(&path, array, &node.description.content, can_list).await
        };
        check.note(&path, outcome.await);
    }
    let problems = check.told.lock().len();
    Ok(CheckSummary { arrays, problems })
}

impl Check {
    fn note(&self, path: &str, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        let names_key = error.to_string().contains(": ");
        let problem = if names_key { error } else { error.at(path) };
        if self.told.lock().insert(problem.to_string()) {
            self.observer.found(&problem);
        }
    }

    /// Reports the files that the node's references point into, if those may have changed.
    async fn targets(&self, path: &str, content: &Content) -> Result<()> {
        let store = match content {
            Content::Folder { store, .. } => Some(store),
            Content::Array { chunked, .. } => chunked.locator.keyed().map(|keyed| &keyed.store),
            _ => None,
        };
        if let Some(store) = store {
            store
                .suspect_targets()
                .await?
                .into_iter()
                .for_each(|error| self.note(path, Err(error)));
        }
        Ok(())
    }

    async fn array(
        &self,
        path: &str,
        array: &Array,
        content: &Content,
        can_list: bool,
    ) -> Result<()> {
        let Content::Array { chunked, mask } = content else {
            let values = &array.values;
            return self.cells(path, values, values.tiles(), None).await;
        };
        if let Some(Mask::Array(mask)) = mask {
            let values: SharedValues = Arc::new(Dense::new(mask.clone()));
            self.note(path, self.dense(path, &values, mask, can_list).await);
        }
        self.dense(path, &array.values, chunked, can_list).await
    }

    async fn dense(
        &self,
        path: &str,
        values: &SharedValues,
        chunked: &Chunked,
        can_list: bool,
    ) -> Result<()> {
        let mut stored = None;
        if cell_count(&chunked.grid) > FEW_CELLS {
            match stored::cells(chunked).await {
                // Where the source cannot list, consolidated metadata does, without the chunks.
                Ok(cells) => stored = cells.filter(|cells| can_list || !cells.is_empty()),
                Err(error) => self.note(path, Err(error)),
            }
        }
        self.cells(path, values, &chunked.grid, stored).await
    }

    /// Reads the cells of `grid` that begin at `origins`, or all, going on after each failure.
    async fn cells(
        &self,
        path: &str,
        values: &SharedValues,
        grid: &[Axis],
        origins: Option<Vec<Vec<u64>>>,
    ) -> Result<()> {
        let everything = Selection::all(&values.info().shape).takes();
        let all = || Places::new(grid, &everything);
        let (count, places): (u64, Box<dyn Iterator<Item = Place> + Send>) = match &origins {
            Some(origins) => {
                let places = origins.iter().filter_map(|origin| all().resume(origin)?.next());
                (origins.len() as u64, Box::new(places))
            }
            None => (cell_count(grid), Box::new(all())),
        };
        let limit = self.engine.options.max_chunks;
        ensure!(
            origins.is_some() || count <= limit,
            TooLarge,
            "its {count} chunks cannot be listed, and the limit, max_chunks, is {limit}"
        );
        self.observer.begin(path, count);
        let path = Arc::<str>::from(path);
        let sound = Arc::new(AtomicBool::new(true));
        let tasks = places.map(|place| {
            let (check, path, values) = (self.clone(), path.clone(), values.clone());
            let sound = sound.clone();
            async move {
                let outcome = check.cell(&values, &place).await;
                sound.fetch_and(outcome.is_ok(), Relaxed);
                check.note(&path, outcome);
                check.observer.step();
                Ok(())
            }
        });
        self.engine.run_all(self.engine.width(values.is_remote()), tasks).await?;
        if !sound.load(Relaxed) {
            return Ok(());
        }
        let verify = |snapshot: Snapshot| {
            let (values, reading) = (values.clone(), snapshot.reading().checking());
            self.engine.run(async move { values.verify(&reading).await })
        };
        self.catalog.read(verify).await
    }

    async fn cell(&self, values: &SharedValues, place: &Place) -> Result<()> {
        let spans = place.0.iter().map(|hit| Take::span(hit.start..hit.start + hit.inside, 0));
        let takes: &Takes = &spans.collect();
        let read = |snapshot: Snapshot| async move {
            values.clone().pieces(&snapshot.reading().checking(), takes, Arc::new(Discard)).await
        };
        self.catalog.read(read).await
    }
}

fn cell_count(grid: &[Axis]) -> u64 {
    volume(grid.iter().map(Axis::chunk_count))
}

struct Discard;

impl Sink for Discard {
    fn put(&self, _: &Piece) -> Result<()> {
        Ok(())
    }

    fn put_sparse(&self, _: &SparsePiece) -> Result<()> {
        Ok(())
    }
}
