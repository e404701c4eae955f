//! The images of a file that does not describe them: equal pages are a stack, and a smaller copy
//! of a stack is one of its levels.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::directory::{MAX_DIRECTORIES, Tiff};
use super::image::{DimensionRole, ImageDimension, Planes, TiffImage, TiffLevel};
use super::page::{PageGeometry, TiffPage};
use super::tag::Tag;
use crate::error::{Result, ensure, error};

/// The most images in a file, and the most levels and masks with them.
pub const MAX_IMAGES: usize = 1 << 14;

/// The most levels of an image.
pub const MAX_LEVELS: usize = 64;

/// How far back the image of a level or mask is looked for.
const REACH: usize = 64;

pub async fn images(tiff: &Arc<Tiff>) -> Result<Vec<TiffImage>> {
    let chain = tiff.chain().await?;
    let mut seen: HashSet<u64> = chain.iter().copied().collect();
    let mut stacks = Stacks::default();
    for offset in chain {
        let Some(page) = TiffPage::read(tiff, offset).await? else { continue };
        let below = page.integers(Tag::SubIfds).await?;
        stacks.add(page, false)?;
        for offset in below {
            if offset != 0
                && seen.insert(offset)
                && let Some(page) = TiffPage::read(tiff, offset).await?
            {
                stacks.add(page, true)?;
            }
            let within = seen.len() as u64 <= MAX_DIRECTORIES;
            ensure!(within, TooLarge, "it has more than {MAX_DIRECTORIES} directories");
        }
    }
    let stacks = stacks.found.into_iter();
    Ok(pyramids(stacks.map(|(page, offsets)| TiffImage::of(TiffLevel::stack(page, offsets))), true))
}

/// What the pages of a stack share: their geometry, photometric interpretation and compression, and
/// whether they are masks and SubIFDs.
type PageKind = (PageGeometry, u64, Option<&'static str>, [bool; 2]);

#[derive(Default)]
struct Stacks {
    found: Vec<(Arc<TiffPage>, Vec<u64>)>,
    by_kind: HashMap<PageKind, usize>,
}

impl Stacks {
    fn add(&mut self, mut page: TiffPage, below: bool) -> Result<()> {
        page.reduced |= below;
        let compression = page.segment.as_ref().ok().map(|segment| segment.compression.name());
        let kind = (page.geometry, page.photometric, compression, [page.mask, below]);
        let (offset, n) =
            (page.directory.offset, *self.by_kind.entry(kind).or_insert(self.found.len()));
        if n == self.found.len() {
            ensure!(n < MAX_IMAGES, TooLarge, "it has more than {MAX_IMAGES} images");
            self.found.push((Arc::new(page), Vec::new()));
        }
        self.found[n].1.push(offset);
        Ok(())
    }
}

/// Moves masks and smaller copies into the images that they belong to. With `unmarked`, a copy
/// that is smaller by a whole factor need not be marked as reduced.
pub fn pyramids(found: impl IntoIterator<Item = TiffImage>, unmarked: bool) -> Vec<TiffImage> {
    let mut images: Vec<TiffImage> = Vec::new();
    for mut image in found {
        let level = image.finest();
        let takes = |other: &&mut TiffImage| match level.page.mask {
            true => {
                level.page.reduced || other.finest().page.geometry.size == level.page.geometry.size
            }
            false => is_level(other, level, unmarked),
        };
        match images.iter_mut().rev().take(REACH).find(takes) {
            Some(owner) if level.page.mask => owner.masks.append(&mut image.levels),
            Some(owner) => {
                owner.levels.append(&mut image.levels);
                owner.levels.sort_by_key(|level| std::cmp::Reverse(level.page.geometry.size));
            }
            None => images.push(image),
        }
    }
    images
}

fn is_level(image: &TiffImage, level: &TiffLevel, unmarked: bool) -> bool {
    let (finest, small) = (image.finest(), &level.page.geometry);
    let (large, last) =
        (&finest.page.geometry, &image.levels[image.levels.len() - 1].page.geometry);
    let alike = |(a, b): (&ImageDimension, &ImageDimension)| match a.role {
        DimensionRole::Plane | DimensionRole::Sample => (a.role, a.len) == (b.role, b.len),
        _ => a.role == b.role && a.len >= b.len,
    };
    let comparable = (large.format, large.bits) == (small.format, small.bits)
        && finest.dims.len() == level.dims.len()
        && finest.dims.iter().zip(&level.dims).all(alike)
        && image.levels.len() < MAX_LEVELS
        && image.levels.iter().all(|other| other.page.geometry.size != small.size);
    // Each side may have been rounded by a pixel, at this level and at those before it.
    let ([_, height, width], [_, rows, columns]) = (large.size, small.size);
    let proportional = (rows * width).abs_diff(columns * height) <= 2 * width.max(height);
    let divided = |factor: u64| {
        let exact = |side: usize| {
            [last.size[side] / factor, last.size[side].div_ceil(factor)].contains(&small.size[side])
        };
        exact(1) && exact(2)
    };
    comparable && if level.page.reduced { proportional } else { unmarked && (2..=4).any(divided) }
}

/// A MetaMorph stack, which has one directory for all its planes.
pub async fn metamorph(page: &Arc<TiffPage>) -> Result<Option<TiffImage>> {
    let count = page.directory.get(Tag::Uic2).map_or(0, |table| table.count);
    if count < 2 {
        return Ok(None);
    }
    let stored = page.contiguous().await?;
    let (start, len) = stored
        .ok_or_else(|| error!(Unsupported, "compressed MetaMorph stacks are not supported"))?;
    let planes = Planes::Following { start, len };
    Ok(Some(TiffImage::of(TiffLevel::new(
        [ImageDimension::plane('I', count)],
        page.clone(),
        planes,
    ))))
}
