//! Serves the files of `web/` under `/console`. They hold no data: the pages get that from the API, with the user's token.
//!
//! This crate must not know about tenants, tokens or the API.

mod files;

use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};

use crate::files::File;

const BASE: &str = "/console";
/// Functions answer on this origin too, so `'self'` alone would let injected markup load a tenant's script. With no
/// Trusted Types policy, no text can become markup in the first place.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
    connect-src 'self'; worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(HeaderName, &str); 7] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    // Asked for again each time, so that an upgrade never mixes old modules with new.
    (header::CACHE_CONTROL, "no-cache"),
    (header::VARY, "Accept-Encoding"),
];

#[derive(Clone, Copy)]
pub enum Site {
    Tenant,
    Operator,
}

impl Site {
    /// The answer, if the request is for a page or one of its files.
    pub fn serve<B>(self, request: &Request<B>) -> Option<Response> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return None;
        }
        if request.uri().path() == "/" {
            return Some(Redirect::temporary(BASE).into_response());
        }
        let path = request.uri().path().strip_prefix(BASE)?;
        let path = if path.is_empty() { path } else { path.strip_prefix('/')? };
        let file = match path.split('/').next() {
            Some("api") => None,
            Some("src" | "vendor") => files::find(path),
            // The page reads the rest of its address itself.
            _ => files::find(self.page()),
        };
        file.map(|file| respond(file, request.headers()))
    }

    fn page(self) -> &'static str {
        match self {
            Self::Tenant => "src/tenant/index.html",
            Self::Operator => "src/operator/index.html",
        }
    }
}

fn respond(file: &'static File, request_headers: &HeaderMap) -> Response {
    let tag = [(header::ETAG, file.tag())];
    if items(request_headers, header::IF_NONE_MATCH).any(|tag| tag == file.tag()) {
        return (StatusCode::NOT_MODIFIED, HEADERS, tag).into_response();
    }
    let accepts_gzip = items(request_headers, header::ACCEPT_ENCODING).any(is_gzip);
    let gzipped = if accepts_gzip { file.gzipped() } else { None };
    let body = Body::from(gzipped.unwrap_or(file.content));
    let mut response = (HEADERS, tag, [(header::CONTENT_TYPE, file.media_type)], body).into_response();
    if gzipped.is_some() {
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    response
}

/// The items of a header that is a list.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// A weight of 0 refuses the coding.
fn is_gzip(coding: &str) -> bool {
    let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
    name.trim() == "gzip" && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
}
