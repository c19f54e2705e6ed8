//! Volumes. With a kubeconfig they are claims, which are written with the user's own rights.

use http::Method;
use meitner_api::ErrorCode;
use meitner_api::volumes::{NewSize, NewVolume, Volume, VolumeSize};
use meitner_resources::{VolumeClaim, rules, volume};

use super::{Connection, Request};
use crate::{Result, fail};

pub fn path_of(name: &str) -> Result<String> {
    rules::label("the volume's name", name)?;
    Ok(format!("/volumes/{name}"))
}

impl Connection {
    pub async fn volume(&self, name: &str) -> Result<Volume> {
        self.api(Request::get(path_of(name)?)).await?.json().await
    }

    pub async fn find_volume(&self, name: &str) -> Result<Option<Volume>> {
        match self.volume(name).await {
            Err(error) if error.has_code(ErrorCode::NotFound) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn create_volume(&self, name: &str, bytes: u64, storage_class: Option<String>) -> Result<()> {
        if self.console_url().is_none() {
            return self.create(&volume::new(&self.namespace, name, bytes, storage_class)?).await.map(drop);
        }
        if storage_class.is_some() {
            fail!("--storage-class needs a kubeconfig; in a console's tenants the operator chooses it");
        }
        let fields = NewVolume { name: Some(name.into()), size: Some(VolumeSize::Bytes(bytes)) };
        self.api(Request::new(Method::POST, "/volumes").json(&fields)?).await.map(drop)
    }

    pub async fn grow_volume(&self, name: &str, bytes: u64) -> Result<()> {
        if self.console_url().is_none() {
            // Other claims in the namespace are not volumes.
            self.volume(name).await?;
            return self.update(name, |claim| Ok(volume::grow(claim, bytes)?)).await.map(drop);
        }
        let fields = NewSize { size: Some(VolumeSize::Bytes(bytes)) };
        self.api(Request::new(Method::PATCH, path_of(name)?).json(&fields)?).await.map(drop)
    }

    pub async fn delete_volume(&self, name: &str) -> Result<()> {
        if self.console_url().is_some() {
            return self.api(Request::new(Method::DELETE, path_of(name)?)).await.map(drop);
        }
        if let Some(function) = self.volume(name).await?.functions.first() {
            fail!("function '{function}' has the volume '{name}'; take it away there first");
        }
        self.delete::<VolumeClaim>(name).await
    }
}
