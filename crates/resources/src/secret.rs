use crate::{Object, Secret};

/// Such a Secret would give a function a token that the API server accepts.
const ACCOUNT_TOKEN: &str = "kubernetes.io/service-account-token";
/// On the platform's own Secrets, in case it is installed in a tenant's namespace.
const NAME_LABEL: &str = "app.kubernetes.io/name";
const PLATFORM_NAME: &str = "meitner";

/// Whether a tenant's code may be given this Secret.
pub fn is_for_tenants(secret: &Secret) -> bool {
    secret.type_.as_deref() != Some(ACCOUNT_TOKEN) && secret.label(NAME_LABEL) != Some(PLATFORM_NAME)
}
