//! A call in a file of cases, and what it must be answered with.

use std::collections::BTreeMap;

use meitner_harness::{Answer, Deployed, assert_has, wait_for};
use serde::Deserialize;
use serde_json::Value;

/// In what is expected, `{host}` and `{prefix}` stand for the parts of the function's URL.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Call {
    method: Option<String>,
    path: String,
    headers: BTreeMap<String, String>,
    body: String,
    /// One redirect is followed.
    follow: bool,
    /// It is repeated until its status and its body are right.
    eventually: bool,
    status: Option<u16>,
    is: Option<String>,
    json: Option<Value>,
    has: Option<String>,
    lacks: Option<String>,
    reply_headers: BTreeMap<String, String>,
    /// The function's log gets this.
    logs: Option<String>,
}

impl Call {
    pub fn check(&self, function: &Deployed) {
        let fill = |text: &str| {
            text.replace("{prefix}", &format!("/fn{}", function.route))
                .replace("{host}", &function.tenant.platform.console)
        };
        let is = self.is.as_deref().map(fill);
        let has = self.has.as_deref().map(fill);
        let json = self.json.as_ref().map(|json| serde_json::from_str::<Value>(&fill(&json.to_string())).unwrap());
        let status = self.status.unwrap_or(200);
        let is_settled = |answer: &Answer| {
            answer.status == status
                && is.as_ref().is_none_or(|whole| answer.text() == *whole)
                && has.as_ref().is_none_or(|part| answer.text().contains(part))
                && json.as_ref().is_none_or(|json| answer.json() == *json)
        };
        let answer =
            wait_for(&self.path, || Some(self.send(function)).filter(|answer| !self.eventually || is_settled(answer)));

        let answer = answer.is(status);
        let text = answer.text();
        if let Some(whole) = is {
            assert_eq!(text, whole);
        }
        if let Some(json) = json {
            assert_eq!(answer.json(), json);
        }
        if let Some(part) = has {
            assert_has(&text, &part);
        }
        if let Some(part) = &self.lacks {
            assert!(!text.contains(part), "{part:?} is in {text:?}");
        }
        for (name, value) in &self.reply_headers {
            assert_eq!(answer.header(name), fill(value));
        }
        if let Some(line) = &self.logs {
            function.logged(line);
        }
    }

    fn send(&self, Deployed { tenant, route, .. }: &Deployed) -> Answer {
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let method = self.method.as_deref().unwrap_or("GET");
        let answer = tenant.send(method, &format!("/fn{route}{}", self.path), &headers, self.body.as_bytes());
        if !self.follow {
            return answer;
        }
        let location = answer.header("location");
        tenant.send(
            "GET",
            location.strip_prefix(&format!("http://{}", tenant.platform.console)).unwrap_or(location),
            &[],
            b"",
        )
    }
}
