//! How a user with a kubeconfig proves to the console that they may create Packages in a namespace.

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use crate::{Object, Package};

/// It carries the pass that a proof has earned.
pub const HEADER: &str = "x-meitner-pass";
const PREFIX: &str = "meitner-pass-";
/// It allows for the clocks of the API server and the console.
const PROOF_LIFETIME: SignedDuration = SignedDuration::from_mins(2);

/// The name of the Package that shows its writer to know this secret.
pub fn proof_name(secret: &str) -> String {
    format!("{PREFIX}{}", hex::encode(&Sha256::digest(secret)[..24]))
}

/// Whether it has the name of a proof, and no code.
pub fn is_only_a_proof(package: &Package) -> bool {
    package.name().starts_with(PREFIX) && package.source().is_none() && package.deployment().is_none()
}

/// One that is older was left behind, and proves nothing: its writer may have lost the right since.
pub fn is_fresh_proof(object: &impl Object, now: Timestamp) -> bool {
    let is_fresh = object.created_at().is_some_and(|created_at| now.duration_since(created_at) < PROOF_LIFETIME);
    object.name().starts_with(PREFIX) && is_fresh
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Time, rules};

    #[test]
    fn a_proof_counts_for_two_minutes() {
        let mut proof = Package::new("shop", &proof_name("secret"), Default::default());
        let now = Timestamp::now();
        proof.metadata.creation_timestamp = Some(Time(now));
        assert!(rules::is_label(proof.name()) && is_fresh_proof(&proof, now + SignedDuration::from_secs(119)));
        assert!(!is_fresh_proof(&proof, now + SignedDuration::from_secs(120)));
    }
}
