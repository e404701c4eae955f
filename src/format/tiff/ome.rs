//! OME-XML, which gives images their axes and says which directory of which file holds each plane.
//!
//! A plane that it does not place was never acquired. One that it places must exist.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use roxmltree::Node;

use super::directory::Tiff;
use super::image::{Channel, DimensionRole, ImageDimension, Planes, Spacing, TiffImage, TiffLevel};
use super::page::TiffPage;
use super::stacks::{MAX_IMAGES, MAX_LEVELS};
use super::tag::Tag;
use super::xml::{self, children, number};
use crate::error::{Result, ensure, error, excerpt};
use crate::format::kit::File;
use crate::format::units;
use crate::grid::volume;
use crate::store::Watch;

/// How many companion files are opened at once.
const OPENING: usize = 32;

/// An `Image` element, whose pages have not been looked at yet.
pub struct OmeImage {
    name: Option<String>,
    /// The axes that count planes, from the slowest. `C` still counts the samples of a pixel.
    leading: Vec<ImageDimension>,
    rows: u64,
    columns: u64,
    /// Axes that hold a second one: the outer's code, and the inner.
    modulo: Vec<(char, ImageDimension)>,
    spacings: Vec<Spacing>,
    channels: Vec<Channel>,
    blocks: Vec<TiffData>,
    sources: Vec<PlaneSource>,
}

/// A `TiffData` element: consecutive planes in consecutive directories.
struct TiffData {
    /// The first plane's index along each leading axis.
    first: Vec<u64>,
    count: u64,
    source: usize,
    directory: u64,
}

#[derive(Clone)]
enum PlaneSource {
    Own(Arc<Tiff>),
    Companion(String),
}

/// The places of an image's planes.
pub struct PlacedPlanes {
    /// The file that holds the XML.
    file: File,
    sources: Vec<PlaneSource>,
    /// In the order of their first planes.
    runs: Vec<PlaneRun>,
}

struct PlaneRun {
    first: u64,
    count: u64,
    source: usize,
    directory: u64,
}

pub fn is_ome(text: &str) -> bool {
    text.starts_with('<') && text.trim_end().ends_with("OME>")
}

/// The images that have planes. `own` is the TIFF that holds the XML, unless `file` is only XML.
pub fn parse(text: &str, file: &File, own: Option<&Arc<Tiff>>) -> Result<Vec<OmeImage>> {
    let document = xml::parse(text).map_err(|error| error.at("its OME-XML"))?;
    let root = document.root_element();
    let annotations: HashMap<_, _> = children(root, "StructuredAnnotations")
        .flat_map(|all| all.children())
        .filter(|note| note.attribute("Namespace").is_some_and(|name| name.ends_with("modulo")))
        .filter_map(|note| Some((note.attribute("ID")?, modulo(note))))
        .collect();
    // A renamed file is known by its UUID. One without is known by its name, or as the only file.
    let mut names = root
        .descendants()
        .filter(|node| node.tag_name().name() == "UUID")
        .map(|uuid| uuid.attribute("FileName"));
    let is_alone =
        own.is_some() && names.next().is_none_or(|first| names.all(|name| name == first));
    let is_own = |uuid: Node| match (root.attribute("UUID"), uuid.text()) {
        (Some(own), Some(text)) => own.trim().eq_ignore_ascii_case(text.trim()),
        _ if is_alone => true,
        _ => uuid
            .attribute("FileName")
            .is_none_or(|name| file.key().rsplit('/').next() == Some(name)),
    };
    let mut images = Vec::new();
    for image in children(root, "Image") {
        let Some(node) = children(image, "Pixels").next() else { continue };
        if children(node, "TiffData").next().is_none() {
            continue;
        }
        ensure!(images.len() < MAX_IMAGES, TooLarge, "it has more than {MAX_IMAGES} images");
        let mut pixels = OmeImage::new(node)?;
        pixels.name = image.attribute("Name").map(Into::into);
        let mut notes = children(image, "AnnotationRef");
        let split = notes.find_map(|note| annotations.get(note.attribute("ID")?));
        pixels.modulo = split.cloned().unwrap_or_default();
        let mut numbers = HashMap::new();
        for data in children(node, "TiffData") {
            let name = match children(data, "UUID").next().filter(|&uuid| !is_own(uuid)) {
                Some(uuid) => uuid.attribute("FileName").or(Some("")),
                None => None,
            };
            let source = *numbers.entry(name).or_insert(pixels.sources.len());
            if source == pixels.sources.len() {
                pixels.sources.push(match (name, own) {
                    (None, Some(own)) => PlaneSource::Own(own.clone()),
                    (name, _) => PlaneSource::Companion(name.unwrap_or_default().into()),
                });
            }
            pixels.blocks.push(pixels.block(data, source));
        }
        images.push(pixels);
    }
    Ok(images)
}

/// `images` as the positions of one image whose leading axes are `order`, if they are alike.
pub fn positions(mut images: Vec<OmeImage>, order: [char; 4]) -> Vec<OmeImage> {
    let alike = |image: &OmeImage| {
        (image.rows, image.columns) == (images[0].rows, images[0].columns)
            && image.modulo.is_empty()
            && image.blocks.iter().all(|block| block.count == 1)
    };
    if images.is_empty() || !images.iter().all(alike) {
        return images;
    }
    // The last positions of a run that was stopped have fewer frames.
    let len = |code| {
        let dims = images.iter().flat_map(|image| &image.leading).filter(|dim| dim.code == code);
        dims.map(|dim| dim.len).max().unwrap_or(images.len() as u64)
    };
    let leading = order.map(|code| ImageDimension::plane(code, len(code))).into();
    let (mut blocks, mut sources) = (Vec::new(), Vec::new());
    for (position, image) in (0..).zip(&mut images) {
        for block in &image.blocks {
            let axis = |code| image.leading.iter().position(|dim| dim.code == code);
            let first = order.map(|code| axis(code).map_or(position, |n| block.first[n])).into();
            blocks.push(TiffData { first, source: sources.len() + block.source, ..*block });
        }
        sources.append(&mut image.sources);
    }
    vec![OmeImage { leading, blocks, sources, ..images.swap_remove(0) }]
}

/// The further axes that an annotation folds into `Z`, `C` and `T`.
fn modulo(note: Node) -> Vec<(char, ImageDimension)> {
    let inner = |along: Node| {
        let outer = along.tag_name().name().strip_prefix("ModuloAlong")?.chars().next()?;
        let len = match (number::<f64>(along, "Start"), number::<f64>(along, "End")) {
            (Some(start), Some(end)) => {
                (((end - start) / number(along, "Step").unwrap_or(1.0)).round() + 1.0) as u64
            }
            _ => children(along, "Label").count() as u64,
        };
        let code = match along.attribute("Type") {
            Some("angle") => 'A',
            Some("phase") => 'P',
            Some("tile") => 'R',
            Some("lifetime") => 'H',
            Some("lambda") => 'E',
            _ => 'Q',
        };
        (len > 0).then(|| (outer, ImageDimension::plane(code, len)))
    };
    note.descendants().filter_map(inner).take(3).collect()
}

impl OmeImage {
    fn new(node: Node) -> Result<Self> {
        let size = |code: char| {
            let size = number::<u32>(node, &format!("Size{code}")).filter(|&size| size > 0);
            size.map(u64::from).ok_or_else(|| error!(Damaged, "its OME-XML has no Size{code}"))
        };
        let order = node.attribute("DimensionOrder").unwrap_or_default();
        let known = order.len() == 5 && "ZCT".chars().all(|code| order.contains(code));
        let rest = order.strip_prefix("XY").filter(|_| known).ok_or_else(|| {
            error!(Damaged, "its OME-XML has the DimensionOrder '{}'", excerpt(order))
        })?;
        let spacing = |(code, name, default): (char, &str, &str)| {
            let step = number::<f64>(node, name).filter(|step| step.is_normal() && *step > 0.0)?;
            let unit = node.attribute(format!("{name}Unit").as_str()).unwrap_or(default);
            Some(Spacing { code, step, start: 0.0, unit: units::name(unit) })
        };
        let spacings = [
            ('X', "PhysicalSizeX", "µm"),
            ('Y', "PhysicalSizeY", "µm"),
            ('Z', "PhysicalSizeZ", "µm"),
            ('T', "TimeIncrement", "s"),
        ];
        let channel = |node: Node| Channel {
            name: node.attribute("Name").filter(|name| !name.is_empty()).map(Into::into),
            color: number::<i64>(node, "Color").map(|rgba| rgba as u32 >> 8),
        };
        let leading = rest.chars().rev().map(|code| Ok(ImageDimension::plane(code, size(code)?)));
        Ok(Self {
            name: None,
            leading: leading.collect::<Result<_>>()?,
            rows: size('Y')?,
            columns: size('X')?,
            modulo: Vec::new(),
            spacings: spacings.into_iter().filter_map(spacing).collect(),
            channels: children(node, "Channel").map(channel).collect(),
            blocks: Vec::new(),
            sources: Vec::new(),
        })
    }

    fn block(&self, data: Node, source: usize) -> TiffData {
        let directory = number(data, "IFD");
        let count = number(data, "PlaneCount").or(number(data, "NumPlanes"));
        let first = |dim: &ImageDimension| number(data, &format!("First{}", dim.code)).unwrap_or(0);
        TiffData {
            first: self.leading.iter().map(first).collect(),
            // Without a count, one directory is meant if one is named, and otherwise all.
            count: count.or(directory.map(|_| 1)).filter(|&count| count > 0).unwrap_or(u64::MAX),
            source,
            directory: directory.unwrap_or(0),
        }
    }

    /// Whether all its planes are in the file that holds the XML.
    pub fn is_own(&self) -> bool {
        self.sources.iter().all(|source| matches!(source, PlaneSource::Own(_)))
    }

    /// Reads the first page and its levels. `None` if that page is not what the XML describes.
    pub async fn image(&self, file: &File, watch: &Watch) -> Result<Option<TiffImage>> {
        let first = &self.blocks[0];
        let tiff = self.sources[first.source].open(file, watch).await?;
        let page = TiffPage::expect(&tiff, directory(&tiff, first.directory).await?).await;
        let page = Arc::new(page.map_err(|error| error.at(tiff.file.name()))?);
        let (mut leading, geometry) = (self.leading.clone(), page.geometry);
        if geometry.size != [1, self.rows, self.columns] {
            return Ok(None);
        }
        for channels in leading.iter_mut().filter(|dim| dim.code == 'C') {
            if channels.len.is_multiple_of(geometry.samples) {
                channels.len /= geometry.samples;
            }
        }
        let planes = volume(leading.iter().map(|dim| dim.len));
        ensure!(planes <= u32::MAX.into(), TooLarge, "its OME-XML claims {planes} planes");
        let mut runs: Vec<_> = self.blocks.iter().filter_map(|block| block.run(&leading)).collect();
        runs.sort_by_key(|run| run.first);
        let placed =
            Arc::new(PlacedPlanes { file: file.clone(), sources: self.sources.clone(), runs });

        let mut spacings = self.spacings.clone();
        for (outer, inner) in &self.modulo {
            let holds =
                |dim: &ImageDimension| dim.code == *outer && dim.len.is_multiple_of(inner.len);
            if let Some(n) = leading.iter().position(holds).filter(|_| inner.len > 1) {
                leading[n].len /= inner.len;
                leading.insert(n + 1, inner.clone());
                spacings.retain(|spacing| spacing.code != *outer);
            }
        }
        let level = |page, below| {
            TiffLevel::new(leading.clone(), page, Planes::Placed(placed.clone(), below))
        };
        let mut levels = vec![level(page.clone(), None)];
        let below = page.integers(Tag::SubIfds).await?.into_iter().take(MAX_LEVELS);
        for (n, offset) in (0..).zip(below.take_while(|&offset| offset != 0)) {
            let smaller = level(Arc::new(TiffPage::expect(&tiff, offset).await?), Some(n));
            let roles = |level: &TiffLevel| -> Vec<DimensionRole> {
                level.dims.iter().map(|dim| dim.role).collect()
            };
            if roles(&smaller) == roles(&levels[0]) && !smaller.page.mask {
                levels.push(smaller);
            }
        }
        let (name, channels) = (self.name.clone(), self.channels.clone());
        Ok(Some(TiffImage {
            name,
            levels: levels.into_iter().map(Arc::new).collect(),
            spacings,
            channels,
            ..TiffImage::default()
        }))
    }
}

impl TiffData {
    /// `None` if it starts outside the image, as it may after ImageJ has cropped a stack.
    fn run(&self, leading: &[ImageDimension]) -> Option<PlaneRun> {
        let step = |plane: u64, (dim, &index): (&ImageDimension, &u64)| {
            (index < dim.len).then(|| plane * dim.len + index)
        };
        let first = leading.iter().zip(&self.first).try_fold(0, step)?;
        Some(PlaneRun { first, count: self.count, source: self.source, directory: self.directory })
    }
}

impl PlaneSource {
    async fn open(&self, file: &File, watch: &Watch) -> Result<Arc<Tiff>> {
        let name = match self {
            Self::Own(tiff) => return Ok(tiff.clone()),
            Self::Companion(name) => name,
        };
        ensure!(
            !name.is_empty(),
            Damaged,
            "its OME-XML puts planes in a file that it does not name"
        );
        let companion = file.follow(watch, name).await?.ok_or_else(|| {
            error!(Damaged, "some of its planes are in '{}', which does not exist", excerpt(name))
        })?;
        let tiff = Tiff::new(companion.clone())
            .and_then(|tiff| tiff.ok_or_else(|| error!(Damaged, "it is not a TIFF file")))
            .map_err(|error| error.at(companion.name()))?;
        companion.release_start().await?;
        Ok(Arc::new(tiff))
    }
}

async fn directory(tiff: &Tiff, number: u64) -> Result<u64> {
    let offset = tiff.nth(number).await.and_then(|offset| {
        offset.ok_or_else(|| error!(Damaged, "it lacks directory {number}, which OME-XML names"))
    });
    offset.map_err(|error| error.at(tiff.file.name()))
}

impl PlacedPlanes {
    /// Opens every file that holds a plane. Their versions go into `watch`.
    pub async fn open(&self, watch: &Watch) -> Result<Vec<Arc<Tiff>>> {
        let opening: Vec<_> = self.sources.iter().map(|one| one.open(&self.file, watch)).collect();
        stream::iter(opening).buffered(OPENING).try_collect().await
    }

    /// The file, among those that `open` gave, and the directory of a plane.
    pub async fn find<'a>(
        &self,
        files: &'a [Arc<Tiff>],
        plane: u64,
    ) -> Result<Option<(&'a Arc<Tiff>, u64)>> {
        let before = &self.runs[..self.runs.partition_point(|run| run.first <= plane)];
        // Nearly always the last; but a short run may replace a plane of a longer one.
        let holds = |run: &&PlaneRun| plane - run.first < run.count;
        let Some(run) = before.iter().rev().take(1024).find(holds) else { return Ok(None) };
        let tiff = &files[run.source];
        Ok(Some((tiff, directory(tiff, run.directory.saturating_add(plane - run.first)).await?)))
    }
}
