//! Flags, variables and the configuration file.

use std::path::Path;

use serde_json::json;

use crate::support::*;

const EXAMPLE: &str = include_str!("../../config/hyperslab.toml");

/// What `serve` says of a file with this text, as it refuses to start.
fn complaint(text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path().join("bad.toml"), text);
    let mut command = hyperslab();
    // The address is wrong too, so that a fault that is missed does not leave a server running.
    command.args(["serve", "--demo", "--anonymous", "--listen=127.0.0.1", "--config", "bad.toml"]);
    let output = command.current_dir(&folder).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_wrong_file_is_refused_with_the_key_and_the_line() {
    for (text, words) in [
        ("\n\ncache_sise = '1GiB'", "line 3: cache_sise: unknown field"),
        ("demo = true\r\ncache_size = 'lots'", "line 2: cache_size: 'lots' is not a size"),
        ("cache_size = -1", "line 1: cache_size: '-1' is not a size"),
        ("cache_size = '1,5 GB'", "line 1: cache_size: '1,5 GB' is not a size"),
        ("\nmax_age = 'soon'", "line 2: max_age: 'soon' is not a duration"),
        ("client_timeout = 0", "line 1: client_timeout: it must be more than 0"),
        ("max_requests = 0", "line 1: max_requests: invalid value"),
        ("log = 'loud'", "line 1: log: unknown variant"),
        ("demo = true\ndemo = false", "line 2: duplicate key"),
        ("[sources.a]\nlocation = '.'\nimutable = true", "line 3: sources.a.imutable: unknown"),
        ("\n[sources.a]\ntokens = ['hush']", "line 2: sources.a: missing field `location`"),
        ("[sources.a]\nlocation = 'ftp://me:hush@x/'", "line 2: sources.a.location: the scheme"),
        ("[sources.a]\nlocation = '.'\ntokens = [['hush']]", "line 3: sources.a.tokens: expected"),
        ("demo =\u{a0}true", "no-break space"),
        ("token = hush", "line 1: "),
        ("token = ' '", "line 1: token: a token is empty"),
        ("[sources.a]\nlocation = '.'\ntokens = ''", "line 3: sources.a.tokens: a token is empty"),
        ("\nworking_memory = 256", "line 2: working_memory: it must be at least"),
        ("\n[sources.a]\nlocation = '.'\nsnapshot = 'x'", "line 2: sources.a: snapshot: 'x'"),
        (
            "[sources.a]\nlocation = 's3://b'\noptions.regoin = 'hush'",
            "3: sources.a.options.regoin",
        ),
        (
            "[sources.a]\nlocation = 'gs://b'\noptions.region = 'hush'",
            "3: sources.a.options.region",
        ),
        (
            "[sources.a]\nlocation = 's3://b'\noptions.proxy_url = 'hush'",
            "url: it is not supported",
        ),
    ] {
        let said = complaint(text);
        assert!(said.contains(words) && !said.contains("hush"), "{text:?} gave {said}");
    }
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hyperslab.toml");
    put(&path, "demo = true\ncache_size = 1000\nworking_memory = '64 MiB'");
    let sizes = |variables: &[(&str, &str)], flags: &[&str]| {
        let mut command = hyperslab();
        command.arg("serve").env("HYPERSLAB_CONFIG", &path).envs(variables.to_vec()).args(flags);
        let server = Server::from(&mut command);
        ["cache_limit_bytes", "working_memory_limit_bytes"].map(|name| server.metric(name) as u64)
    };
    let variable = [("HYPERSLAB_CACHE_SIZE", "2kb")];
    assert_eq!(sizes(&[], &[]), [1000, 64 << 20]);
    assert_eq!(sizes(&variable, &[]), [2000, 64 << 20]);
    assert_eq!(sizes(&variable, &["--cache-size", "3KiB"]), [3072, 64 << 20]);
}

#[test]
fn files_saved_on_windows_and_names_in_other_scripts_work_like_clean_ones() {
    let utf8 = |text: &str| format!("\u{feff}{text}").into_bytes();
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for save in [utf8, utf16] {
        let folder = tempfile::tempdir().unwrap();
        let array = folder.path().join("données/気温");
        write_ramp(&array, &[2], &[2], json!({}));
        let document = metadata("int32", &[2], &[2], json!({"attributes": {"μονάδα": "°C"}}));
        put(array.join("zarr.json"), save(&format!("{document:#}\n").replace('\n', "\r\n")));
        let path = folder.path().join("hyperslab.toml");
        put(&path, save("[sources.\"климат\"]\r\nlocation = \"données\"\r\n"));
        let server = Server::start(&["--config", path.to_str().unwrap()]);
        assert_eq!(server.get("/v1/slice/климат/気温").ok().json()["data"], json!([1, 2]));
        assert_eq!(server.get("/v1/nodes/климат/気温").json()["attributes"]["μονάδα"], "°C");
    }
}

#[test]
fn durations_as_good_as_for_ever_are_safe() {
    let flags = ["client-timeout", "queue-timeout", "store-timeout", "max-age"];
    let flags = flags.map(|flag| format!("--{flag}=1e19"));
    let remote = Remote::start(&flags.each_ref().map(String::as_str), |root| write_sevens(root, 1));
    assert_eq!(remote.server.values("?sel=0,0"), 7);
}

/// The example, with each line that is commented out made to count.
fn uncommented() -> String {
    let lines = EXAMPLE
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_example_loads_as_it_is_and_with_everything_uncommented() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/hyperslab.toml");
    let server = Server::start(&["--config", example.to_str().unwrap()]);
    server.get("/v1/slice/samples/climate.zarr/lat").ok();
    // `info` sets every source up and reads only the one that it is asked about.
    let folder = tempfile::tempdir().unwrap();
    put(folder.path().join("all.toml"), uncommented());
    let mut command = hyperslab();
    command.args(["info", "--demo", "demo/climate.zarr", "--config", "all.toml"]);
    let output = command.current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_example_and_the_manual_have_every_key() {
    let (example, manual) = (uncommented(), include_str!("../../docs/configuration.md"));
    for text in ["unknown = 0", "[sources.a]\nunknown = 0"] {
        let said = complaint(text);
        let keys: Vec<_> =
            said.split('`').skip(3).step_by(2).filter(|&key| key != "sources").collect();
        assert!(keys.len() > 5, "{said}");
        for key in keys {
            assert!(example.contains(&format!("\n{key} = ")), "{key} is not in the example");
            assert!(manual.contains(&format!("`{key}`")), "{key} is not in the manual");
        }
    }
}
