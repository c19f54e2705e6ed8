//! Downloads from URLs that tenants choose, and so only from public addresses and the operator's allowed networks.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use ipnet::IpNet;
use meitner_cells::NOT_PUBLIC;
use meitner_resources::quantity::Size;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Certificate, Client};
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
    guard: Guard,
    max_bytes: u64,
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
    #[error("{0:.300}")]
    Failed(String),
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
        match causes.last() {
            _ if error.is_timeout() => Self::Timeout,
            root => root
                .and_then(<dyn Error>::downcast_ref)
                .cloned()
                .unwrap_or_else(|| Self::Failed(root.unwrap_or(&error).to_string())),
        }
    }
}

impl Downloads {
    /// `certificates` are trusted besides the system's.
    pub fn new(reach: Reach, max_bytes: u64, certificates: &str) -> reqwest::Result<Self> {
        let guard = Guard(reach.into());
        let for_redirects = guard.clone();
        let follow = move |attempt: Attempt| match for_redirects.check(attempt.url()) {
            _ if attempt.previous().len() > MAX_REDIRECTS => attempt.error(DownloadError::Redirects),
            Ok(()) => attempt.follow(),
            Err(error) => attempt.error(error),
        };
        // A proxy would resolve names out of the guard's sight.
        let client = Client::builder().no_proxy().dns_resolver(guard.clone()).redirect(Policy::custom(follow));
        let client = client.timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT).referer(false).pool_max_idle_per_host(0);
        let client =
            client.user_agent("meitner").tls_certs_merge(Certificate::from_pem_bundle(certificates.as_bytes())?);
        Ok(Self { client: client.build()?, guard, max_bytes })
    }

    pub(super) async fn get(&self, url: Url) -> Result<Bytes, DownloadError> {
        self.guard.check(&url)?;
        let (mut response, mut content) = (self.client.get(url).send().await?, BytesMut::new());
        if response.status() != StatusCode::OK {
            return Err(DownloadError::Status(response.status()));
        }
        while let Some(piece) = response.chunk().await? {
            if (content.len() + piece.len()) as u64 > self.max_bytes {
                return Err(DownloadError::TooLarge(self.max_bytes));
            }
            content.extend_from_slice(&piece);
        }
        Ok(content.freeze())
    }
}

/// It is the client's resolver, so the addresses that it passes are the very ones that are dialled.
#[derive(Clone)]
struct Guard(Arc<Reach>);

impl Guard {
    /// An address that is written in the URL never comes to the resolver.
    fn check(&self, url: &Url) -> Result<(), DownloadError> {
        match url.host() {
            _ if !matches!(url.scheme(), "http" | "https") => Err(DownloadError::Scheme),
            Some(Host::Domain(_)) => Ok(()),
            Some(Host::Ipv4(address)) if self.opens(address.into()) => Ok(()),
            Some(Host::Ipv6(address)) if self.opens(address.into()) => Ok(()),
            _ => Err(DownloadError::Closed),
        }
    }

    /// No IPv6 address counts as public: a cluster's own look like any other.
    fn opens(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        let is_public = matches!(address, IpAddr::V4(address) if !NOT_PUBLIC.iter().any(|it| it.contains(&address)));
        let is_foreign = || if_addrs::get_if_addrs().is_ok_and(|own| own.iter().all(|own| own.ip() != address));
        is_in(&self.0.allowed) || is_public && !is_in(&self.0.closed) && is_foreign()
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await.into_iter().flatten();
            let open: Vec<SocketAddr> = found.filter(|address| guard.opens(address.ip())).collect();
            if open.is_empty() { Err(DownloadError::Closed.into()) } else { Ok(Box::new(open.into_iter()) as _) }
        })
    }
}
