//! S3, GCS and Azure URLs, on a loopback endpoint.
//!
//! Every source here is anonymous or has static credentials. With neither, a cloud's client would
//! ask an instance-metadata address for some.

use serde_json::json;

use crate::support::*;

/// Reads the sharded array `bucket/a b`, with `ENDPOINT` replaced in the source's `keys` and in
/// the `variables`, and gives the requests that the store saw.
fn read(keys: &str, variables: &[(&str, &str)]) -> Vec<Seen> {
    let folder = tempfile::tempdir().unwrap();
    let codecs = json!({"codecs": sharded(&[2], zstd_codecs())});
    write_ramp(folder.path().join("bucket/a b"), &[8], &[4], codecs);
    std::fs::remove_file(folder.path().join("bucket/a b/c/1")).unwrap();
    let (store, config) = (MockStore::start(&folder), folder.path().join("hyperslab.toml"));
    put(&config, format!("[sources.data]\n{}", keys.replace("ENDPOINT", &store.url)));
    let variables =
        variables.iter().map(|(name, value)| (name, value.replace("ENDPOINT", &store.url)));
    let server = Server::from(hyperslab().args(["serve", "--config"]).arg(config).envs(variables));
    assert_eq!(server.values("?sel=1:6"), json!([2, 3, 4, 0, 0]), "{keys}");
    store.take()
}

#[test]
fn anonymous_sources_sign_nothing() {
    for (location, options) in [
        ("s3://bucket/a b/", "endpoint = 'ENDPOINT', allow_http = true"),
        ("s3a://bucket/a%20b", "endpoint = 'ENDPOINT'"),
        ("gs://bucket/a b", "base_url = 'ENDPOINT'"),
        ("gcs://bucket/a b", "base_url = 'ENDPOINT'"),
        ("az://bucket/a b", "endpoint = 'ENDPOINT', account_name = 'me'"),
        ("abfss://bucket@me.dfs.core.windows.net/a b", "endpoint = 'ENDPOINT'"),
    ] {
        let keys = format!("location = '{location}'\nanonymous = true\noptions = {{{options}}}");
        let requests = read(&keys, &[]);
        assert!(requests.iter().all(|seen| seen.authorization.is_none()), "{requests:?}");
        // Azure refuses a range that counts from the end.
        let from_end = |seen: &Seen| seen.range.as_ref().is_some_and(|range| range.contains("=-"));
        assert_eq!(requests.iter().any(from_end), !location.starts_with('a'), "{location}");
    }
}

#[test]
fn credentials_come_from_each_clouds_variables() {
    let signed = |location: &str, variables: &[(&str, &str)], words: &str| {
        for seen in read(&format!("location = '{location}'"), variables) {
            assert!(seen.authorization.as_ref().unwrap().contains(words), "{seen:?}");
        }
    };
    let aws = [
        ("AWS_ENDPOINT_URL", "ENDPOINT"),
        ("AWS_ACCESS_KEY_ID", "me"),
        ("AWS_SECRET_ACCESS_KEY", "hush"),
        ("AWS_REGION", "eu-west-1"),
    ];
    signed("s3://bucket/a b", &aws, "/eu-west-1/s3/aws4_request");
    let google = [("GOOGLE_BASE_URL", "ENDPOINT"), ("GOOGLE_BEARER_TOKEN", "hush")];
    signed("gs://bucket/a b", &google, "Bearer hush");
    let azure = [
        ("AZURE_STORAGE_ENDPOINT", "ENDPOINT"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "me"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "aHVzaA=="),
    ];
    signed("az://bucket/a b", &azure, "SharedKey me:");

    let own = "location = 's3://bucket/a b'\noptions = {access_key_id = 'own'}";
    assert!(read(own, &aws)[0].authorization.as_ref().unwrap().contains("Credential=own/"));
    let anonymous = [&aws[..], &[("HYPERSLAB_ANONYMOUS", "1")]].concat();
    assert_eq!(read("location = 's3://bucket/a b'", &anonymous)[0].authorization, None);
}

#[test]
fn each_cloud_lists_its_folders() {
    const OBJECTS: &str = "<ListBucketResult><CommonPrefixes><Prefix>top/a b/</Prefix>\
        </CommonPrefixes></ListBucketResult>";
    const BLOBS: &str = "<EnumerationResults><Blobs><BlobPrefix><Name>top/a b/</Name>\
        </BlobPrefix></Blobs></EnumerationResults>";
    let folder = tempfile::tempdir().unwrap();
    write_ramp(folder.path().join("bucket/top/a b"), &[3], &[2], json!({}));
    for (scheme, options, listing) in [
        ("s3", "endpoint = 'ENDPOINT'", OBJECTS),
        ("gs", "base_url = 'ENDPOINT'", OBJECTS),
        ("az", "endpoint = 'ENDPOINT', account_name = 'me'", BLOBS),
    ] {
        let store = MockStore::start(&folder);
        store.set(move |seen| match seen.query.contains("prefix=top%2F") {
            true => Fault::Message(200, listing),
            false => Fault::None,
        });
        let options = options.replace("ENDPOINT", &store.url);
        let source = format!("location = '{scheme}://bucket/top', options = {{{options}}}");
        let text = format!("anonymous = true\nsources.data = {{{source}}}");
        let group = Server::configured(&folder, &text).get("/v1/nodes/data").ok().json();
        let child = &group["children"][0];
        assert_eq!((&child["name"], &child["shape"]), (&json!("a b"), &json!([3])), "{scheme}");
    }
}

#[test]
fn a_bucket_cannot_redirect_out_of_its_source() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[2], json!({}));
    let [store, other] = [(); 2].map(|()| MockStore::start(&folder));
    let elsewhere = format!("{}/zarr.json", other.url);
    store.set(move |_| Fault::Redirect(elsewhere.clone()));
    let server = Server::from(
        hyperslab()
            .args(["serve", "--anonymous", "s3://bucket"])
            .env("AWS_ENDPOINT_URL", &store.url),
    );
    server.get("/v1/nodes/bucket").refused(403, "--allow");
    assert!(other.take().is_empty());
}

/// Serves `top` of a bucket in `folder` anonymously, as the source `data`.
fn bucket(folder: &tempfile::TempDir, store: &MockStore, scheme: &str, keys: &str) -> Server {
    let options = match scheme {
        "s3" => "endpoint = 'ENDPOINT'",
        "gs" => "base_url = 'ENDPOINT'",
        _ => "endpoint = 'ENDPOINT', account_name = 'me'",
    };
    let options = options.replace("ENDPOINT", &store.url);
    let source = format!("location = '{scheme}://bucket/top'\noptions = {{{options}}}\n{keys}");
    Server::configured(folder, &format!("anonymous = true\n[sources.data]\n{source}"))
}

fn children(server: &Server) -> Vec<String> {
    let group = server.get("/v1/nodes/data").ok().json();
    let names = group["children"].as_array().unwrap().iter().map(|child| &child["name"]);
    names.map(|name| name.as_str().unwrap().into()).collect()
}

#[test]
fn a_listing_is_read_to_its_last_page_past_keys_that_no_path_can_name() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a&b", "c "] {
        write_ramp(folder.path().join("bucket/top").join(name), &[3], &[2], json!({}));
    }
    for scheme in ["s3", "gs", "az"] {
        let page = move |name: &str, next: &str| {
            let folders = ["top//", "top/../", "top/&#x1;/", "other/", &format!("top/{name}/")];
            let files = ["top/", "top//x", "top/.", "top/new\nline", "top/notes.txt"];
            let each = |keys: [&str; 5], outer: &str, inner: &str| {
                keys.map(|key| format!("<{outer}><{inner}>{key}</{inner}></{outer}>")).concat()
            };
            let body = if scheme == "az" {
                let (folders, files) =
                    (each(folders, "BlobPrefix", "Name"), each(files, "Blob", "Name"));
                format!(
                    "\u{feff}<?xml version=\"1.0\"?><EnumerationResults><Prefix>top/</Prefix>\
                    <Blobs>{files}{folders}{files}</Blobs><NextMarker>{next}</NextMarker>\
                    </EnumerationResults>"
                )
            } else {
                format!(
                    "<ListBucketResult><Name>bucket</Name><Prefix>top/</Prefix>{}{}\
                    <NextContinuationToken>{next}</NextContinuationToken></ListBucketResult>",
                    each(files, "Contents", "Key"),
                    each(folders, "CommonPrefixes", "Prefix"),
                )
            };
            Fault::Answer(200, String::new(), body)
        };
        let store = MockStore::start(&folder);
        store.set(move |seen| match seen.query.as_str() {
            query if query.contains("=second") => page("c ", ""),
            query if query.contains("prefix=top%2F") => page("a&amp;b", "second"),
            _ => Fault::None,
        });
        assert_eq!(children(&bucket(&folder, &store, scheme, "")), ["a&b", "c "], "{scheme}");

        store.set(move |seen| if seen.query.is_empty() { Fault::None } else { page("a", "same") });
        bucket(&folder, &store, scheme, "").get("/v1/nodes/data").refused(502, "not advance");
    }
}

#[test]
fn a_bucket_that_may_be_read_but_not_listed_is_served_like_a_web_server() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().join("bucket/top");
    write_ramp(top.join("a"), &[2], &[2], json!({"dimension_names": ["x"]}));
    let array = metadata("int32", &[2], &[2], json!({"dimension_names": ["x"]}));
    let listed = json!({"kind": "inline", "metadata": {"a": array}});
    let group = json!({"zarr_format": 3, "node_type": "group", "consolidated_metadata": listed});
    write_metadata(&top, &group);
    for (scheme, refusal) in [
        ("s3", Fault::Message(403, "<Error><Code>AccessDenied</Code></Error>")),
        ("gs", Fault::Status(401)),
        ("az", Fault::Message(403, "<Error><Code>AuthorizationPermissionMismatch</Code></Error>")),
        ("az", Fault::Message(404, "<Error><Code>ResourceNotFound</Code></Error>")),
    ] {
        let store = MockStore::start(&folder);
        store.set(move |seen| if seen.query.is_empty() { Fault::None } else { refusal.clone() });
        let server = bucket(&folder, &store, scheme, "");
        assert_eq!(children(&server), ["a"], "{scheme}");
        assert!(server.get("/v1/slice/data/a?format=csv").ok().text().contains("1,2"));
    }
}

#[test]
fn only_a_lack_of_permission_can_stand_for_an_absent_key() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(folder.path().join("bucket/top"), &[4], &[2], json!({}));
    let store = MockStore::start(&folder);
    let server = bucket(&folder, &store, "s3", "forbidden_is_absent = true");
    let answer = |status, code: &str| {
        let body = format!("<Error><Code>{code}</Code><Key>NoSuchBucket</Key></Error>");
        let fault = Fault::Answer(status, String::new(), body);
        store.set(move |seen| if seen.key.contains("/c/") { fault.clone() } else { Fault::None });
    };
    for code in ["InvalidAccessKeyId", "RequestTimeTooSkewed", "InvalidObjectState"] {
        answer(403, code);
        server.get("/v1/slice/data?sel=0").refused(502, code);
    }
    answer(403, "AccessDenied");
    assert_eq!(server.values("?sel=0"), 0);
    answer(404, "NoSuchKey");
    assert_eq!(server.values("?sel=3"), 0);
}

#[test]
fn a_bucket_says_which_region_it_is_in_and_is_asked_once() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(folder.path().join("bucket"), &[4], &[2], json!({}));
    let serve = |store: &MockStore| {
        let keys = [("AWS_ACCESS_KEY_ID", "me"), ("AWS_SECRET_ACCESS_KEY", "hush")];
        let mut command = hyperslab();
        command.args(["serve", "data=s3://bucket"]).envs(keys).env("AWS_ENDPOINT_URL", &store.url);
        Server::from(&mut command)
    };
    let moved = |status, region: &str| {
        Fault::Answer(status, format!("x-amz-bucket-region: {region}\r\n"), String::new())
    };
    let is_right = |seen: &Seen| seen.head.contains("/eu-north-1/s3/");
    for status in [301, 400] {
        let store = MockStore::start(&folder);
        store.set(
            move |seen| if is_right(seen) { Fault::None } else { moved(status, "eu-north-1") },
        );
        let server = serve(&store);
        store.take();
        assert_eq!(server.values(""), json!([1, 2, 3, 4]));
        assert!(store.take().iter().all(is_right));
    }
    // A region becomes part of a host's name.
    let store = MockStore::start(&folder);
    store.set(move |_| moved(301, "a.example/"));
    serve(&store).get("/v1/slice/data").refused(502, "another endpoint");
    assert!(store.take().iter().all(|seen| seen.head.contains("/us-east-1/s3/")));
}
