//! JSON attributes in NetCDF's types.

use serde_json::Value;

use super::header::{Attribute, legal};
use crate::array::{Attributes, DataType, Number, with_number};
use crate::output::UniqueNames;

/// CF wants these in their variable's own type.
const LIKE_VALUES: [&str; 7] = [
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "flag_values",
    "flag_masks",
];
const PACKING: [&str; 2] = ["scale_factor", "add_offset"];

/// A number, exact if it is an integer.
#[derive(Clone, Copy)]
enum AttributeNumber {
    Integer(i128),
    Float(f64),
}

impl AttributeNumber {
    /// Strict JSON has only words for some floats.
    fn of(value: &Value, may_be_word: bool) -> Option<Self> {
        match value {
            Value::Number(number) => {
                number.as_i128().map(Self::Integer).or(number.as_f64().map(Self::Float))
            }
            Value::String(word)
                if may_be_word && matches!(&**word, "NaN" | "Infinity" | "-Infinity") =>
            {
                word.parse().ok().map(Self::Float)
            }
            _ => None,
        }
    }

    fn cast<T: Number>(self) -> T {
        match self {
            Self::Integer(number) => T::from_i128(number),
            Self::Float(number) => T::from_f64(number),
        }
    }

    /// Whether `dtype` holds it, but for the rounding of a float.
    fn fits(self, dtype: &DataType) -> bool {
        with_number!(dtype, T => T::FLOAT || match self {
            Self::Integer(number) => self.cast::<T>().to_i128() == number,
            Self::Float(number) => self.cast::<T>().to_f64() == number,
        }, else false)
    }
}

/// `types` are those of the variable's values, before and after they were made to fit NetCDF.
pub fn typed(
    attributes: &Attributes,
    types: Option<[&DataType; 2]>,
    unpacks_to_single: bool,
) -> Vec<Attribute> {
    let mut names = UniqueNames::default();
    let one = |(name, value): (&String, &Value)| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let is_like_values = LIKE_VALUES.contains(&name.as_str());
        let may_be_word = is_like_values || value.is_array();
        let numbers: Option<Vec<_>> =
            items.iter().map(|item| AttributeNumber::of(item, may_be_word)).collect();
        let claimed = names.claim(&legal(name));
        // An integer that a double would round, such as an identifier, stays exact as text.
        let rounds = |number: &AttributeNumber| {
            !is_like_values
                && matches!(*number, AttributeNumber::Integer(n) if n as f64 as i128 != n)
        };
        let numbers = numbers.filter(|numbers| !numbers.is_empty() && !numbers.iter().any(rounds));
        let Some(numbers) = numbers else {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let is_useless = value.is_null() || is_like_values;
            let dtype = DataType::PaddedBytes(1);
            return (!is_useless).then(|| Attribute {
                name: claimed,
                dtype,
                elements: text.into(),
            });
        };
        let all_fit = |dtype: &DataType| numbers.iter().all(|number| number.fits(dtype));
        let are_integers =
            numbers.iter().all(|number| matches!(number, AttributeNumber::Integer(_)));
        // The type of the packing decides that of the unpacked values, and so does that of a valid
        // range on packed integers whether it is in stored units.
        let is_single =
            |number: &AttributeNumber| f64::from(number.cast::<f32>()) == number.cast::<f64>();
        let dtype = match types {
            Some([own, written])
                if is_like_values
                    && all_fit(own)
                    && (are_integers || !name.starts_with("valid") || own.is_float()) =>
            {
                written.clone()
            }
            _ if name == "_FillValue" => return None,
            _ if PACKING.contains(&name.as_str())
                && unpacks_to_single
                && numbers.iter().all(is_single) =>
            {
                DataType::Float32
            }
            _ if are_integers && all_fit(&DataType::Int32) && !PACKING.contains(&name.as_str()) => {
                DataType::Int32
            }
            _ => DataType::Float64,
        };
        let elements = with_number!(dtype, T => {
            bytemuck::cast_slice(&numbers.iter().map(|number| number.cast::<T>()).collect::<Vec<_>>()).to_vec()
        }, else return None);
        Some(Attribute { name: claimed, dtype, elements })
    };
    attributes.iter().filter_map(one).collect()
}
