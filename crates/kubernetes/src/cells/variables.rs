//! What a function gives the container of a tenant's image: its variables, and for a `container` function its mounts.

use k8s_openapi::api::core::v1::{
    ConfigMapEnvSource, ConfigMapKeySelector, ConfigMapVolumeSource, Container, EnvFromSource, EnvVar, EnvVarSource,
    PodSpec, SecretEnvSource, SecretKeySelector, SecretVolumeSource, Volume, VolumeMount,
};
use meitner_resources::{Borrowed, FunctionSpec, Mount};

use super::merge::replace_or_push;
use super::pod::escape_argument;
use super::volumes::{add_mount, add_volume, mount_at};

fn whole(is_secret: bool, name: &str, prefix: Option<String>, optional: Option<bool>) -> EnvFromSource {
    EnvFromSource {
        config_map_ref: (!is_secret).then(|| ConfigMapEnvSource { name: name.into(), optional }),
        secret_ref: is_secret.then(|| SecretEnvSource { name: name.into(), optional }),
        prefix,
    }
}

/// They win over those that the container has.
pub fn add_variables(container: &mut Container, function: &FunctionSpec) {
    let literal =
        |(name, value): (String, String)| EnvVar { name, value: Some(escape_argument(&value)), value_from: None };
    let mut variables: Vec<_> = function.literal_variables().map(literal).collect();
    for Borrowed { is_secret, name, only, prefix, is_optional } in function.borrowed_variables() {
        let optional = is_optional.then_some(true);
        let Some((key, variable)) = only else {
            let prefix = (!prefix.is_empty()).then(|| prefix.into());
            container.env_from.get_or_insert_default().push(whole(is_secret, name, prefix, optional));
            continue;
        };
        let source = EnvVarSource {
            secret_key_ref: is_secret.then(|| SecretKeySelector { name: name.into(), key: key.into(), optional }),
            config_map_key_ref: (!is_secret).then(|| ConfigMapKeySelector {
                name: name.into(),
                key: key.into(),
                optional,
            }),
            ..EnvVarSource::default()
        };
        variables.push(EnvVar { name: variable.into(), value: None, value_from: Some(source) });
    }
    for variable in variables {
        replace_or_push(container.env.get_or_insert_default(), variable, |variable| &variable.name);
    }
}

/// Each with whether it is a Secret.
fn mounts(function: &FunctionSpec) -> impl Iterator<Item = (&Mount, bool)> {
    let config_maps = function.configmaps.iter().flatten().map(|mount| (mount, false));
    config_maps.chain(function.secrets.iter().flatten().map(|mount| (mount, true)))
}

/// A `container` function gets its ConfigMaps and Secrets as variables.
pub fn sources_of_container(function: &FunctionSpec) -> Vec<EnvFromSource> {
    mounts(function).map(|(mount, is_secret)| whole(is_secret, &mount.name, None, None)).collect()
}

/// And as files too, where it gives them a path.
pub fn mount_in_container(spec: &mut PodSpec, container: &mut Container, function: &FunctionSpec) {
    for (index, (mount, is_secret)) in mounts(function).enumerate() {
        let Some(path) = mount.path() else { continue };
        let name = || Some(mount.name.clone());
        let volume = Volume {
            name: format!("meitner-mount-{index}"),
            secret: is_secret.then(|| SecretVolumeSource { secret_name: name(), ..SecretVolumeSource::default() }),
            config_map: (!is_secret).then(|| ConfigMapVolumeSource { name: mount.name.clone(), ..Default::default() }),
            ..Volume::default()
        };
        let folder = format!("/{}/{path}", if is_secret { "secrets" } else { "configs" });
        add_mount(container, VolumeMount { read_only: Some(true), ..mount_at(&volume.name, &folder) });
        add_volume(spec, volume);
    }
}
