//! The console's options, and what is opened from them.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clap::builder::BoolishValueParser;
use meitner_archives::{Bucket, BucketSettings, Folder, Storage};
use meitner_console::installation::{Installation, Place};
use meitner_console::{ArtifactLimits, ArtifactStore, Downloads, Limits, Locks, ProviderSettings, Providers, Reach};
use meitner_resources::Quota;
use meitner_resources::quantity::bytes;
use meitner_store::Catalog;

use super::duration;
use super::records::Records;

#[derive(Args)]
pub struct ConsoleOptions {
    /// Start although the store, the ledger and the archives are not all of this installation. The refusal names the id
    #[arg(long, env = "MEITNER_ADOPT", value_name = "ID")]
    adopt: Option<String>,
    /// The most requests a second that one tenant may make to the API. Calls by route do not count
    #[arg(long, env = "MEITNER_MAX_API_RATE", default_value = "200", value_name = "COUNT", help_heading = "Calls")]
    max_api_rate: NonZeroU32,
    /// The most asynchronous calls of one tenant that may wait, or be dead letters
    #[arg(
        long,
        env = "MEITNER_MAX_QUEUED_CALLS",
        default_value_t = 20_000,
        value_name = "COUNT",
        help_heading = "Calls"
    )]
    max_queued_calls: u32,
    #[command(flatten)]
    pub sign_in: SignIn,
    #[command(flatten)]
    pub sizes: Sizes,
    #[command(flatten)]
    archives: Archives,
    #[command(flatten)]
    pub records: Records,
}

#[derive(Args)]
#[command(next_help_heading = "Signing in")]
pub struct SignIn {
    /// A provider of JWTs: name=N,issuer=URL,audience=A for OpenID Connect, or name=N,verify=URL. The first is the default
    #[arg(long, env = "MEITNER_AUTH_PROVIDERS", value_delimiter = ';', value_name = "SETTINGS")]
    pub auth_provider: Vec<ProviderSettings>,
    /// Take any text of 6 characters or more as a token; whoever knows the text is that tenant
    #[arg(long, env = "MEITNER_DEMO_TOKENS", value_parser = BoolishValueParser::new())]
    pub demo_tokens: bool,
    /// The most tenants that demo tokens may make
    #[arg(long, env = "MEITNER_MAX_DEMO_TENANTS", default_value_t = 1000, value_name = "COUNT")]
    max_demo_tenants: usize,
    /// Let a demo token take over a namespace that an earlier console made
    #[arg(long, env = "MEITNER_DEMO_TOKENS_ADOPT", value_parser = BoolishValueParser::new())]
    demo_tokens_adopt: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Archives")]
pub struct Sizes {
    /// The largest zip that a tenant can upload, or name by URL
    #[arg(long, env = "MEITNER_MAX_ARCHIVE", default_value = "50Mi", value_parser = bytes, value_name = "SIZE")]
    max_archive: u64,
    /// The most that a zip, or what is built from it, may unpack to
    #[arg(long, env = "MEITNER_MAX_UNPACKED", default_value = "250Mi", value_parser = bytes, value_name = "SIZE")]
    pub(super) max_unpacked: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Archives")]
struct Archives {
    /// How long an upload waits for its turn. One that sends nothing for half as long is dropped
    #[arg(long, env = "MEITNER_UPLOAD_WAIT", default_value = "1m", value_parser = duration, value_name = "TIME")]
    upload_wait: Duration,
    /// How long an archive may be without a package, and the time between prunings
    #[arg(long, env = "MEITNER_PRUNE_GRACE", default_value = "1m", value_parser = duration, value_name = "TIME")]
    prune_grace: Duration,
    /// Keep archives in this S3 bucket instead of the data folder
    #[arg(long, env = "STORAGE_S3_BUCKET_NAME", value_name = "NAME")]
    s3_bucket: Option<String>,
    /// A folder in the bucket. Each installation needs its own
    #[arg(long, env = "STORAGE_S3_SUB_DIR", default_value = "", value_name = "FOLDER")]
    s3_sub_dir: String,
    /// The server, unless it is Amazon's
    #[arg(long, env = "STORAGE_S3_ENDPOINT", value_name = "URL")]
    s3_endpoint: Option<String>,
    /// The bucket's region
    #[arg(long, env = "STORAGE_S3_REGION", value_name = "NAME")]
    s3_region: Option<String>,
    /// Without one, the usual AWS_* variables and roles apply
    #[arg(long, env = "STORAGE_S3_ACCESS_KEY_ID", requires = "s3_secret_access_key", value_name = "ID")]
    s3_access_key_id: Option<String>,
    /// Give it as the variable, which other users cannot see
    #[arg(long, env = "STORAGE_S3_SECRET_ACCESS_KEY", hide_env_values = true, value_name = "SECRET")]
    s3_secret_access_key: Option<String>,
}

impl ConsoleOptions {
    pub fn settings(
        &self,
        quota: Quota,
        operator_token: String,
        certificates: &str,
    ) -> anyhow::Result<meitner_console::Settings> {
        Ok(meitner_console::Settings {
            demo_tenants: self.sign_in.demo_tokens.then_some(self.sign_in.max_demo_tenants),
            demo_tokens_adopt: self.sign_in.demo_tokens_adopt,
            operator_token,
            quota,
            max_archive_bytes: self.sizes.max_archive,
            max_unpacked_bytes: self.sizes.max_unpacked,
            upload_wait: self.archives.upload_wait.max(Duration::from_secs(1)),
            prune_grace: self.archives.prune_grace.max(Duration::from_secs(1)),
            max_queued_calls: self.max_queued_calls.into(),
            missing_languages: Default::default(),
            records: self.records.settings(certificates)?,
        })
    }

    pub fn limits(&self) -> Limits {
        Limits::new(self.max_api_rate)
    }

    pub fn providers(&self, certificates: &str) -> anyhow::Result<Providers> {
        Providers::new(self.sign_in.auth_provider.clone(), certificates).context("cannot set up the providers of JWTs")
    }

    /// Opens the ledger and the archives, and refuses if they and the store do not belong together. `home` is the
    /// platform's namespace.
    pub async fn installation(
        &self,
        (data_dir, data_place): (&Path, Place),
        (catalog, home): (&Catalog, &str),
        certificates: &str,
    ) -> anyhow::Result<Installation> {
        let (ledger, ledger_file) = self.records.ledger(data_dir, certificates).await?;
        let installation = Installation {
            catalog: catalog.clone(),
            home: home.into(),
            ledger: Arc::new(ledger),
            ledger_place: if ledger_file.is_some() { data_place } else { Place::Elsewhere("PostgreSQL") },
            ledger_file,
            archives: self.storage(data_dir, certificates)?,
            archives_place: if self.archives.s3_bucket.is_none() { data_place } else { Place::Elsewhere("S3") },
            adopted: self.adopt.clone(),
        };
        catalog.namespaces.listed().await;
        if let Err(error) = installation.open().await {
            installation.close().await;
            anyhow::bail!("{error}");
        }
        Ok(installation)
    }

    fn storage(&self, data_dir: &Path, certificates: &str) -> anyhow::Result<Arc<dyn Storage>> {
        let options = &self.archives;
        Ok(match options.s3_bucket.clone() {
            None => Arc::new(Folder::open(data_dir).context("cannot open the folder of archives")?),
            Some(name) => {
                let settings = BucketSettings {
                    name,
                    folder: options.s3_sub_dir.clone(),
                    endpoint: options.s3_endpoint.clone(),
                    region: options.s3_region.clone(),
                    credentials: options.s3_access_key_id.clone().zip(options.s3_secret_access_key.clone()),
                    certificates: certificates.into(),
                };
                Arc::new(Bucket::open(settings).context("cannot use the bucket of archives")?)
            }
        })
    }

    pub fn archives(
        &self,
        installation: &Installation,
        quota: &Quota,
        certificates: &str,
        reach: Reach,
        locks: Arc<Locks>,
    ) -> anyhow::Result<Arc<ArtifactStore>> {
        let downloads =
            Downloads::new(reach, self.sizes.max_archive, certificates).context("cannot set up downloads")?;
        let limits = ArtifactLimits { quota: *quota, max_inherited_bytes: self.sizes.max_unpacked };
        Ok(Arc::new(ArtifactStore::new(installation, downloads, limits, locks)))
    }
}
