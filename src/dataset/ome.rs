//! OME-Zarr's `multiscales` and `omero`, in versions 0.1 to 0.6.
//!
//! A part that is malformed is left out, and never shifts the others: no scale is better than the
//! scale of another axis.

use serde_json::{Value, json};

use super::pyramid::{Image, Placement, PyramidAxis, list, numbers, text};
use crate::array::Attributes;
use crate::format::units;

/// The images that a group's attributes describe.
pub fn images(attributes: &Attributes) -> impl Iterator<Item = Image> {
    let member = |name: &str| {
        let nested = attributes.get("ome").and_then(|ome| ome.get(name));
        nested.or(attributes.get(name)).unwrap_or(&Value::Null)
    };
    let channels = list(&member("omero")["channels"]);
    list(member("multiscales")).iter().filter_map(move |multiscale| {
        let mut axes = axes(multiscale)?;
        for axis in axes.iter_mut().filter(|axis| axis.is("channel")) {
            axis.labels = channels.iter().map(|channel| text(&channel["label"])).collect();
        }
        let level = |dataset: &Value| {
            let path = dataset["path"].as_str()?.trim_start_matches("./").trim_matches('/');
            let placement = dataset.get("coordinateTransformations").and_then(|own| {
                let own = transformed(Placement::identity(axes.len()), own)?;
                transformed(own, &multiscale["coordinateTransformations"])
            });
            (!path.is_empty()).then(|| (path.to_owned(), placement))
        };
        let levels: Vec<_> = list(&multiscale["datasets"]).iter().filter_map(level).collect();
        (!levels.is_empty()).then_some(Image { axes, levels })
    })
}

fn axes(multiscale: &Value) -> Option<Vec<PyramidAxis>> {
    let listed = multiscale.get("axes").or(multiscale["coordinateSystems"][0].get("axes"));
    let Some(listed) = listed else {
        // Before 0.3 every image had these five.
        return Some(["t", "c", "z", "y", "x"].map(PyramidAxis::named).into());
    };
    let axis = |axis: &Value| {
        let named = PyramidAxis::named(axis.as_str().or(axis["name"].as_str())?);
        Some(PyramidAxis {
            kind: text(&axis["type"]).or(named.kind),
            unit: text(&axis["unit"]),
            ..named
        })
    };
    listed.as_array()?.iter().map(axis).collect()
}

/// `None` if a transformation is more than a scale or a translation.
fn transformed(mut placement: Placement, transformations: &Value) -> Option<Placement> {
    let rank = placement.scale.len();
    for step in list(transformations) {
        placement = match step["type"].as_str()? {
            "identity" => placement,
            "scale" => placement.scaled(&numbers(&step["scale"], rank)?)?,
            "translation" => placement.shifted(&numbers(&step["translation"], rank)?),
            "sequence" => transformed(placement, &step["transformations"])?,
            _ => return None,
        };
    }
    Some(placement)
}

/// The image as an item of `multiscales`, in the spelling of versions 0.4 and 0.5.
pub fn multiscale(image: &Image) -> Value {
    let axis = |axis: &PyramidAxis| {
        let members = [("name", Some(&axis.name)), ("type", axis.kind.as_ref())];
        let members = members.into_iter().chain([("unit", axis.unit.as_ref())]);
        members.filter_map(|(name, value)| Some((name, value?.as_str()))).collect::<Value>()
    };
    let dataset = |(path, placement): &(String, Option<Placement>)| {
        let Placement { scale, translation } =
            placement.clone().unwrap_or(Placement::identity(image.axes.len()));
        json!({"path": path, "coordinateTransformations": [
            {"type": "scale", "scale": scale},
            {"type": "translation", "translation": translation},
        ]})
    };
    json!({
        "axes": image.axes.iter().map(axis).collect::<Value>(),
        "datasets": image.levels.iter().map(dataset).collect::<Value>(),
    })
}

/// OME's name for a unit that other conventions abbreviate. A pixel is no unit.
pub fn unit(spelling: &str) -> Option<String> {
    let is_none = matches!(spelling, "" | "px" | "pixel" | "pixels" | "voxel" | "voxels");
    (!is_none).then(|| units::name(spelling).unwrap_or(spelling).into())
}
