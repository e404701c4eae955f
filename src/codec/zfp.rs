//! zfp, with its own header as numcodecs writes it, or bare as the Zarr extension does.

use zfp_rs::{
    ZfpBitStream, ZfpConfig, ZfpDimensionality, ZfpFieldMut, ZfpHeaderMask, ZfpScalar,
    ZfpScalarType, ZfpStreamAlignment,
};

use super::{Filter, room};
use crate::array::{DataType, Number, with_number};
use crate::error::{Error, Result, bail, ensure, error};
use crate::grid::{Place, volume};

/// How a bare stream was compressed.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub enum ZfpMode {
    Reversible,
    Expert { minbits: u32, maxbits: u32, maxprec: u32, minexp: i32 },
    FixedAccuracy { tolerance: f64 },
    FixedPrecision { precision: u32 },
    FixedRate { rate: f64 },
}

/// What the header would have said.
#[derive(Clone, Debug)]
struct Bare {
    /// The parameters that the writer may have used. The stream's length tells which it did.
    configs: Vec<ZfpConfig>,
    /// The array's axes, from slowest to fastest.
    order: Vec<usize>,
    in_shard: bool,
    /// The lengths of one chunk, fastest first, and zero for the axes that it lacks.
    dims: [usize; 4],
}

#[derive(Clone, Debug)]
pub struct Zfp {
    dtype: DataType,
    scalar: ZfpScalarType,
    bare: Option<Box<Bare>>,
}

fn failure(cause: impl std::fmt::Display) -> Error {
    error!(Damaged, "zfp cannot decode it: {cause}")
}

impl Zfp {
    pub fn with_header(dtype: &DataType) -> Result<Self> {
        let dtype = match dtype {
            DataType::DateTime(_) | DataType::TimeDelta(_) => DataType::Int64,
            other => other.clone(),
        };
        Filter::check(&dtype)?;
        let scalar = match (dtype.is_float(), dtype.size()) {
            (true, 8) => ZfpScalarType::F64,
            (true, _) => ZfpScalarType::F32,
            (false, 8) => ZfpScalarType::I64,
            (false, _) => ZfpScalarType::I32,
        };
        Ok(Self { dtype, scalar, bare: None })
    }

    pub fn bare(dtype: &DataType, mode: ZfpMode, order: &[usize], in_shard: bool) -> Result<Self> {
        let zfp = Self::with_header(dtype)?;
        let own = match order.len() {
            0 | 1 => ZfpDimensionality::D1,
            2 => ZfpDimensionality::D2,
            3 => ZfpDimensionality::D3,
            4 => ZfpDimensionality::D4,
            rank => bail!(Unsupported, "zfp on {rank} axes is not supported"),
        };
        let configs = match mode {
            ZfpMode::Reversible => vec![Ok(ZfpConfig::reversible())],
            ZfpMode::Expert { minbits, maxbits, maxprec, minexp } => {
                vec![ZfpConfig::expert(minbits, maxbits, maxprec, minexp)]
            }
            ZfpMode::FixedAccuracy { tolerance } => vec![Ok(ZfpConfig::fixed_accuracy(tolerance))],
            ZfpMode::FixedPrecision { precision } => {
                vec![Ok(ZfpConfig::fixed_precision(precision))]
            }
            // zarrs turns a rate into bits per block as if there were always three axes.
            ZfpMode::FixedRate { rate } => [ZfpDimensionality::D3, own]
                .map(|axes| {
                    ZfpConfig::fixed_rate(rate, zfp.scalar, axes, ZfpStreamAlignment::Unaligned)
                })
                .into(),
        };
        let configs: Vec<_> = configs.into_iter().flatten().collect();
        ensure!(!configs.is_empty(), Damaged, "the parameters of zfp are not valid");
        let bare = Bare { configs, order: order.into(), in_shard, dims: [1, 0, 0, 0] };
        Ok(Self { bare: Some(bare.into()), ..zfp })
    }

    /// Gives a bare stream the shape of the chunk at `place`. A subchunk is clipped to its shard.
    pub(super) fn fit(&mut self, place: &Place) {
        let Some(bare) = &mut self.bare else { return };
        let shape = if bare.in_shard { place.clipped() } else { place.nominal() };
        for (length, &axis) in bare.dims.iter_mut().zip(bare.order.iter().rev()) {
            *length = shape[axis] as usize;
        }
    }

    pub(super) fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let mut stream = ZfpBitStream::from_bytes(input).map_err(failure)?;
        let Some(bare) = &self.bare else {
            let header = stream.read_header(ZfpHeaderMask::FULL).map_err(failure)?;
            let (field, config) =
                header.metadata.zip(header.config).ok_or_else(|| failure("no header"))?;
            // `bitround` hands floats on as integers of their own size.
            let same_size = field.scalar_type.size() == self.dtype.size();
            ensure!(
                same_size || field.scalar_type == self.scalar,
                Damaged,
                "its zfp header does not describe {}",
                self.dtype
            );
            return self.field(
                &mut stream,
                field.scalar_type,
                field.dims,
                &config,
                input.len(),
                out,
            );
        };
        let mut outcome = Ok(0);
        for config in &bare.configs {
            stream.rewind();
            outcome = self.field(&mut stream, self.scalar, bare.dims, config, input.len(), out);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Decodes a field that ends the stream, which is `stored` bytes long.
    fn field(
        &self,
        stream: &mut ZfpBitStream,
        scalar: ZfpScalarType,
        dims: [usize; 4],
        config: &ZfpConfig,
        stored: usize,
        out: &mut [u8],
    ) -> Result<usize> {
        let count = volume(dims.map(|length| length.max(1) as u64)) as usize;
        let out = room(out, count.saturating_mul(self.dtype.size()))?;
        let expand = match scalar {
            ZfpScalarType::I32 => Self::expand::<i32>,
            ZfpScalarType::I64 => Self::expand::<i64>,
            ZfpScalarType::F32 => Self::expand::<f32>,
            ZfpScalarType::F64 => Self::expand::<f64>,
        };
        let used = expand(self, stream, dims, config, out)?;
        // Writers pad to a byte or to a word.
        ensure!(
            used.div_ceil(8) == stored.div_ceil(8),
            Damaged,
            "its zfp stream has {stored} bytes, where its values take {used}"
        );
        Ok(out.len())
    }

    /// Fills `out`, and returns how many bytes of the stream that took.
    fn expand<T: ZfpScalar + Number>(
        &self,
        stream: &mut ZfpBitStream,
        dims: [usize; 4],
        config: &ZfpConfig,
        out: &mut [u8],
    ) -> Result<usize> {
        let mut values = vec![T::default(); out.len() / self.dtype.size()];
        let mut field = ZfpFieldMut::new(&mut values, dims).map_err(failure)?;
        let used = stream.decompress(config, &mut field).map_err(failure)?;
        with_number!(self.dtype, D => demote::<T, D>(&values, out), else {});
        Ok(used)
    }
}

/// Undoes the promotion to one of zfp's own types, which puts short integers in the high bits.
fn demote<T: Number, D: Number>(values: &[T], out: &mut [u8]) {
    let (bits, signed) = (8 * size_of::<D>(), D::from_i128(-1).to_i128() < 0);
    if size_of::<T>() == size_of::<D>() && signed {
        return out.copy_from_slice(bytemuck::cast_slice(values));
    }
    for (&value, out) in values.iter().zip(out.chunks_exact_mut(size_of::<D>())) {
        let value: D = match bits {
            _ if D::FLOAT => value.cast(),
            32.. => D::from_i128(value.to_i128().max(0)),
            _ => {
                let bias = i128::from(!signed) << (bits - 1);
                D::from_f64(((value.to_i128() >> (31 - bits)) + bias) as f64)
            }
        };
        value.write(out);
    }
}
