//! Who may see which source, and which `Host` names are served.

use std::net::IpAddr;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use subtle::ConstantTimeEq;

use super::{App, Shared};
use crate::catalog::{Source, no_source};
use crate::error::{Error, Result, ensure, error, excerpt};

/// The longest that a shared cache is told to keep an answer: a year.
const LONGEST_MAX_AGE: u64 = 365 * 86_400;

pub const TOKEN_PARAMETER: &str = "access_token";

/// A caller, with a token that the server knows, or with none.
pub struct Caller {
    token: Option<String>,
}

fn unauthorized() -> Error {
    error!(
        Unauthorized,
        "this needs a valid token, as 'Authorization: Bearer TOKEN' or {TOKEN_PARAMETER}"
    )
}

impl Caller {
    fn holds<'a>(&self, tokens: impl IntoIterator<Item = &'a String>) -> bool {
        let Some(given) = &self.token else { return false };
        tokens.into_iter().fold(false, |found, token| {
            found | bool::from(token.as_bytes().ct_eq(given.as_bytes()))
        })
    }

    pub fn may_see(&self, app: &App, source: &Source) -> bool {
        !is_protected(app, source) || self.holds(source.tokens.iter().chain(server_token(app)))
    }

    /// What to say of a source that is missing or hidden, which must look the same.
    pub fn refusal(&self, app: &App, name: &str) -> Error {
        if self.token.is_none() && all_tokens(app).next().is_some() {
            unauthorized()
        } else {
            no_source(name)
        }
    }
}

fn server_token(app: &App) -> Option<&String> {
    app.service.settings.token.as_ref().map(|token| &token.0)
}

fn is_protected(app: &App, source: &Source) -> bool {
    app.service.settings.token.is_some() || !source.tokens.is_empty()
}

fn all_tokens(app: &App) -> impl Iterator<Item = &String> {
    let of_sources = app.service.catalog.sources().values().flat_map(|source| &source.tokens);
    of_sources.chain(server_token(app))
}

impl FromRequestParts<Shared> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        if all_tokens(app).next().is_none() {
            return Ok(Self { token: None });
        }
        let authorization = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| str::from_utf8(value.as_bytes()).ok());
        let bearer = authorization
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let mut parameters =
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let in_query = || {
            parameters
                .find(|(name, _)| name == TOKEN_PARAMETER)
                .map(|(_, token)| token.into_owned())
        };
        let caller = Self { token: bearer.map(|(_, token)| token.trim().into()).or_else(in_query) };
        if caller.token.is_some() && !caller.holds(all_tokens(app)) {
            return Err(unauthorized());
        }
        Ok(caller)
    }
}

/// The `{path}` of a route, in a source that the caller may see.
pub struct Target {
    pub path: String,
    pub cache_control: HeaderValue,
}

impl FromRequestParts<Shared> for Target {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let path = Path::<String>::from_request_parts(parts, app).await;
        let Path(path) = path.map_err(|_| error!(BadRequest, "the path is not UTF-8"))?;
        let source =
            app.service.catalog.source(&path).ok().filter(|source| caller.may_see(app, source));
        let source = source
            .ok_or_else(|| caller.refusal(app, path.split('/').next().unwrap_or_default()))?;
        let audience = if is_protected(app, source) { "private" } else { "public" };
        let max_age = source.cache_for().as_secs().min(LONGEST_MAX_AGE);
        let cache_control = super::respond::header_value(format!("{audience}, max-age={max_age}"));
        Ok(Self { path, cache_control })
    }
}

/// Whether no public DNS can answer for `name`, which is in lower case.
fn is_private(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, top)| matches!(top, "local" | "internal" | "svc"))
}

/// Refuses a name that a web page could have pointed here, unless a token keeps that page out.
pub fn check_host(app: &App, headers: &HeaderMap) -> Result<()> {
    let hosts = &app.service.settings.hosts;
    let is_guarded = hosts.is_empty() && server_token(app).is_some();
    let Some(given) = headers.get(header::HOST).filter(|_| !is_guarded) else { return Ok(()) };
    let authority = Authority::try_from(given.as_bytes())
        .map_err(|_| error!(BadRequest, "the Host header is malformed"))?;
    let name = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
    let name = name.strip_suffix('.').filter(|name| name.contains('.')).unwrap_or(&name);
    let listed = |host: &String| {
        host == "*"
            || host.eq_ignore_ascii_case(name)
            || host.eq_ignore_ascii_case(authority.as_str())
    };
    // An address cannot be pointed elsewhere, and probes reach a replica by its address.
    let known = name.parse::<IpAddr>().is_ok()
        || name.rsplit('.').next() == Some("localhost")
        || if hosts.is_empty() { is_private(name) } else { hosts.iter().any(listed) };
    ensure!(known, Forbidden, "the host '{}' is not served; add it with --hosts", excerpt(name));
    Ok(())
}
