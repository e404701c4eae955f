//! Every fixture, written by zarr-python, TensorStore and others, against NumPy's own values.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::support::*;

/// The header and the data of a `.npy` file.
fn split_npy(file: &[u8]) -> (&str, &[u8]) {
    let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
    (str::from_utf8(header).unwrap().trim_end(), data)
}

fn flat_strings(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(flat_strings).collect(),
        text => vec![text.as_str().unwrap().into()],
    }
}

fn check_case(server: &Server, case: &Value) {
    let path = utf8_percent_encode(case["path"].as_str().unwrap(), NON_ALPHANUMERIC)
        .to_string()
        .replace("%2F", "/");
    let Some(expected) = case["expected"].as_str() else {
        let reply = server.get(&format!("/v1/slice/data/{path}?format=npy"));
        return match case["error"].as_str().unwrap() {
            "codec" => reply.refused(501, "example.unknown"),
            _ => reply.refused(502, case["key"].as_str().unwrap()),
        };
    };
    let expected = std::fs::read(corpus().join(expected)).unwrap();
    let (header, values) = split_npy(&expected);
    let node = server.get(&format!("/v1/nodes/data/{path}")).ok().json();
    let shape: Vec<u64> = serde_json::from_value(node["shape"].clone()).unwrap();
    let item = values.len() / shape.iter().product::<u64>().max(1) as usize;
    // Text has no sign for NaN, which an inline ASDF array would need.
    let same = |got: &[u8], want: &[u8]| {
        let doubles = |bytes: &[u8]| {
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| format!("{:?}", f64::from_le_bytes(word)))
                .collect::<Vec<_>>()
        };
        got == want || path.contains("inline") && doubles(got) == doubles(want)
    };
    let (mut rng, url) = (
        fastrand::Rng::with_seed(path.len() as u64),
        format!("/v1/slice/data/{path}?decode=false"),
    );
    for turn in 0..12 {
        let (sel, indices) = draw_selection(&mut rng, &shape);
        let want = select(values, item, &shape, &indices);
        if node["stored_dtype"] == "string" {
            let text = |element: &[u8]| {
                element
                    .as_chunks()
                    .0
                    .iter()
                    .filter_map(|&code| char::from_u32(u32::from_le_bytes(code)))
                    .filter(|&c| c != '\0')
                    .collect()
            };
            let got = server.get(&format!("{url}&sel={sel}")).ok().json();
            assert_eq!(
                flat_strings(&got["data"]),
                want.chunks(item).map(text).collect::<Vec<String>>(),
                "{path} {sel}"
            );
            continue;
        }
        assert!(
            same(&server.get(&format!("{url}&format=raw&sel={sel}")).ok().body, &want),
            "{path} {sel}"
        );
        // Halfway through, so that parts are read both before and after the cache holds it all.
        if turn == 6 {
            let whole = server.get(&format!("{url}&format=npy")).ok().body;
            assert_eq!(split_npy(&whole).0, header, "{path}");
            assert!(same(split_npy(&whole).1, values), "{path}");
        }
    }
}

fn check_group(group: &str) {
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(corpus().join("cases.json")).unwrap()).unwrap();
    let cases: Vec<_> = cases.iter().filter(|case| case["group"] == group).collect();
    assert!(!cases.is_empty());
    let (data, store) = (corpus().join("data"), MockStore::start(corpus().join("data")));
    for server in [
        Server::on(&data, &[]),
        Server::on(&data, &["--cache-size", "0"]),
        Server::on(&store.url, &[]),
    ] {
        cases.iter().for_each(|case| check_case(&server, case));
    }
}

macro_rules! groups {
    ($($group:ident)+) => {$(
        #[test]
        fn $group() {
            check_group(stringify!($group));
        }
    )+};
}

groups!(zarr3 zarr2 rectilinear sharding edges n5 types asdf sparse references icechunk damaged real quirks hdf5 netcdf);
