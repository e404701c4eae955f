//! What a request says about the colours of a picture.

use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::error::{Result, ensure};

/// How values are spread over a colour map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    Linear,
    Log,
    Asinh,
}

/// Where the first selected row of a picture is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FirstRow {
    Upper,
    Lower,
}

/// One end of a colour scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Value(f64),
    /// From 0 to 100, among the values that have a place on the scale.
    Percentile(f64),
}

impl From<f64> for Level {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

const EXPECTED: &str = "a number, or a percentile such as 99%";

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let level = match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(Self::Percentile),
            None => text.trim().parse().map(Self::Value),
        };
        level.map_err(|_| format!("expected {EXPECTED}"))
    }
}

impl<'de> Deserialize<'de> for Level {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = serde_json::Value::deserialize(deserializer)?;
        given
            .as_str()
            .map_or_else(|| given.to_string().parse(), str::parse)
            .map_err(D::Error::custom)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style<'a> {
    pub vmin: Option<Level>,
    pub vmax: Option<Level>,
    pub cmap: Option<&'a str>,
    pub scale: Option<Scale>,
}

impl Style<'_> {
    pub(super) fn check(&self) -> Result<()> {
        for (name, end) in [("vmin", self.vmin), ("vmax", self.vmax)] {
            match end {
                Some(Level::Value(value)) => {
                    ensure!(value.is_finite(), BadRequest, "{name} must be finite");
                    let fits = self.scale != Some(Scale::Log) || value > 0.0;
                    ensure!(fits, BadRequest, "{name} must be above 0 with scale=log");
                }
                Some(Level::Percentile(percent)) => {
                    ensure!(
                        (0.0..=100.0).contains(&percent),
                        BadRequest,
                        "{name} must be from 0% to 100%"
                    );
                }
                None => {}
            }
        }
        let ordered = match self.vmin.zip(self.vmax) {
            Some(
                (Level::Value(low), Level::Value(high))
                | (Level::Percentile(low), Level::Percentile(high)),
            ) => low < high,
            _ => true,
        };
        ensure!(ordered, BadRequest, "vmin must be less than vmax; '_r' reverses a cmap");
        Ok(())
    }
}
