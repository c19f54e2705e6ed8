//! Where there is no Landlock, a function can read all that its cell holds, and in a pod the cell's token too. So functions
//! with different secrets get different cells, and each cell's token opens only the secrets that are meant for it.

use std::collections::BTreeSet;

use meitner_resources::FunctionSpec;
use meitner_wire::Key;

use crate::{Group, GroupKind, fingerprint};

/// The same for all functions that name the same Secrets.
pub fn secrets_of(spec: &FunctionSpec) -> String {
    fingerprint(&spec.secret_names().collect::<BTreeSet<_>>())
}

/// Whose Secrets a cell's token opens.
#[derive(Debug, PartialEq)]
pub enum Scope {
    Tenant,
    /// Those of the functions with this [set](secrets_of).
    Set(String),
    /// Those of the function with this name, in any version.
    Function(String),
}

impl Scope {
    /// `None` for a job: a build runs the scripts of a tenant's dependencies, which have no business with its secrets.
    pub fn of(group: &Group) -> Option<Self> {
        match &group.kind {
            GroupKind::Job { .. } => None,
            GroupKind::Dedicated { function, .. } | GroupKind::Deployment { function, .. } => {
                Some(Self::Function(function.clone()))
            }
            GroupKind::Shared { secrets: Some(set), .. } => Some(Self::Set(set.clone())),
            GroupKind::Shared { secrets: None, .. } => Some(Self::Tenant),
            // The pod of an image may get its function after its token.
            GroupKind::Pool { .. }
            | GroupKind::Claimed { .. }
            | GroupKind::ImageDeployment { .. }
            | GroupKind::Container { .. } => Some(Self::Tenant),
        }
    }

    /// What a token claims, and for which namespace.
    pub fn claimed_by(token: &str) -> Option<(Self, &str)> {
        let (claim, _proof) = token.rsplit_once('.')?;
        let fields: Vec<_> = claim.splitn(4, ':').collect();
        match fields[..] {
            [namespace] => Some((Self::Tenant, namespace)),
            ["set", set, namespace] => Some((Self::Set(set.into()), namespace)),
            ["function", function, namespace] => Some((Self::Function(function.into()), namespace)),
            _ => None,
        }
    }

    pub fn token(&self, platform: &Key, namespace: &str, tenant_uid: &str) -> String {
        let claim = match self {
            Self::Tenant => return platform.package_token(namespace, tenant_uid),
            Self::Set(set) => format!("set:{set}"),
            Self::Function(function) => format!("function:{function}"),
        };
        let key = platform.derive(&[b"scope", claim.as_bytes()]);
        format!("{claim}:{}", key.package_token(namespace, tenant_uid))
    }

    pub fn covers(&self, function: &str, spec: &FunctionSpec) -> bool {
        match self {
            Self::Tenant => true,
            Self::Set(set) => *set == secrets_of(spec),
            Self::Function(name) => name == function,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_names_its_scope_and_has_another_proof_for_each() {
        let scopes = [Scope::Tenant, Scope::Set("a".into()), Scope::Set("b".into()), Scope::Function("a".into())];
        let proofs = BTreeSet::from(scopes.map(|scope| {
            let token = scope.token(&Key::from_secret(b"key"), "shop", "uid");
            assert_eq!(Scope::claimed_by(&token), Some((scope, "shop")));
            token.rsplit_once('.').unwrap().1.to_owned()
        }));
        assert_eq!(proofs.len(), 4);
    }
}
