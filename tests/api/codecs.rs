//! Codecs that compute numbers: what they give, and that none writes past its chunk.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use zfp_rs::{ZfpBitStream, ZfpConfig, ZfpField, ZfpHeaderMask};

use crate::support::*;

fn codec(name: &str, configuration: Value) -> Value {
    json!({"name": name, "configuration": configuration})
}

/// Serves arrays of one chunk, each from the stored bytes that a test gives.
struct Bench {
    folder: TempDir,
    server: Server,
}

impl Bench {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        Self { server: Server::on(&folder, &[]), folder }
    }

    fn read(&self, dtype: &str, len: u64, codecs: &[Value], chunk: &[u8]) -> Reply {
        let name = self.folder.path().read_dir().unwrap().count().to_string();
        let array = self.folder.path().join(&name);
        write_metadata(&array, &metadata(dtype, &[len], &[len], json!({"codecs": codecs})));
        put(array.join("c/0"), chunk);
        self.server.get(&format!("/v1/slice/data/{name}?format=raw"))
    }
}

fn zfp(values: &[i32], config: &ZfpConfig, header: bool) -> Vec<u8> {
    let field = ZfpField::new(values, [values.len()]).unwrap();
    let mut stream = ZfpBitStream::new(1 << 16).unwrap();
    if header {
        stream.write_header(config, &field.metadata(), ZfpHeaderMask::FULL).unwrap();
    }
    stream.compress(config, &field).unwrap();
    stream.as_bytes().into()
}

#[test]
fn a_compressed_chunk_of_another_length_is_damage() {
    let (bench, mut rng) = (Bench::new(), fastrand::Rng::with_seed(1));
    let values: Vec<i32> = (0..600).map(|_| rng.i32(-9999..9999)).collect();
    let pco = pco::standalone::simple_compress(&values, &pco::ChunkConfig::default()).unwrap();
    let lossless = ZfpConfig::reversible();
    for (codec, chunk) in [
        (codec("numcodecs.pcodec", json!({})), pco),
        (codec("numcodecs.zfpy", json!({})), zfp(&values, &lossless, true)),
        (codec("zfp", json!({"mode": "reversible"})), zfp(&values, &lossless, false)),
    ] {
        let read = |len, chunk| bench.read("int32", len, std::slice::from_ref(&codec), chunk);
        assert_eq!(read(600, &chunk).ok().numbers::<i32>(), values);
        read(512, &chunk).refused(502, "c/0");
        read(700, &chunk).refused(502, "c/0");
        read(600, &chunk[..chunk.len() / 2]).refused(502, "c/0");
        read(600, &[]).refused(502, "c/0");
    }
}

#[test]
fn zfp_demotes_short_integers_and_reads_the_rates_of_zarrs() {
    let bench = Bench::new();
    let promoted = [-128, -1, 0, 127].map(|value: i32| value << 23);
    let chunk = zfp(&promoted, &ZfpConfig::reversible(), false);
    let reversible = [codec("zfp", json!({"mode": "reversible"}))];
    assert_eq!(bench.read("int8", 4, &reversible, &chunk).ok().numbers::<i8>(), [-128, -1, 0, 127]);
    assert_eq!(bench.read("uint8", 4, &reversible, &chunk).ok().body, [0, 127, 128, 255]);

    // Four bits for each of the 64 values that a block of three axes has.
    let chunk = zfp(&[7 << 23; 40], &ZfpConfig::expert(256, 256, 64, -1074).unwrap(), false);
    let rate = [codec("zfp", json!({"mode": "fixed_rate", "rate": 4}))];
    assert_eq!(bench.read("int8", 40, &rate, &chunk).ok().body, [7; 40]);
}

#[test]
fn cast_value_rounds_maps_and_never_wraps_unasked() {
    let bench = Bench::new();
    let read = |members: Value, stored: &[f32]| {
        let mut cast = codec("cast_value", members);
        cast["configuration"]["data_type"] = "float32".into();
        bench.read("int8", stored.len() as u64, &[cast, little()], bytemuck::cast_slice(stored))
    };
    for (members, stored, expected) in [
        (json!({}), [0.5, 1.5, -2.5], [0, 2, -2]),
        (json!({"rounding": "nearest-away"}), [0.5, 1.5, -2.5], [1, 2, -3]),
        (json!({"rounding": "towards-negative"}), [0.5, 1.5, -2.5], [0, 1, -3]),
        (json!({"out_of_range": "clamp"}), [200.0, f32::NEG_INFINITY, 1.0], [127, -128, 1]),
        (json!({"out_of_range": "wrap"}), [200.0, -129.0, 3e38], [-56, 127, 0]),
        (
            json!({"scalar_map": {"decode": [["NaN", -1], [2, 9]]}}),
            [f32::NAN, 2.0, 3.0],
            [-1, 9, 3],
        ),
    ] {
        assert_eq!(read(members, &stored).ok().numbers::<i8>(), expected);
    }
    read(json!({}), &[200.0]).refused(502, "200");
    read(json!({"out_of_range": "clamp"}), &[f32::NAN]).refused(502, "NaN");
}

#[test]
fn scale_offset_on_integers_is_exact_or_damage() {
    let bench = Bench::new();
    let read = |scale: i8, stored: &[u8]| {
        let filter = codec("scale_offset", json!({"scale": scale, "offset": 100}));
        bench.read("int8", stored.len() as u64, &[filter, little()], stored)
    };
    assert_eq!(read(-2, &[4, 254]).ok().numbers::<i8>(), [98, 101]);
    read(2, &[3]).refused(502, "3 / 2");
    read(2, &[100]).refused(502, "100 / 2");
    read(0, &[1]).refused(502, "1 / 0");
}

#[test]
fn packbits_is_numcodecs_own() {
    let bench = Bench::new();
    let read =
        |name, chunk: &[u8]| bench.read("bool", 3, &[codec(name, json!({})), little()], chunk);
    assert_eq!(read("numcodecs.packbits", &[5, 0b1010_0000]).ok().body, [1, 0, 1]);
    read("numcodecs.packbits", &[0, 255]).refused(502, "more than");
    read("numcodecs.packbits", &[9, 255]).refused(502, "unused bits");
    read("packbits", &[5]).refused(501, "packbits");
}
