//! The `static` interface: the instance serves a folder's files.

mod lookup;

use std::collections::HashMap;
use std::io::{self, SeekFrom};
use std::ops::{Bound, Range};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::BytesMut;
use headers::{ETag, HeaderMapExt, IfNoneMatch, IfRange};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderName, HeaderValue};
use lookup::{Found, NoSite, Site};
use meitner_wire::{FailureKind, RequestHead};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use crate::instance::{self, Abilities, Request, Response};

const PIECE_BYTES: usize = 64 * 1024;

struct Server {
    site: Site,
    /// Each is of a file's content, so that all instances and deploys agree on it.
    tags: Mutex<HashMap<PathBuf, String>>,
}

pub async fn serve(socket: UnixStream) -> io::Result<()> {
    instance::serve(socket, Abilities::default(), async |load, _| {
        let server = Arc::new(Server { site: Site::open(&load.path, &load.entrypoint)?, tags: Mutex::default() });
        Ok::<_, NoSite>(move |request, response| server.clone().answer(request, response))
    })
    .await
}

impl Server {
    async fn answer(self: Arc<Self>, request: Request, response: Response) {
        match self.respond(&request, &response).await {
            Ok(()) => response.end(),
            Err(error) => {
                response.fail(&FailureKind::Crash.because(format!("cannot read a file of the site: {error}")))
            }
        }
    }

    async fn respond(&self, request: &Request, response: &Response) -> io::Result<()> {
        let head = RequestHead::parse(&request.head).map_err(io::Error::other)?;
        if !matches!(head.method, b"GET" | b"HEAD") {
            response.begin("405\nallow\nGET, HEAD");
            return Ok(());
        }
        let headers = header_map(&head);
        let url = String::from_utf8_lossy(head.url);
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let wants_a_page =
            headers.get(ACCEPT).and_then(|list| list.to_str().ok()).is_some_and(|list| list.contains("text/html"));
        let (status, file) = match self.site.find(path, wants_a_page) {
            Found::File(file) => (200, file),
            Found::ErrorPage(file) => (404, file),
            Found::Folder => {
                // Relative, so that it holds under any prefix.
                let name = path.rsplit('/').next().unwrap_or_default();
                response.begin(format!("301\nlocation\n./{name}/{query}"));
                return Ok(());
            }
            Found::Nothing => {
                response.begin("404\ncontent-type\ntext/plain; charset=utf-8");
                response.send("Not found\n".into()).await;
                return Ok(());
            }
        };

        let size = tokio::fs::metadata(&file).await?.len();
        let (head_of_reply, part) = match status {
            200 => negotiate(&headers, &self.tag(&file).await?, size),
            _ => (status.to_string(), Some(0..size)),
        };
        let Some(part) = part else {
            response.begin(head_of_reply);
            return Ok(());
        };
        let kind = self.site.media_type(&file);
        response.begin(format!("{head_of_reply}\ncontent-type\n{kind}\ncontent-length\n{}", part.end - part.start));
        if head.method == b"GET" {
            send_part(&file, part, response).await?;
        }
        Ok(())
    }

    async fn tag(&self, path: &Path) -> io::Result<String> {
        if let Some(tag) = self.tags.lock().get(path) {
            return Ok(tag.clone());
        }
        let mut file = File::open(path).await?;
        let mut hash = Sha256::new();
        let mut buffer = vec![0; PIECE_BYTES];
        while let length @ 1.. = file.read(&mut buffer).await? {
            hash.update(&buffer[..length]);
        }
        let tag = format!("\"{}\"", hex::encode(&hash.finalize()[..16]));
        self.tags.lock().insert(path.into(), tag.clone());
        Ok(tag)
    }
}

fn header_map(head: &RequestHead<'_>) -> HeaderMap {
    let typed =
        |&(name, value): &(&[u8], &[u8])| HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value).ok());
    head.headers.iter().filter_map(typed).collect()
}

/// The start of the reply's head for a file with this tag and size, and the part of it to send.
fn negotiate(request: &HeaderMap, tag: &str, size: u64) -> (String, Option<Range<u64>>) {
    // A browser asks each time, so that it never shows an old deploy.
    let validators = format!("etag\n{tag}\ncache-control\nno-cache\naccept-ranges\nbytes");
    let tag = tag.parse::<ETag>().ok();
    if request.typed_get::<IfNoneMatch>().zip(tag.as_ref()).is_some_and(|(known, tag)| !known.precondition_passes(tag))
    {
        return (format!("304\n{validators}"), None);
    }
    let has_changed = request.typed_get::<IfRange>().is_some_and(|known| known.is_modified(tag.as_ref(), None));
    match request.typed_get().filter(|_| !has_changed).and_then(|range| only_range(&range, size)) {
        None => (format!("200\n{validators}"), Some(0..size)),
        Some(part) if part.is_empty() => (format!("416\ncontent-range\nbytes */{size}"), None),
        Some(part) => {
            (format!("206\n{validators}\ncontent-range\nbytes {}-{}/{size}", part.start, part.end - 1), Some(part))
        }
    }
}

/// `None` unless just one range is asked for. The whole file is a right answer to any other request.
fn only_range(header: &headers::Range, size: u64) -> Option<Range<u64>> {
    let ranges: Vec<_> = header.satisfiable_ranges(size).take(2).collect();
    match ranges[..] {
        [(Bound::Included(first), Bound::Included(last))] if first <= last => {
            Some(first..size.min(last.saturating_add(1)))
        }
        [(Bound::Included(first), Bound::Unbounded)] => Some(first..size),
        _ => None,
    }
}

async fn send_part(path: &Path, part: Range<u64>, response: &Response) -> io::Result<()> {
    let mut file = File::open(path).await?;
    file.seek(SeekFrom::Start(part.start)).await?;
    let mut rest = file.take(part.end - part.start);
    while rest.limit() > 0 {
        let mut piece = BytesMut::with_capacity(PIECE_BYTES);
        if rest.read_buf(&mut piece).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        response.send(piece.freeze()).await;
    }
    Ok(())
}
