//! The browser viewer: static files that hold no data, and so need no token.

use std::borrow::Cow;
use std::sync::LazyLock;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{StreamExt, stream};

use super::SharedApp;
use super::respond::Reply;
use crate::error::{Result, error};
use crate::output::colormap;

/// Cargo rebuilds when one of these changes. A new one is picked up with the change that uses it.
#[derive(rust_embed::Embed)]
#[folder = "viewer/assets"]
struct Assets;

/// The page names every module, so that a browser need not find them one import after another.
static PAGE: LazyLock<String> = LazyLock::new(|| {
    let modules = Assets::iter().filter(|name| name.ends_with(".js"));
    let link = |name| format!("<link rel=\"modulepreload\" href=\"assets/{name}\" />\n");
    let links: String = modules.map(link).collect();
    include_str!("../../viewer/index.html").replace("</head>", &(links + "</head>"))
});

/// The palettes of `format=png` as RGB bytes, so that the screen has the colours of a download.
/// A picture has 255 colours if it needs a transparent one too, and otherwise 256.
static COLOUR_MAPS: LazyLock<String> = LazyLock::new(|| {
    let palettes = |name| {
        let palette = |levels| colormap::palette(name, levels).expect("the name is listed");
        let [short, full] = [255, 256].map(|n| BASE64_STANDARD.encode(palette(n).as_flattened()));
        (name.into(), serde_json::json!({"255": short, "256": full}))
    };
    serde_json::Value::Object(colormap::names().map(palettes).collect()).to_string()
});

const MEDIA_TYPES: [(&str, &str); 5] = [
    (".json", "application/json"),
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

/// Nothing inline and nothing from elsewhere. Trusted types forbid turning text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; \
    require-trusted-types-for 'script'";

/// Every link in the files is relative, so that they work under a path prefix.
pub fn pages() -> Router<SharedApp> {
    Router::new().route("/", get(page)).route("/assets/{*name}", get(asset))
}

async fn page(reply: Reply) -> Result<Response> {
    send(reply, "index.html", Some(PAGE.as_bytes().into())).await
}

async fn asset(Path(name): Path<String>, reply: Reply) -> Result<Response> {
    let content = match &*name {
        "colour-maps.json" => Some(COLOUR_MAPS.as_bytes().into()),
        _ => Assets::get(&name).map(|file| file.data),
    };
    send(reply, &name, content).await
}

async fn send(reply: Reply, name: &str, content: Option<Cow<'static, [u8]>>) -> Result<Response> {
    let kind = MEDIA_TYPES.into_iter().find(|(ending, _)| name.ends_with(ending));
    let (content, (_, media_type)) =
        content.zip(kind).ok_or_else(|| error!(NotFound, "the viewer has no such file"))?;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        // Checked against the ETag each time, so that files of two versions are never mixed.
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    let headers =
        HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let length = content.len() as u64;
    reply.send(headers, Some(length), stream::iter([Ok(Bytes::from_owner(content))]).boxed()).await
}
