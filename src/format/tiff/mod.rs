//! TIFF and BigTIFF, with the conventions that turn their pages into arrays and place them on a map.
//!
//! Arrays have the shape and order that tifffile gives them.

mod beside;
mod crs;
mod directory;
mod gdal;
mod geo;
mod image;
mod imagej;
mod locate;
mod meaning;
mod micromanager;
mod multiscales;
mod ome;
mod page;
mod projections;
mod shaped;
mod stacks;
mod tag;
mod tree;
mod xml;

use std::sync::Arc;

use directory::Tiff;
use image::TiffImage;
use page::TiffPage;
use tag::Tag;
use tree::Later;

use super::Description;
use super::kit::File;
use crate::error::{Error, Result, ensure, error};

pub async fn open(file: File) -> Result<Option<Description>> {
    let Some(tiff) = Tiff::new(file.clone())?.map(Arc::new) else { return Ok(None) };
    tiff.surveying(describe(&file, &tiff)).await.map(Some)
}

/// The file's group, by the first convention that fits its pages.
async fn describe(file: &File, tiff: &Arc<Tiff>) -> Result<Description> {
    let first = match tiff.nth(0).await? {
        Some(offset) => TiffPage::read(tiff, offset).await?.map(Arc::new),
        None => None,
    };
    let Some(page) = first else { return group(file, stacks::images(tiff).await?).await };
    // These keep offsets of 32 bits, which wrap around.
    let wraps =
        [Tag::LsmInfo, Tag::NdpiFormat].iter().any(|&tag| page.directory.get(tag).is_some());
    let fits = !wraps || file.len() <= u32::MAX.into();
    ensure!(fits, Unsupported, "LSM and NDPI files of over 4 GiB are not supported");
    let descriptions = page.descriptions().await?;
    if let Some(images) = shaped::images(&page, &descriptions).await? {
        return group(file, images).await;
    }
    if let Some(xml) = descriptions.iter().find(|text| ome::is_ome(text))
        && let Some(description) = described(file, xml, Some(tiff)).await?
    {
        return Ok(description);
    }
    if let Some(image) = imagej::image(&page, &descriptions).await? {
        return group(file, vec![image]).await;
    }
    if let Some(image) = stacks::metamorph(&page).await? {
        return group(file, vec![image]).await;
    }
    group(file, stacks::images(tiff).await?).await
}

async fn group(file: &File, images: Vec<TiffImage>) -> Result<Description> {
    let mut images = images.into_iter().map(Arc::new);
    let first =
        images.next().ok_or_else(|| error!(Damaged, "none of its directories has pixels"))?;
    tree::group(file, first, images.map(Later::Found).collect()).await
}

/// A `.companion.ome` file: the OME-XML of a dataset whose planes are all in other files.
pub async fn open_companion(file: File) -> Result<Option<Description>> {
    let start = file.start();
    let head = String::from_utf8_lossy(&start[..start.len().min(4096)]);
    let head = head.trim_start_matches('\u{feff}').trim_start();
    if !(head.starts_with('<') && head.contains("openmicroscopy.org/Schemas/OME")) {
        return Ok(None);
    }
    let bytes = file.read(0..file.len()).await?;
    described(&file, &String::from_utf8_lossy(&bytes), None).await
}

/// The images that OME-XML describes. `None` if it places no planes, or if it is about the pages
/// of `own` alone and does not fit them, as when a program has edited a file and kept the XML.
async fn described(file: &File, xml: &str, own: Option<&Arc<Tiff>>) -> Result<Option<Description>> {
    let mut images = match ome::parse(xml, file, own) {
        Err(_) if own.is_some() && !xml.contains("FileName") => return Ok(None),
        images => images?,
    };
    if let Some(tiff) = own
        && let Some(order) = micromanager::order(tiff).await?
    {
        images = ome::positions(images, order);
    }
    let mut images = images.into_iter();
    let Some(first) = images.next() else { return Ok(None) };
    let image = match first.image(file, file.watch()).await? {
        None if first.is_own() => return Ok(None),
        image => image.ok_or_else(misdescribed)?,
    };
    let later = images.map(Later::Described).collect();
    let mut description = tree::group(file, Arc::new(image), later).await?;
    description.attributes.shift_remove("description");
    description.attributes.insert("ome_xml".into(), xml.into());
    Ok(Some(description))
}

fn misdescribed() -> Error {
    error!(Damaged, "its pages do not have the size that its OME-XML gives them")
}
