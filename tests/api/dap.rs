//! OPeNDAP 2, byte for byte. Real clients read it in `tests/clients`.

use serde_json::json;
use tempfile::tempdir;

use crate::support::*;

fn dap(server: &Server, rest: &str) -> Reply {
    server.get(&format!("/v1/dap/data{rest}"))
}

/// The words that follow the structure.
fn words(reply: Reply) -> Vec<i32> {
    let body = reply.ok().body;
    let start = body.windows(7).position(|text| text == b"\nData:\n").unwrap() + 7;
    assert_eq!((body.len() - start) % 4, 0);
    body[start..].as_chunks().0.iter().map(|&word| i32::from_be_bytes(word)).collect()
}

#[test]
fn random_strides_give_the_stored_values() {
    let (folder, shape) = (tempdir().unwrap(), [9, 14, 5]);
    let values =
        write_ramp(folder.path().join("a"), &shape, &[4, 3, 5], json!({"codecs": zstd_codecs()}));
    let (server, mut rng) = (Server::on(&folder, &[]), fastrand::Rng::with_seed(1));
    for _ in 0..50 {
        let draw = |len| {
            let (first, step) = (rng.u64(0..len), rng.usize(1..7));
            let last = rng.u64(first..len);
            (format!("[{first}:{step}:{last}]"), (first..=last).step_by(step).collect())
        };
        let (constraint, indices): (String, Vec<Vec<u64>>) = shape.map(draw).into_iter().unzip();
        let want = select(bytemuck::cast_slice(&values), 4, &shape, &indices);
        let got = words(dap(&server, &format!(".dods?a{constraint}")));
        assert_eq!(got[..2], [want.len() as i32 / 4; 2]);
        assert!(bytemuck::cast_slice::<_, u8>(&got[2..]) == want, "{constraint}");
    }
}

#[test]
fn an_array_comes_with_its_coordinates_and_masks() {
    let folder = tempdir().unwrap();
    let named = |attributes| json!({"dimension_names": ["x"], "attributes": attributes});
    write_group(&folder, json!({"title": "a \"b\"\\; }"}));
    let packed =
        json!({"_Unsigned": "true", "_FillValue": -1, "scale_factor": 0.5, "flags": [1, 2]});
    write_array(
        folder.path().join("t.2 m"),
        &metadata("int8", &[2], &[2], named(packed)),
        &[-2_i8, -1],
    );
    write_array(
        folder.path().join("x"),
        &metadata("uint16", &[2], &[2], named(json!({}))),
        &[1_u16, 65_535],
    );
    write_ramp(folder.path().join("other"), &[], &[], json!({}));
    let server = Server::on(&folder, &[]);
    let structure = "Dataset {\n    Int16 t%2E2%20m[x = 2];\n    Int32 x[x = 2];\n} t%2E2%20m;\n";
    assert_eq!(dap(&server, "/t.2 m.dds").ok().text(), structure);
    assert_eq!(words(dap(&server, "/t.2 m.dods")), [2, 2, 254, 255, 2, 2, 1, 65_535]);
    assert_eq!(words(dap(&server, ".dods?t%252E2%2520m%5B1%5D,other")), [1, 1, 1, 255]);
    let attributes = dap(&server, "/t.2 m.das").ok().text();
    let title = r#"String title "a \"b\"\\; }";"#;
    for line in ["Int16 _FillValue 255;", "Float64 scale_factor 0.5;", "Int32 flags 1, 2;", title] {
        assert!(attributes.contains(line), "{attributes}");
    }
    assert!(!attributes.contains("_Unsigned"));
}

#[test]
fn what_cannot_be_sent_exactly_is_refused() {
    let folder = tempdir().unwrap();
    write_array(
        folder.path().join("big"),
        &metadata("int64", &[2], &[2], json!({})),
        &[1_i64 << 60, (1 << 53) + 1],
    );
    write_metadata(
        folder.path().join("waves"),
        &metadata("complex64", &[2], &[2], json!({"fill_value": [0, 0]})),
    );
    write_metadata(
        folder.path().join("outer/inner/huge"),
        &metadata("uint8", &[1 << 31], &[1 << 20], json!({})),
    );
    let server = Server::on(&folder, &[]);
    assert_eq!(words(dap(&server, ".dods?big[0]")), [1, 1, 0x43b0_0000, 0]);
    assert!(!dap(&server, ".dds").ok().text().contains("waves"));
    let cases = [
        (".dods?big", 406, "round 9007199254740993"),
        ("/waves.dds", 501, "no type for complex64"),
        (".dods?big[2]", 400, "index 2 is outside"),
        (".dods?big[1:0]", 400, "running upwards"),
        (".dods?big[0:0:1]", 400, "running upwards"),
        (".dods?big[0][0]", 400, "has 1 axes"),
        (".dods?big[0],big[1]", 400, "two parts"),
        (".dods?big&big>1", 400, "selections"),
        (".dods?small", 400, "no variable 'small'"),
        (".dods?outer/inner/huge", 400, "no variable"),
        ("/outer.dds", 400, "inner"),
        ("/outer/inner.dods", 413, "2147483647"),
        ("/big", 400, ".dds"),
        ("/nothing.dds", 404, "nothing"),
    ];
    for (rest, status, words) in cases {
        let reply = dap(&server, rest);
        let text = reply.text();
        assert!(reply.status == status && text.contains(words), "{rest}: {text}");
        assert!(text.starts_with(&format!("Error {{\n    code = {status};")), "{text}");
    }
}
