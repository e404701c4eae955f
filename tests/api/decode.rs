//! `decode` and `dtype`.

use serde_json::{Value, json};

use crate::support::*;

/// Serves `values` as the 1-D array `a`, in chunks of two.
fn serve<T: bytemuck::Pod>(
    dtype: &str,
    values: &[T],
    attributes: Value,
) -> (tempfile::TempDir, Server) {
    let folder = tempfile::tempdir().unwrap();
    let document = metadata(dtype, &[values.len() as u64], &[2], json!({"attributes": attributes}));
    write_array(folder.path().join("a"), &document, values);
    let server = Server::on(&folder, &[]);
    (folder, server)
}

#[track_caller]
fn decodes<T: bytemuck::Pod>(
    stored: (&str, &[T]),
    attributes: Value,
    dtype: &str,
    expected: Value,
) {
    let (_folder, server) = serve(stored.0, stored.1, attributes);
    let slice = server.get("/v1/slice/data/a").ok().json();
    assert_eq!((&slice["dtype"], &slice["data"]), (&json!(dtype), &expected));
    let node = server.get("/v1/nodes/data/a").ok().json();
    assert_eq!((&node["dtype"], &node["stored_dtype"]), (&json!(dtype), &json!(stored.0)));
    let raw = server.get("/v1/slice/data/a?decode=false&format=raw").ok();
    assert_eq!(raw.body, bytemuck::cast_slice::<T, u8>(stored.1));
}

#[test]
fn missing_values_become_nan_in_the_narrowest_float() {
    let missing = json!({"_FillValue": -1, "missing_value": [7, 8]});
    decodes(
        ("int16", &[-1_i16, 7, 8, 9]),
        missing.clone(),
        "float32",
        json!(["NaN", "NaN", "NaN", 9.0]),
    );
    decodes(("int32", &[-1, 16_777_217]), missing, "float64", json!(["NaN", 16_777_217.0]));
    decodes(("uint8", &[255_u8, 1]), json!({"_FillValue": -1}), "float32", json!([255.0, 1.0]));
    decodes(("int16", &[0_i16, 1]), json!({"_FillValue": "NaN"}), "int16", json!([0, 1]));
}

#[test]
fn a_float_fill_value_is_compared_as_stored() {
    let stored: (_, &[f32]) = ("float32", &[-9999.0, 1e20, f32::INFINITY]);
    decodes(
        stored,
        json!({"_FillValue": "AAAAAICHw8A="}),
        "float32",
        json!(["NaN", 1e20, "Infinity"]),
    );
    decodes(
        stored,
        json!({"missing_value": [1e20, 1e300]}),
        "float32",
        json!([-9999.0, "NaN", "Infinity"]),
    );
}

#[test]
fn packed_values_are_masked_before_they_are_scaled() {
    let packed = json!({"_FillValue": 4, "scale_factor": 0.5, "add_offset": [2]});
    decodes(("int16", &[4_i16, 0, 0, 0, 3]), packed, "float64", json!(["NaN", 2.0, 2.0, 2.0, 3.5]));
    let (_folder, server) = serve("int16", &[1_i16], json!({"scale_factor": "tiny"}));
    server.get("/v1/slice/data/a").refused(502, "scale_factor");
    assert_eq!(server.values("a?decode=false"), json!([1]));
}

#[test]
fn unsigned_bytes_of_netcdf3_are_read_as_such() {
    let stored: (_, &[i8]) = ("int8", &[-1, -2, 3]);
    decodes(stored, json!({"_Unsigned": "true"}), "uint8", json!([255, 254, 3]));
    decodes(
        stored,
        json!({"_Unsigned": "true", "_FillValue": -1}),
        "float32",
        json!(["NaN", 254.0, 3.0]),
    );
}

#[test]
fn a_long_integer_is_never_rounded() {
    let (_folder, server) =
        serve("int64", &[i64::MAX, 1 << 60, (1 << 53) + 1], json!({"_FillValue": i64::MAX}));
    assert_eq!(server.values("a?sel=:2"), json!(["NaN", 2_f64.powi(60)]));
    server.get("/v1/slice/data/a").refused(400, "decode=false");
}

#[test]
fn a_v2_fill_value_masks_only_as_xarray_wrote_it() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let cases = [
        (5, json!({}), json!([0, 5])),
        (5, json!({"_ARRAY_DIMENSIONS": ["x"]}), json!([0.0, "NaN"])),
        (0, json!({"_ARRAY_DIMENSIONS": ["x"]}), json!([0, 5])),
        (0, json!({"_ARRAY_DIMENSIONS": ["x"], "scale_factor": 2.0}), json!(["NaN", 10.0])),
        (0, json!({"_ARRAY_DIMENSIONS": ["x"], "units": "m"}), json!(["NaN", 5.0])),
        (
            0,
            json!({"_ARRAY_DIMENSIONS": ["x"], "units": "m", "_FillValue": 5}),
            json!([0.0, "NaN"]),
        ),
        // This one is named after its axis, and the next has it as a coordinate.
        (0, json!({"_ARRAY_DIMENSIONS": ["6"], "units": "m"}), json!([0, 5])),
        (0, json!({"_ARRAY_DIMENSIONS": ["6"]}), json!(["NaN", 5.0])),
    ];
    for (n, (fill, attributes, expected)) in cases.into_iter().enumerate() {
        let array = folder.path().join(n.to_string());
        let document = json!({
            "zarr_format": 2, "shape": [2], "chunks": [2], "dtype": ">i2", "order": "C", "fill_value": fill,
        });
        put(array.join(".zarray"), document.to_string());
        put(array.join(".zattrs"), attributes.to_string());
        put(array.join("0"), [0, 0, 0, 5]);
        assert_eq!(server.values(&n.to_string()), expected);
    }
}

#[test]
fn a_v3_fill_value_is_missing_in_a_cf_variable() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let cases = [
        (255, json!({"dimension_names": ["x"], "attributes": {"_CRS": {}}}), json!([0.0, "NaN"])),
        (255, json!({"dimension_names": ["x"]}), json!([0, 255])),
        (255, json!({"attributes": {"units": "m"}}), json!([0, 255])),
        (0, json!({"dimension_names": ["x"], "attributes": {"units": "m"}}), json!([0, 255])),
    ];
    for (n, (fill, mut changes, expected)) in cases.into_iter().enumerate() {
        changes["fill_value"] = fill.into();
        write_array(
            folder.path().join(n.to_string()),
            &metadata("uint8", &[2], &[2], changes),
            &[0_u8, 255],
        );
        assert_eq!(server.values(&n.to_string()), expected, "{n}");
    }
    assert_eq!(
        server.get("/v1/nodes/data/0").json()["missing"],
        json!({"values": [255], "mask": false})
    );
}

#[test]
fn values_outside_the_valid_range_are_missing() {
    decodes(
        ("uint8", &[0_u8, 100, 101]),
        json!({"valid_range": [0, 100]}),
        "float32",
        json!([0.0, 100.0, "NaN"]),
    );
    decodes(("uint8", &[0_u8, 255]), json!({"valid_range": [0, 255]}), "uint8", json!([0, 255]));
    decodes(
        ("float32", &[0.1_f32, 0.2]),
        json!({"valid_max": 0.1}),
        "float32",
        json!([0.1, "NaN"]),
    );
    let unsigned = json!({"_Unsigned": "true", "valid_range": [0, -6]});
    decodes(("int8", &[-6_i8, -5]), unsigned, "float32", json!([250.0, "NaN"]));
    let stored = json!({"scale_factor": -0.5, "valid_range": [2, 4]});
    decodes(("int16", &[1_i16, 2, 4, 5]), stored, "float64", json!(["NaN", -1.0, -2.0, "NaN"]));
    let unpacked = json!({"scale_factor": -0.5, "valid_min": -2.0});
    decodes(("int16", &[-9_i16, 4, 5]), unpacked, "float64", json!([4.5, -2.0, "NaN"]));
}

#[test]
fn columns_in_parts_are_arrays() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, dtype, values: &[i8]| {
        let fill = json!({"fill_value": if dtype == "bool" { json!(false) } else { json!(0) }});
        write_array(
            folder.path().join(path),
            &metadata(dtype, &[values.len() as u64], &[3], fill),
            values,
        );
    };
    write_group(folder.path().join("age"), json!({"encoding-type": "nullable-integer"}));
    write("age/values", "int8", &[0, 50, 60, 0]);
    write("age/mask", "bool", &[1, 0, 0, 1]);
    write_group(folder.path().join("dose"), json!({"encoding-type": "categorical"}));
    write("dose/codes", "int8", &[1, -1, 0, 1, 2]);
    write("dose/categories", "int8", &[5, 20]);
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("age?reduce=mean"), json!(55.0));
    assert_eq!(server.values("age/values"), server.values("age?decode=false"));
    assert_eq!(server.values("dose?sel=3::-1"), json!([20.0, 5.0, "NaN", 20.0]));
    assert_eq!(server.values("dose?sel=3"), json!(20.0));
    server.get("/v1/slice/data/dose").refused(502, "2 categories");
    let tree = hyperslab().arg("info").arg(folder.path()).output().unwrap().stdout;
    let tree = String::from_utf8(tree).unwrap();
    assert!(tree.contains("missing by mask") && tree.contains("2 categories"), "{tree}");
    let node = server.get("/v1/nodes/data/dose").ok().json();
    assert_eq!((&node["kind"], &node["categories"]), (&json!("array"), &json!(2)));
}

#[test]
fn long_integers_that_are_close_have_a_spread() {
    let (_folder, server) =
        serve("uint64", &[u64::MAX, u64::MAX - 2, u64::MAX, u64::MAX - 2], json!({}));
    assert_eq!(server.values("a?reduce=std"), json!(1.0));
    let (_folder, server) = serve("int64", &[-(1_i64 << 62) - 3, -(1 << 62) + 3], json!({}));
    assert_eq!(server.get("/v1/stats/data/a").ok().json()["std"], json!(3.0));
}

#[test]
fn any_selection_is_decoded_as_a_naive_reader_would() {
    let (folder, shape) = (tempfile::tempdir().unwrap(), [9, 200, 310]);
    let attributes = json!({"_FillValue": 77, "scale_factor": 0.1, "add_offset": -3.0});
    let stored = write_ramp(
        folder.path().join("a"),
        &shape,
        &[5, 200, 300],
        json!({"attributes": attributes}),
    );
    let decode = |&value: &i32| if value == 77 { f64::NAN } else { f64::from(value) * 0.1 - 3.0 };
    let decoded: Vec<f64> = stored.iter().map(decode).collect();
    let (server, mut rng) = (Server::on(&folder, &[]), fastrand::Rng::with_seed(1));
    assert!(
        server.get("/v1/slice/data/a?format=raw").ok().body
            == bytemuck::cast_slice::<_, u8>(&decoded)
    );
    for _ in 0..40 {
        let (sel, indices) = draw_selection(&mut rng, &shape);
        let reply = server.get(&format!("/v1/slice/data/a?format=raw&sel={sel}")).ok();
        assert!(reply.body == select(bytemuck::cast_slice(&decoded), 8, &shape, &indices), "{sel}");
    }
}

#[test]
fn a_cast_refuses_what_does_not_fit() {
    let stored = [255.9, -0.9, 256.0, -1.0, f64::NAN, 1e300, -(2_f64.powi(63)), 2_f64.powi(63)];
    let (_folder, server) = serve("float64", &stored, json!({}));
    assert_eq!(server.values("a?sel=:2&dtype=uint8"), json!([255, 0]));
    assert_eq!(server.values("a?sel=2:5&dtype=f4"), json!([256.0, -1.0, "NaN"]));
    assert_eq!(server.values("a?sel=3&dtype=complex64"), json!([-1.0, 0.0]));
    assert_eq!(server.values("a?sel=6&dtype=int64"), json!(i64::MIN.to_string()));
    for (index, dtype) in
        [(2, "uint8"), (3, "uint64"), (4, "int32"), (5, "float32"), (7, "int64"), (2, "bool")]
    {
        server
            .get(&format!("/v1/slice/data/a?sel={index}&dtype={dtype}"))
            .refused(400, "does not fit");
    }
    server.get("/v1/slice/data/a?dtype=real").refused(400, "float32");
    server.get("/v1/slice/data/a?dtype=string").refused(400, "cannot be cast");

    let (_folder, server) = serve("int32", &[127, 128, -1, 70_000], json!({}));
    assert_eq!(server.values("a?sel=0&dtype=int8"), json!(127));
    for (index, dtype) in [(1, "int8"), (2, "uint32"), (3, "float16")] {
        server
            .get(&format!("/v1/slice/data/a?sel={index}&dtype={dtype}"))
            .refused(400, "does not fit");
    }
}
