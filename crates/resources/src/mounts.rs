//! The Secrets and ConfigMaps that a function reads.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::admission::same_namespace;
use crate::rules::{self, Invalid, require};
use crate::{Function, FunctionSpec, Object, given};

const MAX_MOUNTS: usize = 32;

/// A Secret or a ConfigMap whose keys become files.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    /// Its folder below /secrets or /configs. Default: `<namespace>/<name>`.
    pub mount_path: Option<String>,
}

impl Mount {
    pub fn path(&self) -> Option<&str> {
        given(&self.mount_path)
    }

    /// Replaces a list with these names. Those that were in it keep their paths.
    pub fn replace(list: &mut Option<Vec<Self>>, namespace: &str, names: impl IntoIterator<Item = impl AsRef<str>>) {
        let before = list.take().unwrap_or_default();
        for name in names {
            let name = name.as_ref();
            let mount_path = before.iter().find(|mount| mount.name == name).and_then(|mount| mount.mount_path.clone());
            let mounts = list.get_or_insert_default();
            // A cluster refuses a name that comes twice.
            if mounts.iter().all(|mount| mount.name != name) {
                mounts.push(Self { name: name.into(), namespace: namespace.into(), mount_path });
            }
        }
    }
}

impl FunctionSpec {
    /// Those that it has whole, as files.
    pub fn mounted_secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().flatten().map(|mount| mount.name.as_str())
    }

    pub fn mounted_config_maps(&self) -> impl Iterator<Item = &str> {
        self.configmaps.iter().flatten().map(|mount| mount.name.as_str())
    }

    /// All that it reads, as files or as variables. A name may come twice.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.mounted_secrets().chain(self.borrowed_variables().filter(|it| it.is_secret).map(|it| it.name))
    }

    pub fn config_map_names(&self) -> impl Iterator<Item = &str> {
        self.mounted_config_maps().chain(self.borrowed_variables().filter(|it| !it.is_secret).map(|it| it.name))
    }

    /// Whether it runs without one of those.
    pub fn does_without(&self, name: &str, is_secret: bool) -> bool {
        let mounts = if is_secret { &self.secrets } else { &self.configmaps };
        mounts.iter().flatten().all(|mount| mount.name != name)
            && self.borrowed_variables().all(|it| it.is_optional || (it.name, it.is_secret) != (name, is_secret))
    }

    pub fn has_mount_paths(&self) -> bool {
        self.secrets.iter().chain(&self.configmaps).flatten().any(|mount| mount.path().is_some())
    }
}

impl Function {
    pub(crate) fn check_mounts(&self) -> Result<(), Invalid> {
        for (field, mounts) in [("secrets", &self.spec.secrets), ("configmaps", &self.spec.configmaps)] {
            let mounts = mounts.as_deref().unwrap_or_default();
            require(mounts.len() <= MAX_MOUNTS, field, format!("must name at most {MAX_MOUNTS}"))?;
            let mut taken: Vec<(&str, PathBuf)> = Vec::new();
            for mount in mounts {
                same_namespace(self, field, &mount.namespace)?;
                rules::subdomain(field, &mount.name)?;
                mount.path().map(|path| rules::folder("mountPath", path)).transpose()?;
                let folder = mount.path().map_or_else(|| Path::new(self.namespace()).join(&mount.name), PathBuf::from);
                for (other, others) in &taken {
                    let is_repeat = *other == mount.name && *others == folder;
                    let are_apart = *other != mount.name && !folder.starts_with(others) && !others.starts_with(&folder);
                    let rule = format!("of {:?} and of {other:?} must be folders apart", mount.name);
                    require(is_repeat || are_apart, "mountPath", rule)?;
                }
                taken.push((&mount.name, folder));
            }
        }
        Ok(())
    }
}
