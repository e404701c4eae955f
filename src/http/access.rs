//! Who may see which source, and which `Host` names are served.

use std::net::IpAddr;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Request, header};
use headers::HeaderMapExt;
use headers::authorization::{Authorization, Basic};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

use super::{App, SharedApp};
use crate::catalog::{Source, no_source};
use crate::error::{Error, Result, ensure, error, excerpt};

/// The longest that a shared cache is told to keep an answer: a year.
const LONGEST_MAX_AGE: u64 = 365 * 86_400;

pub const TOKEN_PARAMETER: &str = "access_token";

pub const TOKEN_PREFIX: &str = "/token/";

/// The token that a request's path began with.
#[derive(Clone)]
struct PathToken(String);

/// Takes `/token/TOKEN` off the path, before any route or log sees it.
pub fn without_path_token<B>(mut request: Request<B>) -> Request<B> {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let Some(rest) = target.strip_prefix(TOKEN_PREFIX) else { return request };
    let (token, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let token = PathToken(percent_decode_str(token).decode_utf8_lossy().into());
    let rest = format!("/{}", rest.strip_prefix('/').unwrap_or(rest));
    *request.uri_mut() = rest.parse().unwrap_or_default();
    request.extensions_mut().insert(token);
    request
}

/// A caller, with a token that the server knows, or with none.
pub struct Caller {
    token: Option<String>,
}

fn unauthorized() -> Error {
    error!(
        Unauthorized,
        "this needs a valid token, as 'Authorization: Bearer TOKEN', the password of HTTP Basic, \
         {TOKEN_PARAMETER} or the prefix {TOKEN_PREFIX}TOKEN"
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

impl FromRequestParts<SharedApp> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &SharedApp) -> Result<Self> {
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
        let in_path = || parts.extensions.get().map(|PathToken(token)| token.clone());
        let token = bearer.map(|(_, token)| token.trim().into()).or_else(in_query).or_else(in_path);
        let caller = Self { token };
        if caller.token.is_some() {
            return if caller.holds(all_tokens(app)) { Ok(caller) } else { Err(unauthorized()) };
        }
        // A password that is no token may have been meant for a proxy, so it is not refused.
        let basic = parts.headers.typed_get::<Authorization<Basic>>();
        let caller = Self { token: basic.map(|basic| basic.password().into()) };
        Ok(if caller.holds(all_tokens(app)) { caller } else { Self { token: None } })
    }
}

/// The `{path}` of a route, in a source that the caller may see.
pub struct AllowedPath {
    pub path: String,
    pub cache_control: HeaderValue,
}

impl FromRequestParts<SharedApp> for AllowedPath {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &SharedApp) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        Self::new(app, &caller, path_of(parts).await?)
    }
}

pub async fn path_of(parts: &mut Parts) -> Result<String> {
    let path = Path::<String>::from_request_parts(parts, &()).await;
    Ok(path.map_err(|_| error!(BadRequest, "the path is not UTF-8"))?.0)
}

impl AllowedPath {
    pub fn new(app: &App, caller: &Caller, path: String) -> Result<Self> {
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
