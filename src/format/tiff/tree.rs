//! An image as nodes: a group of levels, each a group that holds `data` and what stands beside it.

use std::sync::Arc;

use super::beside::{self, GRID_MAPPING};
use super::crs::{self, Crs};
use super::geo::Transform;
use super::image::{DimensionRole, TiffImage, TiffLevel};
use super::meaning::Meaning;
use super::ome::OmeImage;
use super::tag::Tag;
use super::{locate, multiscales};
use crate::array::{ArrayInfo, Attributes};
use crate::error::{Result, error};
use crate::format::kit::File;
use crate::format::{Chunked, Content, Description, Mask, Tree};
use crate::store::Watch;

const FORMAT: &str = "tiff";

/// An image after the first, whose pages are looked at only when it is opened.
pub enum Later {
    Found(Arc<TiffImage>),
    Described(OmeImage),
}

struct Levels {
    file: File,
    image: Arc<TiffImage>,
    meaning: Meaning,
    crs: Option<Crs>,
    names: Vec<String>,
}

/// The group of an image. That of a file's first image also holds the later ones.
struct ImageGroup {
    levels: Arc<Levels>,
    later: Vec<Later>,
}

struct LevelGroup {
    levels: Arc<Levels>,
    level: Arc<TiffLevel>,
}

pub fn array(chunked: Chunked, attributes: Attributes, mask: Option<Mask>) -> Description {
    let content = Content::Array { chunked: Arc::new(chunked), mask };
    Description { format: FORMAT, attributes, content }
}

pub async fn group(file: &File, image: Arc<TiffImage>, later: Vec<Later>) -> Result<Description> {
    let mut meaning = Meaning::of(&image).await?;
    let names = multiscales::names(image.finest(), meaning.placement.is_some());
    let mut attributes = multiscales::attributes(&image, &names);
    attributes.append(&mut meaning.attributes);
    attributes.extend(image.attributes.clone());
    let crs = meaning.placement.as_ref().map(|placement| crs::of(&placement.keys));
    let levels = Arc::new(Levels { file: file.clone(), image, meaning, crs, names });
    let content = Content::Tree(Arc::new(ImageGroup { levels, later }));
    Ok(Description { format: FORMAT, attributes, content })
}

/// The number that `name` spells, in its one spelling.
fn number(name: &str) -> Option<usize> {
    name.parse().ok().filter(|number: &usize| number.to_string() == name)
}

#[async_trait::async_trait]
impl Tree for ImageGroup {
    async fn names(&self) -> Result<Vec<String>> {
        let levels = (0..self.levels.image.levels.len()).map(|n| n.to_string());
        Ok(levels.chain((1..=self.later.len()).map(|n| format!("image{n}"))).collect())
    }

    async fn child(&self, watch: &Watch, name: &str) -> Result<Option<Arc<Description>>> {
        let Levels { file, image, .. } = &*self.levels;
        if let Some(level) = number(name).and_then(|n| image.levels.get(n)) {
            let group = LevelGroup { levels: self.levels.clone(), level: level.clone() };
            let (attributes, content) = (Attributes::new(), Content::Tree(Arc::new(group)));
            return Ok(Some(Arc::new(Description { format: FORMAT, attributes, content })));
        }
        let later = name.strip_prefix("image").and_then(number);
        let Some(later) = later.and_then(|n| self.later.get(n.checked_sub(1)?)) else {
            return Ok(None);
        };
        let described = async {
            let image = match later {
                Later::Found(image) => image.clone(),
                Later::Described(pixels) => {
                    let image = pixels.image(file, watch).await?;
                    Arc::new(image.ok_or_else(super::misdescribed)?)
                }
            };
            group(file, image, Vec::new()).await
        };
        Ok(Some(Arc::new(described.await.map_err(|error| error.at(file.name()))?)))
    }
}

#[async_trait::async_trait]
impl Tree for LevelGroup {
    async fn names(&self) -> Result<Vec<String>> {
        Ok(self.members().map(Into::into).collect())
    }

    async fn child(&self, watch: &Watch, name: &str) -> Result<Option<Arc<Description>>> {
        if !self.members().any(|member| member == name) {
            return Ok(None);
        }
        let member = self.member(watch, name).await;
        Ok(Some(Arc::new(member.map_err(|error| error.at(self.levels.file.name()))?)))
    }
}

impl LevelGroup {
    fn members(&self) -> impl Iterator<Item = &'static str> {
        let (page, transform) = (&self.level.page, self.transform());
        let upright = transform.and_then(Transform::axes).is_some();
        let has = |role| self.axis(role).is_some();
        let members = [
            ("band", transform.is_some() && has(DimensionRole::Sample)),
            ("band_name", self.band_names().is_some()),
            ("colormap", page.photometric == 3 && page.directory.get(Tag::ColorMap).is_some()),
            ("data", true),
            ("mask", self.mask().is_some()),
            (GRID_MAPPING, transform.is_some()),
            ("x", upright && has(DimensionRole::Column)),
            ("y", upright && has(DimensionRole::Row)),
        ];
        members.into_iter().filter_map(|(name, present)| present.then_some(name))
    }

    /// The name and length of the axis with this role.
    fn axis(&self, role: DimensionRole) -> Option<(&str, u64)> {
        let n = self.level.dims.iter().position(|dim| dim.role == role)?;
        Some((&self.levels.names[n], self.level.dims[n].len))
    }

    fn transform(&self) -> Option<Transform> {
        let (fine, coarse) = (self.levels.image.finest().page.geometry, self.level.page.geometry);
        let factor = |side: usize| fine.size[side] as f64 / coarse.size[side] as f64;
        Some(self.levels.meaning.placement.as_ref()?.transform.coarser(factor(1), factor(2)))
    }

    fn band_names(&self) -> Option<(&str, Vec<&str>)> {
        let (axis, count) = self.axis(DimensionRole::Sample)?;
        let names = self.levels.meaning.bands.each("description")?;
        (names.len() as u64 == count).then_some((axis, names))
    }

    fn mask(&self) -> Option<&Arc<TiffLevel>> {
        let (masks, size) = (&self.levels.image.masks, self.level.page.geometry.size);
        masks.iter().find(|mask| mask.page.geometry.size == size)
    }

    async fn member(&self, watch: &Watch, name: &str) -> Result<Description> {
        let Levels { file, crs, .. } = &*self.levels;
        let placed = crs.as_ref().zip(self.transform());
        let coordinate = |role, n: usize| {
            let (crs, transform) = placed?;
            Some(beside::coordinate(file, self.axis(role)?, transform.axes()?[n], crs.axes))
        };
        let member = match name {
            "band" => {
                self.axis(DimensionRole::Sample).map(|axis| beside::band_numbers(file, axis.1))
            }
            "band_name" => {
                self.band_names().map(|(axis, all)| beside::band_names(file, axis, &all))
            }
            "colormap" => {
                Some(beside::colormap(file, &self.level.page.integers(Tag::ColorMap).await?))
            }
            "mask" => match self.mask() {
                Some(mask) => Some(self.validity(mask, watch).await),
                None => None,
            },
            GRID_MAPPING => {
                placed.map(|(crs, transform)| beside::grid_mapping(file, crs, transform))
            }
            "x" => coordinate(DimensionRole::Column, 0),
            "y" => coordinate(DimensionRole::Row, 1),
            _ => Some(self.data(watch).await),
        };
        member.ok_or_else(|| error!(Internal, "{name} is listed, but cannot be made"))?
    }

    fn info(level: &TiffLevel, names: Vec<String>) -> Result<ArrayInfo> {
        let dtype = level.page.segment.as_ref().map_err(Clone::clone)?.sample.dtype();
        let mut info = ArrayInfo::new(level.dims.iter().map(|dim| dim.len).collect(), dtype)?;
        info.dims = names.into_iter().map(Some).collect();
        Ok(info)
    }

    /// The attributes that tie an array to the grid mapping and to `labels`.
    fn references(&self, labels: Option<&str>) -> Attributes {
        let mapping = self.transform().map(|_| GRID_MAPPING);
        let mut attributes = Attributes::new();
        attributes.extend(mapping.map(|name| ("grid_mapping".into(), name.into())));
        let coordinates: Vec<_> = mapping.into_iter().chain(labels).collect();
        if !coordinates.is_empty() {
            attributes.insert("coordinates".into(), coordinates.join(" ").into());
        }
        attributes
    }

    async fn data(&self, watch: &Watch) -> Result<Description> {
        let bands = &self.levels.meaning.bands;
        let mut info = Self::info(&self.level, self.levels.names.clone())?;
        let nodata = bands.nodata(&info.dtype).map(Arc::<[u8]>::from);
        info.fill = nodata.clone().unwrap_or(info.fill);
        let mut attributes = bands.attributes();
        attributes.extend(self.references(self.band_names().map(|_| "band_name")));
        let chunked = locate::chunked(&self.level, info, watch).await?;
        Ok(array(chunked, attributes, nodata.map(Mask::Value)))
    }

    async fn validity(&self, mask: &Arc<TiffLevel>, watch: &Watch) -> Result<Description> {
        let info = Self::info(mask, multiscales::names(mask, self.transform().is_some()))?;
        Ok(array(locate::chunked(mask, info, watch).await?, self.references(None), None))
    }
}
