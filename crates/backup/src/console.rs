//! The console's side of a backup, reached through a port-forward.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use meitner_api::operator::{OPERATOR_PATH, RestoreState};
use meitner_archives::StoredFile;
use meitner_kubernetes::{Cluster, ports};
use meitner_ledger::{Ledger, dump};
use reqwest::{Body, Client, Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;

use crate::volumes::VolumeId;
use crate::{Error, Result};

/// For an answer to go on, however large it is.
const SILENCE: Duration = Duration::from_secs(3600);

pub struct Console {
    client: Client,
    url: String,
    token: String,
}

impl Console {
    pub async fn of(cluster: &Cluster) -> Result<Self> {
        let pod = cluster.console_pod(None).await?;
        let token = pod.key().await?.operator_token();
        let url = format!("http://{}{OPERATOR_PATH}", pod.forward(ports::ADMIN).await?);
        Ok(Self { client: Client::builder().no_proxy().read_timeout(SILENCE).build()?, url, token })
    }

    pub async fn files(&self) -> Result<Vec<StoredFile>> {
        let names: Vec<String> = send(self.request(Method::GET, "backup/files")).await?.json().await?;
        Ok(names.iter().filter_map(|name| StoredFile::parse(name)).collect())
    }

    /// `None` if it has been pruned since it was listed.
    pub async fn read(&self, file: &StoredFile) -> Result<Option<Bytes>> {
        match send(self.request(Method::GET, &format!("backup/files/{file}"))).await {
            Err(Error::Refused { status: StatusCode::NOT_FOUND, .. }) => Ok(None),
            answer => Ok(Some(answer?.bytes().await?)),
        }
    }

    pub async fn write(&self, file: &StoredFile, content: Bytes) -> Result<()> {
        send(self.request(Method::PUT, &format!("backup/files/{file}")).body(content)).await.map(drop)
    }

    pub async fn read_volume(&self, volume: &VolumeId) -> Result<Response> {
        send(self.request(Method::GET, &format!("backup/volumes/{volume}"))).await
    }

    pub async fn write_volume(&self, volume: &VolumeId, content: tokio::fs::File) -> Result<()> {
        send(self.request(Method::PUT, &format!("backup/volumes/{volume}")).body(content)).await.map(drop)
    }

    pub async fn copy_ledger_to(&self, copy: &Ledger) -> Result<()> {
        let answer = send(self.request(Method::GET, "backup/ledger")).await?;
        Ok(dump::load_lines(copy, answer.bytes_stream()).await?)
    }

    pub async fn restore_state(&self, id: &str) -> Result<RestoreState> {
        Ok(send(self.request(Method::GET, &format!("restores/{id}"))).await?.json().await?)
    }

    pub async fn load_ledger(&self, id: &str, ledger: Arc<Ledger>) -> Result<()> {
        let lines = Body::wrap_stream(dump::as_lines(ledger));
        send(self.request(Method::PUT, &format!("restores/{id}")).body(lines)).await.map(drop)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let answer = request.send().await?;
    let status = answer.status();
    if status.is_success() {
        return Ok(answer);
    }
    let body: Value = answer.json().await.unwrap_or_default();
    Err(Error::Refused { status, message: body["error"].as_str().unwrap_or_default().into() })
}
