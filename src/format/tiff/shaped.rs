//! Files by tifffile, which describes each array's shape on its first page.
//!
//! Programs that edit such a file copy the description unchanged. One that does not fit the pages
//! is therefore ignored, and the pages speak for themselves.

use std::sync::Arc;

use serde_json::Value;

use super::image::{DimensionRole, ImageDimension, Planes, TiffImage, TiffLevel};
use super::page::TiffPage;
use super::stacks::{self, MAX_IMAGES, MAX_LEVELS};
use super::tag::Tag;
use crate::array::Attributes;
use crate::error::{Result, ensure};
use crate::format::json;

/// What a description says.
struct Shaped {
    shape: Vec<u64>,
    rest: Attributes,
}

impl Shaped {
    fn parse(text: &str) -> Option<Self> {
        if let Some(tuple) = text.strip_prefix("shape=(") {
            let lengths = tuple.strip_suffix(')')?.split(',').map(str::trim);
            let shape = lengths.filter(|n| !n.is_empty()).map(|n| n.parse().ok());
            return Some(Self { shape: shape.collect::<Option<_>>()?, rest: Attributes::new() });
        }
        let text = Some(text).filter(|text| text.starts_with('{'))?;
        let Value::Object(mut rest) = json::parse(text.as_bytes()).ok()? else { return None };
        Some(Self { shape: serde_json::from_value(rest.shift_remove("shape")?).ok()?, rest })
    }

    async fn of(page: &TiffPage) -> Result<Option<Self>> {
        Ok(page.descriptions().await?.iter().find_map(|text| Self::parse(text)))
    }

    /// The axes, if the shape ends in the page's, apart from lengths of one.
    fn dims(&mut self, page: &TiffPage) -> Option<Vec<ImageDimension>> {
        let mut own = ImageDimension::of(page);
        let mut dims: Vec<ImageDimension> =
            self.shape.iter().map(|&len| ImageDimension::plane('Q', len)).collect();
        for dim in dims.iter_mut().rev() {
            while own.pop_if(|own| own.len == 1 && dim.len != 1).is_some() {}
            match own.pop_if(|own| own.len == dim.len) {
                Some(own) => *dim = own,
                None if own.is_empty() && dim.len > 0 || dim.len == 1 => {}
                None => return None,
            }
        }
        let codes = self.rest.shift_remove("axes");
        let codes = codes.as_ref().and_then(Value::as_str).filter(|all| all.len() == dims.len());
        for (dim, code) in dims.iter_mut().zip(codes.unwrap_or_default().chars()) {
            dim.code = code.to_ascii_uppercase();
        }
        own.iter().all(|own| own.len == 1).then_some(dims)
    }
}

pub async fn images(first: &TiffPage, descriptions: &[String]) -> Result<Option<Vec<TiffImage>>> {
    if !descriptions.iter().any(|text| Shaped::parse(text).is_some()) {
        return Ok(None);
    }
    let chain = first.tiff.chain().await?;
    let (mut images, mut rest) = (Vec::new(), &chain[..]);
    while let Some(&offset) = rest.first() {
        ensure!(images.len() < MAX_IMAGES, TooLarge, "it has more than {MAX_IMAGES} images");
        let Some(page) = TiffPage::read(&first.tiff, offset).await? else { return Ok(None) };
        let Some((image, used)) = image(Arc::new(page), rest).await? else { return Ok(None) };
        let smaller = below(image.finest(), &rest[..used]).await?;
        images.push(image);
        images.extend(smaller);
        rest = &rest[used..];
    }
    Ok(Some(stacks::pyramids(images, false)))
}

/// The image that starts at `page`, the first of `directories`, and how many of them it takes.
async fn image(page: Arc<TiffPage>, directories: &[u64]) -> Result<Option<(TiffImage, usize)>> {
    let Some(mut shaped) = Shaped::of(&page).await? else { return Ok(None) };
    let Some(dims) = shaped.dims(&page) else { return Ok(None) };
    let mut level = TiffLevel { dims, page, planes: Planes::Chain };
    let count = level.plane_count();
    let truncated = shaped.rest.shift_remove("truncated") == Some(Value::Bool(true));
    let used = match directories.get(..count as usize) {
        Some(offsets) if !truncated || count == 1 => {
            level.planes = Planes::Directories(offsets.to_vec());
            offsets.len()
        }
        _ if truncated || directories.len() == 1 => {
            let Some(planes) = super::imagej::following(&level.page).await? else {
                return Ok(None);
            };
            level.planes = planes;
            1
        }
        _ => return Ok(None),
    };
    let name = shaped.rest.shift_remove("name").and_then(|name| name.as_str().map(Into::into));
    let mut image = TiffImage { name, ..TiffImage::of(level) };
    if !shaped.rest.is_empty() {
        image.attributes.insert("metadata".into(), shaped.rest.into());
    }
    Ok(Some((image, used)))
}

/// The images in the SubIFDs of `directories`, which are the pages of `level`.
async fn below(level: &TiffLevel, directories: &[u64]) -> Result<Vec<TiffImage>> {
    let (tiff, mut images) = (&level.page.tiff, Vec::new());
    let mut columns =
        vec![Vec::new(); level.page.integers(Tag::SubIfds).await?.len().min(MAX_LEVELS)];
    for &offset in if columns.is_empty() { &[] } else { directories } {
        let row = tiff.integers(&tiff.directory(offset).await?, Tag::SubIfds).await?;
        columns.iter_mut().zip(row).for_each(|(column, offset)| column.push(offset));
    }
    for offsets in columns {
        if offsets.len() < directories.len() || offsets.contains(&0) {
            continue;
        }
        let page = Arc::new(TiffPage::expect(tiff, offsets[0]).await?);
        images.push(match image(page.clone(), &offsets).await? {
            Some((image, _)) => image,
            None => {
                let leading =
                    level.dims.iter().filter(|dim| dim.role == DimensionRole::Plane).cloned();
                TiffImage::of(TiffLevel::new(leading, page, Planes::Directories(offsets)))
            }
        });
    }
    Ok(images)
}
