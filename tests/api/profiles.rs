//! AWS profiles, from a temporary home, with a bucket and an SSO portal on loopback.

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

const CONFIG: &str = "[default]\nregion = eu-west-1\n\
    [profile work]\nregion = eu-west-2\n\
    [profile program]\ncredential_process = /bin/cat HOME/program.json\n\
    [profile single]\nsso_session = office\nsso_account_id = 111122223333\nsso_role_name = Reader\n\
    [sso-session office]\nsso_region = eu-west-1\nsso_start_url = https://sso.example/start\n";
const CREDENTIALS: &str = "[default]\naws_access_key_id = usual\naws_secret_access_key = hush\n\
    [work]\naws_access_key_id = worker\naws_secret_access_key = hush\n";
/// The AWS CLI names a session's token by the SHA-1 of the session's name.
const TOKEN_FILE: &str = ".aws/sso/cache/e6427457497fe0f4f93a7334d2203b8e17ee82df.json";
const ROLE: &str = r#"{"roleCredentials": {"accessKeyId": "signed-on", "secretAccessKey": "hush",
    "sessionToken": "session", "expiration": 4102444800000}}"#;

struct Laptop {
    home: TempDir,
    bucket: MockStore,
    portal: MockStore,
}

impl Laptop {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let path = home.path();
        write_ramp(path.join("bucket"), &[4], &[2], json!({}));
        put(path.join(".aws/config"), CONFIG.replace("HOME", path.to_str().unwrap()));
        put(path.join(".aws/credentials"), CREDENTIALS);
        let printed = json!({"Version": 1, "AccessKeyId": "printed", "SecretAccessKey": "hush"});
        put(path.join("program.json"), printed.to_string());
        let [bucket, portal] = [(); 2].map(|()| MockStore::start(&home));
        portal.set(|_| Fault::Message(200, ROLE));
        Self { home, bucket, portal }
    }

    fn command(&self, options: &str) -> Command {
        let config = self.home.path().join("hyperslab.toml");
        put(&config, format!("[sources.data]\nlocation = 's3://bucket'\noptions = {{{options}}}"));
        let mut command = hyperslab();
        command.args(["serve", "--config"]).arg(config).env("HOME", self.home.path());
        command.env("AWS_ENDPOINT_URL", &self.bucket.url).env("AWS_SSO_ENDPOINT", &self.portal.url);
        // Were the profile overlooked, the machine's role would be asked for here.
        command.env("AWS_METADATA_ENDPOINT", &self.portal.url);
        command
    }

    /// Reads the array, and checks that each request has all of `words`.
    fn assert_signed(&self, server: &Server, words: &[&str]) {
        assert_eq!(server.values(""), json!([1, 2, 3, 4]));
        for seen in self.bucket.take() {
            assert!(words.iter().all(|word| seen.head.contains(word)), "{words:?}: {seen:?}");
        }
    }
}

#[test]
fn a_sources_options_come_before_the_environments_keys_and_those_before_its_profile() {
    let laptop = Laptop::new();
    let work = ("AWS_PROFILE", "work");
    let keys = [("AWS_ACCESS_KEY_ID", "exported"), ("AWS_SECRET_ACCESS_KEY", "hush"), work];
    for (options, variables, words) in [
        ("", &[][..], ["=usual/", "/eu-west-1/"]),
        ("", &[work], ["=worker/", "/eu-west-2/"]),
        ("", &[work, ("AWS_REGION", "eu-west-3")], ["=worker/", "/eu-west-3/"]),
        ("", &keys, ["=exported/", "/us-east-1/"]),
        ("profile = 'program'", &keys, ["=printed/", "/us-east-1/"]),
    ] {
        let server = Server::from(laptop.command(options).envs(variables.iter().copied()));
        laptop.assert_signed(&server, &words);
    }
    assert!(laptop.portal.take().is_empty());
}

#[test]
fn single_sign_on_says_how_to_log_in_and_works_once_that_is_done() {
    let laptop = Laptop::new();
    let log_in = |until: &str| {
        let token = json!({"accessToken": "ticket", "expiresAt": until, "region": "eu-west-1"});
        put(laptop.home.path().join(TOKEN_FILE), token.to_string());
    };
    log_in("2020-01-01T00:00:00Z");
    let server = Server::from(laptop.command("").env("AWS_PROFILE", "single"));
    server.get("/v1/slice/data").refused(502, "aws sso login --profile single");
    assert!(laptop.bucket.take().is_empty());

    log_in("2100-01-01T00:00:00Z");
    eventually("the login was noticed", || server.get("/v1/nodes/data").status == 200);
    laptop.assert_signed(&server, &["=signed-on/", "x-amz-security-token: session"]);
    let [asked] = &laptop.portal.take()[..] else { panic!("the portal is asked once") };
    assert!(asked.query.contains("role_name=Reader") && asked.head.contains("ticket"));
}

#[test]
fn a_profile_that_does_not_exist_is_refused_at_the_start() {
    let laptop = Laptop::new();
    let output = laptop.command("profile = 'wrok'").args(["--listen", "127.0.0.1:0"]).output();
    let said = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(said.contains("the AWS profile 'wrok' does not exist"), "{said}");
}
