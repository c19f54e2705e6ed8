use jiff::Timestamp;
use meitner_resources::rules::{self, Invalid};

use crate::sha256;

const DEMO_REALM: &str = "demo";

/// Who has made a request.
#[derive(Clone, Debug)]
pub enum Principal {
    User(User),
    ApiToken(TenantToken),
}

impl Principal {
    /// When its own API token expires. No token that it makes may last longer.
    pub fn expires_at(&self) -> Option<Timestamp> {
        match self {
            Self::User(_) => None,
            Self::ApiToken(token) => token.expires_at,
        }
    }

    pub fn email(&self) -> Option<&str> {
        match self {
            Self::User(user) => user.email.as_deref(),
            Self::ApiToken(_) => None,
        }
    }
}

/// An API token. It belongs to one tenant, and to no person.
#[derive(Clone, Debug)]
pub struct TenantToken {
    pub namespace: String,
    pub tenant_uid: String,
    pub expires_at: Option<Timestamp>,
}

/// Someone whom a provider or the operator vouches for, or the holder of a demo token.
#[derive(Clone, Debug)]
pub struct User {
    id: String,
    /// `None` for a demo token, whose subject is itself the credential.
    pub subject: Option<String>,
    pub email: Option<String>,
}

impl User {
    pub fn new(realm: &str, subject: &str) -> Self {
        Self { id: user_id(realm, subject), subject: Some(subject.into()), email: None }
    }

    pub(crate) fn of_demo_token(token: &str) -> Self {
        Self { id: user_id(DEMO_REALM, token), subject: None, email: Some(token.into()) }
    }

    /// `<realm>:<SHA-256 of the subject>`. It is stored, so it must never change.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// In hex.
    pub fn subject_hash(&self) -> &str {
        self.id.rsplit(':').next().unwrap_or_default()
    }

    pub fn is_demo(&self) -> bool {
        is_demo_user(&self.id)
    }
}

fn user_id(realm: &str, subject: &str) -> String {
    format!("{realm}:{}", sha256(subject))
}

/// Whether a [`User::id`] is that of a demo token.
pub fn is_demo_user(id: &str) -> bool {
    id.split_once(':').is_some_and(|(realm, _)| realm == DEMO_REALM)
}

#[derive(Debug, thiserror::Error)]
pub enum RealmError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("realm must not be that of demo tokens")]
    Reserved,
}

pub fn check_realm(realm: &str) -> Result<(), RealmError> {
    rules::label("realm", realm)?;
    if realm == DEMO_REALM {
        return Err(RealmError::Reserved);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_demo_token_that_spells_a_subject_is_another_user_with_the_same_hash() {
        let user = User::new("prod", "abc");
        let demo = User::of_demo_token("abc");
        assert_eq!(user.id(), "prod:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        assert_eq!(demo.subject_hash(), user.subject_hash());
        assert!(demo.is_demo() && !user.is_demo());
        assert!(!User::new("demo-2", "abc").is_demo());
        assert!(check_realm("demo").is_err());
    }
}
