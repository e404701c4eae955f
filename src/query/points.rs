//! Lists of points.

/// Lists of one length, by axis name or number.
#[derive(Clone, Debug, Default, serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Points {}
