//! A result as a picture. A value's colour depends only on its type and the style, so tiles match.

use std::ops::Range;

use super::{Encoder, Level, Scale, Style, colormap};
use crate::array::{DataType, Number, Slab, numbers, with_number};
use crate::error::{Result, ensure, error};

/// The last entry of the palette, where values may be missing.
const TRANSPARENT: u8 = 255;

/// How much of the range `scale=asinh` keeps linear, as in Astropy.
const LINEAR_PART: f64 = 0.1;

#[derive(Clone)]
pub struct Picture {
    dtype: DataType,
    width: u32,
    height: u32,
    /// The values in a pixel: 1 for a colour map, 3 for RGB and 4 for RGBA.
    channels: usize,
    /// Empty without a colour map.
    palette: Vec<[u8; 3]>,
    scale: Scale,
    /// The ends of the range that the request gives.
    ends: [Option<Level>; 2],
    /// The least and the greatest value seen, of those that have a place on the scale.
    seen: [f64; 2],
    /// All of those values, while a percentile is to be found.
    sample: Vec<f64>,
}

impl Picture {
    /// `shape` is the height, the width and, for RGB, the number of colours.
    pub fn new(shape: &[u64], dtype: &DataType, style: Style, max_pixels: u64) -> Result<Self> {
        style.check()?;
        ensure!(
            dtype.is_real(),
            NotAcceptable,
            "the type {dtype} has no picture; png needs real numbers"
        );
        ensure!(
            !shape.contains(&0),
            BadRequest,
            "a picture cannot be empty; the shape is {shape:?}"
        );
        let (height, width, channels) = (shape[0], shape[1], *shape.get(2).unwrap_or(&1) as usize);
        ensure!(
            shape.len() == 2 || matches!(channels, 3 | 4),
            BadRequest,
            "png needs two axes, or a third of 3 or 4 colours, and the shape is {shape:?}; \
             change sel or order"
        );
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
            scale: style.scale.unwrap_or(Scale::Linear),
            sample: Vec::new(),
            ends: [style.vmin, style.vmax],
            seen: [f64::INFINITY, f64::NEG_INFINITY],
        };
        if channels == 1 {
            let levels = 256 - usize::from(picture.may_be_missing());
            picture.palette = colormap::palette(style.cmap.unwrap_or("viridis"), levels)?;
        } else {
            ensure!(style.cmap.is_none(), BadRequest, "cmap does not apply to an RGB picture");
            if *dtype == DataType::UInt8 && picture.scale != Scale::Log {
                picture.ends = [style.vmin.or(Some(0.0.into())), style.vmax.or(Some(255.0.into()))];
            }
        }
        Ok(picture)
    }

    fn may_be_missing(&self) -> bool {
        self.dtype.is_float() || self.scale == Scale::Log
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
        !matches!(self.ends, [Some(Level::Value(_)), Some(Level::Value(_))])
    }

    /// The memory that the survey needs, which is for percentiles.
    pub fn survey_bytes(&self) -> u64 {
        let is_sampled = self.ends.iter().any(|end| matches!(end, Some(Level::Percentile(_))));
        let values = u64::from(self.width) * u64::from(self.height) * self.channels as u64;
        if is_sampled { values * size_of::<f64>() as u64 } else { 0 }
    }

    pub fn survey(&mut self, slab: &Slab) {
        let floor = if self.scale == Scale::Log { 0.0 } else { f64::NEG_INFINITY };
        let lanes = with_number!(self.dtype, T => extremes::<T>(&slab.values, floor), else return);
        if self.survey_bytes() > 0 {
            self.sample
                .reserve_exact(self.survey_bytes() as usize / size_of::<f64>() - self.sample.len());
            let counts = |&(n, value): &(usize, f64)| {
                value > floor && value < f64::INFINITY && !(self.channels == 4 && n % 4 == 3)
            };
            with_number!(self.dtype, T => {
                let values = numbers::<T>(&slab.values).map(T::to_f64).enumerate();
                self.sample.extend(values.filter(counts).map(|(_, value)| value));
            }, else {});
        }
        for (lane, [low, high]) in lanes.into_iter().enumerate() {
            let is_alpha = self.channels == 4 && lane % 4 == 3;
            if !is_alpha {
                self.seen = [self.seen[0].min(low), self.seen[1].max(high)];
            }
        }
    }

    /// Ends the survey, and turns percentiles into values.
    pub fn surveyed(mut self) -> Self {
        let mut sample = std::mem::take(&mut self.sample);
        for end in &mut self.ends {
            if let Some(Level::Percentile(percent)) = *end {
                *end = percentile(&mut sample, percent).map(Level::Value);
            }
        }
        self
    }

    /// The function from a value to one of `levels` levels, or to NaN if it is missing.
    fn ramp<const LINEAR: bool>(&self, levels: usize) -> impl Fn(f64) -> f64 {
        let scale = if LINEAR { Scale::Linear } else { self.scale };
        // Halves cannot overflow when they are subtracted.
        let place = move |value: f64| match scale {
            Scale::Log if !LINEAR && value > 0.0 => value.ln(),
            Scale::Log if !LINEAR => f64::NAN,
            _ => 0.5 * value,
        };
        let [vmin, vmax] = self.ends.map(|end| match end {
            Some(Level::Value(value)) => Some(value),
            _ => None,
        });
        let low = vmin.unwrap_or(self.seen[0].min(vmax.unwrap_or(f64::MAX)));
        let (low, high) = (place(low), place(vmax.unwrap_or(self.seen[1]).max(low)));
        let (gain, top) = ((levels as f64 / (high - low)).min(f64::MAX), (levels - 1) as f64);
        let (linear, whole) = (levels as f64 * LINEAR_PART, LINEAR_PART.recip().asinh());
        move |value| {
            let mut level = (place(value) - low) * gain;
            if !LINEAR && scale == Scale::Asinh {
                level = (level / linear).asinh() / whole * levels as f64;
            }
            level.clamp(0.0, top)
        }
    }

    fn paint<T: Number, const LINEAR: bool>(&self, values: &[u8], out: &mut Vec<u8>) {
        if self.channels == 1 {
            let ramp = self.ramp::<LINEAR>(self.palette.len());
            let index = |level: f64| if level.is_nan() { TRANSPARENT } else { level as u8 };
            return out.extend(numbers::<T>(values).map(|value| index(ramp(value.to_f64()))));
        }
        let (ramp, written) = (self.ramp::<LINEAR>(256), self.element_bytes() as usize);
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

/// Interpolates between neighbours, as NumPy does.
fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    let rank = values.len().checked_sub(1)? as f64 * percent / 100.0;
    let (_, &mut below, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = above.iter().copied().reduce(f64::min).unwrap_or(below);
    Some(below * (1.0 - rank.fract()) + above * rank.fract())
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
        with_number!(self.dtype, T => match self.scale == Scale::Linear {
            true => self.paint::<T, true>(values, out),
            false => self.paint::<T, false>(values, out),
        }, else {});
        Ok(())
    }

    fn element_bytes(&self) -> u64 {
        if self.channels == 3 && self.may_be_missing() { 4 } else { self.channels as u64 }
    }
}
