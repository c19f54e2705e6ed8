//! Reads any path of the API server, for checks that look at many kinds once.

use serde_json::Value;

use crate::api::{Cluster, ClusterError, ask};

const PAGE_OBJECTS: usize = 250;

impl Cluster {
    pub async fn read(&self, path: &str) -> Result<Value, ClusterError> {
        let request = http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
        ask(self.0.request(request)).await
    }

    /// The items of a list. `selector` is one of labels, percent-encoded, or empty.
    pub async fn read_all(&self, path: &str, selector: &str) -> Result<Vec<Value>, ClusterError> {
        let mut items = Vec::new();
        let mut next = String::new();
        loop {
            let url = format!("{path}?limit={PAGE_OBJECTS}&labelSelector={selector}&continue={next}");
            let mut page = self.read(&url).await?;
            if let Some(more) = page["items"].as_array_mut() {
                items.append(more);
            }
            next = page["metadata"]["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                return Ok(items);
            }
        }
    }
}
