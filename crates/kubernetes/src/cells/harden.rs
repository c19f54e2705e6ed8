//! What holds of every pod that runs for a tenant, whatever its overrides say.

use k8s_openapi::api::core::v1::{Container, PodSpec};

/// The user and the group that tenants' code runs as.
pub const USER: i64 = 10001;

/// `is_confined` means that the pod's namespace admits only `restricted` pods.
pub fn harden(spec: &mut PodSpec, is_confined: bool) {
    spec.automount_service_account_token = Some(false);
    let security = spec.security_context.get_or_insert_default();
    security.seccomp_profile.get_or_insert_default().type_ = "RuntimeDefault".into();
    if is_confined {
        // Most images would run as root.
        security.run_as_non_root = Some(true);
        security.run_as_user = Some(security.run_as_user.filter(|&user| user > 0).unwrap_or(USER));
        security.run_as_group = Some(USER);
        security.fs_group = Some(USER);
    }
    for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
        harden_container(container, is_confined);
    }
}

fn harden_container(container: &mut Container, is_confined: bool) {
    let security = container.security_context.get_or_insert_default();
    security.allow_privilege_escalation = Some(false);
    if is_confined {
        security.capabilities.get_or_insert_default().drop = Some(vec!["ALL".into()]);
    }
    container.termination_message_policy = Some("FallbackToLogsOnError".into());
    // The kubelet mounts a writable file of the node's at this path, so it is put where only root can open it.
    container.termination_message_path = Some("/root/termination-log".into());
}
