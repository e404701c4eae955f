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
