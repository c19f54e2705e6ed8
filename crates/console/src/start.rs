//! The second step of starting a console: connecting its jobs and its surfaces. Both modes come through here.

use std::collections::BTreeMap;
use std::sync::Arc;

use meitner_custody::{Clock, Custody};
use meitner_deploy::Deploys;
use meitner_domains::{CertificateSource, Domains};
use meitner_door::Door;
use meitner_identity::Authenticator;
use meitner_logs::LogStore;
use meitner_membership::{Membership, StatusSource};
use meitner_pruning::Pruner;
use meitner_queue::{Queue, RoutedFunctions};
use meitner_resources::Language;
use meitner_router::{Attempts, Router};
use meitner_state::State;
use meitner_store::Catalog;
use meitner_usage::UsageStore;
use meitner_volumes::{Backing, Volumes};
use meitner_wire::Keyring;
use tokio_util::sync::CancellationToken;

use crate::agent_api::AgentApi;
use crate::answers::{Budget, CodeSender};
use crate::api::{self, Services};
use crate::doorway::Doorway;
use crate::gateway::Gateway;
use crate::limits::ApiLimits;
use crate::operator::{self, Namespaces, OperatorApi};
use crate::quota_use::QuotaMeter;
use crate::records::{LedgerSink, RetentionRules};
use crate::registrar::ConsoleRegistrar;
use crate::state_tenants::StateTenants;
use crate::storage_api::{self, StorageApi};
use crate::{Console, OpenConsole, RoleApi};

/// What a console gets from the rest of its process.
pub struct Wiring {
    /// The [`Host`](crate::Host)'s catalog, or one whose changes also wait for the other consoles. It must have been listed.
    pub catalog: Catalog,
    pub router: Arc<Router>,
    pub statuses: Arc<dyn StatusSource>,
    pub keys: Keyring,
    /// It is asked at each request, because the token may change.
    pub operator_token: Box<dyn Fn() -> String + Send + Sync>,
    /// `None` where something in front of the router has the certificates of tenants' domains.
    pub certificates: Option<Arc<dyn CertificateSource>>,
    pub volumes: Backing,
    /// Languages that this platform cannot run, each with what to do about it.
    pub missing_languages: BTreeMap<Language, String>,
    /// The versions that projects can choose among, the default one first.
    pub language_versions: BTreeMap<Language, Vec<String>>,
}

impl OpenConsole {
    /// Also starts what goes on by itself: rollouts, queued calls, expiry, pruning and billing.
    pub fn start(self, wiring: Wiring) -> Console {
        let Self { config, installation, locks, archives, providers, webhook } = self;
        let Wiring {
            catalog,
            router,
            statuses,
            keys,
            operator_token,
            certificates,
            volumes: backing,
            missing_languages,
            language_versions,
        } = wiring;
        let installation = Arc::new(installation);
        let ledger = installation.ledger.clone();
        let clock = Arc::new(Clock::default());

        // The jobs.
        let table = router.table.clone();
        let custody = Custody::new(
            catalog.clone(),
            ledger.clone(),
            archives.clone(),
            backing.folders().cloned(),
            locks.clone(),
            clock.clone(),
            Box::new(move |namespace| table.tenant(namespace)),
        );
        custody.start();
        let deploys = Deploys::new(
            meitner_deploy::Dependencies {
                catalog: catalog.clone(),
                locks: locks.clone(),
                artifacts: archives.clone(),
                ledger: ledger.clone(),
                custody: custody.clone(),
                clock: clock.clone(),
                router: router.clone(),
            },
            meitner_deploy::Settings {
                quota: config.quota,
                max_unpacked_bytes: config.max_unpacked_bytes,
                missing_languages,
                language_versions,
            },
        );
        let has_demo_tokens = config.demo_tenants.is_some();
        let authenticator =
            Arc::new(Authenticator::new(ledger.clone(), providers, has_demo_tokens, config.session_lifetime));
        let membership = Arc::new(Membership {
            catalog: catalog.clone(),
            ledger: ledger.clone(),
            locks: locks.clone(),
            table: router.table.clone(),
            statuses,
            max_demo_tenants: config.demo_tenants.unwrap_or(0),
            demo_tokens_adopt: config.demo_tokens_adopt,
            rosters: Default::default(),
        });
        let domains = Arc::new(Domains {
            catalog: catalog.clone(),
            ledger: ledger.clone(),
            locks: locks.clone(),
            table: router.table.clone(),
            resolver: config.dns_resolver,
            certificates,
        });
        let functions = Arc::new(RoutedFunctions {
            router: router.clone(),
            functions: catalog.functions.clone(),
            queue_triggers: custody.queue_triggers().clone(),
        });
        let queue_clock = clock.clone();
        let earliest_now = Box::new(move || queue_clock.earliest());
        let queue = Queue::start(ledger.clone(), locks.clone(), functions, earliest_now, config.max_queued_calls);
        let tenants = StateTenants {
            catalog: catalog.clone(),
            quotas: deploys.quotas.clone(),
            custody: custody.clone(),
            router: router.clone(),
            clock: clock.clone(),
        };
        let state = Arc::new(State::new(ledger.clone(), Arc::new(tenants)));
        let volumes = Arc::new(Volumes {
            catalog: catalog.clone(),
            router: router.clone(),
            versions: deploys.versions.clone(),
            backing,
        });
        let quotas = deploys.quotas.clone();
        let log_quota = Box::new(move |namespace: &str| quotas.of(namespace).log_bytes);
        let logs = Arc::new(LogStore::new(ledger.clone(), log_quota, config.log_retention));
        let usage = Arc::new(UsageStore::start(ledger.clone(), config.usage_retention, webhook));
        let sink = Arc::new(LedgerSink { logs: logs.clone(), usage: usage.clone() });
        let registrar = Arc::new(ConsoleRegistrar { queue: queue.clone(), versions: deploys.versions.clone() });
        let pruner = Pruner {
            catalog: catalog.clone(),
            ledger: ledger.clone(),
            archives: archives.clone(),
            locks: locks.clone(),
            custody: custody.clone(),
            installation: installation.clone(),
            retention: Arc::new(RetentionRules {
                ledger: ledger.clone(),
                versions: deploys.versions.clone(),
                logs: logs.clone(),
                queue: queue.clone(),
                state: state.clone(),
                usage: usage.clone(),
            }),
            clock,
            grace: config.prune_grace,
        };
        router.register_with(registrar.clone());
        deploys.start();
        domains.start();
        pruner.start();
        archives.follow_packages();

        // The surfaces.
        let budget = Budget::new(config.upload_wait);
        let code = CodeSender {
            archives: archives.clone(),
            packages: deploys.packages.clone(),
            budget: budget.clone(),
            max_archive_bytes: config.max_archive_bytes,
        };
        let quota_meter = QuotaMeter {
            catalog: catalog.clone(),
            quotas: deploys.quotas.clone(),
            ledger: ledger.clone(),
            archives: archives.clone(),
            volumes: volumes.clone(),
            router: router.clone(),
        };
        let gateway = Gateway {
            catalog: catalog.clone(),
            router: router.clone(),
            authenticator: authenticator.clone(),
            membership: membership.clone(),
        };
        let agents = AgentApi {
            catalog: catalog.clone(),
            keys: keys.clone(),
            code: code.clone(),
            budget: budget.clone(),
            logs: logs.clone(),
            volumes: volumes.clone(),
            records: router.records.clone(),
            requests: Default::default(),
        };
        let door = Door::new(catalog.clone(), router.clone(), state.clone(), queue.clone());
        let operator = OperatorApi {
            token: operator_token,
            wrong_tokens: Attempts::at_tokens(),
            default_quota: config.quota,
            namespaces: Namespaces { catalog: catalog.clone(), table: router.table.clone() },
            catalog: catalog.clone(),
            ledger: ledger.clone(),
            archives: archives.clone(),
            storage: installation.archives.clone(),
            volumes: volumes.clone(),
            locks: locks.clone(),
            custody: custody.clone(),
            authenticator: authenticator.clone(),
            membership: membership.clone(),
            usage: usage.clone(),
            quota_meter: quota_meter.clone(),
            budget: budget.clone(),
        };
        let storage = StorageApi {
            catalog: catalog.clone(),
            code: code.clone(),
            archives: archives.clone(),
            locks: locks.clone(),
            budget: budget.clone(),
            max_archive_bytes: config.max_archive_bytes,
        };
        let roles = RoleApi {
            archives: archives.clone(),
            ledger: ledger.clone(),
            custody: custody.clone(),
            registrar,
            sink: sink.clone(),
        };
        let end_of_streams = CancellationToken::new();
        let records = router.records.clone();
        let services = Arc::new(Services {
            authenticator,
            membership,
            limits: ApiLimits::new(config.max_api_rate),
            keys,
            catalog,
            router,
            locks,
            ledger,
            archives: archives.clone(),
            deploys,
            domains,
            custody: custody.clone(),
            queue: queue.clone(),
            state,
            volumes,
            logs,
            usage,
            quota_meter,
            budget,
            code,
            end_of_streams: end_of_streams.clone(),
            settings: api::Settings {
                max_archive_bytes: config.max_archive_bytes,
                max_unpacked_bytes: config.max_unpacked_bytes,
                upload_wait: config.upload_wait,
                prune_grace: config.prune_grace,
            },
        });

        Console {
            gateway,
            api: api::routes(services.clone()),
            passes: api::passes::routes(services),
            agents: Doorway::new(agents, door),
            operator: operator::routes(operator),
            storage: storage_api::routes(storage),
            roles,
            records,
            sink,
            queue,
            archives,
            custody,
            installation,
            end_of_streams,
        }
    }
}
