//! Tells a document that is another tool's from one of Fission's with a typo in its `kind` or `apiVersion`.
//!
//! To skip the latter would leave its object out, and `--delete` would take that for one that has left the files.

use meitner_resources::{ApiVersion, CanaryConfig, FunctionVersion, Object};

use super::kinds::KINDS;

const GROUP: &str = "fission.io";
/// How many letters a typo may add, drop, change or swap.
const MAX_TYPO_DISTANCE: usize = 2;

/// For a document that is about to be skipped: the field that is wrong, and how.
pub fn typo(kind: &str, version: &str) -> Option<(&'static str, String)> {
    let group = version.split('/').next().unwrap_or_default();
    let is_near = |text: &str, right: &str| {
        strsim::osa_distance(&format!("{text:.64}").to_lowercase(), &right.to_lowercase()) <= MAX_TYPO_DISTANCE
    };
    // `v1` alone is Kubernetes' own group, which has none of these kinds.
    let may_be_fissions = is_near(group, GROUP) || !version.contains('/');
    if !may_be_fissions || [CanaryConfig::kind().name, FunctionVersion::kind().name].contains(&kind) {
        return None;
    }
    let known: Vec<_> = KINDS.iter().map(|kind| kind.name()).chain(["DeploymentConfig", "ArchiveUploadSpec"]).collect();
    match known.iter().find(|name| is_near(kind, name)) {
        Some(&meant) if meant == kind => {
            Some(("apiVersion", format!("write the apiVersion {version:.64} as {}", ApiVersion::TEXT)))
        }
        Some(meant) => Some(("kind", format!("write the kind {kind:.64} as {meant}"))),
        None if !is_near(group, GROUP) => None,
        None if kind.is_empty() => Some(("", "this object has no `kind`".into())),
        None => Some(("kind", format!("{GROUP} has no kind {kind:.64}; the kinds are {}", known.join(", ")))),
    }
}
