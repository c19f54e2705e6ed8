//! The *door*: where a function reaches its keys, its siblings and its topics. `docs/door.md` has its requests.
//!
//! The agent checks the function's token, and passes the request on to the console. For that it upgrades its
//! connection to HTTP/2, so that no request waits for another.

use serde::{Deserialize, Serialize};

pub const UPGRADE_PATH: &str = "/internal/door";
pub const PROTOCOL: &str = "meitner-door";
/// How many requests that connection carries at once.
pub const MAX_REQUESTS: u32 = 2048;

pub const PATH: &str = "/v1/";
pub const CALL_PATH: &str = "/v1/call/";
pub const TOPICS_PATH: &str = "/v1/topics/";

/// From the agent: the function's name, UID, version and keyspace, with a space between each two.
pub const FUNCTION: &str = "x-meitner-function";
/// In a call: how many calls have led to it. From the agent: that of the call during which the request is made.
pub const DEPTH: &str = "x-fission-invocation-depth";
/// Marks an answer that is the door's own, and not a sibling's. It has the error's code.
pub const REFUSAL: &str = "x-meitner-refusal";

pub const URL_VARIABLE: &str = "MEITNER_LOCAL_URL";
pub const TOKEN_VARIABLE: &str = "MEITNER_LOCAL_TOKEN";
pub const FISSION_URL_VARIABLE: &str = "FISSION_STATE_URL";
pub const FISSION_TOKEN_VARIABLE: &str = "FISSION_STATE_TOKEN_PATH";
pub const FISSION_TOKEN_FILE: &str = ".fission-state-token";

/// A pod of an image gets its variables before its function. It is that function's alone, so its token is no secret.
pub const SIDECAR_PORT: u16 = 18002;
pub const SIDECAR_TOKEN: &str = "pod";

/// What a function may do there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    All,
    Keys,
    Nothing,
}

impl Access {
    pub fn is_all(&self) -> bool {
        *self == Self::All
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    NotANumber,
    VersionConflict,
    QuotaValueBytes,
    TooLarge,
    QuotaKeys,
    QuotaBytes,
    TooManyRequests,
    Unavailable,
    LoopDetected,
}

impl Code {
    /// Its status and its name, which are Fission's where that has one.
    fn parts(self) -> (u16, &'static str) {
        match self {
            Self::BadRequest => (400, "bad_request"),
            Self::Unauthorized => (401, "unauthorized"),
            Self::Forbidden => (403, "forbidden"),
            Self::NotFound => (404, "not_found"),
            Self::NotANumber => (409, "not_a_number"),
            Self::VersionConflict => (412, "version_conflict"),
            Self::QuotaValueBytes => (413, "quota_value_bytes"),
            Self::TooLarge => (413, "too_large"),
            Self::QuotaKeys => (429, "quota_keys"),
            Self::QuotaBytes => (429, "quota_bytes"),
            Self::TooManyRequests => (429, "too_many_requests"),
            Self::Unavailable => (503, "capability_unavailable"),
            Self::LoopDetected => (508, "loop_detected"),
        }
    }

    pub fn because(self, message: impl ToString) -> Refusal {
        Refusal { code: self, message: message.to_string() }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
}

impl Refusal {
    pub fn into_response<B: From<String>>(self) -> http::Response<B> {
        let (status, code) = self.code.parts();
        let mut response =
            http::Response::new(serde_json::json!({ "error": self.message, "code": code }).to_string().into());
        *response.status_mut() = status.try_into().unwrap_or_default();
        response.headers_mut().insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
        response.headers_mut().insert(REFUSAL, http::HeaderValue::from_static(code));
        response
    }
}
