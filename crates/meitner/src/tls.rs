//! The certificate that the standalone listeners present. Its files are followed, so a renewal needs no restart.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const REREAD: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(next_help_heading = "TLS")]
#[group(id = "tls")]
pub struct Options {
    /// Serve HTTPS with this certificate and its chain, as PEM. Only loopback may then use plain HTTP
    #[arg(long, env = "MEITNER_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, env = "MEITNER_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Tls(Arc<RwLock<TlsAcceptor>>);

impl Options {
    pub fn open(&self) -> anyhow::Result<Option<Tls>> {
        let Some((chain, key)) = self.tls_cert.clone().zip(self.tls_key.clone()) else { return Ok(None) };
        let files = [chain, key];
        let content = read(&files)?;
        let tls = Tls(Arc::new(RwLock::new(acceptor(&files, &content)?)));
        let follower = tls.clone();
        std::thread::spawn(move || follower.follow(&files, content));
        Ok(Some(tls))
    }
}

impl Tls {
    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.read().clone()
    }

    /// A pair that is only half replaced does not match, and so changes nothing.
    fn follow(&self, files: &[PathBuf; 2], mut known: [Vec<u8>; 2]) {
        loop {
            std::thread::sleep(REREAD);
            let Some(content) = read(files).ok().filter(|content| *content != known) else { continue };
            match acceptor(files, &content) {
                Ok(renewed) => *self.0.write() = renewed,
                Err(error) => tracing::warn!("keeping the last certificate: {error:#}"),
            }
            known = content;
        }
    }
}

fn read([chain, key]: &[PathBuf; 2]) -> anyhow::Result<[Vec<u8>; 2]> {
    let read = |file: &Path| {
        let content = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        anyhow::Ok(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).to_vec())
    };
    Ok([read(chain)?, read(key)?])
}

fn acceptor(files: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> anyhow::Result<TlsAcceptor> {
    let [chain_file, key_file] = files.each_ref().map(|file| file.display());
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!chain.is_empty(), "{chain_file} holds no certificate as PEM");
    let key = PrivateKeyDer::from_pem_slice(key).ok();
    let key = key.with_context(|| format!("{key_file} holds no private key as PEM, or one with a passphrase"))?;
    let provider = CryptoProvider::get_default().context("there is no provider of cryptography")?.clone();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(chain, key);
    let mut config = config.with_context(|| format!("the key in {key_file} does not go with {chain_file}"))?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
