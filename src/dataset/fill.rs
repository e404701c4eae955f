//! Whether the value that a format gives to unwritten elements also means "missing".

use super::cf;
use super::decode::promoted;
use crate::array::{DataType, Number, with_number};
use crate::catalog::Node;
use crate::error::Result;
use crate::format::{Mask, netcdf_default_fill};

#[derive(Default)]
pub struct Fill {
    /// The stored elements that are missing, apart from those that attributes name.
    pub elements: Vec<Vec<u8>>,
    /// Whether they are so only if an axis has a coordinate.
    pub needs_coordinate: bool,
    /// Whether they are data if the array is a level of an image.
    pub spares_images: bool,
}

impl Fill {
    pub fn of(node: &Node, path: &str) -> Result<Self> {
        let (array, attributes, format) =
            (node.array()?, node.attributes(), node.description.format);
        let info = array.values.info();
        let certain = |elements| Ok(Self { elements, ..Self::default() });
        if let Some(collected) = &node.collected {
            return certain(collected.fills.clone());
        }
        let is_declared = match &array.mask {
            Some(Mask::Value(element)) => return certain(vec![element.to_vec()]),
            Some(Mask::DeclaredFill) => true,
            Some(Mask::Array(_)) | None => false,
        };
        let has_own = attributes.get("_FillValue").is_some_and(|value| !value.is_null());
        if has_own
            || array.sparse
            || info.dtype == DataType::Bool
            || promoted(&info.dtype).is_none()
        {
            return certain(Vec::new());
        }

        let is_netcdf = matches!(format, "netcdf3" | "netcdf4");
        let is_named = info.dims.iter().any(Option::is_some);
        if (is_netcdf || is_named)
            && let Some(default) = netcdf_default_fill(&info.dtype)
        {
            let fill = info.fill.to_vec();
            let is_default =
                fill == default || Some(&fill) == printed_default(&info.dtype).as_ref();
            let is_float = info.dtype.is_float()
                || [
                    "scale_factor",
                    "add_offset",
                    "missing_value",
                    "valid_range",
                    "valid_min",
                    "valid_max",
                ]
                .iter()
                .any(|&name| attributes.contains_key(name));
            // Other writers choose the same integers on purpose, as GDAL does 255.
            let is_netcdfs = is_netcdf
                || format == "hdf5"
                || attributes.keys().any(|name| {
                    name.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("_nczarr"))
                });
            if is_netcdf || is_default && (is_netcdfs || info.dtype.is_float()) {
                let elements = [Some(default), is_default.then_some(fill)].into_iter().flatten();
                // Bytes have too few values to spare one, so NetCDF does not take theirs as missing.
                let counts = is_float && info.dtype.size() > 1;
                return certain(elements.filter(|_| counts).collect());
            }
        }

        let name = path.rsplit('/').next();
        let is_coordinate = info.dims.len() == 1 && info.dims[0].as_deref() == name;
        let is_zero = info.fill.iter().all(|&byte| byte == 0);
        let is_nan =
            with_number!(info.dtype, T => T::read(&info.fill).to_f64().is_nan(), else false);
        if !is_named || is_coordinate || is_nan || is_zero && !is_declared {
            return certain(Vec::new());
        }
        // xarray masks any declared fill, and one that is not zero was chosen by someone.
        let is_chosen = is_declared && !is_zero && attributes.contains_key("_ARRAY_DIMENSIONS");
        let needs_coordinate = !is_chosen && !cf::is_marked(attributes);
        let spares_images = needs_coordinate || is_zero;
        Ok(Self { elements: vec![info.fill.to_vec()], needs_coordinate, spares_images })
    }
}

fn element<T: Number>(number: T) -> Vec<u8> {
    bytemuck::bytes_of(&number).into()
}

/// The same as NCZarr prints it, with six digits.
fn printed_default(dtype: &DataType) -> Option<Vec<u8>> {
    with_number!(dtype, T => dtype.is_float().then(|| element(<T as Number>::from_f64(9.96921e36))), else None)
}
