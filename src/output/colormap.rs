//! Colour maps, by matplotlib's names.

use colorous::Gradient;

use crate::error::{Result, error, excerpt};

/// `None` is the line from black to white.
const MAPS: [(&str, Option<Gradient>); 36] = [
    ("viridis", Some(colorous::VIRIDIS)),
    ("plasma", Some(colorous::PLASMA)),
    ("inferno", Some(colorous::INFERNO)),
    ("magma", Some(colorous::MAGMA)),
    ("cividis", Some(colorous::CIVIDIS)),
    ("turbo", Some(colorous::TURBO)),
    ("cubehelix", Some(colorous::CUBEHELIX)),
    ("gray", None),
    ("grey", None),
    ("Greys", Some(colorous::GREYS)),
    ("Blues", Some(colorous::BLUES)),
    ("Greens", Some(colorous::GREENS)),
    ("Oranges", Some(colorous::ORANGES)),
    ("Purples", Some(colorous::PURPLES)),
    ("Reds", Some(colorous::REDS)),
    ("BuGn", Some(colorous::BLUE_GREEN)),
    ("BuPu", Some(colorous::BLUE_PURPLE)),
    ("GnBu", Some(colorous::GREEN_BLUE)),
    ("OrRd", Some(colorous::ORANGE_RED)),
    ("PuBu", Some(colorous::PURPLE_BLUE)),
    ("PuBuGn", Some(colorous::PURPLE_BLUE_GREEN)),
    ("PuRd", Some(colorous::PURPLE_RED)),
    ("RdPu", Some(colorous::RED_PURPLE)),
    ("YlGn", Some(colorous::YELLOW_GREEN)),
    ("YlGnBu", Some(colorous::YELLOW_GREEN_BLUE)),
    ("YlOrBr", Some(colorous::YELLOW_ORANGE_BROWN)),
    ("YlOrRd", Some(colorous::YELLOW_ORANGE_RED)),
    ("BrBG", Some(colorous::BROWN_GREEN)),
    ("PiYG", Some(colorous::PINK_GREEN)),
    ("PRGn", Some(colorous::PURPLE_GREEN)),
    ("PuOr", Some(colorous::PURPLE_ORANGE)),
    ("RdBu", Some(colorous::RED_BLUE)),
    ("RdGy", Some(colorous::RED_GREY)),
    ("RdYlBu", Some(colorous::RED_YELLOW_BLUE)),
    ("RdYlGn", Some(colorous::RED_YELLOW_GREEN)),
    ("Spectral", Some(colorous::SPECTRAL)),
];

/// Every map's name. `_r` after one reverses its palette.
pub fn names() -> impl Iterator<Item = &'static str> {
    MAPS.iter().map(|map| map.0).filter(|&name| name != "grey")
}

/// `levels` colours from one end of the map to the other.
pub fn palette(name: &str, levels: usize) -> Result<Vec<[u8; 3]>> {
    let (base, reversed) = name.strip_suffix("_r").map_or((name, false), |base| (base, true));
    let (known, gradient) =
        MAPS.iter().find(|map| map.0.eq_ignore_ascii_case(base)).ok_or_else(|| {
            error!(
                BadRequest,
                "cmap: there is no colour map '{}'; use one of {}, with '_r' to reverse it",
                excerpt(name),
                MAPS.map(|map| map.0).join(", ")
            )
        })?;
    // matplotlib's PuOr runs from orange to purple.
    let reversed = reversed != (*known == "PuOr");
    let colour = |level: usize| {
        let along =
            (if reversed { levels - 1 - level } else { level }) as f64 / (levels - 1) as f64;
        let gray = [(255.0 * along).round() as u8; 3];
        gradient.map_or(gray, |gradient| gradient.eval_continuous(along).into_array())
    };
    Ok((0..levels).map(colour).collect())
}
