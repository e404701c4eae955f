//! Zarr's codec lists, as the engine's steps. Members that do not affect decoding are ignored.

use serde_json::Value;
use zarrs_metadata::v3::MetadataV3;

use super::extension::configuration;
use super::filters::{self, FilterConversion};
use crate::array::{Attributes, DataType, Swap};
use crate::codec::{Checksum, Encoding, Filter, Order, Sharding, Step, Zfp};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::format::json;

fn unsupported(name: &str) -> Error {
    error!(Unsupported, "the codec '{}' is not supported", excerpt(name))
}

/// A codec from bytes to bytes, by its numcodecs or Zarr v3 name, for elements of `dtype`.
fn bytes_step(name: &str, members: &Attributes, dtype: &DataType) -> Result<Option<Step>> {
    Ok(Some(match name {
        "zstd" => Step::Zstd,
        "gzip" => Step::Gzip,
        "zlib" => Step::Zlib,
        "blosc" => Step::Blosc,
        "lz4" => Step::Lz4,
        "bz2" => Step::Bz2,
        "lzma" => {
            let raw = json::optional(members, "format")? == Some(3);
            ensure!(!raw, Unsupported, "the codec 'lzma' is not supported in its raw format");
            Step::Lzma
        }
        "shuffle" => Step::Shuffle(match json::optional::<u32>(members, "elementsize")? {
            None => 4,
            // As netCDF-C writes it.
            Some(0) if !dtype.is_varlen() => dtype.size(),
            Some(size) => size.max(1) as usize,
        }),
        _ => {
            let location = json::optional::<String>(members, "location")?;
            let leads = location
                .map_or(matches!(name, "crc32" | "adler32"), |location| location == "start");
            return Ok(Checksum::named(name, leads).map(Step::Checksum));
        }
    }))
}

/// A chain being read in encoding order.
struct CodecChain {
    /// The type of the elements at this point.
    dtype: DataType,
    /// The array's axes, as they are ordered at this point.
    order: Vec<usize>,
    steps: Vec<Step>,
}

impl CodecChain {
    fn new(dtype: &DataType, order: Vec<usize>) -> Self {
        Self { dtype: dtype.clone(), order, steps: Vec::new() }
    }

    fn swap(&mut self, big_endian: bool) {
        match Swap::of(&self.dtype, big_endian) {
            Swap::None => {}
            swap => self.steps.push(Step::Swap(swap, self.dtype.size())),
        }
    }

    /// Adds a codec from numbers to numbers, if `name` is one. Says whether it leaves them
    /// big-endian.
    fn filter(&mut self, name: &str, members: &Attributes) -> Result<Option<bool>> {
        match name {
            // Rounding is the writer's work alone.
            "bitround" => return Ok(Some(false)),
            "packbits" => {
                self.steps.push(Step::PackBits);
                self.dtype = DataType::UInt8;
                return Ok(Some(false));
            }
            _ => {}
        }
        let Some(FilterConversion { operation, stored, decoded }) =
            filters::parse(name, members, &self.dtype)?
        else {
            return Ok(None);
        };
        self.dtype = decoded.0.clone();
        self.swap(decoded.1);
        self.steps.push(Step::Filter(Filter::new(operation, stored.0.clone(), decoded.0)?));
        self.dtype = stored.0;
        Ok(Some(stored.1))
    }

    /// Adds a codec that compresses numbers into bytes, if `name` is one.
    fn compressor(&mut self, name: &str, members: &Attributes, in_shard: bool) -> Result<bool> {
        self.steps.push(match name {
            "pcodec" => Step::Pcodec,
            "zfpy" => Step::Zfp(Zfp::with_header(&self.dtype)?),
            "zfp" | "zarrs.zfp" if json::optional(members, "write_header")? == Some(true) => {
                Step::Zfp(Zfp::with_header(&self.dtype)?)
            }
            "zfp" | "zarrs.zfp" => {
                self.regroup(name)?;
                let mode = json::typed(members.clone().into())?;
                Step::Zfp(Zfp::bare(&self.dtype, mode, &self.order, in_shard)?)
            }
            _ => return Ok(false),
        });
        Ok(true)
    }

    /// Refuses to regroup elements after a filter that depends on their order.
    fn regroup(&self, name: &str) -> Result<()> {
        let free = self
            .steps
            .iter()
            .all(|step| matches!(step, Step::Filter(filter) if filter.is_elementwise()));
        ensure!(
            free,
            Unsupported,
            "the codec '{name}' is not supported after a filter such as 'delta'"
        );
        Ok(())
    }

    fn transpose(&mut self, members: &Attributes) -> Result<()> {
        self.regroup("transpose")?;
        let rank = self.order.len();
        let permutation: Vec<usize> = match members.get("order").and_then(Value::as_str) {
            Some("C") => (0..rank).collect(),
            Some("F") => (0..rank).rev().collect(),
            _ => json::required(members, "order")?,
        };
        let valid = permutation.len() == rank && (0..rank).all(|axis| permutation.contains(&axis));
        ensure!(valid, Damaged, "the transpose order is not a permutation of {rank} axes");
        self.order = permutation.iter().map(|&axis| self.order[axis]).collect();
        Ok(())
    }

    fn sharding(&self, members: &Attributes, wrapping: Vec<Step>) -> Result<Sharding> {
        self.regroup("sharding_indexed")?;
        let (rank, given) = (self.order.len(), json::required::<Vec<u64>>(members, "chunk_shape")?);
        ensure!(
            given.len() == rank && !given.contains(&0),
            Damaged,
            "the subchunk shape {given:?} does not fit {rank} axes"
        );
        let mut subchunk = vec![0; rank];
        self.order.iter().zip(given).for_each(|(&axis, edge)| subchunk[axis] = edge);

        let mut index =
            Self::new(&DataType::UInt64, self.order.iter().copied().chain([rank]).collect());
        let mut nested = Vec::new();
        let index_swap =
            index.read(&json::required::<Vec<_>>(members, "index_codecs")?, &mut nested)?;
        let fixed = nested.is_empty() && index.steps.iter().all(|step| step.exact_len(0).is_some());
        ensure!(fixed, Damaged, "the shard index's codecs do not give it a fixed size");
        let index_at_start = match json::optional::<String>(members, "index_location")?.as_deref() {
            Some("start") => true,
            Some("end") | None => false,
            Some(other) => {
                bail!(Damaged, "index_location is '{}', not 'start' or 'end'", excerpt(other))
            }
        };
        index.steps.reverse();
        Ok(Sharding {
            subchunk,
            index_order: index.order,
            index_steps: index.steps,
            index_swap,
            index_at_start,
            wrapping,
        })
    }

    /// Reads a Zarr v3 list. Returns the swap that is left for the final copy.
    fn read(&mut self, codecs: &[MetadataV3], shards: &mut Vec<Sharding>) -> Result<Swap> {
        for (n, codec) in codecs.iter().enumerate() {
            let (name, members) = (short_name(codec), configuration(codec));
            let following = |dtype| {
                let steps = codecs[n + 1..].iter().map(|codec| following_step(codec, dtype));
                steps.collect::<Result<Vec<_>>>()
            };
            let mut swap = Swap::None;
            match name {
                "transpose" => {
                    self.transpose(members)?;
                    continue;
                }
                "sharding_indexed" => {
                    let wrapping = following(&self.dtype)?.into_iter().rev().collect();
                    shards.push(self.sharding(members, wrapping)?);
                    return self.read(&json::required::<Vec<_>>(members, "codecs")?, shards);
                }
                "vlen-utf8" | "vlen-bytes" if self.dtype.is_varlen() => {}
                "bytes" | "endian" if !self.dtype.is_varlen() => {
                    let big_endian = match json::optional::<String>(members, "endian")?.as_deref() {
                        Some("big") => true,
                        Some("little") | None => false,
                        Some(other) => {
                            bail!(Damaged, "endian is '{}', not 'little' or 'big'", excerpt(other))
                        }
                    };
                    if self.steps.is_empty() {
                        swap = Swap::of(&self.dtype, big_endian);
                    } else {
                        self.swap(big_endian);
                    }
                }
                "bytes" | "vlen-utf8" | "vlen-bytes" => {
                    bail!(Damaged, "the codec '{name}' does not fit {}", self.dtype)
                }
                // The extension of this name is not numcodecs' filter.
                _ if codec.name() == "packbits" => return Err(unsupported(name)),
                _ if self.filter(name, members)?.is_some() => continue,
                _ if !self.dtype.is_varlen()
                    && self.compressor(name, members, !shards.is_empty())? => {}
                _ if bytes_step(name, members, &self.dtype)?.is_some() => break,
                _ => return Err(unsupported(codec.name())),
            }
            self.steps.extend(following(&self.dtype)?);
            return Ok(swap);
        }
        bail!(Damaged, "the codecs do not begin by turning the array into bytes")
    }
}

fn short_name(codec: &MetadataV3) -> &str {
    codec.name().strip_prefix("numcodecs.").unwrap_or(codec.name())
}

fn following_step(codec: &MetadataV3, dtype: &DataType) -> Result<Step> {
    bytes_step(short_name(codec), configuration(codec), dtype)?
        .ok_or_else(|| unsupported(codec.name()))
}

pub fn from_v3(
    codecs: &[MetadataV3],
    dtype: &DataType,
    rank: usize,
) -> Result<(Vec<Sharding>, Encoding)> {
    let (mut chain, mut shards) = (CodecChain::new(dtype, (0..rank).collect()), Vec::new());
    let swap = chain.read(codecs, &mut shards)?;
    chain.steps.reverse();
    Ok((
        shards,
        Encoding {
            dtype: dtype.clone(),
            steps: chain.steps,
            order: Order::Packed(chain.order),
            swap,
        },
    ))
}

/// The steps, in decoding order, of the filters and then the compressor.
pub fn from_v2(codecs: &[Value], dtype: &DataType) -> Result<Vec<Step>> {
    let mut chain = CodecChain::new(dtype, Vec::new());
    for codec in codecs {
        let Value::Object(members) = codec else {
            bail!(Damaged, "{} is not a codec", excerpt(codec))
        };
        let name: String = json::required(members, "id")?;
        match chain.filter(&name, members)? {
            Some(big_endian) => chain.swap(big_endian),
            None if matches!(&*name, "pcodec" | "zfpy")
                && chain.compressor(&name, members, false)? => {}
            None => chain
                .steps
                .push(bytes_step(&name, members, &chain.dtype)?.ok_or_else(|| unsupported(&name))?),
        }
    }
    chain.steps.reverse();
    Ok(chain.steps)
}
