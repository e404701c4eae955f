//! GeoTIFF's projection methods, with the names of their parameters in WKT and in CF.

use serde_json::Value;

use super::geo::GeoKeys;
use crate::array::Attributes;

const METHOD: u64 = 3075;

/// A parameter, by the keys that writers use for it, from the most usual.
type ParameterKeys = &'static [u64];
const PARALLEL_1: ParameterKeys = &[3078];
const PARALLEL_2: ParameterKeys = &[3079];
const LONGITUDE: ParameterKeys = &[3080, 3084, 3088, 3095];
const LATITUDE: ParameterKeys = &[3081, 3085, 3089];
const FALSE_LONGITUDE: ParameterKeys = &[3084, 3080, 3088];
const FALSE_LATITUDE: ParameterKeys = &[3085, 3081, 3089];
const POLE_LONGITUDE: ParameterKeys = &[3095, 3080, 3084, 3088];
const EASTING: ParameterKeys = &[3082, 3090, 3086];
const NORTHING: ParameterKeys = &[3083, 3091, 3087];
const SCALE: ParameterKeys = &[3092, 3093];
const AZIMUTH: ParameterKeys = &[3094];
const GRID_ANGLE: ParameterKeys = &[3096, 3094];

/// Its keys, and its names in WKT and in CF.
type ProjectionParameter = (ParameterKeys, &'static str, &'static str);

const ORIGIN_LATITUDE: &str = "latitude_of_projection_origin";
const ORIGIN_LONGITUDE: &str = "longitude_of_projection_origin";
const ORIGIN_SCALE: &str = "scale_factor_at_projection_origin";
const CENTRAL_MERIDIAN: &str = "longitude_of_central_meridian";

const ORIGIN: ProjectionParameter = (LATITUDE, "latitude_of_origin", ORIGIN_LATITUDE);
const MERIDIAN: ProjectionParameter = (LONGITUDE, "central_meridian", ORIGIN_LONGITUDE);
const CENTRAL: ProjectionParameter = (LONGITUDE, "central_meridian", CENTRAL_MERIDIAN);
const CENTER: [ProjectionParameter; 2] = [
    (LATITUDE, "latitude_of_center", ORIGIN_LATITUDE),
    (LONGITUDE, "longitude_of_center", ORIGIN_LONGITUDE),
];
const FACTOR: ProjectionParameter = (SCALE, "scale_factor", ORIGIN_SCALE);
const FIRST: ProjectionParameter = (PARALLEL_1, "standard_parallel_1", "standard_parallel");
const SECOND: ProjectionParameter = (PARALLEL_2, "standard_parallel_2", "standard_parallel");
const POLE: ProjectionParameter =
    (POLE_LONGITUDE, "central_meridian", "straight_vertical_longitude_from_pole");
const OBLIQUE: [ProjectionParameter; 5] = [
    CENTER[0],
    CENTER[1],
    (AZIMUTH, "azimuth", ""),
    (GRID_ANGLE, "rectified_grid_angle", ""),
    FACTOR,
];
const TRANSVERSE: [ProjectionParameter; 3] =
    [ORIGIN, CENTRAL, (SCALE, "scale_factor", "scale_factor_at_central_meridian")];

pub struct MapProjection {
    /// In WKT.
    pub name: &'static str,
    /// In CF; empty if CF has none.
    cf_name: &'static str,
    values: Vec<(ProjectionParameter, f64)>,
    /// The false easting and northing.
    offsets: [f64; 2],
    /// Whether `offsets` are in metres, whatever the system's units.
    metric: bool,
}

/// The UTM zone with this number, or with 100 more in the south.
pub fn utm(number: u64) -> Option<MapProjection> {
    let zone = Some(number % 100).filter(|zone| number < 200 && (1..=60).contains(zone))?;
    Some(MapProjection {
        name: "Transverse_Mercator",
        cf_name: "transverse_mercator",
        values: TRANSVERSE.into_iter().zip([0.0, zone as f64 * 6.0 - 183.0, 0.9996]).collect(),
        offsets: [500_000.0, if number > 100 { 10_000_000.0 } else { 0.0 }],
        metric: true,
    })
}

/// The projection that the keys spell out, if its method is known.
pub fn of(keys: &GeoKeys) -> Option<MapProjection> {
    let find = |source: ParameterKeys| source.iter().find_map(|&key| keys.number(key));
    let value =
        |source: ParameterKeys| find(source).unwrap_or(if source == SCALE { 1.0 } else { 0.0 });
    let (name, cf_name, parameters): (_, _, &[ProjectionParameter]) = match keys.code(METHOD)? {
        1 => ("Transverse_Mercator", "transverse_mercator", &TRANSVERSE),
        3 => ("Hotine_Oblique_Mercator", "", &OBLIQUE),
        9815 => ("Hotine_Oblique_Mercator_Azimuth_Center", "", &OBLIQUE),
        7 if find(PARALLEL_1).is_some() => ("Mercator_2SP", "mercator", &[FIRST, MERIDIAN]),
        7 if value(LATITUDE) == 0.0 => ("Mercator_1SP", "mercator", &[MERIDIAN, FACTOR]),
        8 => (
            "Lambert_Conformal_Conic_2SP",
            "lambert_conformal_conic",
            &[
                (FALSE_LATITUDE, "latitude_of_origin", ORIGIN_LATITUDE),
                (FALSE_LONGITUDE, "central_meridian", CENTRAL_MERIDIAN),
                FIRST,
                SECOND,
            ],
        ),
        9 => ("Lambert_Conformal_Conic_1SP", "", &[ORIGIN, MERIDIAN, FACTOR]),
        10 => ("Lambert_Azimuthal_Equal_Area", "lambert_azimuthal_equal_area", &CENTER),
        11 => (
            "Albers_Conic_Equal_Area",
            "albers_conical_equal_area",
            &[CENTER[0], (LONGITUDE, "longitude_of_center", CENTRAL_MERIDIAN), FIRST, SECOND],
        ),
        12 => ("Azimuthal_Equidistant", "azimuthal_equidistant", &CENTER),
        13 => ("Equidistant_Conic", "", &[CENTER[0], CENTER[1], FIRST, SECOND]),
        14 => ("Stereographic", "stereographic", &[ORIGIN, MERIDIAN, FACTOR]),
        15 if value(LATITUDE).abs() == 90.0 => {
            ("Polar_Stereographic", "polar_stereographic", &[ORIGIN, POLE, FACTOR])
        }
        15 => (
            "Polar_Stereographic",
            "polar_stereographic",
            &[(LATITUDE, "latitude_of_origin", "standard_parallel"), POLE],
        ),
        16 => ("Oblique_Stereographic", "", &[ORIGIN, MERIDIAN, FACTOR]),
        17 => ("Equirectangular", "", &[ORIGIN, MERIDIAN, FIRST]),
        18 => ("Cassini_Soldner", "", &[ORIGIN, MERIDIAN]),
        19 => ("Gnomonic", "", &[ORIGIN, MERIDIAN]),
        20 => ("Miller_Cylindrical", "", &CENTER),
        21 => ("Orthographic", "orthographic", &[ORIGIN, MERIDIAN]),
        22 => ("Polyconic", "", &[ORIGIN, MERIDIAN]),
        23 => ("Robinson", "", &[CENTER[1]]),
        24 => ("Sinusoidal", "sinusoidal", &[CENTER[1]]),
        25 => ("VanDerGrinten", "", &[MERIDIAN]),
        26 => ("New_Zealand_Map_Grid", "", &[ORIGIN, MERIDIAN]),
        28 => ("Cylindrical_Equal_Area", "lambert_cylindrical_equal_area", &[FIRST, CENTRAL]),
        _ => return None,
    };
    let values = parameters.iter().map(|&parameter| (parameter, value(parameter.0))).collect();
    let offsets = [value(EASTING), value(NORTHING)];
    Some(MapProjection { name, cf_name, values, offsets, metric: false })
}

impl MapProjection {
    fn offsets(&self, metres: f64) -> impl Iterator<Item = (&'static str, f64)> {
        let unit = if self.metric { metres } else { 1.0 };
        ["false_easting", "false_northing"]
            .into_iter()
            .zip(self.offsets.map(|offset| offset / unit))
    }

    /// WKT's parameters, in a system whose unit is this many metres.
    pub fn parameters(&self, metres: f64) -> impl Iterator<Item = (&'static str, f64)> {
        self.values
            .iter()
            .map(|(parameter, value)| (parameter.1, *value))
            .chain(self.offsets(metres))
    }

    /// CF's attributes, if it knows the method.
    pub fn attributes(&self, metres: f64) -> Attributes {
        let mut attributes = Attributes::new();
        if self.cf_name.is_empty() {
            return attributes;
        }
        attributes.insert("grid_mapping_name".into(), self.cf_name.into());
        let values = self.values.iter().map(|(parameter, value)| (parameter.2, *value));
        for (name, value) in values.chain(self.offsets(metres)) {
            let value = match attributes.get(name) {
                Some(first) => Value::Array(vec![first.clone(), value.into()]),
                None => value.into(),
            };
            attributes.insert(name.into(), value);
        }
        if self.name == "Polar_Stereographic" {
            attributes.entry(ORIGIN_LATITUDE).or_insert(90_f64.copysign(self.values[0].1).into());
        }
        attributes
    }
}
