//! The id by which a request is found in logs and traces.

use std::fmt;

use http::{HeaderName, HeaderValue};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

tokio::task_local! {
    static CURRENT: RequestId;
}

/// Names one request, or one call by a trigger. It is always made here, and never taken from a header.
#[derive(Clone, Copy, Debug)]
pub struct RequestId(u128);

impl RequestId {
    pub fn random() -> Self {
        Self(fastrand::u128(..))
    }

    /// That of the request which this task is serving.
    pub fn current() -> Option<Self> {
        CURRENT.try_get().ok()
    }

    pub fn current_or_new() -> Self {
        Self::current().unwrap_or_else(Self::random)
    }

    /// Makes this the current id while `work` runs.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn parse(id: &str) -> Option<Self> {
        u128::from_str_radix(id, 16).ok().filter(|_| id.len() == 32).map(Self)
    }

    /// Finds it in a line of a cell's output: `<request id> [<function>] text`.
    pub fn of_output(line: &str) -> Option<Self> {
        Self::parse(line.split_once(" [")?.0)
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

impl From<RequestId> for HeaderValue {
    fn from(RequestId(id): RequestId) -> Self {
        // By hand, because every call makes one and `format!` would allocate a second time.
        let digits: [u8; 32] = std::array::from_fn(|at| b"0123456789abcdef"[(id >> (124 - 4 * at)) as usize & 15]);
        Self::from_bytes(&digits).unwrap_or(Self::from_static(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_head_of_a_line_names_its_request() {
        let id = RequestId(0xabc).to_string();
        assert_eq!(HeaderValue::from(RequestId(0xabc)), id);
        assert_eq!(RequestId::of_output(&format!("{id} [hello] text")).unwrap().to_string(), id);
        for line in [format!("[hello] {id} [hello] text"), "abc [hello] text".into(), format!("{id} text")] {
            assert!(RequestId::of_output(&line).is_none(), "{line}");
        }
    }
}
