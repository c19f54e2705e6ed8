//! Copies the files of an OCI image into a tenant's archives, from where every cell gets the same code.

use meitner_archives::Digest;
use meitner_bundle::BundleError;
use meitner_resources::{OciArchive, Secret};

use crate::registry::{PullError, Repository, login_in};
use crate::{ArtifactError, ArtifactStore, Result};

impl ArtifactStore {
    /// The pull secrets are those of `namespace`.
    pub async fn pull(&self, tenant: &str, namespace: &str, image: &OciArchive) -> Result<Digest> {
        let reference = image.reference().map_err(PullError::from)?;
        let mut login = None;
        for name in image.pull_secrets() {
            let secret = self.catalog.store.get::<Secret>(namespace, name).await.map_err(ArtifactError::unavailable)?;
            login = login.or(login_in(secret, name, reference.registry)?);
        }

        let _lock = self.locks.download(tenant).await;
        let layers = Repository::new(&self.downloads, &reference, login)?.layers(reference.version).await?;
        let folder = image.folder().to_owned();
        let max_bytes = self.limits.max_unpacked_bytes;
        let zip = tokio::task::spawn_blocking(move || meitner_bundle::flatten_image(&layers, &folder, max_bytes));
        let zip = zip.await?.map_err(|error| match error {
            BundleError::Empty => PullError::NoFiles(format!("/{}", image.folder())),
            error => error.into(),
        });
        self.put(tenant, zip?.into()).await
    }
}
