//! The heads of calls and replies: lines joined by `\n`.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;

#[derive(Debug, thiserror::Error)]
#[error("the head of a frame is malformed")]
pub struct MalformedHead;

/// Builds the head of a `CALL` or `LOAD` from a router. No line may hold a line feed, as HTTP's syntax ensures.
pub struct HeadWriter(Vec<u8>);

impl HeadWriter {
    /// `revision` is a [`Revision`](crate::Revision) as one line of JSON.
    pub fn new(revision: &[u8], timeout: Duration) -> Self {
        let mut head = Vec::with_capacity(revision.len() + 768);
        head.extend_from_slice(revision);
        // Writing to a vector cannot fail.
        let _ = write!(head, "\n{}", timeout.as_millis());
        Self(head)
    }

    pub fn line(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.push(b'\n');
        self.append(text)
    }

    /// Adds to the last line.
    pub fn append(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    pub fn header(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        self.line(name).line(value)
    }

    pub fn finish(self) -> Bytes {
        self.0.into()
    }
}

/// A router's head, as the agent reads it.
pub struct CallHead {
    pub revision: Bytes,
    pub timeout: Duration,
    /// All but the revision.
    pub for_instance: Bytes,
}

fn lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    head.split(|&byte| byte == b'\n')
}

fn number<T: std::str::FromStr>(line: Option<&[u8]>) -> Result<T, MalformedHead> {
    line.and_then(|line| str::from_utf8(line).ok()?.parse().ok()).ok_or(MalformedHead)
}

impl CallHead {
    pub fn parse(head: &Bytes) -> Result<Self, MalformedHead> {
        let mut lines = lines(head);
        let revision_bytes = lines.next().ok_or(MalformedHead)?.len();
        let timeout = Duration::from_millis(number::<u32>(lines.next())?.into());
        Ok(Self { revision: head.slice(..revision_bytes), timeout, for_instance: head.slice(revision_bytes + 1..) })
    }
}

/// A name and a value.
type Header<'a> = (&'a [u8], &'a [u8]);

/// Each header takes two lines.
fn headers<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = Header<'a>> {
    std::iter::from_fn(move || lines.next().zip(lines.next()))
}

/// The head of a `CALL`, as an instance reads it.
pub struct RequestHead<'a> {
    pub timeout: Duration,
    pub method: &'a [u8],
    /// The path and query.
    pub url: &'a [u8],
    pub headers: Vec<Header<'a>>,
}

impl<'a> RequestHead<'a> {
    pub fn parse(head: &'a [u8]) -> Result<Self, MalformedHead> {
        let mut lines = lines(head);
        let timeout = Duration::from_millis(number::<u32>(lines.next())?.into());
        let _request_id = lines.next();
        let method = lines.next().ok_or(MalformedHead)?;
        let url = lines.next().ok_or(MalformedHead)?;
        Ok(Self { timeout, method, url, headers: headers(lines).collect() })
    }
}

/// The status and headers of a `REPLY`.
pub fn parse_reply(head: &[u8]) -> Result<(u16, impl Iterator<Item = Header<'_>>), MalformedHead> {
    let mut lines = lines(head);
    let status = number(lines.next())?;
    Ok((status, headers(lines)))
}

/// From the head of a `CALL`, as an instance gets it.
pub fn request_id(head: &[u8]) -> Option<&str> {
    str::from_utf8(lines(head).nth(1)?).ok()
}
