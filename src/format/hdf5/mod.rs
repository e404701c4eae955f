//! HDF5 files, and NetCDF-4 files as netCDF-C shows them.
//!
//! Nothing is read before it is asked for: a path reads the groups along it, and a chunk reads one
//! path of its dataset's index. Every count and size in a file is checked before it is believed.

mod attributes;
mod btree;
mod cursor;
mod dataset;
mod datatype;
mod dimensions;
mod element;
mod file;
mod filters;
mod fractal;
mod group;
mod header;
mod heaps;
mod hyperslab;
mod index;
mod joined;
mod links;
mod mappings;
mod messages;
mod netcdf;
mod object;
mod storage;
#[cfg(test)]
mod tests;

use self::object::Hdf5Object;
use crate::error::{Result, bail, ensure};
use crate::format::kit::File;
use crate::format::{Description, unread};

pub const ENDINGS: &[&str] = &[
    "h5", "hdf5", "hdf", "he5", "hd5", "nc", "nc4", "h5ad", "h5mu", "loom", "cool", "mcool", "nwb",
    "mat", "nxs", "ims",
];

pub async fn open(file: File) -> Result<Option<Description>> {
    let Some(root) = Hdf5Object::root(file.clone()).await? else {
        let is_matlab = file.start().starts_with(b"MATLAB 5");
        ensure!(!is_matlab, Unsupported, "MATLAB files before version 7.3 are not supported");
        // Other formats share the remaining endings.
        let is_ours = ends_in(&file, &["h5", "hdf5", "he5", "h5ad", "cool", "mcool", "nwb"]);
        if is_ours {
            unread::open(file).await?;
            bail!(Damaged, "it does not have the signature of an HDF5 file");
        }
        return Ok(None);
    };
    ensure!(root.header.is_group(), Damaged, "its root is not a group");
    group::describe(root, &[]).await.map(Some)
}

fn ends_in(file: &File, endings: &[&str]) -> bool {
    let ending = file.key().rsplit_once('.').map_or("", |(_, ending)| ending);
    endings.iter().any(|own| own.eq_ignore_ascii_case(ending))
}
