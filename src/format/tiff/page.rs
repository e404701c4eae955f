//! One directory as a picture: its size, how it is cut into strips or tiles, and their encoding.
//!
//! A page whose samples or compression are not read is still a page, so that it hides no other.

use std::sync::Arc;

use super::directory::{Directory, DirectoryEntry, Tiff};
use super::tag::Tag;
use crate::codec::tiff::{Fax, PictureCodec, Predictor, Sample, Segment, TiffCompression, Wrapper};
use crate::error::{Result, bail, ensure, error};

/// What pages must share to be planes of one array. Each triple is depth, rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PageGeometry {
    pub size: [u64; 3],
    /// The size of a strip or tile.
    pub segment: [u64; 3],
    pub tiled: bool,
    pub samples: u64,
    /// Whether each sample has strips or tiles of its own.
    pub separate: bool,
    pub format: u64,
    pub bits: u64,
}

pub struct TiffPage {
    pub tiff: Arc<Tiff>,
    pub directory: Directory,
    pub geometry: PageGeometry,
    /// The encoding of a segment that lies wholly inside the image.
    pub segment: Result<Segment>,
    pub photometric: u64,
    /// Whether it is marked as a smaller copy of another page.
    pub reduced: bool,
    /// Whether it says which pixels of another page are valid.
    pub mask: bool,
}

/// All that is needed to find and decode a page's strips or tiles.
pub struct PageStorage {
    pub geometry: PageGeometry,
    pub segment: Segment,
    pub offsets: DirectoryEntry,
    pub counts: Option<DirectoryEntry>,
}

impl PageStorage {
    pub fn footprint(&self) -> u64 {
        let tables = match &self.segment.compression {
            TiffCompression::Picture(PictureCodec::Jpeg { tables, .. }) => tables.len(),
            _ => 0,
        };
        (size_of::<Self>() + tables) as u64
    }
}

impl PageGeometry {
    /// The number of strips or tiles along each side.
    pub fn segments(&self) -> [u64; 3] {
        std::array::from_fn(|side| self.size[side].div_ceil(self.segment[side]))
    }
}

impl TiffPage {
    /// The page at `offset`, or `None` if that directory has no pixels.
    pub async fn read(tiff: &Arc<Tiff>, offset: u64) -> Result<Option<Self>> {
        let directory = tiff.directory(offset).await?;
        let tags = Tags { tiff, directory: &directory };
        let Some(geometry) = tags.geometry().await? else { return Ok(None) };
        let photometric = tags.or(Tag::Photometric, 1).await?;
        let kind = tags.or(Tag::NewSubfileType, 0).await?;
        let segment = match tags.segment(&geometry, photometric).await {
            Err(error) if error.kind() != crate::error::Kind::Unsupported => return Err(error),
            segment => segment,
        };
        let (reduced, mask) = (kind & 1 != 0, kind & 4 != 0);
        let tiff = tiff.clone();
        Ok(Some(Self { tiff, directory, geometry, segment, photometric, reduced, mask }))
    }

    /// The page at `offset`, which something has named as a plane.
    pub async fn expect(tiff: &Arc<Tiff>, offset: u64) -> Result<Self> {
        let page = Self::read(tiff, offset).await?;
        page.ok_or_else(|| error!(Damaged, "the directory at byte {offset} has no pixels"))
    }

    pub fn storage(&self) -> Result<PageStorage> {
        let either = |one, other| self.directory.get(one).or(self.directory.get(other));
        let offsets = either(Tag::TileOffsets, Tag::StripOffsets);
        Ok(PageStorage {
            geometry: self.geometry,
            segment: self.segment.clone()?,
            offsets: offsets.ok_or_else(|| error!(Damaged, "a page has no strips or tiles"))?,
            counts: either(Tag::TileByteCounts, Tag::StripByteCounts),
        })
    }

    /// The page in the SubIFD with this number.
    pub async fn below(&self, number: u64) -> Result<Self> {
        let entry = self.directory.get(Tag::SubIfds);
        let entry = entry.ok_or_else(|| error!(Damaged, "a plane lacks its smaller levels"))?;
        Self::expect(&self.tiff, self.tiff.table(entry, number..number + 1).await?[0]).await
    }

    pub async fn text(&self, tag: Tag) -> Result<Option<String>> {
        self.tiff.text_of(&self.directory, tag).await
    }

    pub async fn floats(&self, tag: Tag) -> Result<Vec<f64>> {
        self.tiff.floats(&self.directory, tag).await
    }

    pub async fn integers(&self, tag: Tag) -> Result<Vec<u64>> {
        self.tiff.integers(&self.directory, tag).await
    }

    /// Its descriptions. tifffile adds a second one where the user gives the first.
    pub async fn descriptions(&self) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        let entries: Vec<_> = self.directory.all(Tag::ImageDescription).take(2).collect();
        for entry in entries {
            texts.push(self.tiff.text(entry).await?);
        }
        Ok(texts)
    }

    /// The offset and length of its pixels, if they are uncompressed strips in one piece.
    pub async fn contiguous(&self) -> Result<Option<(u64, u64)>> {
        let PageGeometry { size: [depth, rows, _], segment: [_, strip, _], .. } = self.geometry;
        let plain = self.segment.as_ref().ok().filter(|segment| segment.is_plain());
        let Some(segment) = plain.filter(|_| !self.geometry.tiled) else { return Ok(None) };
        let (strips, row) = (rows.div_ceil(strip), segment.stored_row() as u64);
        let planes = depth * if self.geometry.separate { self.geometry.samples } else { 1 };
        let offsets =
            self.tiff.table(self.storage()?.offsets, 0..planes.saturating_mul(strips)).await?;
        let mut end = offsets[0];
        for (&offset, n) in offsets.iter().zip((0..strips).cycle()) {
            if offset != end || offset == 0 {
                return Ok(None);
            }
            end = end.saturating_add(row.saturating_mul(strip.min(rows - n * strip)));
        }
        Ok(Some((offsets[0], end - offsets[0])))
    }
}

struct Tags<'a> {
    tiff: &'a Tiff,
    directory: &'a Directory,
}

impl Tags<'_> {
    async fn or(&self, tag: Tag, default: u64) -> Result<u64> {
        Ok(self.tiff.integer(self.directory, tag).await?.unwrap_or(default))
    }

    async fn all(&self, tag: Tag) -> Result<Vec<u64>> {
        self.tiff.integers(self.directory, tag).await
    }

    async fn length(&self, tag: Tag, default: u64) -> Result<u64> {
        let length = self.or(tag, default).await?;
        ensure!(length <= u32::MAX.into(), Damaged, "the tag {tag:?} claims {length}");
        Ok(length)
    }

    async fn geometry(&self) -> Result<Option<PageGeometry>> {
        let size = [
            self.length(Tag::ImageDepth, 1).await?,
            self.length(Tag::ImageLength, 0).await?,
            self.length(Tag::ImageWidth, 0).await?,
        ];
        if size.contains(&0) {
            return Ok(None);
        }
        let tiled = self.directory.get(Tag::TileWidth).is_some();
        let segment = if tiled {
            [
                self.length(Tag::TileDepth, 1).await?,
                self.length(Tag::TileLength, 0).await?,
                self.length(Tag::TileWidth, 0).await?,
            ]
        } else {
            let rows = self.or(Tag::RowsPerStrip, 0).await?;
            [1, if rows == 0 { size[1] } else { rows.min(size[1]) }, size[2]]
        };
        ensure!(!segment.contains(&0), Damaged, "its tiles have no size");
        let samples = self.or(Tag::SamplesPerPixel, 1).await?;
        ensure!((1..=65535).contains(&samples), Damaged, "a pixel claims {samples} samples");
        let planar = if samples == 1 { 1 } else { self.or(Tag::PlanarConfiguration, 1).await? };
        ensure!(matches!(planar, 1 | 2), Damaged, "{planar} is not a planar configuration");
        let (format, bits) = (Tag::SampleFormat, Tag::BitsPerSample);
        let (format, bits) = (self.or(format, 1).await?, self.or(bits, 1).await?);
        Ok(Some(PageGeometry {
            size,
            segment,
            tiled,
            samples,
            separate: planar == 2,
            format,
            bits,
        }))
    }

    async fn segment(&self, geometry: &PageGeometry, photometric: u64) -> Result<Segment> {
        let PageGeometry { segment: [depth, rows, columns], samples, separate, bits, .. } =
            *geometry;
        let compression = self.compression(geometry, photometric).await?;
        for tag in [Tag::BitsPerSample, Tag::SampleFormat] {
            let values = self.all(tag).await?;
            let same = values.iter().take(samples as usize).all(|value| *value == values[0]);
            ensure!(same, Unsupported, "samples that differ in {tag:?} are not supported");
        }
        let sample = Sample::new(geometry.format, bits)?;
        let is_picture = matches!(compression, TiffCompression::Picture(_));
        if photometric == YCBCR && samples == 3 && (separate || !is_picture) {
            // A missing tag means 2 by 2, which writers that leave it out do not mean.
            let whole = self.all(Tag::YCbCrSubSampling).await?.iter().all(|&step| step == 1);
            ensure!(whole, Unsupported, "subsampled YCbCr is supported only inside JPEG");
        }
        let predictor = match self.or(Tag::Predictor, 1).await? {
            // libtiff keeps the tag when it is told not to compress, and does not apply it.
            _ if is_picture || compression == TiffCompression::None => Predictor::None,
            0 | 1 => Predictor::None,
            2 if self.has_words(geometry) => Predictor::Horizontal,
            3 if geometry.format == 3 => Predictor::FloatingPoint,
            other => bail!(Unsupported, "predictor {other} is not supported for these samples"),
        };
        let rows = (depth * rows) as usize;
        Ok(Segment {
            reversed_bits: !is_picture && self.or(Tag::FillOrder, 1).await? == 2,
            compression,
            predictor,
            sample,
            big_endian: self.tiff.big_endian,
            rows,
            stated_rows: match geometry.tiled {
                true => rows,
                false => self.or(Tag::RowsPerStrip, 0).await? as usize,
            },
            columns: columns as usize,
            samples: if separate { 1 } else { samples as usize },
            inside: (rows, columns as usize),
        })
    }

    /// Whether a sample is one machine word. The two parts of a complex one count as one.
    fn has_words(&self, geometry: &PageGeometry) -> bool {
        matches!(geometry.bits, 8 | 16 | 32 | 64) && !(geometry.format >= 5 && self.tiff.big_endian)
    }

    async fn compression(
        &self,
        geometry: &PageGeometry,
        photometric: u64,
    ) -> Result<TiffCompression> {
        let code = self.or(Tag::Compression, 1).await?;
        let compression = match code {
            1 => TiffCompression::None,
            2 => TiffCompression::Fax(Fax::Huffman),
            3 => {
                let two_dimensional = self.or(Tag::T4Options, 0).await? & 1 != 0;
                TiffCompression::Fax(Fax::Group3 { two_dimensional })
            }
            4 => TiffCompression::Fax(Fax::Group4),
            5 => TiffCompression::Lzw,
            7 | 34892 => {
                let tables = match self.directory.get(Tag::JpegTables) {
                    Some(entry) => self.tiff.bytes(entry).await?.to_vec().into(),
                    None => bytes::Bytes::new(),
                };
                TiffCompression::Picture(PictureCodec::Jpeg { tables, ycbcr: photometric == YCBCR })
            }
            8 | 32946 | 50013 => TiffCompression::Deflate,
            32773 => TiffCompression::PackBits,
            34887 => TiffCompression::Lerc {
                wrapper: match self.all(Tag::LercParameters).await?.get(1) {
                    None | Some(0) => Wrapper::None,
                    Some(1) => Wrapper::Deflate,
                    Some(2) => Wrapper::Zstd,
                    Some(other) => bail!(Unsupported, "LERC compression {other} is not supported"),
                },
                alpha: !geometry.separate && self.all(Tag::ExtraSamples).await?.last() == Some(&2),
            },
            34925 => TiffCompression::Lzma,
            34926 | 50000 => TiffCompression::Zstd,
            34927 | 50001 => TiffCompression::Picture(PictureCodec::Webp),
            34933 => TiffCompression::Picture(PictureCodec::Png),
            _ => bail!(Unsupported, "the compression {} is not supported", unread(code)),
        };
        let (name, bits) = (compression.name(), geometry.bits);
        let fits = match compression {
            TiffCompression::Fax(_) => bits == 1 && (geometry.samples == 1 || geometry.separate),
            TiffCompression::Picture(PictureCodec::Png) => matches!(bits, 8 | 16),
            TiffCompression::Picture(_) => bits == 8,
            TiffCompression::Lerc { .. } => matches!(bits, 8 | 16 | 32 | 64),
            _ => true,
        };
        ensure!(fits, Unsupported, "{name} compression of {bits}-bit samples is not supported");
        Ok(compression)
    }
}

const YCBCR: u64 = 6;

/// A compression that is not read, for a message.
fn unread(code: u64) -> String {
    let name = match code {
        6 => "old-style JPEG",
        32766 => "NeXT",
        32809 => "ThunderScan",
        32909 => "PixarLog",
        33003..=33005 | 34712 => "JPEG 2000",
        34661 => "JBIG",
        34676 | 34677 => "SGILog",
        22610 | 34934 => "JPEG XR",
        50002 | 52546 => "JPEG XL",
        65000..=65002 => "EER",
        _ => return code.to_string(),
    };
    format!("{code} ({name})")
}
