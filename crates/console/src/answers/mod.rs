//! The memory that large answers take until their clients have read them, within a budget for each tenant and for all.
//!
//! A handler reserves a [`Share`] before it makes such an answer, and so waits while it holds nothing.

mod accounts;
mod code;
mod sending;

use std::sync::Arc;
use std::time::{Duration, Instant};

use accounts::{Accounts, TENANT_BYTES, Ticket};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
pub use code::{CodeSender, as_bytes};
use http::header::CONTENT_TYPE;
use meitner_api::ErrorCode;
use meitner_resources::quantity::Size;
use parking_lot::Mutex;
pub use sending::{Portion, SMALL_BYTES, send};
use serde::Serialize;

use crate::{ApiError, Result};

/// The holder of the operator's answers. No namespace has this name.
pub const OPERATOR: &str = "";
/// How often one who waits looks for an answer that has become old enough to give way.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Budget {
    accounts: Arc<Mutex<Accounts>>,
    longest_wait: Duration,
}

/// A part of the budget, until it is dropped.
pub struct Share {
    budget: Budget,
    ticket: Ticket,
}

impl Budget {
    pub fn new(longest_wait: Duration) -> Self {
        Self { accounts: Arc::default(), longest_wait }
    }

    /// `holder` is a tenant's namespace, and `bytes` what making the answer may take.
    pub async fn reserve(&self, holder: &str, bytes: u64) -> Result<Share> {
        let ticket = self.accounts.lock().ask(holder, bytes, Instant::now());
        let share = Share { budget: self.clone(), ticket };
        let granted = async {
            while tokio::time::timeout(RECHECK, share.ticket.granted.cancelled()).await.is_err() {
                self.accounts.lock().settle(Instant::now());
            }
        };
        if tokio::time::timeout(self.longest_wait, granted).await.is_err() {
            let limit = Size(TENANT_BYTES);
            let why =
                format!("too many large answers are unread, of which a tenant may have {limit}; read or close them");
            return Err(ApiError::new(ErrorCode::TooManyRequests, why));
        }
        Ok(share)
    }
}

impl Share {
    pub fn resize(&self, bytes: usize) {
        self.budget.accounts.lock().resize(&self.ticket, bytes as u64, Instant::now());
    }

    /// For work that holds the memory for as long as a tenant likes. It is dropped if the share has to give way.
    pub async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let gave_way = || ApiError::unavailable("the console needed this answer's memory for other tenants");
        self.ticket.revoked.run_until_cancelled(work).await.ok_or_else(gave_way)?
    }

    pub fn body(self, content: Bytes) -> Body {
        if content.len() <= SMALL_BYTES {
            return content.into();
        }
        self.resize(content.len());
        Portion::new(self, [content]).into_body()
    }

    pub fn json(self, answer: &impl Serialize) -> Result<Response> {
        let text = serde_json::to_vec(answer).map_err(|error| ApiError::new(ErrorCode::Internal, error))?;
        Ok(as_json(self.body(text.into_boxed_slice().into())))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.accounts.lock().release(&self.ticket, Instant::now());
    }
}

pub fn as_json(body: Body) -> Response {
    ([(CONTENT_TYPE, "application/json")], body).into_response()
}
