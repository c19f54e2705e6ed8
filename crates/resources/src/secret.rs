use crate::{Object, Secret};

/// Such a Secret would give a function a token that the API server accepts.
const ACCOUNT_TOKEN: &str = "kubernetes.io/service-account-token";
/// On the platform's own Secrets, in case it is installed in a tenant's namespace.
const PLATFORM_LABEL: (&str, &str) = ("app.kubernetes.io/name", "meitner");

/// Whether a tenant's code may be given this Secret.
pub fn is_for_tenants(secret: &Secret) -> bool {
    secret.type_.as_deref() != Some(ACCOUNT_TOKEN) && secret.label(PLATFORM_LABEL.0) != Some(PLATFORM_LABEL.1)
}
