//! Units of length and time, as the formats of images spell them.

/// OME-Zarr's name for each unit, the symbol that the Zarr view writes, and other spellings.
const UNITS: [(&str, Option<&str>, &[&str]); 18] = [
    ("picometer", Some("pm"), &[]),
    ("angstrom", Some("\u{c5}"), &["\u{212b}", "\\u00C5"]),
    ("nanometer", Some("nm"), &["nanometers", "nanometre"]),
    (
        "micrometer",
        Some("um"),
        &["\u{b5}m", "\u{3bc}m", "\\u00B5m", "micron", "microns", "micrometers", "micrometre"],
    ),
    ("millimeter", Some("mm"), &[]),
    ("centimeter", Some("cm"), &[]),
    ("decimeter", None, &["dm"]),
    ("meter", Some("m"), &[]),
    ("kilometer", Some("km"), &[]),
    ("inch", None, &["in"]),
    ("picosecond", None, &["ps"]),
    ("nanosecond", Some("ns"), &[]),
    ("microsecond", Some("us"), &["\u{b5}s", "\u{3bc}s"]),
    ("millisecond", Some("ms"), &["msec"]),
    ("second", Some("s"), &["sec", "seconds"]),
    ("minute", Some("min"), &["minutes"]),
    ("hour", Some("h"), &["hr", "hours"]),
    ("day", None, &["d", "days"]),
];

/// OME-Zarr's name for the unit with this spelling.
pub fn name(spelling: &str) -> Option<&'static str> {
    let found = UNITS.iter().find(|(name, symbol, others)| {
        *name == spelling || *symbol == Some(spelling) || others.contains(&spelling)
    });
    found.map(|unit| unit.0)
}

pub fn symbol(name: &str) -> Option<&'static str> {
    UNITS.iter().find(|unit| unit.0 == name)?.1
}
