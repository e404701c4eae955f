//! A result as a picture. A value's colour depends only on its type and the style, so tiles match.

use std::ops::Range;

use super::{Encoder, Header, Scale, colormap};
use crate::array::{DataType, Number, Slab, numbers, with_number};
use crate::error::{Result, bail, ensure, error};

/// The last entry of the palette, where values may be missing.
const TRANSPARENT: u8 = 255;

/// What a request says about a picture.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style<'a> {
    pub vmin: Option<f64>,
    pub vmax: Option<f64>,
    pub cmap: Option<&'a str>,
    pub scale: Option<Scale>,
}

#[derive(Clone)]
pub struct Picture {
    dtype: DataType,
    width: u32,
    height: u32,
    /// The values in a pixel: 1 for a colour map, 3 for RGB and 4 for RGBA.
    channels: usize,
    /// Empty without a colour map.
    palette: Vec<[u8; 3]>,
    is_log: bool,
    /// The ends of the range that the request fixes.
    fixed: [Option<f64>; 2],
    /// The least and the greatest value seen, of those that have a place on the scale.
    seen: [f64; 2],
}

/// The height, the width and the channels that a shape means.
fn dimensions(shape: &[u64]) -> Result<(u64, u64, usize)> {
    let mut kept = shape.to_vec();
    while kept.len() > 2
        && let Some(axis) = kept.iter().position(|&len| len == 1)
    {
        kept.remove(axis);
    }
    ensure!(!kept.contains(&0), BadRequest, "a picture cannot be empty; the shape is {shape:?}");
    match kept[..] {
        [height, width] => Ok((height, width, 1)),
        [height, width, channels @ (3 | 4)] => Ok((height, width, channels as usize)),
        _ => bail!(
            BadRequest,
            "png needs two axes, or a third of 3 or 4 colours, and the shape is {shape:?}; \
             change sel"
        ),
    }
}

impl Style<'_> {
    fn check(&self) -> Result<()> {
        for (name, end) in [("vmin", self.vmin), ("vmax", self.vmax)] {
            ensure!(end.is_none_or(f64::is_finite), BadRequest, "{name} must be finite");
            let fits = self.scale != Some(Scale::Log) || end.is_none_or(|end| end > 0.0);
            ensure!(fits, BadRequest, "{name} must be above 0 with scale=log");
        }
        let ordered = self.vmin.zip(self.vmax).is_none_or(|(low, high)| low < high);
        ensure!(ordered, BadRequest, "vmin must be less than vmax; '_r' reverses a cmap");
        Ok(())
    }
}

impl Picture {
    pub fn new(
        Header { shape, dtype, .. }: &Header,
        style: Style,
        max_pixels: u64,
    ) -> Result<Self> {
        style.check()?;
        ensure!(
            dtype.is_real(),
            NotAcceptable,
            "the type {dtype} has no picture; png needs real numbers"
        );
        let (height, width, channels) = dimensions(shape)?;
        let (pixels, limit) = (height.saturating_mul(width), max_pixels.min(i32::MAX as u64));
        ensure!(
            pixels <= limit,
            TooLarge,
            "this needs {pixels} pixels; the limit, max_pixels, is {limit}"
        );
        let mut picture = Self {
            dtype: dtype.clone(),
            width: width as u32,
            height: height as u32,
            channels,
            palette: Vec::new(),
            is_log: style.scale == Some(Scale::Log),
            fixed: [style.vmin, style.vmax],
            seen: [f64::INFINITY, f64::NEG_INFINITY],
        };
        if channels == 1 {
            let levels = 256 - usize::from(picture.may_be_missing());
            picture.palette = colormap::palette(style.cmap.unwrap_or("viridis"), levels)?;
        } else {
            ensure!(style.cmap.is_none(), BadRequest, "cmap does not apply to an RGB picture");
            if *dtype == DataType::UInt8 && !picture.is_log {
                picture.fixed = [style.vmin.or(Some(0.0)), style.vmax.or(Some(255.0))];
            }
        }
        Ok(picture)
    }

    fn may_be_missing(&self) -> bool {
        self.dtype.is_float() || self.is_log
    }

    /// The size of the values of one pixel.
    pub fn item(&self) -> usize {
        self.channels * self.dtype.size()
    }

    /// The size of all pixels, before they are compressed.
    pub fn bytes(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height) * self.element_bytes()
    }

    /// Whether every slab must be shown to [`Self::survey`] before any is encoded.
    pub fn needs_survey(&self) -> bool {
        self.fixed.contains(&None)
    }

    pub fn survey(&mut self, slab: &Slab) {
        let floor = if self.is_log { 0.0 } else { f64::NEG_INFINITY };
        let lanes = with_number!(self.dtype, T => extremes::<T>(&slab.values, floor), else return);
        for (lane, [low, high]) in lanes.into_iter().enumerate() {
            let is_alpha = self.channels == 4 && lane % 4 == 3;
            if !is_alpha {
                self.seen = [self.seen[0].min(low), self.seen[1].max(high)];
            }
        }
    }

    /// The function from a value to one of `levels` levels, or to NaN if it is missing.
    fn ramp<const LOG: bool>(&self, levels: usize) -> impl Fn(f64) -> f64 {
        // Halves cannot overflow when they are subtracted.
        let place = |value: f64| match LOG {
            true if value > 0.0 => value.ln(),
            true => f64::NAN,
            false => 0.5 * value,
        };
        let [vmin, vmax] = self.fixed;
        let low = vmin.unwrap_or(self.seen[0].min(vmax.unwrap_or(f64::MAX)));
        let (low, high) = (place(low), place(vmax.unwrap_or(self.seen[1].max(low))));
        let (gain, top) = ((levels as f64 / (high - low)).min(f64::MAX), (levels - 1) as f64);
        move |value| ((place(value) - low) * gain).clamp(0.0, top)
    }

    fn paint<T: Number, const LOG: bool>(&self, values: &[u8], out: &mut Vec<u8>) {
        if self.channels == 1 {
            let ramp = self.ramp::<LOG>(self.palette.len());
            let index = |level: f64| if level.is_nan() { TRANSPARENT } else { level as u8 };
            return out.extend(numbers::<T>(values).map(|value| index(ramp(value.to_f64()))));
        }
        let (ramp, written) = (self.ramp::<LOG>(256), self.element_bytes() as usize);
        let opaque = match self.dtype {
            DataType::UInt16 => 65_535.0,
            _ if T::FLOAT || self.dtype == DataType::Bool => 1.0,
            _ => 255.0,
        };
        for pixel in values.chunks_exact(self.item()) {
            let value = |n: usize| T::read(&pixel[n * size_of::<T>()..][..size_of::<T>()]).to_f64();
            let alpha = if self.channels == 4 { value(3) / opaque * 255.0 + 0.5 } else { 255.0 };
            let levels = [ramp(value(0)), ramp(value(1)), ramp(value(2)), alpha];
            let is_missing = levels.iter().any(|level| level.is_nan());
            out.extend(if is_missing { [0; 4] } else { levels.map(|level| level as u8) });
            out.truncate(out.len() - 4 + written);
        }
    }

    /// The file, from all that [`Encoder::encode`] gave.
    pub fn compress(&self, pixels: &[u8]) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width, self.height);
        encoder.set_compression(png::Compression::Fast);
        // Neighbours in the palette are neighbours in value, so a filter helps there too.
        encoder.set_filter(png::Filter::Up);
        encoder.set_color(match self.element_bytes() {
            1 => png::ColorType::Indexed,
            3 => png::ColorType::Rgb,
            _ => png::ColorType::Rgba,
        });
        if self.channels == 1 {
            let mut colours = self.palette.clone();
            if self.may_be_missing() {
                encoder.set_trns([vec![u8::MAX; colours.len()], vec![0]].concat());
                colours.push([0; 3]);
            }
            encoder.set_palette(colours.into_flattened());
        }
        let written = encoder.write_header().and_then(|mut writer| {
            writer.write_image_data(pixels)?;
            writer.finish()
        });
        written.map_err(|cause| error!(Internal, "cannot write the picture: {cause}"))?;
        Ok(file)
    }
}

/// The least and greatest finite number above `floor`, for each position modulo 8.
fn extremes<T: Number>(values: &[u8], floor: f64) -> [[f64; 2]; 8] {
    let (mut lows, mut highs) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
    let mut see = |group: &[u8]| {
        for ((value, low), high) in numbers::<T>(group).zip(&mut lows).zip(&mut highs) {
            let value = value.to_f64();
            let counts = (value > floor) & (value < f64::INFINITY);
            *low = if counts & (value < *low) { value } else { *low };
            *high = if counts & (value > *high) { value } else { *high };
        }
    };
    let groups = values.chunks_exact(8 * size_of::<T>());
    see(groups.remainder());
    groups.for_each(see);
    std::array::from_fn(|lane| [lows[lane], highs[lane]])
}

/// Its elements are whole pixels.
impl Encoder for Picture {
    fn encode(&self, slab: &Slab, pixels: Range<usize>, _: u64, out: &mut Vec<u8>) -> Result<()> {
        let values = &slab.values[pixels.start * self.item()..pixels.end * self.item()];
        with_number!(self.dtype, T => match self.is_log {
            true => self.paint::<T, true>(values, out),
            false => self.paint::<T, false>(values, out),
        }, else {});
        Ok(())
    }

    fn element_bytes(&self) -> u64 {
        if self.channels == 3 && self.may_be_missing() { 4 } else { self.channels as u64 }
    }
}
