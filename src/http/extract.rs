//! Query strings and bodies as types. An unknown or repeated parameter is an error that names it.

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use futures::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Shared;
use super::access::TOKEN_PARAMETER;
use crate::config::Settings;
use crate::error::{Error, Result, ensure, error, excerpt};
use crate::memory::KIB;

const REPEATABLE: &str = "at";
const MAY_BE_EMPTY: [&str; 3] = ["sel", "cursor", TOKEN_PARAMETER];
const PAGE_PARAMETERS: [&str; 2] = ["limit", "cursor"];

/// The query string, from which groups of parameters are taken in turn.
pub struct Parameters(String);

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = parts.uri.query().unwrap_or_default();
        let mut names = Vec::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            // It would otherwise be taken as not given.
            let is_blank = value.is_empty() && !MAY_BE_EMPTY.contains(&&*name);
            ensure!(!is_blank, BadRequest, "the parameter '{}' has no value", excerpt(name));
            names.push(name);
        }
        names.sort_unstable();
        if let Some([name, _]) = names.array_windows().find(|[a, b]| a == b && a != REPEATABLE) {
            return Err(error!(BadRequest, "the parameter '{}' is given twice", excerpt(name)));
        }
        let mut parameters = Self(query.into());
        if names.iter().any(|name| name == TOKEN_PARAMETER) {
            parameters.split_off(&[TOKEN_PARAMETER]);
        }
        Ok(parameters)
    }
}

impl Parameters {
    /// Takes out the parameters with these names.
    pub fn split_off(&mut self, names: &[&str]) -> Self {
        let is_named = |pair: &&str| {
            form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| names.contains(&&*name))
        };
        let (taken, rest): (Vec<_>, Vec<_>) = self.0.split('&').partition(is_named);
        let taken = Self(taken.join("&"));
        self.0 = rest.join("&");
        taken
    }

    pub fn page(&mut self) -> Result<Page> {
        let page: Page = self.split_off(&PAGE_PARAMETERS).parse()?;
        ensure!(
            (1..=Page::MOST).contains(&page.limit()),
            BadRequest,
            "limit must be from 1 to {}",
            Page::MOST
        );
        Ok(page)
    }

    /// All that are left.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        let form = serde_html_form::Deserializer::from_bytes(self.0.as_bytes());
        serde_path_to_error::deserialize(form).map_err(|cause| malformed(&cause))
    }

    /// Refuses any that are left.
    pub fn finish(self) -> Result<()> {
        match form_urlencoded::parse(self.0.as_bytes()).next() {
            Some((name, _)) => {
                Err(error!(BadRequest, "{}: this route takes no such parameter", excerpt(name)))
            }
            None => Ok(()),
        }
    }
}

fn malformed(cause: &impl ToString) -> Error {
    let text: String =
        cause.to_string().replace("unknown field", "unknown parameter").chars().take(400).collect();
    error!(BadRequest, "{text}")
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// The most items on this page.
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

impl Page {
    const MOST: usize = 10_000;

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(1000)
    }

    /// Moves `walk` on to the corner that the cursor spells, if there is one.
    pub fn resume<T>(&self, walk: T, to: impl FnOnce(T, &[u64]) -> Option<T>) -> Result<T> {
        let Some(cursor) = &self.cursor else { return Ok(walk) };
        let corner: Option<Vec<_>> = cursor.split('.').map(|number| number.parse().ok()).collect();
        let resumed = corner.and_then(|corner| to(walk, &corner));
        resumed.ok_or_else(|| error!(BadRequest, "cursor: it is not the 'next' of such a page"))
    }

    /// The cursor of a page that starts at this corner.
    pub fn cursor_at(corner: impl IntoIterator<Item = u64>) -> String {
        corner.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(".")
    }
}

/// The memory of the request bodies that are arriving or being parsed.
pub struct Uploads {
    kibibytes: Semaphore,
    max_body: u64,
}

impl Uploads {
    /// This much of each body is not counted, so that large ones never keep out small ones.
    const FREE: u64 = 16 * KIB;

    pub fn new(settings: &Settings) -> Self {
        let max_body = settings.max_body.0;
        let room = (settings.working_memory.0 / 8).max(max_body);
        Self { kibibytes: Semaphore::new(room.div_ceil(KIB) as usize), max_body }
    }

    /// A body is charged as it arrives, so that a mere announcement holds nothing.
    async fn receive(&self, body: Body) -> Result<(Vec<u8>, SemaphorePermit<'_>)> {
        let check = |len: u64| {
            let limit = self.max_body;
            ensure!(
                len <= limit,
                TooLarge,
                "the body is over the limit, max_body, of {limit} bytes"
            );
            Ok(())
        };
        let take = |kibibytes: u64| {
            let permit = self.kibibytes.try_acquire_many(kibibytes as u32);
            permit
                .map_err(|_| error!(Overloaded, "too many bodies are arriving; try again shortly"))
        };
        check(body.size_hint().lower())?;
        let (mut parts, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), take(0)?);
        let cut_short = |_| error!(BadRequest, "the body was cut short");
        while let Some(part) = parts.try_next().await.map_err(cut_short)? {
            let len = (bytes.len() + part.len()) as u64;
            check(len)?;
            held.merge(take(len.saturating_sub(Self::FREE) / KIB - held.num_permits() as u64)?);
            bytes.extend_from_slice(&part);
        }
        Ok((bytes, held))
    }
}

/// A JSON body, whatever `Content-Type` says, parsed off the async threads.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Shared> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Shared) -> Result<Self> {
        let (patience, body) = (app.service.settings.client_timeout.0, request.into_body());
        let (body, _held) = tokio::time::timeout(patience, app.uploads.receive(body))
            .await
            .map_err(|_| error!(BadRequest, "the body did not arrive within client_timeout"))??;
        let parse = async move {
            let (text, ..) = encoding_rs::UTF_8.decode(&body);
            ensure!(
                text.trim_start().starts_with('{'),
                BadRequest,
                "the body must be a JSON object"
            );
            let mut json = serde_json::Deserializer::from_str(&text);
            let parsed =
                serde_path_to_error::deserialize(&mut json).map_err(|cause| malformed(&cause))?;
            json.end().map(|()| Self(parsed)).map_err(|cause| malformed(&cause))
        };
        app.service.engine.run(parse).await
    }
}
