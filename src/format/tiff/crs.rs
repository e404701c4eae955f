//! A GeoTIFF's keys as the attributes of a CF grid mapping.
//!
//! There is no table of EPSG's systems here. One that the keys spell out, WGS 84 and its UTM zones
//! become WKT; any other is named by its code, for the client to look up. What the keys do not
//! settle is left out, and never guessed.

use std::fmt::Write;

use serde_json::Value;

use super::geo::GeoKeys;
use super::projections::{self, MapProjection};
use crate::array::Attributes;

const MODEL_TYPE: u64 = 1024;
const CITATION: u64 = 1026;
const GEOGRAPHIC: u64 = 2048;
const DATUM: u64 = 2050;
const MERIDIAN: u64 = 2051;
const ANGULAR_UNITS: u64 = 2054;
const ELLIPSOID: u64 = 2056;
const SEMI_MAJOR: u64 = 2057;
const SEMI_MINOR: u64 = 2058;
const INVERSE_FLATTENING: u64 = 2059;
const MERIDIAN_LONGITUDE: u64 = 2061;
const TO_WGS84: u64 = 2062;
const PROJECTED: u64 = 3072;
const PROJECTED_CITATION: u64 = 3073;
const CONVERSION: u64 = 3074;
const LINEAR_UNITS: u64 = 3076;
const LINEAR_UNIT_SIZE: u64 = 3077;

/// Code, name, semi-major axis and inverse flattening.
const ELLIPSOIDS: [(u64, &str, f64, f64); 7] = [
    (7001, "Airy 1830", 6_377_563.396, 299.324_964_6),
    (7004, "Bessel 1841", 6_377_397.155, 299.152_812_8),
    (7008, "Clarke 1866", 6_378_206.4, 294.978_698_213_898),
    (7019, "GRS 1980", 6_378_137.0, 298.257_222_101),
    (7022, "International 1924", 6_378_388.0, 297.0),
    (7030, "WGS 84", 6_378_137.0, 298.257_223_563),
    (7043, "WGS 72", 6_378_135.0, 298.26),
];

/// Code, name, datum and ellipsoid. The datum's code is 2000 more.
const GEOGRAPHICS: [(u64, &str, &str, u64); 8] = [
    (4230, "ED50", "European_Datum_1950", 7022),
    (4258, "ETRS89", "European_Terrestrial_Reference_System_1989", 7019),
    (4267, "NAD27", "North_American_Datum_1927", 7008),
    (4269, "NAD83", "North_American_Datum_1983", 7019),
    (4277, "OSGB36", "Ordnance_Survey_of_Great_Britain_1936", 7001),
    (4283, "GDA94", "Geocentric_Datum_of_Australia_1994", 7019),
    (4322, "WGS 72", "World_Geodetic_System_1972", 7043),
    (4326, "WGS 84", "WGS_1984", 7030),
];

/// Code, name in WKT and in CF, and metres.
const UNITS: [(u64, &str, &str, f64); 4] = [
    (9001, "metre", "m", 1.0),
    (9002, "foot", "ft", 0.3048),
    (9003, "US survey foot", "US_survey_foot", 1200.0 / 3937.0),
    (9036, "kilometre", "km", 1000.0),
];

pub struct Crs {
    pub attributes: Attributes,
    pub axes: CrsAxes,
}

#[derive(Clone, Copy)]
pub enum CrsAxes {
    Degrees,
    /// In these units, if they are known.
    Projected(Option<&'static str>),
}

pub fn of(keys: &GeoKeys) -> Crs {
    let mut attributes = Attributes::new();
    let geographic = keys.code(MODEL_TYPE) == Some(2);
    let code = keys.code(if geographic { GEOGRAPHIC } else { PROJECTED });
    let zone = code.and_then(|code| projections::utm(code.checked_sub(32600)?));
    let metres = (zone.is_some() || code == Some(3857)).then_some(9001);
    let units = keys.code(LINEAR_UNITS).or(metres);
    let unit = UNITS.into_iter().find(|unit| Some(unit.0) == units);
    // The systems with a code whose angles are grads are those of Paris.
    let degrees = match keys.code(ANGULAR_UNITS) {
        Some(units) => matches!(units, 9102 | 9122),
        None => !matches!(keys.code(GEOGRAPHIC), Some(4807 | 4810 | 4811 | 4816 | 4821)),
    };
    let wkt = match (code, zone) {
        _ if !degrees => None,
        (None | Some(4326), _) if geographic => {
            let base = base(keys, code, &mut attributes);
            base.inspect(|_| put(&mut attributes, "grid_mapping_name", "latitude_longitude"))
        }
        (Some(code), Some(zone)) => {
            let hemisphere = if code > 32700 { 'S' } else { 'N' };
            let name = format!("WGS 84 / UTM zone {}{hemisphere}", code % 100);
            let code = Some(code).filter(|_| units == metres);
            let base = base(&GeoKeys::default(), Some(4326), &mut attributes);
            base.and_then(|base| projected(keys, &name, code, &base, &zone, &mut attributes))
        }
        (Some(_), None) => None,
        (None, _) => user_defined(keys, &mut attributes),
    };
    match (wkt.or_else(|| esri(keys).filter(|_| code.is_none())), code) {
        (Some(wkt), _) => {
            put(&mut attributes, "crs_wkt", wkt.as_str());
            put(&mut attributes, "spatial_ref", wkt);
        }
        (None, Some(code)) => put(&mut attributes, "spatial_ref", format!("EPSG:{code}")),
        (None, None) => attributes.clear(),
    }
    if let Some(code) = code.filter(|_| metres.is_none() || units == metres) {
        put(&mut attributes, "epsg_code", format!("EPSG:{code}"));
    }
    if geographic && degrees && code.is_some() {
        put(&mut attributes, "grid_mapping_name", "latitude_longitude");
    }
    let axes = match geographic {
        true if degrees => CrsAxes::Degrees,
        true => CrsAxes::Projected(None),
        false => CrsAxes::Projected(unit.map(|unit| unit.2)),
    };
    Crs { attributes, axes }
}

fn put(attributes: &mut Attributes, name: &str, value: impl Into<Value>) {
    attributes.insert(name.into(), value.into());
}

/// The WKT that ESRI's programs, and GDAL, put in a citation when keys cannot say a system.
fn esri(keys: &GeoKeys) -> Option<String> {
    let mut citations = [PROJECTED_CITATION, CITATION, GEOGRAPHIC + 1].into_iter();
    citations.find_map(|key| Some(keys.text(key)?.split_once("ESRI PE String = ")?.1.into()))
}

fn authority(code: Option<u64>) -> String {
    code.map(|code| format!(r#",AUTHORITY["EPSG","{code}"]"#)).unwrap_or_default()
}

/// The geographic system, as WKT.
fn base(keys: &GeoKeys, code: Option<u64>, attributes: &mut Attributes) -> Option<String> {
    let datum = keys.code(DATUM).or(code.map(|code| code + 2000).filter(|code| *code < 6400));
    let known = GEOGRAPHICS.into_iter().find(|known| Some(known.0 + 2000) == datum);
    let ellipsoid = known.map(|known| known.3).or(keys.code(ELLIPSOID));
    let (ellipsoid, major, inverse) = match ELLIPSOIDS.iter().find(|one| Some(one.0) == ellipsoid) {
        Some(&(_, name, major, inverse)) => (name, major, inverse),
        None => {
            let major = keys.number(SEMI_MAJOR)?;
            let from_minor = |minor| if minor == major { 0.0 } else { major / (major - minor) };
            let minor = keys.number(SEMI_MINOR).map(from_minor);
            ("unknown", major, keys.number(INVERSE_FLATTENING).or(minor)?)
        }
    };
    // The systems from 4801 have meridians of their own.
    let greenwich = keys.code(MERIDIAN).is_none_or(|meridian| meridian == 8901)
        && code.is_none_or(|code| !(4801..=4904).contains(&code));
    let meridian = keys.number(MERIDIAN_LONGITUDE).or(greenwich.then_some(0.0))?;
    if inverse == 0.0 {
        put(attributes, "earth_radius", major);
    } else {
        put(attributes, "semi_major_axis", major);
        put(attributes, "inverse_flattening", inverse);
    }
    put(attributes, "longitude_of_prime_meridian", meridian);
    let shift = match keys.numbers(TO_WGS84) {
        shift if matches!(shift.len(), 3 | 7) => {
            format!(",TOWGS84[{}]", shift.iter().map(f64::to_string).collect::<Vec<_>>().join(","))
        }
        _ => String::new(),
    };
    let (name, datum_name) = known.map_or(("unknown", "unknown"), |known| (known.1, known.2));
    let (datum, code) = (authority(datum), authority(code));
    let prime = if meridian == 0.0 { "Greenwich" } else { "unknown" };
    let ellipsoid = format!(r#"SPHEROID["{ellipsoid}",{major},{inverse}]"#);
    let angles = format!(r#"PRIMEM["{prime}",{meridian}],UNIT["degree",0.0174532925199433]"#);
    let axes = r#"AXIS["Latitude",NORTH],AXIS["Longitude",EAST]"#;
    Some(format!(
        r#"GEOGCS["{name}",DATUM["{datum_name}",{ellipsoid}{shift}{datum}],{angles},{axes}{code}]"#
    ))
}

fn user_defined(keys: &GeoKeys, attributes: &mut Attributes) -> Option<String> {
    let zone = keys.code(CONVERSION).and_then(|code| projections::utm(code.checked_sub(16000)?));
    let projection = zone.or_else(|| projections::of(keys))?;
    let base = base(keys, keys.code(GEOGRAPHIC), attributes)?;
    projected(keys, "unknown", None, &base, &projection, attributes)
}

fn projected(
    keys: &GeoKeys,
    name: &str,
    code: Option<u64>,
    base: &str,
    projection: &MapProjection,
    attributes: &mut Attributes,
) -> Option<String> {
    let (unit, metres) = match (keys.code(LINEAR_UNITS), keys.number(LINEAR_UNIT_SIZE)) {
        (None, Some(metres)) => ("unknown", metres),
        (code, _) => {
            let unit = UNITS.into_iter().find(|unit| unit.0 == code.unwrap_or(9001))?;
            (unit.1, unit.3)
        }
    };
    let mut wkt = format!(r#"PROJCS["{name}",{base},PROJECTION["{}"]"#, projection.name);
    for (name, value) in projection.parameters(metres) {
        write!(wkt, r#",PARAMETER["{name}",{value}]"#).ok()?;
    }
    attributes.extend(projection.attributes(metres));
    Some(format!(r#"{wkt},UNIT["{unit}",{metres}]{}]"#, authority(code)))
}
