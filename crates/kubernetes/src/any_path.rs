//! Any path of the API server, for commands that deal with many kinds once.

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use crate::api::{Cluster, ClusterError, ask};

const PAGE_OBJECTS: usize = 250;

impl Cluster {
    pub async fn read(&self, path: &str) -> Result<Value, ClusterError> {
        self.send(Method::GET, path, None).await
    }

    /// The items of a list. `selector` is one of labels, percent-encoded, or empty.
    pub async fn read_all(&self, path: &str, selector: &str) -> Result<Vec<Value>, ClusterError> {
        let mut items = Vec::new();
        self.read_pages(&format!("{path}?labelSelector={selector}"), None, |page| items.extend(page)).await?;
        Ok(items)
    }

    /// Hands over the items of a list, as they were at `version` if one is given. Gives the version that was read. The
    /// path must have a query.
    pub async fn read_pages(
        &self,
        path: &str,
        version: Option<&str>,
        mut take: impl FnMut(Vec<Value>),
    ) -> Result<String, ClusterError> {
        let mut from = version.map(|it| format!("resourceVersion={it}&resourceVersionMatch=Exact")).unwrap_or_default();
        loop {
            let mut page = self.read(&format!("{path}&limit={PAGE_OBJECTS}&{from}")).await?;
            take(page["items"].as_array_mut().map(std::mem::take).unwrap_or_default());
            match page["metadata"]["continue"].as_str().filter(|next| !next.is_empty()) {
                Some(next) => from = format!("continue={next}"),
                None => return Ok(page["metadata"]["resourceVersion"].as_str().unwrap_or_default().into()),
            }
        }
    }

    pub async fn create_at(&self, path: &str, object: &Value) -> Result<Value, ClusterError> {
        self.send(Method::POST, path, Some(object)).await
    }

    /// With a merge patch.
    pub async fn patch_at(&self, path: &str, patch: &Value) -> Result<Value, ClusterError> {
        self.send(Method::PATCH, path, Some(patch)).await
    }

    pub async fn delete_at(&self, path: &str) -> Result<Value, ClusterError> {
        self.send(Method::DELETE, path, None).await
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, ClusterError> {
        let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, kind);
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        ask(self.client.request(request.body(body).map_err(kube::Error::HttpError)?)).await
    }
}
