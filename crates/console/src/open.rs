//! The first step of starting a console: opening the ledger and the archives, and refusing if they do not belong with
//! the store. A server does this before it starts anything that could write. `start` has the second step.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use meitner_archives::{Bucket, BucketSettings, Folder, Sources, Storage};
use meitner_artifacts::{ArtifactLimits, ArtifactStore, Downloads, Reach};
use meitner_custody::installation::{Installation, InstallationError, Location};
use meitner_data_folder::{LEDGER_FILE, create_private};
use meitner_identity::{ProviderSettings, Providers};
use meitner_ledger::{Ledger, Runs};
use meitner_locks::Locks;
use meitner_resources::Quota;
use meitner_store::Catalog;
use meitner_usage::Webhook;
use url::Url;

use crate::Console;

/// What the operator has chosen. It means the same in both modes.
pub struct Config {
    /// The id of an installation to start as, although not every part carries it.
    pub adopt: Option<String>,
    /// PostgreSQL. Without it the ledger is a file in the data folder.
    pub ledger_url: Option<String>,
    /// Without one the archives are in the data folder.
    pub bucket: Option<BucketSettings>,
    /// As PEM. They are trusted besides the system's.
    pub certificates: String,
    pub auth_providers: Vec<ProviderSettings>,
    pub session_lifetime: Duration,
    /// Asked for the records that prove domains, instead of the system's resolvers.
    pub dns_resolver: Option<SocketAddr>,
    /// How many tenants demo tokens may make. `None` refuses demo tokens.
    pub demo_tenants: Option<usize>,
    /// Whether a demo token may take over a namespace that an earlier console made.
    pub demo_tokens_adopt: bool,
    /// The default, for what the operator has not set for a tenant.
    pub quota: Quota,
    pub max_api_rate: NonZeroU32,
    /// Of one tenant's asynchronous calls that wait or have failed.
    pub max_queued_calls: u64,
    pub max_archive_bytes: u64,
    pub max_unpacked_bytes: u64,
    /// Those that are asked for images without TLS.
    pub insecure_registries: Vec<String>,
    /// How long an upload waits for its turn. It may itself pause for half as long.
    pub upload_wait: Duration,
    /// How long an archive may be without a package, which is written after it. Also the time between prunings.
    pub prune_grace: Duration,
    pub log_retention: Duration,
    pub usage_retention: Duration,
    pub usage_webhook: Option<UsageWebhook>,
}

pub struct UsageWebhook {
    pub url: Url,
    pub secret: String,
    pub interval: Duration,
}

/// Where a console keeps its data, and what it may download from.
pub struct Host {
    pub catalog: Catalog,
    /// The platform's own namespace. A standalone server has none, and gives the empty name.
    pub namespace: String,
    pub data_dir: PathBuf,
    /// The folder goes with its pod, so finding it empty is no reason to refuse to start.
    pub is_data_temporary: bool,
    /// See [`ArtifactLimits::has_spec_policy`].
    pub has_spec_policy: bool,
    /// Private networks that packages may be downloaded from.
    pub allowed_networks: Vec<IpNet>,
    /// Networks that look public and are not.
    pub closed_networks: Vec<IpNet>,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot set up the providers of JWTs")]
    Providers(#[source] Cause),
    #[error("cannot set up downloads")]
    Downloads(#[source] Cause),
    #[error("cannot use --usage-webhook")]
    UsageWebhook(#[source] Cause),
    #[error("cannot use --ledger-url")]
    Postgres(#[source] Cause),
    #[error("cannot open {}", .0.display())]
    LedgerFile(PathBuf, #[source] Cause),
    #[error("cannot open the folder of archives")]
    Folder(#[source] Cause),
    #[error("cannot use the bucket of archives")]
    Bucket(#[source] Cause),
    #[error("{0}")]
    Installation(InstallationError),
}

/// A console whose data is open, and which serves nothing yet.
pub struct OpenConsole {
    pub(crate) config: Config,
    pub(crate) installation: Installation,
    pub(crate) locks: Arc<Locks>,
    pub(crate) archives: Arc<ArtifactStore>,
    pub(crate) providers: Providers,
    pub(crate) webhook: Option<Webhook>,
}

impl Console {
    pub async fn open(host: Host, config: Config) -> Result<OpenConsole, OpenError> {
        // These come first, so that a wrong option is refused before anything is written.
        let certificates = &config.certificates;
        let providers = Providers::new(config.auth_providers.clone(), certificates)
            .map_err(|error| OpenError::Providers(error.into()))?;
        let reach = Reach { allowed: host.allowed_networks.clone(), closed: host.closed_networks.clone() };
        let downloads = Downloads::new(reach, config.max_archive_bytes, certificates)
            .map_err(|error| OpenError::Downloads(error.into()))?
            .with_insecure_registries(config.insecure_registries.clone());
        let webhook = (config.usage_webhook.as_ref())
            .map(|webhook| Webhook::new(webhook.url.clone(), &webhook.secret, webhook.interval, certificates))
            .transpose()
            .map_err(|error| OpenError::UsageWebhook(error.into()))?;

        let installation = open_installation(&host, &config).await?;
        let locks = Locks::new(&installation.ledger, &host.catalog);
        let limits = ArtifactLimits {
            quota: config.quota,
            max_unpacked_bytes: config.max_unpacked_bytes,
            has_spec_policy: host.has_spec_policy,
        };
        let archives = Arc::new(ArtifactStore::new(
            installation.archives.clone(),
            host.catalog.clone(),
            installation.ledger.clone(),
            locks.clone(),
            downloads,
            limits,
        ));
        Ok(OpenConsole { config, installation, locks, archives, providers, webhook })
    }
}

impl OpenConsole {
    /// The archives, for a builder in this process.
    pub fn sources(&self) -> Arc<dyn Sources> {
        self.archives.clone()
    }

    /// The ledger, for triggers in this process.
    pub fn runs(&self) -> Arc<dyn Runs> {
        self.installation.ledger.clone()
    }

    /// Whether other consoles may be using the same ledger.
    pub fn has_shared_ledger(&self) -> bool {
        self.installation.ledger.is_shared()
    }
}

async fn open_installation(host: &Host, config: &Config) -> Result<Installation, OpenError> {
    let data_folder = if host.is_data_temporary { Location::Temporary } else { Location::DataFolder };
    let (ledger, ledger_file) = match &config.ledger_url {
        Some(url) => {
            let ledger = Ledger::postgres(url, &config.certificates).await;
            (ledger.map_err(|error| OpenError::Postgres(error.into()))?, None)
        }
        None => {
            let file = host.data_dir.join(LEDGER_FILE);
            let ledger = open_ledger_file(&file).map_err(|cause| OpenError::LedgerFile(file.clone(), cause))?;
            (ledger, Some(file))
        }
    };
    let archives: Arc<dyn Storage> = match config.bucket.clone() {
        Some(bucket) => Arc::new(Bucket::open(bucket).await.map_err(|error| OpenError::Bucket(error.into()))?),
        None => Arc::new(Folder::open(&host.data_dir).map_err(|error| OpenError::Folder(error.into()))?),
    };
    let installation = Installation {
        catalog: host.catalog.clone(),
        namespace: host.namespace.clone(),
        ledger: Arc::new(ledger),
        ledger_location: if ledger_file.is_some() { data_folder } else { Location::Elsewhere("PostgreSQL") },
        ledger_file,
        archives,
        archives_location: if config.bucket.is_none() { data_folder } else { Location::Elsewhere("S3") },
        adopted: config.adopt.clone(),
    };

    host.catalog.namespaces.listed().await;
    if let Err(error) = installation.open().await {
        installation.close().await;
        return Err(OpenError::Installation(error));
    }
    Ok(installation)
}

fn open_ledger_file(file: &Path) -> Result<Ledger, Cause> {
    create_private(file)?;
    Ok(Ledger::sqlite(file)?)
}
