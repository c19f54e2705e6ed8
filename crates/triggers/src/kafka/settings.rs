//! How the platform reaches the brokers.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use krafka::Kafka;
use krafka::auth::{AuthConfig, TlsConfig};

use super::{Grant, KafkaError};

const TLS_RELOAD: Duration = Duration::from_secs(300);
const MAX_RESPONSE_BYTES: usize = 32 << 20;

pub struct Settings {
    /// `host:port`, separated by commas.
    pub brokers: String,
    pub tls: bool,
    pub skip_verify: bool,
    pub sasl: Option<Mechanism>,
    /// A folder with those of `caCert`, `userCert`, `userKey`, `username` and `password` that are needed.
    pub secrets: Option<PathBuf>,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Copy, Debug)]
pub enum Mechanism {
    Plain,
    ScramSha256,
    ScramSha512,
}

#[derive(Debug, thiserror::Error)]
#[error("give PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")]
pub struct UnknownMechanism;

impl FromStr for Mechanism {
    type Err = UnknownMechanism;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_uppercase().as_str() {
            "PLAIN" => Ok(Self::Plain),
            "SCRAM-SHA-256" => Ok(Self::ScramSha256),
            "SCRAM-SHA-512" => Ok(Self::ScramSha512),
            _ => Err(UnknownMechanism),
        }
    }
}

impl Settings {
    /// The secrets are read anew each time.
    pub(super) async fn connect(&self) -> Result<Kafka, KafkaError> {
        let kafka = Kafka::builder(&self.brokers)
            .client_id("meitner")
            .security(self.security()?)
            .tls_reload_interval(self.tls.then_some(TLS_RELOAD))
            .max_response_size(MAX_RESPONSE_BYTES)
            // The broker's own setting decides.
            .allow_auto_create_topics(true);
        Ok(kafka.connect().await?)
    }

    fn security(&self) -> Result<AuthConfig, KafkaError> {
        let login = match self.sasl {
            None => return Ok(if self.tls { AuthConfig::ssl(self.tls_config()) } else { AuthConfig::plaintext() }),
            Some(Mechanism::Plain) => AuthConfig::sasl_plain(self.secret("username")?, self.secret("password")?),
            Some(Mechanism::ScramSha256) => {
                AuthConfig::sasl_scram_sha256(self.secret("username")?, self.secret("password")?)
            }
            Some(Mechanism::ScramSha512) => {
                AuthConfig::sasl_scram_sha512(self.secret("username")?, self.secret("password")?)
            }
        };
        Ok(if self.tls { login.with_tls(self.tls_config()) } else { login })
    }

    fn tls_config(&self) -> TlsConfig {
        let path = |name| self.file(name).map(|path| path.to_string_lossy().into_owned());
        let config = match path("caCert") {
            _ if self.skip_verify => TlsConfig::insecure(),
            Some(authority) => TlsConfig::new().with_ca_cert(authority),
            None => TlsConfig::new().with_native_roots(),
        };
        match path("userCert").zip(path("userKey")) {
            Some((certificate, key)) => config.with_client_cert(certificate, key),
            None => config,
        }
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.secrets.as_ref()?.join(name)).filter(|path| path.exists())
    }

    fn secret(&self, name: &'static str) -> Result<String, KafkaError> {
        let text = self.file(name).ok_or(std::io::ErrorKind::NotFound.into()).and_then(std::fs::read_to_string);
        Ok(text.map_err(|error| KafkaError::Secret(name, error))?.trim_end_matches(['\r', '\n']).into())
    }
}
