//! Formats that are recognised only to say why they are not read, and what to do instead.

use super::Description;
use super::kit::{File, has_known_ending};
use crate::error::{Result, bail};

pub const ENDINGS: &[&str] = &[
    "grib", "grib1", "grib2", "grb", "grb2", "hdf", "hdf4", "h4", "he4", "fits.gz", "fit.gz",
    "nc.gz",
];

/// Whether its name promises arrays. For a folder of such a name, a remote store may answer with a
/// page or an empty object.
fn must_have_a_format(file: &File) -> bool {
    let is_text = [".json", ".ome"].iter().any(|end| file.key().to_lowercase().ends_with(end));
    let may_be_folder = matches!(file.start().trim_ascii(), [] | [b'<' | b'[' | b'{', ..]);
    has_known_ending(file.key()) && !is_text && !(file.origin().remote && may_be_folder)
}

pub async fn open(file: File) -> Result<Option<Description>> {
    let start = file.start();
    // A bulletin's heading may precede the first message. The eighth byte is the edition.
    let is_message = |bytes: &[u8]| matches!(bytes, [b'G', b'R', b'I', b'B', _, _, _, 1 | 2]);
    let reason = match start[..] {
        [0x0e, 0x03, 0x13, 0x01, ..] => "HDF4 is not read; `h4toh5` or `ncks -4` converts it",
        [0xcd, 0xf3, 0x00, 0x01, ..] | [0xcd, 0xf2, 0x60, 0x02, ..] => {
            "NASA's CDF, which is not NetCDF, is not read"
        }
        [0x1f, 0x8b, 0x08, ..] => {
            "a file that is compressed whole is not read; `gunzip` unpacks it"
        }
        _ if start.starts_with(b"version https://git-lfs") => {
            "it is a Git LFS pointer; `git lfs pull` fetches the file"
        }
        _ if start.windows(8).take(256).any(is_message) => {
            "GRIB is not read; `grib_to_netcdf` or `cdo -f nc4 copy` converts it"
        }
        _ if start.starts_with(b"MATLAB 5") => "MATLAB 5 is not read; `save -v7.3` writes HDF5",
        _ if must_have_a_format(&file) => {
            bail!(Damaged, "its first bytes are not those of any format that is read")
        }
        _ => return Ok(None),
    };
    bail!(Unsupported, "{reason}")
}
