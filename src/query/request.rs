//! The parameters of a slice, the same in a URL, a POST body and on the command line.

use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::points::Points;
use super::reduce::Reduction;
use crate::output::{FirstRow, Format, Level, Scale};

/// What to read from an array, and how to write it.
#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams, utoipa::ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[command(about = None, long_about = None)]
pub struct Request {
    /// The arrays to read from the group at the path, separated by commas
    #[serde(default, deserialize_with = "names")]
    #[arg(long)]
    pub vars: Option<String>,

    /// NumPy's notation: `5`, `-1`, `10:20`, `::-1`, `...`, `[3,1,3]`; by name: `time=0:31,lat=5`
    #[param(example = "0,::10,::10")]
    #[schema(example = "0,[3,1,3],::10")]
    #[serde(default, deserialize_with = "selection")]
    #[arg(long, allow_hyphen_values = true)]
    pub sel: Option<String>,

    /// By label, once per axis: `lat=40.5`, `time=2020-03`, `lon=-10..10`, `var=[CD4,CD8A]`
    #[serde(default, deserialize_with = "terms")]
    #[param(required = false)]
    #[arg(long)]
    pub at: Vec<String>,

    /// Keep the positions whose label in a 1-D array matches: `kind=[B,NK]`, `depth=10..`
    #[serde(default, rename = "where", deserialize_with = "terms")]
    #[param(required = false)]
    #[arg(long = "where", value_name = "WHERE")]
    pub filters: Vec<String>,

    /// Lists of indices or labels that are taken together, one value for each point
    #[param(ignore)]
    #[arg(skip)]
    pub points: Option<Points>,

    /// Apply CF packing and missing values, and masks. `false` gives the stored values
    #[param(default = true)]
    #[arg(long, value_name = "BOOL")]
    pub decode: Option<bool>,

    /// Reduce over `axis`, skipping NaN
    #[param(inline)]
    #[arg(long)]
    pub reduce: Option<Reduction>,

    /// The axes to reduce, by name or number, separated by commas. All by default, or none with `by`
    #[serde(default, deserialize_with = "names")]
    #[arg(long, allow_hyphen_values = true)]
    pub axis: Option<String>,

    /// Reduce in groups: periods (`time/P1M`), parts of a date (`time.month`), blocks (`lat/4`), or
    /// the values of an array (`kind`)
    #[serde(default, deserialize_with = "terms")]
    #[param(required = false)]
    #[arg(long)]
    pub by: Vec<String>,

    /// Weights for `mean`, `sum` and `std`: `coslat`, or an array along some of the axes
    #[arg(long)]
    pub weights: Option<String>,

    /// Cast the result, such as to `float32`. A value that does not fit is an error
    #[arg(long)]
    pub dtype: Option<String>,

    /// Return only the stored entries of a sparse array
    #[arg(long, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub sparse: Option<bool>,

    /// The output format. Without it, `Accept` or the output file's name decides
    #[param(inline)]
    #[arg(long)]
    pub format: Option<Format>,

    /// For `png`: the low end of the colour map, as a value or a percentile. The least by default
    #[arg(long, allow_hyphen_values = true)]
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<serde_json::Value>)]
    pub vmin: Option<Level>,

    /// For `png`: the high end of the colour map, likewise. The greatest value by default
    #[arg(long, allow_hyphen_values = true)]
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<serde_json::Value>)]
    pub vmax: Option<Level>,

    /// For `png`: the colour map, such as `viridis` or `gray`
    #[arg(long, value_hint = clap::ValueHint::Other)]
    pub cmap: Option<String>,

    /// For `png`: how values are spread over the colour map
    #[param(inline)]
    #[arg(long)]
    pub scale: Option<Scale>,

    /// For `png`: the axes that go down, across and (for RGB) into colours, such as `lat,lon`
    #[serde(default, deserialize_with = "names")]
    #[arg(long, allow_hyphen_values = true)]
    pub order: Option<String>,

    /// For `png`: where the first selected row is drawn. By default north is up, or else the first row
    #[param(inline)]
    #[arg(long)]
    pub origin: Option<FirstRow>,
}

impl Request {
    /// Whether it selects or groups by label.
    pub(super) fn uses_labels(&self) -> bool {
        [&self.at, &self.filters, &self.by].iter().any(|terms| !terms.is_empty())
            || self.points.iter().any(Points::uses_labels)
    }

    /// Whether it calls any axis by its name.
    pub(super) fn names_axes(&self) -> bool {
        self.uses_labels()
            || self.points.is_some()
            || self.weights.is_some()
            || self.sel.as_ref().is_some_and(|sel| sel.contains('='))
            || self.axis.as_ref().is_some_and(|axis| axis.contains(char::is_alphabetic))
    }
}

/// In a JSON body, axes or names may also be given as a number or a list.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let spelled = |axis: &Value| axis.as_str().map_or_else(|| axis.to_string(), Into::into);
    Ok(Option::<Value>::deserialize(deserializer)?.map(|axes| match &axes {
        Value::Array(axes) => axes.iter().map(spelled).collect::<Vec<_>>().join(","),
        axis => spelled(axis),
    }))
}

/// Reads a list of terms, or a map from names to values.
struct Terms(&'static str);

impl<'de> Visitor<'de> for Terms {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0)
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_str<E>(self, term: &str) -> Result<Self::Value, E> {
        Ok(vec![term.into()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut terms: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| terms.next_element().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut terms: A) -> Result<Self::Value, A::Error> {
        let mut all = Vec::new();
        while let Some((name, value)) = terms.next_entry::<String, Box<RawValue>>()? {
            let text = notation(value.get()).map_err(A::Error::custom)?;
            all.push(format!("{name}={text}"));
        }
        Ok(all)
    }
}

/// A JSON value as the text of a term.
fn notation(json: &str) -> Result<String, String> {
    // A long list stays the text that it was, since a tree of its values would be far larger.
    if !json.starts_with('[') || !json.contains('\\') {
        return Ok(serde_json::from_str(json).unwrap_or_else(|_| json.into()));
    }
    // Quoted labels have no escapes.
    let mut list = String::from("[");
    for item in serde_json::from_str::<Vec<&RawValue>>(json).map_err(|cause| cause.to_string())? {
        match serde_json::from_str::<String>(item.get()) {
            Ok(label) => {
                let quote = ['"', '\''].into_iter().find(|&quote| !label.contains(quote));
                let quote = quote.ok_or("a label in a list cannot hold both kinds of quote")?;
                list += &format!("{quote}{label}{quote},");
            }
            Err(_) => list += &format!("{},", item.get()),
        }
    }
    Ok(list + "]")
}

fn selection<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let expected = r#"text such as "0,:10", or a map such as {"time": "0:10", "lat": 5}"#;
    Ok(Some(from.deserialize_any(Terms(expected))?.join(",")))
}

fn terms<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    from.deserialize_any(Terms(r#"a list such as ["lat=40.5"], or a map such as {"lat": 40.5}"#))
}
