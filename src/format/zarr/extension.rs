//! Zarr v3's extensions: the named objects that give data types, grids, keys and codecs.

use zarrs_metadata::v3::MetadataV3;

use crate::array::Attributes;

/// The configuration of an extension, which may be absent.
pub(super) fn configuration(extension: &MetadataV3) -> &Attributes {
    static EMPTY: std::sync::LazyLock<Attributes> = std::sync::LazyLock::new(Attributes::new);
    extension.configuration().map_or(&EMPTY, |configuration| configuration)
}
