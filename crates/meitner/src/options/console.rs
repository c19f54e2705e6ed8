//! The console's options.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clap::builder::BoolishValueParser;
use meitner_archives::BucketSettings;
use meitner_console::Config;
use meitner_identity::ProviderSettings;
use meitner_resources::Quota;
use meitner_resources::quantity::bytes;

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
    /// The DNS server to ask for the records that prove tenants' domains [default: the system's]
    #[arg(long, env = "MEITNER_DNS_RESOLVER", value_parser = dns_server, value_name = "ADDRESS", help_heading = "Host names")]
    dns_resolver: Option<SocketAddr>,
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
    /// A provider of JWTs: name=N,issuer=URL,client-id=ID to sign in by OpenID Connect, name=N,issuer=URL,audience=A to take its JWTs only, or name=N,verify=URL. The first is the default
    #[arg(long, env = "MEITNER_AUTH_PROVIDERS", value_delimiter = ';', value_name = "SETTINGS")]
    pub auth_provider: Vec<ProviderSettings>,
    /// How long a sign-in at a provider lasts
    #[arg(long, env = "MEITNER_SESSION_LIFETIME", default_value = "12h", value_parser = duration, value_name = "TIME")]
    session_lifetime: Duration,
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
    #[arg(long, env = "MEITNER_MAX_UNPACKED", default_value = "1Gi", value_parser = bytes, value_name = "SIZE")]
    pub(super) max_unpacked: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Archives")]
struct Archives {
    /// A registry from which packages are pulled without TLS, as host or host:port
    #[arg(long, env = "MEITNER_INSECURE_REGISTRIES", value_delimiter = ',', value_name = "HOST")]
    insecure_registry: Vec<String>,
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

fn dns_server(text: &str) -> anyhow::Result<SocketAddr> {
    let address = text.parse::<IpAddr>().map(|address| (address, 53).into()).or_else(|_| text.parse());
    address.context("give an IP address, with or without a port")
}

impl ConsoleOptions {
    pub fn config(&self, quota: Quota, certificates: &str) -> Config {
        Config {
            adopt: self.adopt.clone(),
            ledger_url: self.records.ledger_url(),
            bucket: self.archives.bucket(certificates),
            certificates: certificates.into(),
            auth_providers: self.sign_in.auth_provider.clone(),
            session_lifetime: self.sign_in.session_lifetime,
            dns_resolver: self.dns_resolver,
            demo_tenants: self.sign_in.demo_tokens.then_some(self.sign_in.max_demo_tenants),
            demo_tokens_adopt: self.sign_in.demo_tokens_adopt,
            quota,
            max_api_rate: self.max_api_rate,
            max_queued_calls: self.max_queued_calls.into(),
            max_archive_bytes: self.sizes.max_archive,
            max_unpacked_bytes: self.sizes.max_unpacked,
            insecure_registries: self.archives.insecure_registry.clone(),
            upload_wait: self.archives.upload_wait.max(Duration::from_secs(1)),
            prune_grace: self.archives.prune_grace.max(Duration::from_secs(1)),
            log_retention: self.records.log_retention,
            usage_retention: self.records.usage_retention,
            usage_webhook: self.records.usage_webhook(),
        }
    }
}

impl Archives {
    fn bucket(&self, certificates: &str) -> Option<BucketSettings> {
        Some(BucketSettings {
            name: self.s3_bucket.clone()?,
            folder: self.s3_sub_dir.clone(),
            endpoint: self.s3_endpoint.clone(),
            region: self.s3_region.clone(),
            credentials: self.s3_access_key_id.clone().zip(self.s3_secret_access_key.clone()),
            certificates: certificates.into(),
        })
    }
}
