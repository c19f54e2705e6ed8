//! Tenants' volumes. Each is a claim in the store, and where the platform keeps the files itself, also a folder.
//!
//! A change needs the tenant's lock. This crate must not know who is asking, or what is in a volume.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use meitner_api::volumes::Volume;
use meitner_cells::VolumeFolders;
use meitner_deploy::{DeployError, Versions};
use meitner_resources::quantity::Size;
use meitner_resources::rules::{self, Invalid};
use meitner_resources::{Function, Object, Quota, VolumeClaim, annotations, volume};
use meitner_router::{Router, VolumeJob};
use meitner_store::{Catalog, StoreError, Write};
use meitner_tenancy::Tenant;
use meitner_wire::Failure;

#[derive(Debug, thiserror::Error)]
pub enum VolumeError {
    #[error("there is no volume {0:.64?}")]
    NoVolume(String),
    #[error("volume {0:?} already exists")]
    Exists(String),
    #[error(
        "function {function:?} has the volume {name:?}, perhaps in a version that an alias or a trigger names; take it away there first"
    )]
    InUse { name: String, function: String },
    #[error("the tenant's volumes would have {}, which is over its quota of {}", Size(*.bytes), Size(*.limit))]
    OverQuota { bytes: u64, limit: u64 },
    #[error("the tenant has the {0} volumes that its quota of other objects allows")]
    TooMany(u64),
    #[error("the cluster does not let this volume grow: {0}")]
    CannotGrow(StoreError),
    #[error("cannot change the volume's folder: {0}")]
    Folder(#[from] io::Error),
    #[error("cannot copy the volume: {0}")]
    Copy(Failure),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Versions(#[from] DeployError),
}

type Result<T> = std::result::Result<T, VolumeError>;

/// Where volumes' files are.
#[derive(Clone)]
pub enum Backing {
    Folders(Arc<dyn VolumeFolders>),
    /// Without a class, claims get the cluster's default one.
    Claims {
        storage_class: Option<String>,
    },
}

pub struct Volumes {
    pub catalog: Catalog,
    pub router: Arc<Router>,
    pub versions: Versions,
    pub backing: Backing,
}

impl Backing {
    pub fn folders(&self) -> Option<&Arc<dyn VolumeFolders>> {
        if let Self::Folders(folders) = self { Some(folders) } else { None }
    }
}

impl Volumes {
    pub async fn claims(&self, namespace: &str) -> Result<Vec<VolumeClaim>> {
        let mut claims = self.catalog.store.list::<VolumeClaim>(Some(namespace)).await?;
        claims.retain(volume::is_volume);
        Ok(claims)
    }

    pub async fn claim(&self, namespace: &str, name: &str) -> Result<VolumeClaim> {
        let claim = if rules::is_label(name) { self.catalog.store.get(namespace, name).await? } else { None };
        claim.filter(volume::is_volume).ok_or_else(|| VolumeError::NoVolume(name.into()))
    }

    pub async fn describe(&self, tenant: &Tenant, claim: &VolumeClaim) -> Result<Volume> {
        let mut volume = Volume::of(claim, self.users(&tenant.name, claim.name()).await?);
        if let Some(folders) = self.backing.folders() {
            volume.used_bytes = folders.used_bytes(&tenant.uid, claim.name()).await;
        }
        Ok(volume)
    }

    pub async fn create(&self, tenant: &Tenant, name: &str, bytes: u64, quota: &Quota) -> Result<VolumeClaim> {
        let class = if let Backing::Claims { storage_class } = &self.backing { storage_class.clone() } else { None };
        let claim = volume::new(&tenant.name, name, bytes, class)?;
        let others = self.claims(&tenant.name).await?;
        if others.iter().any(|other| other.name() == name) {
            return Err(VolumeError::Exists(name.into()));
        }
        if others.len() as u64 >= quota.other_objects {
            return Err(VolumeError::TooMany(quota.other_objects));
        }
        check_room(&others, bytes, quota)?;
        if let Some(folders) = self.backing.folders() {
            folders.create(&tenant.uid, name).await?;
        }
        Ok(self.catalog.store.create(&claim).await?)
    }

    pub async fn grow(&self, tenant: &Tenant, name: &str, bytes: u64, quota: &Quota) -> Result<VolumeClaim> {
        let mut claim = self.claim(&tenant.name, name).await?;
        let added = bytes.saturating_sub(volume::bytes(&claim));
        volume::grow(&mut claim, bytes)?;
        if added == 0 {
            return Ok(claim);
        }
        check_room(&self.claims(&tenant.name).await?, added, quota)?;
        let claim = self.catalog.store.replace(&claim).await.map_err(|error| match error {
            StoreError::Invalid(_) => VolumeError::CannotGrow(error),
            _ => error.into(),
        })?;
        if let Some(folders) = self.backing.folders() {
            folders.renew_cells(&tenant.uid, name);
        }
        Ok(claim)
    }

    pub async fn delete(&self, tenant: &Tenant, name: &str) -> Result<()> {
        let claim = self.claim(&tenant.name, name).await?;
        if let Some(function) = self.users(&tenant.name, name).await?.pop() {
            return Err(VolumeError::InUse { name: name.into(), function });
        }
        // The files go first. A later volume of this name would adopt a folder that a crash had left.
        if let Some(folders) = self.backing.folders() {
            folders.remove(&tenant.uid, Some(name)).await?;
        }
        self.catalog.store.commit(vec![Write::delete(&claim)]).await?;
        Ok(())
    }

    /// Its files as they were at one moment, as a compressed tar.
    pub async fn export(&self, tenant: &Tenant, name: &str) -> Result<Body> {
        self.claim(&tenant.name, name).await?;
        self.router.export_volume(VolumeJob { tenant, volume: name }).await.map_err(VolumeError::Copy)
    }

    pub async fn import(&self, tenant: &Tenant, name: &str, content: Body) -> Result<()> {
        self.claim(&tenant.name, name).await?;
        self.router.import_volume(VolumeJob { tenant, volume: name }, content).await.map_err(VolumeError::Copy)
    }

    /// The functions that have it or are about to, and those whose alias or trigger keeps to a version that has it.
    async fn users(&self, namespace: &str, name: &str) -> Result<Vec<String>> {
        let has_it = |function: &Function| function.volume() == Some(name);
        let functions = self.catalog.functions.list(namespace);
        let (mut users, others): (Vec<_>, Vec<_>) = functions
            .into_iter()
            .partition(|function| has_it(function) || function.staged().as_ref().is_some_and(has_it));
        for function in others {
            let mut versions = self.catalog.versions_of(&function);
            versions.retain(|version| version.setting(annotations::VOLUME) == Some(name));
            if !versions.is_empty() {
                let named = self.versions.named(namespace).await?;
                users.extend(versions.iter().any(|version| named.contains(version.name())).then_some(function));
            }
        }
        Ok(users.iter().map(|function| function.name().into()).collect())
    }
}

pub fn total_bytes(claims: &[VolumeClaim]) -> u64 {
    claims.iter().map(volume::bytes).fold(0, u64::saturating_add)
}

fn check_room(claims: &[VolumeClaim], added_bytes: u64, quota: &Quota) -> Result<()> {
    let (bytes, limit) = (total_bytes(claims).saturating_add(added_bytes), quota.volume_bytes);
    if bytes > limit { Err(VolumeError::OverQuota { bytes, limit }) } else { Ok(()) }
}
