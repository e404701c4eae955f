//! OME and N5 images: axis names, labels, levels, and their form in the Zarr view.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

fn transformed(path: &str, scale: Value, translation: Value) -> Value {
    json!({"path": path, "coordinateTransformations": [
        {"type": "scale", "scale": scale}, {"type": "translation", "translation": translation},
    ]})
}

fn viewed(server: &Server, path: &str) -> Value {
    server.get(&format!("/v1/zarr/data/{path}/zarr.json")).ok().json()
}

/// The scale and the translation of each level in the view.
fn placements(server: &Server, path: &str) -> Value {
    let document = viewed(server, path);
    let levels = document["attributes"]["ome"]["multiscales"][0]["datasets"].as_array().unwrap();
    let own = |level: &Value| {
        let steps = &level["coordinateTransformations"];
        json!([steps[0]["scale"], steps[1]["translation"]])
    };
    levels.iter().map(own).collect()
}

/// An N5 dataset without blocks.
fn write_n5(folder: impl AsRef<Path>, dimensions: &[u64], mut attributes: Value) {
    attributes["dimensions"] = json!(dimensions);
    attributes["blockSize"] = json!(dimensions);
    attributes["dataType"] = "uint8".into();
    put(folder.as_ref().join("attributes.json"), attributes.to_string());
}

#[test]
fn ome_names_and_labels_the_axes_of_every_level() {
    let folder = tempdir().unwrap();
    let axes = json!([{"name": "c", "type": "channel"}, {"name": "x", "type": "space", "unit": "micrometer"}]);
    // The coarser level is listed first, and the image as a whole is stretched and moved.
    let mut image = transformed("", json!([1, 2]), json!([0, 100]));
    image["axes"] = axes;
    image["datasets"] = json!([
        transformed("scale1/image", json!([1, 0.5]), json!([0, 0.125])),
        transformed("./scale0/image/", json!([1, 0.25]), json!([0, 0])),
    ]);
    let ome = json!({"multiscales": [image], "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}});
    for (name, attributes) in [("old", ome.clone()), ("new", json!({"ome": ome}))] {
        let root = folder.path().join(name);
        write_group(&root, attributes);
        write_group(root.join("scale0"), json!({}));
        write_ramp(root.join("scale0/image"), &[2, 4], &[2, 4], json!({}));
        write_ramp(root.join("scale1/image"), &[2, 2], &[2, 2], json!({}));
    }
    let server = Server::on(&folder, &[]);
    for name in ["old", "new"] {
        assert_eq!(server.values(&format!("{name}?sel=c=1")), json!([5, 6, 7, 8]));
        assert_eq!(server.values(&format!("{name}?at=c=GFP&at=x=100.5..101")), json!([6, 7]));
        assert_eq!(server.values(&format!("{name}/scale1/image?at=c=DAPI&at=x=101.2")), 2);
        server.get(&format!("/v1/slice/data/{name}?at=c=RFP")).refused(400, "RFP");
        let levels = json!([
            {"path": format!("data/{name}/scale0/image"), "shape": [2, 4], "scale": [1.0, 0.5], "translation": [0.0, 100.0]},
            {"path": format!("data/{name}/scale1/image"), "shape": [2, 2], "scale": [1.0, 1.0], "translation": [0.0, 100.25]},
        ]);
        for node in [name.into(), format!("{name}/scale1/image")] {
            let node = server.get(&format!("/v1/nodes/data/{node}")).ok().json();
            assert_eq!(node["pyramid"]["levels"], levels);
        }
        let level = viewed(&server, &format!("{name}/scale0/image"));
        assert_eq!(level["dimension_names"], json!(["c", "x"]));
    }
}

#[test]
fn early_ome_has_its_five_axes_and_is_placed_by_its_shapes() {
    let folder = tempdir().unwrap();
    let datasets = json!([{"path": "0"}, {"path": "1"}, {"path": "deleted"}]);
    write_group(
        folder.path().join("a"),
        json!({"multiscales": [{"version": "0.2", "datasets": datasets}]}),
    );
    write_ramp(folder.path().join("a/0"), &[1, 1, 1, 2, 4], &[1; 5], json!({}));
    write_ramp(folder.path().join("a/1"), &[1, 1, 1, 2, 2], &[1; 5], json!({}));
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("a?sel=t=0,c=0,z=0,y=1,x=2"), 7);
    let coarse = json!([[1.0, 1.0, 1.0, 1.0, 2.0], [0.0, 0.0, 0.0, 0.0, 0.5]]);
    assert_eq!(placements(&server, "a"), json!([[vec![1.0; 5], vec![0.0; 5]], coarse]));
}

#[test]
fn a_malformed_scale_gives_no_labels() {
    let folder = tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    for (n, scale) in
        [json!([2]), json!([2, 0]), json!([2, "NaN"]), json!(2)].into_iter().enumerate()
    {
        let image =
            json!({"axes": ["y", "x"], "datasets": [transformed("0", scale, json!([0, 0]))]});
        write_group(folder.path().join(n.to_string()), json!({"multiscales": [image]}));
        write_ramp(folder.path().join(format!("{n}/0")), &[2, 2], &[2, 2], json!({}));
        assert_eq!(server.values(&format!("{n}?sel=y=1")), json!([3, 4]));
        assert_eq!(server.get(&format!("/v1/slice/data/{n}?at=y=2")).status, 400);
    }
}

#[test]
fn every_n5_convention_gives_the_same_pyramid() {
    let folder = tempdir().unwrap();
    let (axes, units, factors) = (json!(["x", "y"]), json!(["nm", "nm"]), json!([[1, 1], [4, 2]]));
    let size =
        |dimensions: Value| json!({"pixelResolution": {"dimensions": dimensions, "unit": "nm"}});
    let viewer = json!({"pixelResolution": {"dimensions": [4, 5], "unit": "nm"}, "downsamplingFactors": [4, 2]});
    let cosem = |scale: Value, translate: Value| json!({"transform": {"axes": ["y", "x"], "units": units, "scale": scale, "translate": translate}});
    let inherited =
        json!({"axes": axes, "units": units, "resolution": [4, 5], "downsamplingFactors": factors});
    let cases = [
        (inherited, json!({}), json!({})),
        (json!({"units": units, "resolution": [4, 5], "scales": factors}), json!({}), json!({})),
        (json!(null), size(json!([4, 5])), viewer),
        (size(json!([4, 5])), json!({}), json!({})),
        (json!({"scales": factors}), size(json!([4, 5])), size(json!([16, 10]))),
        (json!({}), cosem(json!([5, 4]), json!([0, 0])), cosem(json!([10, 16]), json!([2.5, 6]))),
    ];
    let server = Server::on(&folder, &["--max-age", "0"]);
    for (n, (group, fine, coarse)) in cases.into_iter().enumerate() {
        let root = folder.path().join(n.to_string());
        write_n5(root.join("s0"), &[16, 6], fine);
        write_n5(root.join("s1"), &[4, 3], coarse);
        if !group.is_null() {
            put(root.join("attributes.json"), group.to_string());
        }
        let want = json!([[[5.0, 4.0], [0.0, 0.0]], [[10.0, 16.0], [2.5, 6.0]]]);
        assert_eq!(placements(&server, &n.to_string()), want, "case {n}");
        let axes = &viewed(&server, &n.to_string())["attributes"]["ome"]["multiscales"][0]["axes"];
        assert_eq!(axes[0], json!({"name": "y", "type": "space", "unit": "nanometer"}), "case {n}");
        let row = server.get(&format!("/v1/slice/data/{n}/s1?at=y=12.5&at=x=20..40")).ok().json();
        assert_eq!(row["coords"]["x"], json!([22.0, 38.0]), "case {n}");
        assert_eq!(server.values(&format!("{n}?sel=y=0")).as_array().unwrap().len(), 16);
    }
}

#[test]
fn the_view_lists_n5_geometry_in_its_own_order_of_axes() {
    let folder = tempdir().unwrap();
    put(folder.path().join("attributes.json"), json!({"axes": ["x", "z"]}).to_string());
    write_n5(
        folder.path().join("a"),
        &[8, 2],
        json!({"resolution": [4, 40], "units": ["nm", "um"]}),
    );
    let document = viewed(&Server::on(&folder, &[]), "a");
    assert_eq!(document["dimension_names"], json!(["z", "x"]));
    let want =
        json!({"resolution": [40, 4], "units": ["um", "nm"], "dimension_units": ["40 um", "4 nm"]});
    assert_eq!(document["attributes"], want);
}

#[test]
fn ome_xml_is_passed_on() {
    let folder = tempdir().unwrap();
    write_group(folder.path().join("store"), json!({"bioformats2raw.layout": 3}));
    put(folder.path().join("store/OME/METADATA.ome.xml"), "<OME>file</OME>");
    write_group(folder.path().join("held"), json!({"ome_xml": "<OME>attribute</OME>"}));
    write_group(folder.path().join("none"), json!({}));
    let server = Server::on(&folder, &[]);
    let xml = |name| server.get(&format!("/v1/zarr/data/{name}/OME/METADATA.ome.xml"));
    assert_eq!(xml("store").ok().text(), "<OME>file</OME>");
    assert_eq!(xml("held").ok().text(), "<OME>attribute</OME>");
    assert_eq!(xml("held").header("content-security-policy"), "sandbox");
    assert_eq!(xml("none").status, 404);
}
