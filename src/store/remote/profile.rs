//! AWS profiles, as the AWS CLI keeps them: keys, SSO, roles to assume and credential programs.
//!
//! A source's own options come first, then the environment's keys, then the profile. A profile
//! that gives credentials is never passed over for others when it fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http;
use bytes::Bytes;
use futures::FutureExt;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, SharedConfig};
use reqsign_core::{
    CommandExecute, CommandOutput, Context, FileRead, HttpSend, OsEnv, ProvideCredential,
    SigningCredential, Sleep,
};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use tokio::sync::Mutex;

use super::pool::CONNECT_TIMEOUT;
use super::signer::{credential_client, to_library};
use crate::error::{Result, ensure, error, excerpt};
use crate::store::StoreOptions;

pub const PROFILE_OPTION: &str = "profile";

/// A profile gives credentials if it has one of these.
const CREDENTIAL_KEYS: [&str; 4] =
    ["aws_access_key_id", "sso_account_id", "role_arn", "credential_process"];
/// Requests that wait for credentials share a failure for this long.
const FAILURE_LASTS: Duration = Duration::from_secs(1);

/// Adds the credentials, region and endpoint of the profile that applies, if one does.
pub fn apply(mut builder: AmazonS3Builder, options: &StoreOptions) -> Result<AmazonS3Builder> {
    let has = |builder: &AmazonS3Builder, key| builder.get_config_value(&key).is_some();
    let chosen = options.settings.get(PROFILE_OPTION).cloned();
    let has_keys = match chosen {
        Some(_) => options.settings.keys().any(|key| matches!(key.parse(), Ok(Key::AccessKeyId))),
        None => has(&builder, Key::AccessKeyId) || has(&builder, Key::WebIdentityTokenFile),
    };
    if has_keys || builder.get_config_value(&Key::SkipSignature).as_deref() == Some("true") {
        return Ok(builder);
    }
    let named = chosen.or_else(|| std::env::var("AWS_PROFILE").ok().filter(|it| !it.is_empty()));
    let name = named.as_deref().unwrap_or("default");
    let system = System(credential_client(CONNECT_TIMEOUT, options.timeout)?);
    let context = Context::new()
        .with_env(OsEnv)
        .with_crypto(RustCryptoProvider::new())
        .with_file_read(system.clone())
        .with_http_send(system.clone())
        .with_command_execute(system.clone())
        .with_sleep(system);
    // This only reads files, so it never waits.
    let config = SharedConfig::new().with_profile(name);
    let profile = config
        .load(&context)
        .now_or_never()
        .and_then(Result::ok)
        .ok_or_else(|| error!(BadRequest, "the AWS config or credentials file is not valid"))?;
    if !CREDENTIAL_KEYS.iter().any(|key| profile.get(key).is_some()) {
        // One that only sets a region leaves credentials to the machine.
        ensure!(
            named.is_none() || profile.get("region").is_some(),
            BadRequest,
            "the AWS profile '{}' does not exist, or gives no credentials",
            excerpt(name)
        );
        return Ok(builder);
    }
    for (key, value) in [(Key::Region, profile.region()), (Key::Endpoint, profile.endpoint_url())] {
        if let Some(value) = value.filter(|_| !has(&builder, key)) {
            builder = builder.with_config(key, value);
        }
    }
    let mut chain = DefaultCredentialProvider::builder().with_profile(name);
    if profile.get("credential_source").is_none() {
        chain = chain.no_env().no_ecs().no_imds();
    }
    let (name, chain, timeout) = (name.into(), chain.build(), options.timeout);
    let provider = Provider { name, chain, context, timeout, last: Mutex::default() };
    Ok(builder.with_credentials(Arc::new(provider)))
}

/// The credentials of one profile, renewed shortly before they expire.
#[derive(Debug)]
struct Provider {
    name: String,
    chain: DefaultCredentialProvider,
    context: Context,
    timeout: Duration,
    last: Mutex<Option<(Instant, Option<Credential>)>>,
}

/// How long credentials that name no end are used before their file is read again.
const REREAD_AFTER: Duration = Duration::from_secs(60);

#[async_trait::async_trait]
impl CredentialProvider for Provider {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut last = self.last.lock().await;
        let is_current = |(since, credential): &(Instant, Option<Credential>)| match credential {
            Some(Credential { expires_in: None, .. }) => since.elapsed() < REREAD_AFTER,
            Some(credential) if credential.is_valid() => true,
            _ => since.elapsed() < FAILURE_LASTS,
        };
        if !last.as_ref().is_some_and(is_current) {
            let renewal = self.chain.provide_credential(&self.context);
            let renewed = tokio::time::timeout(self.timeout, renewal).await;
            *last = Some((Instant::now(), renewed.ok().and_then(|renewed| renewed.ok()?)));
        }
        let Some((_, Some(credential))) = last.clone() else {
            return Err(to_library(error!(
                StoreFailed,
                "the AWS profile '{name}' gave no credentials; if it uses SSO, run \
                'aws sso login --profile {name}'",
                name = excerpt(&self.name)
            )));
        };
        Ok(Arc::new(AwsCredential {
            key_id: credential.access_key_id,
            secret_key: credential.secret_access_key,
            token: credential.session_token,
        }))
    }
}

/// The files, programs, clock and network that `reqsign` works with.
#[derive(Clone, Debug)]
struct System(reqwest::Client);

fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> reqsign_core::Error {
    reqsign_core::Error::unexpected("the system failed").with_source(cause)
}

impl FileRead for System {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(failed)
    }
}

impl HttpSend for System {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let answer = self.0.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
        let mut response = http::Response::new(Bytes::new());
        *response.status_mut() = answer.status();
        *response.headers_mut() = answer.headers().clone();
        *response.body_mut() = answer.bytes().await.map_err(failed)?;
        Ok(response)
    }
}

impl CommandExecute for System {
    async fn command_execute(
        &self,
        program: &str,
        arguments: &[&str],
    ) -> reqsign_core::Result<CommandOutput> {
        let mut command = std::process::Command::new(program);
        command.args(arguments);
        let output = tokio::task::spawn_blocking(move || command.output()).await;
        let std::process::Output { status, stdout, stderr } =
            output.map_err(failed)?.map_err(failed)?;
        Ok(CommandOutput { status: status.code().unwrap_or(-1), stdout, stderr })
    }
}

impl Sleep for System {
    async fn sleep(&self, duration: Duration) -> reqsign_core::Result<()> {
        tokio::time::sleep(duration).await;
        Ok(())
    }
}
