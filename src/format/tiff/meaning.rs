//! What an image's tags say about its values and its place. A stack has a meaning only as far as
//! its pages agree on it.

use super::gdal::{self, BandMetadata};
use super::geo::MapPlacement;
use super::image::{Planes, TiffImage};
use super::page::TiffPage;
use super::tag::Tag;
use crate::array::Attributes;
use crate::error::Result;

pub struct Meaning {
    pub placement: Option<MapPlacement>,
    pub bands: BandMetadata,
    /// For the image's group.
    pub attributes: Attributes,
}

impl Meaning {
    pub async fn of(image: &TiffImage) -> Result<Self> {
        let finest = image.finest();
        let page = &finest.page;
        let mut placement = MapPlacement::read(page).await?;
        let (mut bands, items) = gdal::read(page).await?;
        if let Planes::Directories(offsets) = &finest.planes
            && (placement.is_some() || !bands.agrees_with(&BandMetadata::default()))
        {
            for &offset in &offsets[1..] {
                let other = TiffPage::expect(&page.tiff, offset).await?;
                let own = MapPlacement::read(&other).await?;
                placement.take_if(|first| own.is_some_and(|own| own != *first));
                let own = gdal::read(&other).await?.0;
                if !own.agrees_with(&BandMetadata::default()) && !own.agrees_with(&bands) {
                    bands = BandMetadata::default();
                }
            }
        }
        let mut attributes = Attributes::new();
        let texts = [
            (Tag::ImageDescription, "description"),
            (Tag::Software, "software"),
            (Tag::DateTime, "datetime"),
            (Tag::Copyright, "copyright"),
        ];
        for (tag, name) in texts {
            // A note that cannot be read does not make the pixels unreadable.
            let text = match page.text(tag).await {
                Err(error) if error.kind() == crate::error::Kind::Damaged => None,
                text => text?,
            };
            let text = text.filter(|text| !text.is_empty());
            attributes.extend(text.map(|text| (name.into(), text.into())));
        }
        attributes.insert("photometric".into(), photometric(page));
        if let [orientation @ 2..=8] = page.integers(Tag::Orientation).await?[..] {
            attributes.insert("orientation".into(), orientation.into());
        }
        if !items.is_empty() {
            attributes.insert("gdal_metadata".into(), items.into());
        }
        Ok(Self { placement, bands, attributes })
    }
}

/// What the samples are once they are decoded.
fn photometric(page: &TiffPage) -> serde_json::Value {
    let is_jpeg = page.segment.as_ref().is_ok_and(|segment| segment.compression.name() == "jpeg");
    match page.photometric {
        0 => "miniswhite",
        1 => "minisblack",
        2 => "rgb",
        3 => "palette",
        4 => "mask",
        5 => "separated",
        6 if is_jpeg && !page.geometry.separate => "rgb",
        6 => "ycbcr",
        8 => "cielab",
        other => return other.into(),
    }
    .into()
}
