//! ImageJ's stacks and hyperstacks, described by `key=value` lines on the first page.

use std::collections::HashMap;
use std::sync::Arc;

use super::image::{ImageDimension, Planes, Spacing, TiffImage, TiffLevel};
use super::page::TiffPage;
use super::tag::Tag;
use crate::error::Result;
use crate::format::units;
use crate::grid::volume;

struct DescriptionLines<'a>(HashMap<&'a str, &'a str>);

impl DescriptionLines<'_> {
    fn get<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.0.get(key)?.trim().parse().ok()
    }

    fn unit(&self, key: &str) -> Option<&'static str> {
        units::name(self.0.get(key).or(self.0.get("unit"))?.trim())
    }
}

/// The planes that follow `page`, if the file has room for a second. Without that room, the page
/// was taken out of a stack by a program that kept the description.
pub async fn following(page: &TiffPage) -> Result<Option<Planes>> {
    let Some((start, len)) = page.contiguous().await? else { return Ok(None) };
    let (directory, size) = (page.directory.offset, page.tiff.file.len());
    let end = if directory > start { directory } else { size };
    let room = start.saturating_add(len.saturating_mul(2)) <= end;
    Ok(room.then_some(Planes::Following { start, len }))
}

/// `None` if the file is not ImageJ's, or its description does not fit its pages.
pub async fn image(page: &Arc<TiffPage>, descriptions: &[String]) -> Result<Option<TiffImage>> {
    let is_imagej = |text: &&String| text.starts_with("ImageJ=") || text.starts_with("SCIFIO=");
    let Some(text) = descriptions.iter().find(is_imagej) else { return Ok(None) };
    let lines = DescriptionLines(text.lines().filter_map(|line| line.split_once('=')).collect());
    let [frames, slices, mut channels] =
        ["frames", "slices", "channels"].map(|key| lines.get::<u64>(key).unwrap_or(1));
    let (stated, geometry) = (lines.get::<u64>("images").unwrap_or(1), &page.geometry);
    // Bio-Formats counts the samples of a pixel as channels.
    if geometry.samples == channels && (geometry.separate || stated == volume([frames, slices])) {
        channels = 1;
    }
    let order = lines.0.get("order").map(|order| order.trim().to_ascii_uppercase());
    let is_order = |order: &String| order.len() == 3 && "CZT".chars().all(|c| order.contains(c));
    let order = order.filter(is_order).unwrap_or_else(|| "CZT".into());
    let len = |code| [channels, slices, frames]["CZT".find(code).unwrap_or(0)];
    let mut leading: Vec<_> =
        order.chars().rev().map(|code| ImageDimension::plane(code, len(code))).collect();
    let mut count = volume([frames, slices, channels]);
    let second = page.tiff.nth(1).await?;
    if count == 1 {
        count = if second.is_some() { page.tiff.chain().await?.len() as u64 } else { stated };
        leading = vec![ImageDimension::plane('I', count)];
    }
    let planes = match (following(page).await?, second) {
        _ if count == 0 => return Ok(None),
        (Some(planes), None) => planes,
        // ImageJ writes the other directories after all planes, so they need not be read.
        (Some(planes @ Planes::Following { start, len }), Some(second))
            if start.saturating_add(len.saturating_mul(count)) <= second
                && TiffPage::expect(&page.tiff, second).await?.contiguous().await?
                    == Some((start + len, len)) =>
        {
            planes
        }
        _ if page.tiff.nth(count - 1).await?.is_some() => Planes::Chain,
        _ => return Ok(None),
    };
    let mut image = TiffImage::of(TiffLevel::new(leading, page.clone(), planes));
    image.spacings = spacings(page, &lines).await?;
    Ok(Some(image))
}

async fn spacings(page: &TiffPage, lines: &DescriptionLines<'_>) -> Result<Vec<Spacing>> {
    let pixel = |resolution: Vec<f64>| resolution.first().map(|pixels| 1.0 / pixels);
    let rate = lines.get::<f64>("fps").map(|fps| 1.0 / fps);
    let time = lines.0.get("tunit").map_or(Some("second"), |unit| units::name(unit.trim()));
    let steps = [
        ('X', pixel(page.floats(Tag::XResolution).await?), lines.unit("unit"), "xorigin"),
        ('Y', pixel(page.floats(Tag::YResolution).await?), lines.unit("yunit"), "yorigin"),
        ('Z', lines.get("spacing").map(f64::abs), lines.unit("zunit"), "zorigin"),
        ('T', lines.get("finterval").or(rate), time, "torigin"),
    ];
    let spacings = steps.into_iter().filter_map(|(code, step, unit, origin)| {
        let step = step.filter(|step| step.is_normal() && *step > 0.0)?;
        let origin = lines.get::<f64>(origin).filter(|origin| origin.is_finite());
        Some(Spacing { code, step, start: 0.0 - origin.unwrap_or(0.0) * step, unit })
    });
    Ok(spacings.collect())
}
