//! Chooses how a numeric coordinate is searched.

use super::Scale;
use super::line::{Line, Numbers};
use super::longitude::Longitudes;
use crate::array::{Number, numbers};
use crate::error::{Result, error, excerpt};

pub fn scale<T: Number>(elements: &[u8], is_longitude: bool) -> Box<dyn Scale> {
    let labels = numbers::<T>(elements);
    if !T::FLOAT && labels.clone().any(|label| label.to_i128().abs() > 1 << 53) {
        let line = Line::new(labels.map(|label| Some(label.to_i128())));
        return Box::new(Numbers { line, parse: integer, limits: [i128::MIN, i128::MAX] });
    }
    let labels =
        labels.map(|label| Some(as_written::<T>(label.to_f64())).filter(|n| n.is_finite()));
    if is_longitude {
        return Box::new(Longitudes::new(labels.collect(), float::<T>));
    }
    let limits = [f64::NEG_INFINITY, f64::INFINITY];
    Box::new(Numbers { line: Line::new(labels), parse: float::<T>, limits })
}

/// The decimal that a narrow float is shown as, so that typing `0.3` finds a `float32` 0.3.
fn as_written<T: Number>(number: f64) -> f64 {
    if !T::FLOAT || size_of::<T>() == 8 {
        return number + 0.0;
    }
    let narrow = T::from_f64(number).to_f64() as f32;
    zmij::Buffer::new().format(narrow).parse().unwrap_or(number) + 0.0
}

fn float<T: Number>(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number: &f64| !number.is_nan());
    let invalid = || error!(BadRequest, "'{}' is not a number", excerpt(text));
    number.map(as_written::<T>).ok_or_else(invalid)
}

fn integer(text: &str) -> Result<i128> {
    text.trim().parse().or_else(|_| float::<f64>(text).map(|number| number.round() as i128))
}
