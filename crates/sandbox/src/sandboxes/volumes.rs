//! Volumes as folders in the data folder.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use async_trait::async_trait;
use meitner_agent::files;
use meitner_cells::{CellError, CellId, Group, VolumeFolders};
use meitner_resources::{VolumeClaim, volume};
use meitner_volume_folder::VolumeFolder;
use tokio::task::spawn_blocking;

use super::sleep::GRACE;
use super::{Sandboxes, Shared};
use crate::shim::{NOBODY, host_user};
use crate::spec::USER_NUMBERS;

/// An agent stops its function long before. A volume that is this far over its size has had no honest one.
const MAX_EXCESS_BYTES: u64 = 1 << 30;
const MAX_FILES: u64 = 2_000_000;

/// A volume, as a cell has it.
#[derive(Clone)]
pub struct Mounted {
    pub name: String,
    pub folder: VolumeFolder,
    bytes: u64,
    /// All cells with this volume are one user of the host.
    pub user_number: u32,
}

impl Mounted {
    pub fn usage(&self) -> files::Usage {
        files::measure(&self.folder.root, MAX_FILES)
    }

    pub fn is_far_over_its_size(&self, usage: files::Usage) -> bool {
        usage.bytes > self.bytes.saturating_add(MAX_EXCESS_BYTES) || usage.files > MAX_FILES
    }

    pub fn describe_excess(&self) -> String {
        format!("its volume {} is far over its size; give it a larger one, or delete it", self.name)
    }

    /// Root's cells are users of their own, and a restored folder is root's.
    fn give_to_its_cells(&self) -> io::Result<()> {
        let Some(user) = host_user(self.user_number) else { return Ok(()) };
        match self.folder.give_to(user) {
            // In a container, root may have few ids to give.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => self.folder.give_to(NOBODY),
            given => given,
        }
    }
}

impl Shared {
    fn volume_root(&self, tenant_uid: &str, name: Option<&str>) -> PathBuf {
        let of_tenant = self.settings.volumes.join(tenant_uid);
        name.map_or(of_tenant.clone(), |name| of_tenant.join(name))
    }

    pub(super) async fn mount(&self, group: &Group, name: &str) -> Result<Mounted, CellError> {
        let failed = |cause: &dyn std::fmt::Display| CellError::Start {
            cause: format!("cannot open its volume {name}: {cause}"),
        };
        let claim =
            self.settings.store.get::<VolumeClaim>(&group.namespace, name).await.map_err(|error| failed(&error))?;
        let claim = claim.ok_or_else(|| CellError::NoVolume(name.into()))?;
        let root = self.volume_root(&group.tenant_uid, Some(name));
        if !root.is_dir() {
            return Err(failed(&"its folder is missing from the server's data folder"));
        }
        let mounted = Mounted {
            name: name.into(),
            folder: VolumeFolder::new(root),
            bytes: volume::bytes(&claim),
            user_number: 1 + crc32fast::hash(format!("{}/{name}", group.tenant_uid).as_bytes()) % (USER_NUMBERS - 1),
        };

        let is_suspect = self.overfull.lock().contains(&mounted.folder.root) && !group.is_job();
        let has_own_user = self.isolation.network.is_some();
        let (own, turn) = (mounted.clone(), self.changing_owner.clone());
        let prepare = move || {
            if has_own_user {
                let _turn = turn.lock();
                own.give_to_its_cells()?;
            }
            Ok(is_suspect && own.is_far_over_its_size(own.usage()))
        };
        let is_overfull: io::Result<bool> = spawn_blocking(prepare).await.map_err(|error| failed(&error))?;
        if is_overfull.map_err(|error| failed(&error))? {
            return Err(CellError::Rejected { cause: mounted.describe_excess() });
        }
        Ok(mounted)
    }

    /// With no name, those with any volume.
    fn cells_with_volume(&self, tenant_uid: &str, name: Option<&str>) -> Vec<CellId> {
        let cells = self.cells.borrow();
        let users = cells.iter().filter(|(id, cell)| {
            let has_it = cell.volume.as_ref().is_some_and(|volume| name.is_none_or(|name| volume.name == name));
            has_it && id.group.tenant_uid == tenant_uid
        });
        users.map(|(id, _)| id.clone()).collect()
    }
}

#[async_trait]
impl VolumeFolders for Sandboxes {
    async fn create(&self, tenant_uid: &str, name: &str) -> io::Result<()> {
        let root = self.0.volume_root(tenant_uid, Some(name));
        let create = move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
            // A backup that root takes must not be the one to make these.
            VolumeFolder::new(&root).prepare()?;
            root.ancestors().take(4).try_for_each(|folder| File::open(folder)?.sync_all())
        };
        spawn_blocking(create).await?
    }

    fn renew_cells(&self, tenant_uid: &str, name: &str) {
        // One that has a call finds out by itself, and lets that call end.
        let activity = self.0.activity.get();
        for cell in self.0.cells_with_volume(tenant_uid, Some(name)).iter().filter(|cell| !cell.group.is_job()) {
            let is_asleep = self.0.cells.borrow().get(cell).is_some_and(|cell| cell.asleep_since.lock().is_some());
            if is_asleep || activity.is_some_and(|activity| activity.withdraw(cell)) {
                self.0.stop(cell, GRACE);
            }
        }
    }

    async fn remove(&self, tenant_uid: &str, name: Option<&str>) -> io::Result<()> {
        for cell in self.0.cells_with_volume(tenant_uid, name) {
            self.0.stop(&cell, GRACE);
            let _ = self.0.cells.subscribe().wait_for(|cells| !cells.contains_key(&cell)).await;
        }
        let root = self.0.volume_root(tenant_uid, name);
        let remove = move || {
            files::remove_now(&root);
            if root.try_exists()? { Err(io::Error::other("some of its files cannot be removed")) } else { Ok(()) }
        };
        spawn_blocking(remove).await?
    }

    async fn tenants(&self) -> io::Result<Vec<String>> {
        let all = self.0.settings.volumes.clone();
        let list = move || Ok(meitner_volume_folder::all_in(&all)?.into_iter().map(|(tenant, _)| tenant).collect());
        spawn_blocking(list).await?
    }

    async fn used_bytes(&self, tenant_uid: &str, name: &str) -> Option<u64> {
        let files = VolumeFolder::new(self.0.volume_root(tenant_uid, Some(name))).files();
        spawn_blocking(move || files::measure(&files, MAX_FILES).bytes).await.ok()
    }
}
