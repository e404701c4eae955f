//! Query strings as types. An unknown or repeated parameter is an error that names it.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::access::TOKEN_PARAMETER;
use crate::error::{Error, Result, ensure, error, excerpt};

const REPEATABLE: [&str; 3] = ["at", "where", "by"];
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
        if let Some([name, _]) =
            names.array_windows().find(|[a, b]| a == b && !REPEATABLE.contains(&&**a))
        {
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

pub fn malformed(cause: &impl ToString) -> Error {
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
