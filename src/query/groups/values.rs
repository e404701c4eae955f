//! Groups by the values of an array: sorted, or in the order of their categories.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Coded, Listed, Tables};
use crate::array::time::NAT;
use crate::array::{DataType, Number, Slab, spelling, with_number};
use crate::dataset::LabelKeys;
use crate::error::{Result, bail, ensure};
use crate::grid::{Pick, Selection};
use crate::output::Labels;
use crate::query::axes::Named;
use crate::query::description::{ResultCoordinate, naming};
use crate::query::reduce::{MOST_GROUPS, NO_GROUP, ranked};

/// The group of each key, and for each group in order, its key and its first position.
type Codes<K> = (Vec<u32>, Vec<(K, u64)>);

pub fn coded<K: Hash + Ord>(keys: impl Iterator<Item = Result<Option<K>>>) -> Result<Codes<K>> {
    let (mut found, mut codes) = (HashMap::<K, (u32, u64)>::default(), Vec::new());
    for (key, position) in keys.zip(0..) {
        let next = found.len() as u32;
        codes.push(key?.map_or(NO_GROUP, |key| found.entry(key).or_insert((next, position)).0));
        let fits = found.len() as u64 <= MOST_GROUPS;
        ensure!(fits, TooLarge, "there would be more groups than the limit, {MOST_GROUPS}");
    }
    let mut groups: Vec<_> = found.into_iter().collect();
    groups.sort_unstable();
    let mut ranks = vec![0; groups.len()];
    groups.iter().zip(0..).for_each(|((_, (code, _)), rank)| ranks[*code as usize] = rank);
    codes.iter_mut().for_each(|code| *code = *ranks.get(*code as usize).unwrap_or(&NO_GROUP));
    Ok((codes, groups.into_iter().map(|(key, (_, first))| (key, first)).collect()))
}

fn without_keys<K>((codes, groups): Codes<K>) -> (Vec<u32>, Vec<u64>) {
    (codes, groups.into_iter().map(|group| group.1).collect())
}

/// An integer that orders numbers of one type. `None` for NaN.
fn number_key<T: Number>(bytes: &[u8]) -> Option<i128> {
    let (number, float) = (T::read(bytes), T::read(bytes).to_f64() + 0.0);
    (!float.is_nan())
        .then(|| if T::FLOAT { ranked(float.to_bits() as i64).into() } else { number.to_i128() })
}

/// The group of each of these elements, and the first of them in each group.
fn by_element(
    dtype: &DataType,
    slab: &Slab,
    places: &Pick,
    is_nullable: bool,
) -> Result<(Vec<u32>, Vec<u64>)> {
    let elements = (0..places.len())
        .map(|n| &slab.values[places.get(n) as usize * dtype.size()..][..dtype.size()]);
    let key: fn(&[u8]) -> Option<i128> = match dtype {
        DataType::DateTime(_) | DataType::TimeDelta(_) => {
            |bytes| Some(i64::read(bytes)).filter(|&n| n != NAT).map(Into::into)
        }
        _ => with_number!(dtype, T => number_key::<T>, else {
            let text = |bytes| match spelling::text(dtype, bytes, &slab.heap)? {
                Some(text) => Ok(Some(text).filter(|text| !(is_nullable && text.is_empty()))),
                None => bail!(BadRequest, "values of type {dtype} do not form groups"),
            };
            return coded(elements.map(text)).map(without_keys);
        }),
    };
    coded(elements.map(|bytes| Ok(key(bytes)))).map(without_keys)
}

fn by_label(name: String, listed: Listed, is_nullable: bool) -> Result<Coded> {
    let Listed { dimension, coordinate, places } = listed;
    let (dtype, slab) = (coordinate.dtype.clone(), coordinate.slab.clone());
    let attributes = naming(dimension.variable());
    if let LabelKeys::Dates(dates) = &coordinate.keys {
        let (codes, groups) =
            coded((0..places.len()).map(|n| Ok(dates.instants[places.get(n) as usize])))?;
        let instants: Vec<_> = groups.into_iter().map(|group| Some(group.0)).collect();
        return Ok((
            codes,
            ResultCoordinate::of_dates(name, dates.calendar, &instants, &[], attributes),
        ));
    }
    let (codes, firsts) = by_element(&dtype, &slab, &places, is_nullable)?;
    let labels = ResultCoordinate::made(
        name,
        Labels::Values { dtype, slab },
        places.at(&firsts),
        attributes,
    );
    Ok((codes, ResultCoordinate { role: dimension.role, ..labels }))
}

impl Tables<'_> {
    pub(super) async fn by_value(&mut self, named: &Named, name: String) -> Result<Coded> {
        let axes = &self.selected.axes;
        let array = match named {
            Named::Array(array)
                if array.axes.len() > 1 || array.variable.categories().is_some() =>
            {
                array
            }
            _ => {
                let listed = self.list(named).await?;
                let is_nullable = listed.dimension.variable().is_some_and(|own| own.is_nullable());
                return axes
                    .search(listed.places.len(), move || by_label(name, listed, is_nullable))
                    .await;
            }
        };
        let mut categories = None;
        if let Some(own) = array.variable.categories() {
            categories = Some(self.whole(own.values()?, &Selection::all(own.shape())).await?);
        }
        let (dtype, slab) = self.read(array, categories.is_none()).await?;
        let count = (slab.values.len() / dtype.size()) as u64;
        let mut attributes = naming(Some(&array.variable));
        // CF names the values of a map of regions in these.
        let flags = array.variable.attributes().iter().filter(|pair| pair.0.starts_with("flag_"));
        attributes.extend(flags.map(|(name, value)| (name.clone(), value.clone())));
        let group = move || {
            let (codes, (dtype, slab), places) = match categories {
                Some(categories) => {
                    let (codes, places) = by_category(
                        &dtype,
                        &slab,
                        categories.1.values.len() / categories.0.size(),
                    )?;
                    (codes, categories, places)
                }
                None => {
                    let (codes, firsts) = by_element(&dtype, &slab, &Pick::span(0..count), false)?;
                    (codes, (dtype, slab), firsts)
                }
            };
            let labels = Labels::Values { dtype, slab: Arc::new(slab) };
            Ok((codes, ResultCoordinate::made(name, labels, Pick::List(places.into()), attributes)))
        };
        axes.search(count, group).await
    }
}

/// The group of each stored code, and the categories that occur. A negative code is missing.
fn by_category(dtype: &DataType, codes: &Slab, categories: usize) -> Result<(Vec<u32>, Vec<u64>)> {
    let key: fn(&[u8]) -> _ =
        with_number!(dtype, T => number_key::<T>, else bail!(Damaged, "the codes are {dtype}"));
    let code = |bytes| match key(bytes) {
        Some(code) if code >= categories as i128 => {
            bail!(Damaged, "code {code} is not one of the {categories} categories")
        }
        code => Ok(code.and_then(|code| u64::try_from(code).ok())),
    };
    let (codes, groups) = coded(codes.values.chunks_exact(dtype.size()).map(code))?;
    Ok((codes, groups.into_iter().map(|group| group.0).collect()))
}
