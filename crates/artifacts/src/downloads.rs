//! Downloads from URLs that tenants choose, and so only from public addresses and the operator's allowed networks.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use ipnet::IpNet;
use meitner_cells::NOT_PUBLIC;
use meitner_resources::quantity::Size;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode};
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

/// Exceptions to "public IPv4 addresses, but for this host's own".
#[derive(Clone)]
pub struct Reach {
    /// These come before all else.
    pub allowed: Vec<IpNet>,
    pub closed: Vec<IpNet>,
}

pub struct Downloads {
    client: Client,
    filter: AddressFilter,
    pub(crate) max_bytes: u64,
    insecure_registries: Vec<String>,
}

/// None tells the URL, which may hold a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("only http and https can be fetched")]
    Scheme,
    /// One error for both, so that private names cannot be probed.
    #[error("its host has no address that is public, or in a network that the operator allows")]
    Closed,
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    Redirects,
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("it is over the limit of {}", Size(*.0))]
    TooLarge(u64),
    #[error("the server took too long; a download may take {TIMEOUT:?}")]
    Timeout,
    /// The innermost cause, as text: the errors around it only say which layer of the client met it.
    #[error("{0:.300}")]
    Failed(String),
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::Timeout;
        }
        let error = error.without_url();
        let mut root: &(dyn Error + 'static) = &error;
        while let Some(cause) = root.source() {
            root = cause;
        }
        // The filter's own refusals come back wrapped by the client.
        root.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::Failed(root.to_string()))
    }
}

impl Downloads {
    /// `certificates` are trusted besides the system's.
    pub fn new(reach: Reach, max_bytes: u64, certificates: &str) -> reqwest::Result<Self> {
        let filter = AddressFilter(reach.into());
        let for_redirects = filter.clone();
        let client = Client::builder()
            // A proxy would resolve names out of the filter's sight.
            .no_proxy()
            .dns_resolver(filter.clone())
            .redirect(Policy::custom(move |attempt| for_redirects.follow(attempt)))
            .timeout(TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT)
            .referer(false)
            .pool_max_idle_per_host(0)
            .user_agent("meitner")
            .tls_certs_merge(Certificate::from_pem_bundle(certificates.as_bytes())?)
            .build()?;
        Ok(Self { client, filter, max_bytes, insecure_registries: Vec::new() })
    }

    /// These hosts, each with its port if it has one, are asked for images without TLS.
    pub fn with_insecure_registries(self, insecure_registries: Vec<String>) -> Self {
        Self { insecure_registries, ..self }
    }

    pub(crate) fn is_insecure_registry(&self, host: &str) -> bool {
        self.insecure_registries.iter().any(|insecure| insecure == host)
    }

    pub(crate) fn request(&self, url: Url) -> Result<RequestBuilder, DownloadError> {
        self.filter.check(&url)?;
        Ok(self.client.get(url))
    }

    pub(crate) async fn get(&self, url: Url) -> Result<Bytes, DownloadError> {
        read(self.request(url)?.send().await?, self.max_bytes).await
    }
}

pub(crate) async fn read(mut response: Response, max_bytes: u64) -> Result<Bytes, DownloadError> {
    if response.status() != StatusCode::OK {
        return Err(DownloadError::Status(response.status()));
    }
    let mut content = BytesMut::new();
    while let Some(piece) = response.chunk().await? {
        if (content.len() + piece.len()) as u64 > max_bytes {
            return Err(DownloadError::TooLarge(max_bytes));
        }
        content.extend_from_slice(&piece);
    }
    Ok(content.freeze())
}

/// It is the client's resolver, so the addresses that it passes are the very ones that are dialled.
#[derive(Clone)]
struct AddressFilter(Arc<Reach>);

impl AddressFilter {
    /// An address that is written in the URL never comes to the resolver, so it is checked here.
    fn check(&self, url: &Url) -> Result<(), DownloadError> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(DownloadError::Scheme);
        }
        match url.host() {
            Some(Host::Domain(_)) => Ok(()),
            Some(Host::Ipv4(address)) if self.allows(address.into()) => Ok(()),
            Some(Host::Ipv6(address)) if self.allows(address.into()) => Ok(()),
            _ => Err(DownloadError::Closed),
        }
    }

    fn follow(&self, redirect: Attempt) -> Action {
        if redirect.previous().len() > MAX_REDIRECTS {
            return redirect.error(DownloadError::Redirects);
        }
        match self.check(redirect.url()) {
            Ok(()) => redirect.follow(),
            Err(error) => redirect.error(error),
        }
    }

    fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        if is_in(&self.0.allowed) {
            return true;
        }
        is_public(address) && !is_in(&self.0.closed) && is_another_hosts(address)
    }
}

/// No IPv6 address counts as public: a cluster's own look like any other.
fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !NOT_PUBLIC.iter().any(|network| network.contains(&address)),
        IpAddr::V6(_) => false,
    }
}

/// If this host's interfaces cannot be listed, any address may be its own.
fn is_another_hosts(address: IpAddr) -> bool {
    if_addrs::get_if_addrs().is_ok_and(|interfaces| interfaces.iter().all(|interface| interface.ip() != address))
}

impl Resolve for AddressFilter {
    fn resolve(&self, name: Name) -> Resolving {
        let filter = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await.into_iter().flatten();
            let allowed: Vec<SocketAddr> = found.filter(|address| filter.allows(address.ip())).collect();
            if allowed.is_empty() {
                return Err(DownloadError::Closed.into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
