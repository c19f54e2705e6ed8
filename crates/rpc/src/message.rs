//! A message is a body of JSON, followed by any bytes as they are. A header says where the JSON ends.

use std::convert::Infallible;

use bytes::Bytes;
use futures::stream::{self, Iter};
use http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::TransportError;

const JSON_LENGTH: HeaderName = HeaderName::from_static("json-length");

/// A request or a response: any type that serde handles, or one [`WithBytes`].
pub trait Message: Sized + Send + Sync + 'static {
    fn encode(&self) -> serde_json::Result<Encoded>;

    fn decode(encoded: Encoded) -> serde_json::Result<Self>;
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Message for T {
    fn encode(&self) -> serde_json::Result<Encoded> {
        Encoded::json(self)
    }

    fn decode(encoded: Encoded) -> serde_json::Result<Self> {
        encoded.parse()
    }
}

/// A message with content that may be large, such as an archive. The content is sent without being encoded or copied.
#[derive(Debug, PartialEq)]
pub struct WithBytes<T = ()> {
    pub fields: T,
    pub bytes: Bytes,
}

impl From<Bytes> for WithBytes {
    fn from(bytes: Bytes) -> Self {
        Self { fields: (), bytes }
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Message for WithBytes<T> {
    fn encode(&self) -> serde_json::Result<Encoded> {
        Ok(Encoded { bytes: self.bytes.clone(), ..Encoded::json(&self.fields)? })
    }

    fn decode(encoded: Encoded) -> serde_json::Result<Self> {
        Ok(Self { fields: encoded.parse()?, bytes: encoded.bytes })
    }
}

/// A [`Message`] as it travels.
#[derive(Default)]
pub struct Encoded {
    json: Bytes,
    bytes: Bytes,
}

pub(crate) type Body = StreamBody<Iter<std::array::IntoIter<Result<Frame<Bytes>, Infallible>, 2>>>;

impl Encoded {
    pub(crate) fn json(value: &impl Serialize) -> serde_json::Result<Self> {
        Ok(Self { json: serde_json::to_vec(value)?.into(), bytes: Bytes::new() })
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.json)
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        HeaderMap::from_iter([(JSON_LENGTH, self.json.len().into())])
    }

    pub(crate) fn into_body(self) -> Body {
        StreamBody::new(stream::iter([Ok(Frame::data(self.json)), Ok(Frame::data(self.bytes))]))
    }

    pub(crate) async fn read(headers: &HeaderMap, body: Incoming) -> Result<Self, TransportError> {
        let mut bytes = body.collect().await?.to_bytes();
        let json_length = headers.get(JSON_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
        let json_length = json_length.filter(|&length| length <= bytes.len()).ok_or(TransportError::Framing)?;
        Ok(Self { json: bytes.split_to(json_length), bytes })
    }
}
