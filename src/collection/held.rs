//! Coordinates, which are kept in memory so that finding a label opens no member.

use std::sync::Arc;

use super::fields::NameField;
use super::labels::{self, Clock, MISSING};
use super::layout::Arrangement;
use crate::array::{
    ArrayInfo, Attributes, DataType, Number, Piece, Sink, Slab, View, varlen, with_number,
};
use crate::dataset::Coordinate;
use crate::dataset::time::{SECOND, Units};
use crate::error::{Result, bail};
use crate::grid::{Axis, Take, count};
use crate::read::{Reading, SharedValues, Values, Work};

struct Held {
    info: ArrayInfo,
    tiles: Vec<Axis>,
    bytes: Vec<u8>,
}

/// `bytes` are packed elements, or what [`varlen::pack`] gives.
pub fn values(info: ArrayInfo, bytes: Vec<u8>) -> Result<SharedValues> {
    let tiles = info.shape.iter().map(|&len| Axis::whole(len)).collect::<Result<_>>()?;
    Ok(Arc::new(Held { info, tiles, bytes }))
}

#[async_trait::async_trait]
impl Values for Held {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn work(&self, takes: &[Take]) -> Work {
        Work { chunks: 1, bytes: count(takes).saturating_mul(self.info.dtype.size() as u64) }
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        self.cached_pieces(reading, takes, &*sink).map(drop)
    }

    fn cached_pieces(&self, _: &Reading, takes: &[Take], sink: &dyn Sink) -> Result<bool> {
        let view = View::packed(&self.bytes, &self.info.shape, self.info.dtype.size());
        sink.put(&Piece { takes, view }).map(|()| true)
    }
}

/// The clock of dates that have none of their own, or one that counts months.
fn seconds_since_1970(calendar: &str) -> Clock {
    Clock { units: "seconds since 1970-01-01".into(), calendar: calendar.into() }
}

/// The clock in which dates of several clocks are given: the first member's, if it can tell them all.
pub fn common_clock(first: Option<&Clock>) -> Result<(Clock, Units)> {
    let clock = match first {
        Some(clock) if clock.parsed().is_some_and(|units| units.unit.months == 0) => clock.clone(),
        other => seconds_since_1970(other.map_or("proleptic_gregorian", |clock| &clock.calendar)),
    };
    let Some(units) = clock.parsed() else { bail!(Internal, "a calendar is no longer known") };
    Ok((clock, units))
}

pub fn set_clock(attributes: &mut Attributes, clock: Clock) {
    attributes.insert("units".into(), clock.units.into());
    if !clock.calendar.is_empty() {
        attributes.insert("calendar".into(), clock.calendar.into());
    }
}

/// How many `units` after their origin an instant is.
pub fn counted(units: Units, instant: Option<i128>) -> f64 {
    let unit = units.unit.nominal();
    let count = |offset: i128| {
        offset.div_euclid(unit) as f64 + offset.rem_euclid(unit) as f64 / unit as f64
    };
    instant.map_or(f64::NAN, |instant| count(instant - units.origin))
}

/// The labels of a field's axis, and the attributes that they need.
pub fn field(name: &str, field: &NameField) -> Result<(SharedValues, Attributes)> {
    let mut attributes = Attributes::new();
    let (dtype, bytes) = match field {
        NameField::Texts(texts) => {
            (DataType::String, varlen::pack(texts.iter().map(|text| text.as_bytes())))
        }
        NameField::Integers(numbers) | NameField::Dates(numbers) => {
            (DataType::Int64, bytemuck::cast_slice(numbers).to_vec())
        }
    };
    if let NameField::Dates(_) = field {
        set_clock(&mut attributes, seconds_since_1970("proleptic_gregorian"));
    }
    let info =
        ArrayInfo { dims: vec![Some(name.into())], ..ArrayInfo::new(vec![field.len()], dtype)? };
    Ok((values(info, bytes)?, attributes))
}

/// The labels that an image's metadata implies for the axis `name`, as an array.
pub fn implied(name: &str, labels: &Coordinate) -> Result<(SharedValues, Attributes)> {
    let (Slab { values: elements, heap }, dtype) = (&*labels.slab, labels.dtype.clone());
    let bytes = match dtype.is_varlen() {
        true => varlen::pack(
            elements.chunks_exact(varlen::SLOT).map(|slot| varlen::resolve(slot, heap)),
        ),
        false => elements.to_vec(),
    };
    let shape = vec![(elements.len() / dtype.size()) as u64];
    let info = ArrayInfo { dims: vec![Some(name.into())], ..ArrayInfo::new(shape, dtype)? };
    let units = labels.units.iter().map(|units| ("units".into(), units.as_str().into()));
    Ok((values(info, bytes)?, units.collect()))
}

pub fn instants(seconds: &[i64]) -> Vec<i128> {
    seconds.iter().map(|&second| i128::from(second) * SECOND).collect()
}

impl Arrangement<'_> {
    /// What `part` gives of each member's labels, end to end, with `hole` where there are none.
    fn gathered<T: Clone>(&self, hole: T, part: impl Fn(&labels::MemberLabels) -> &[T]) -> Vec<T> {
        let mut all = Vec::new();
        for placed in &self.placed {
            let own = placed.instance.labels().map_or(&[][..], &part);
            let row = own.len() / (placed.len + placed.skipped) as usize;
            all.resize(self.extent as usize * row, hole.clone());
            all[placed.start as usize * row..][..placed.len as usize * row]
                .clone_from_slice(&own[placed.skipped as usize * row..]);
        }
        all
    }

    /// The stored elements of a coordinate whose members store them alike.
    pub fn stored_labels(&self) -> Vec<u8> {
        self.gathered(0, |labels| &labels.stored)
    }

    pub fn text_labels(&self) -> Vec<u8> {
        varlen::pack(
            self.gathered(String::new(), |labels| &labels.texts).iter().map(String::as_bytes),
        )
    }

    pub fn number_labels(&self, dtype: &DataType) -> Result<Vec<u8>> {
        let keys = self.gathered(MISSING, |labels| &labels.keys);
        let mut bytes = vec![0; keys.len() * dtype.size()];
        with_number!(dtype, T => {
            for (&key, out) in keys.iter().zip(bytes.chunks_exact_mut(size_of::<T>())) {
                labels::number::<T>(key).write(out);
            }
        }, else bail!(Unsupported, "{dtype} labels cannot be joined unless members store them alike"));
        Ok(bytes)
    }

    /// Dates as whole numbers of `units` where they all are, and otherwise as floats.
    pub fn date_labels(&self, units: Units) -> (DataType, Vec<u8>) {
        let (keys, unit) = (self.gathered(MISSING, |labels| &labels.keys), units.unit.nominal());
        let offsets = || keys.iter().map(|&key| (key != MISSING).then_some(key));
        let whole = |key: Option<i128>| {
            i64::try_from(Some(key? - units.origin).filter(|offset| offset % unit == 0)? / unit)
                .ok()
        };
        match offsets().map(whole).collect::<Option<Vec<i64>>>() {
            Some(counts) => (DataType::Int64, bytemuck::cast_slice(&counts).to_vec()),
            None => (
                DataType::Float64,
                offsets().flat_map(|key| counted(units, key).to_le_bytes()).collect(),
            ),
        }
    }
}
