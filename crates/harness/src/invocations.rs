//! Asynchronous calls.

use serde_json::Value;

use super::{Answer, Deployed, Tenant, wait_for};

pub const ASYNC: (&str, &str) = ("X-Fission-Invoke-Mode", "async");

impl Answer {
    #[track_caller]
    pub fn queued(self) -> String {
        self.is(202).json()["invocationId"].as_str().unwrap().into()
    }
}

impl Deployed {
    pub fn queue(&self, headers: &[(&str, &str)], body: &str) -> Answer {
        let headers = [&[ASYNC, ("Content-Type", "text/plain")], headers].concat();
        self.tenant.send("POST", &format!("/fn{}", self.route), &headers, body.as_bytes())
    }
}

impl Tenant {
    /// Waits until a call has succeeded or is a dead letter.
    #[track_caller]
    pub fn ended(&self, id: &str) -> Value {
        let described = || self.get(&format!("/invocations/{id}")).is(200).json();
        wait_for("the call to end", || Some(described()).filter(|call| !call["ended_at"].is_null()))
    }
}
