//! The protocol's three kinds of text: structure, attributes and errors.
//!
//! Every name is escaped and every string is quoted, so that neither can end its declaration.

use std::fmt::Write;

use futures::TryStreamExt;
use serde_json::Value;

use super::DapDataset;
use super::constraint::escaped;
use super::variable::{DapType, DapVariable};
use crate::array::{Attributes, DataType, varlen};
use crate::catalog::Snapshot;
use crate::dataset::is_bookkeeping;
use crate::error::Result;
use crate::grid::Selection;
use crate::read::{Plan, Reading};

/// What netCDF clients compare with stored values, and so wants in the variable's own type.
const MASKS: [&str; 5] = ["_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"];

/// The DDS of what `selections` take.
pub fn structure(name: &str, variables: &[DapVariable], selections: &[Selection]) -> String {
    let mut text = String::from("Dataset {\n");
    for (variable, selection) in variables.iter().zip(selections) {
        _ = write!(text, "    {:?} {}", variable.sent, escaped(&variable.name));
        for ((name, _), pick) in variable.axes.iter().zip(&selection.picks) {
            _ = write!(text, "[{} = {}]", escaped(name), pick.len());
        }
        text += ";\n";
    }
    text + &format!("}} {};\n", escaped(name))
}

/// The DAS.
pub async fn attributes(snapshot: &Snapshot, dataset: &DapDataset) -> Result<String> {
    let mut text = String::from("Attributes {\n");
    for variable in &dataset.variables {
        _ = writeln!(text, "    {} {{", escaped(&variable.name));
        of_variable(variable, &mut text);
        // Without this, netCDF-C cuts strings off at 64 bytes.
        if variable.sent == DapType::String {
            let (name, len) = match &variable.letters {
                Some(letters) => letters.clone(),
                None => (format!("{}_strlen", variable.name), longest(snapshot, variable).await?),
            };
            _ = writeln!(text, "        Int32 DODS.strlen {len};");
            _ = writeln!(text, "        String DODS.dimName {};", quoted(&escaped(&name)));
        }
        text += "    }\n";
    }
    text += "    NC_GLOBAL {\n";
    plain(&dataset.attributes, &mut text);
    Ok(text + "    }\n}\n")
}

pub fn problem(status: u16, detail: &str) -> String {
    format!("Error {{\n    code = {status};\n    message = {};\n}};\n", quoted(detail))
}

fn of_variable(variable: &DapVariable, text: &mut String) {
    let DapVariable { served, sent, .. } = variable;
    let mut attributes = served.attributes.clone();
    attributes.retain(|name, _| {
        !MASKS.contains(&name.as_str()) && name != "_Unsigned" && !name.starts_with("DODS")
    });
    if let Some((units, _)) = &variable.time {
        attributes.insert("units".into(), units.as_str().into());
        if matches!(variable.source, DataType::DateTime(_)) {
            attributes.insert("calendar".into(), "proleptic_gregorian".into());
        }
    }
    if let Some((first, others)) = served.missing() {
        numbers(*sent, "_FillValue", [variable.number(first)], text);
        numbers(*sent, "missing_value", others.iter().map(|other| variable.number(other)), text);
    } else if variable.source.is_float() && served.attributes.contains_key("_FillValue") {
        numbers(*sent, "_FillValue", [f64::NAN], text);
    }
    if let Some(decoding) = &served.decoding {
        // Inward, since only whole numbers are stored.
        let [low, high] = match decoding.valid {
            [low, high] if !variable.source.is_float() => {
                [low.map(f64::ceil), high.map(f64::floor)]
            }
            valid => valid,
        };
        match (low, high) {
            (Some(low), Some(high)) => numbers(*sent, "valid_range", [low, high], text),
            _ => {
                numbers(*sent, "valid_min", low, text);
                numbers(*sent, "valid_max", high, text);
            }
        }
        // Clients unpack in the type of these.
        let unpacked =
            if decoding.dtype == DataType::Float32 { DapType::Float32 } else { DapType::Float64 };
        for (name, factor) in [("scale_factor", decoding.scale), ("add_offset", decoding.offset)] {
            attributes.shift_remove(name);
            numbers(unpacked, name, factor, text);
        }
    }
    plain(&attributes, text);
}

/// Attributes in the type that their JSON suggests. What DAP2 has no type for is JSON text.
fn plain(attributes: &Attributes, text: &mut String) {
    for (name, value) in
        attributes.iter().filter(|(name, _)| !name.is_empty() && !is_bookkeeping(name))
    {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let is_exact = |item: &Value| {
            item.is_f64() || item.as_i64().is_some_and(|n| n.unsigned_abs() <= 1 << 53)
        };
        if items.iter().all(is_exact) {
            let is_small = |item: &Value| item.as_i64().is_some_and(|n| i32::try_from(n).is_ok());
            let kind = if items.iter().all(is_small) { DapType::Int32 } else { DapType::Float64 };
            numbers(kind, name, items.iter().filter_map(Value::as_f64), text);
        } else if !value.is_null() {
            let strings: Option<Vec<_>> =
                items.iter().map(|item| item.as_str().map(quoted)).collect();
            let strings = strings.map_or_else(|| quoted(&value.to_string()), |all| all.join(", "));
            _ = writeln!(text, "        String {} {strings};", escaped(name));
        }
    }
}

/// Declares an attribute, unless it has no values.
fn numbers(kind: DapType, name: &str, values: impl IntoIterator<Item = f64>, text: &mut String) {
    let spell = |value: f64| match kind {
        _ if value.is_nan() => "NaN".into(),
        DapType::Int16 => (value as i16).to_string(),
        DapType::Int32 => (value as i32).to_string(),
        _ if value.is_infinite() => if value > 0.0 { "Inf" } else { "-Inf" }.into(),
        // pydap reads these digits as a float64, so all of them are given.
        DapType::Float32 => format!("{:?}", f64::from(value as f32)),
        _ => format!("{value:?}"),
    };
    let values: Vec<String> = values.into_iter().map(spell).collect();
    if !values.is_empty() {
        _ = writeln!(text, "        {kind:?} {} {};", escaped(name), values.join(", "));
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\0', ""))
}

/// The most bytes in one of a variable's strings.
async fn longest(snapshot: &Snapshot, variable: &DapVariable) -> Result<u64> {
    let (values, dtype) = (&variable.served.values, &variable.source);
    if !dtype.is_varlen() {
        return Ok(dtype.size() as u64);
    }
    let values = values.clone();
    let measure = move |reading: Reading| {
        let all = Selection::all(&values.info().shape);
        let slabs = Plan::new(&reading, values.clone(), &all).slabs();
        async move {
            let longest = slabs?.try_fold(1, |longest, slab| async move {
                let slots = slab.values.chunks_exact(varlen::SLOT);
                Ok(slots
                    .map(|slot| varlen::resolve(slot, &slab.heap).len())
                    .fold(longest, usize::max))
            });
            Ok((longest.await? as u64, 64))
        }
    };
    let id = variable.served.variable.array().id;
    Ok(*snapshot.reading().derived(id, "longest string", measure).await?)
}
