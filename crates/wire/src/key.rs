use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use subtle::ConstantTimeEq;

/// A secret of 256 bits. The platform has one; each cell gets keys derived from it that are good for that cell alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key(#[serde(with = "hex")] pub(crate) [u8; 32]);

impl Key {
    pub fn random() -> std::io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self(bytes))
    }

    /// The key that an operator's secret stands for, whatever its form.
    pub fn from_secret(secret: &[u8]) -> Self {
        Self([0; 32]).derive(&[secret])
    }

    /// A key that tells nothing of this one, nor of one derived from other parts.
    pub fn derive(&self, parts: &[&[u8]]) -> Self {
        let mut block = [0; 64];
        block[..32].copy_from_slice(&self.0);
        let mut mac = Hmac::<Sha256>::new(&block.into());
        for part in parts {
            mac.update(&(part.len() as u64).to_le_bytes());
            mac.update(part);
        }
        Self(mac.finalize().into_bytes().into())
    }

    /// The bytes of a private key for this purpose.
    pub fn seed(&self, purpose: &str) -> [u8; 32] {
        self.derive(&[b"seed", purpose.as_bytes()]).0
    }

    pub fn operator_token(&self) -> String {
        hex::encode(self.derive(&[b"operator"]).0)
    }

    /// The token with which one trigger's connector calls one function, through its relay.
    pub fn connector_token(&self, trigger_uid: &str, function: &str) -> String {
        hex::encode(self.derive(&[b"relay", trigger_uid.as_bytes(), function.as_bytes()]).0)
    }

    /// The token with which a cell fetches its tenant's packages: `<namespace>.<proof>`.
    pub fn package_token(&self, namespace: &str, tenant_uid: &str) -> String {
        let proof = self.derive(&[b"packages", namespace.as_bytes(), tenant_uid.as_bytes()]);
        format!("{namespace}.{}", hex::encode(proof.0))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}
