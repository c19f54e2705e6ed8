//! Tenants' volumes.

use std::fs;

use serde_json::json;

use super::cluster::{self, Cluster};
use super::{Answer, Tenant, paths, run};

/// The project's own cluster has no provisioner, so a claim needs a disk that is kept for it. Elsewhere it does nothing.
pub fn offer_disk(namespace: &str, claim: &str) {
    let Some(cluster) = Cluster::installed().filter(|_| cluster::is_own()) else { return };
    let name = format!("disk-{:016x}", fastrand::u64(..));
    let folder = paths::scratch("disks").join(&name);
    fs::create_dir_all(&folder).unwrap();
    let any_node = json!([{ "matchExpressions": [{ "key": "kubernetes.io/hostname", "operator": "Exists" }] }]);
    let disk = json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name }, "spec": {
        "local": { "path": folder }, "capacity": { "storage": "10Gi" }, "accessModes": ["ReadWriteOnce"],
        "claimRef": { "namespace": namespace, "name": claim }, "nodeAffinity": { "required": { "nodeSelectorTerms": any_node } },
    } });
    cluster.feed("create -f -", &disk.to_string());
}

impl Tenant {
    #[track_caller]
    pub fn add_volume(&self, name: &str, size: &str) {
        offer_disk(&self.namespace(), name);
        self.api("POST", "/volumes", json!({ "name": name, "size": size })).is(201);
    }
}

impl Answer {
    /// The files of a volume that has been downloaded.
    #[track_caller]
    pub fn unpacked(self) -> tempfile::TempDir {
        let (file, folder) = (tempfile::NamedTempFile::new().unwrap(), tempfile::tempdir().unwrap());
        fs::write(&file, self.is(200).body).unwrap();
        run("tar", &["-xzf", file.path().to_str().unwrap(), "-C", folder.path().to_str().unwrap()]);
        folder
    }
}
