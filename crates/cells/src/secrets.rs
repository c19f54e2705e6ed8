//! Where there is no Landlock, a function can read all that its cell holds, and in a pod the cell's token too. So functions
//! with different secrets get different cells, and each cell's token opens only the secrets that are meant for it.

use std::collections::BTreeSet;

use meitner_resources::FunctionSpec;
use meitner_wire::Key;

use crate::{Group, fingerprint};

/// Why a cell that was meant for functions with any secrets has not started.
pub const NO_LANDLOCK: &str = "its kernel has no Landlock to keep functions apart";

/// The same for all functions that name the same Secrets.
pub fn secrets_of(spec: &FunctionSpec) -> String {
    fingerprint(&BTreeSet::from_iter(spec.secret_names()))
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
    pub fn of(group: &Group) -> Self {
        match (&group.function, &group.secrets) {
            // The pod of an image may get its function later.
            (Some(function), _) if group.language.is_some() => Self::Function(function.clone()),
            (_, Some(set)) => Self::Set(set.clone()),
            _ => Self::Tenant,
        }
    }

    /// What a token claims, and for which namespace.
    pub fn claimed_by(token: &str) -> Option<(Self, &str)> {
        let (claim, _proof) = token.rsplit_once('.')?;
        match Vec::from_iter(claim.splitn(4, ':'))[..] {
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
        format!("{claim}:{}", platform.derive(&[b"scope", claim.as_bytes()]).package_token(namespace, tenant_uid))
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
