//! The names of users' namespaces. They are stored, so they must never change.

use meitner_identity::User;
use meitner_tenancy::console_namespace;
use sha2::{Digest, Sha256};

/// It depends on the subject alone, and not on the realm.
pub fn usual_namespace(user: &User) -> String {
    console_namespace(user.subject_hash())
}

/// The namespace that a subject gets if a demo tenant has its usual one. A demo token has none.
pub fn second_namespace(user: &User) -> Option<String> {
    if user.is_demo() {
        return None;
    }
    // What is hashed is not UTF-8, so no demo token spells it.
    let hash = Sha256::new().chain_update([0xFF]).chain_update(user.subject_hash()).finalize();
    Some(console_namespace(&hex::encode(hash)))
}
