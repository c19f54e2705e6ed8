use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};
use ipnet::IpNet;
use meitner_cluster::network::name_servers;
use meitner_cluster::routers::{AllRouters, Routers};
use meitner_cluster::{AllCounters, connectors, leader, serve_peers};
use meitner_controller::Controller;
use meitner_kubernetes::DomainSettings;
use meitner_kubernetes::lease::Election;
use meitner_kubernetes::{
    Blueprint, CellTemplate, Fence, LogPods, OwnerReference, PodSpec, Provisioner, VersionImages, WorkloadSettings,
    Workloads, enrolment, ports, publish_records,
};
use meitner_process::Shutdown;
use meitner_resources::Language;
use meitner_router::SIGHTING_INTERVAL;
use meitner_tasks::spawn_essential;
use meitner_tenancy::Hostnames;
use meitner_tenancy::PartName;

use super::role::{self, Role};
use crate::control::{self, Control, Leadership};
use crate::options::{Builds, Calls, Cells, Kafka, Quotas, Sizes, Trust, json};

#[derive(Args)]
pub struct Options {
    /// This pod's name
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    /// The name of the installation's own ClusterRole, with which the names of its others start
    #[arg(long, env = "MEITNER_INSTALLATION")]
    installation: String,
    /// Each language's image, as a JSON object
    #[arg(long, env = "MEITNER_RUNTIME_IMAGES", value_parser = json::<BTreeMap<Language, String>>, value_name = "JSON")]
    runtime_images: BTreeMap<Language, String>,
    /// Each language's image for builds and checks, as a JSON object
    #[arg(long, env = "MEITNER_BUILDER_IMAGES", default_value = "{}", value_parser = json::<BTreeMap<Language, String>>, value_name = "JSON")]
    builder_images: BTreeMap<Language, String>,
    /// The images of every version of a language, as a JSON array of {language, version, image, builderImage}
    #[arg(long, env = "MEITNER_VERSION_IMAGES", default_value = "[]", value_parser = json::<VersionImages>, value_name = "JSON")]
    version_images: VersionImages,
    /// The platform's own image, for the sidecars of tenants' images
    #[arg(long, env = "MEITNER_IMAGE", default_value = "")]
    image: String,
    /// The KEDA connector for each type of queue, as a JSON object
    #[arg(long, env = "MEITNER_CONNECTOR_IMAGES", default_value = "{}", value_parser = json::<BTreeMap<String, String>>, value_name = "JSON")]
    connector_images: BTreeMap<String, String>,
    /// A host that no tenant's Ingress may have
    #[arg(long, env = "MEITNER_CONSOLE_HOST")]
    console_host: Option<String>,
    /// How tenants' domains are published, as JSON
    #[arg(long, env = "MEITNER_DOMAINS", default_value = "{}", value_parser = json::<DomainSettings>, value_name = "JSON")]
    domains: DomainSettings,
    /// The pull policy of those images
    #[arg(long, env = "MEITNER_PULL_POLICY", default_value = "IfNotPresent")]
    pull_policy: String,
    /// Fields of a PodSpec for every cell, such as a runtime class or a node selector
    #[arg(long, env = "MEITNER_CELL_POD_SPEC", default_value = "{}", value_parser = json::<Box<PodSpec>>, value_name = "JSON")]
    cell_pod_spec: Box<PodSpec>,
    /// How many functions in shared cells get a pod at once, from which Fission's CLI can read their logs
    #[arg(long, env = "MEITNER_LOG_PODS", default_value_t = 20, value_name = "COUNT")]
    log_pods: usize,
    /// Give every tenant the quota, Pod Security level and egress policy that the console's tenants get
    #[arg(long, env = "MEITNER_CONFINE_ALL_TENANTS", value_parser = BoolishValueParser::new())]
    confine_all_tenants: bool,
    /// Give the other tenants' cells an egress policy too, which leaves their namespace and shared services open
    #[arg(long, env = "MEITNER_EGRESS_POLICY", default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    egress_policy: bool,
    /// Addresses of the cluster's DNS, besides those that this pod uses
    #[arg(long, env = "MEITNER_RESOLVERS", value_delimiter = ',', value_name = "ADDRESS")]
    resolver: Vec<IpAddr>,
    /// Private networks that the egress policy leaves open
    #[arg(long, env = "MEITNER_ALLOW_NETWORK", value_delimiter = ',', value_name = "CIDR")]
    allow_network: Vec<IpNet>,
    #[command(flatten)]
    pub role: role::Options,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    builds: Builds,
    #[command(flatten)]
    sizes: Sizes,
    #[command(flatten)]
    cells: Cells,
    #[command(flatten)]
    kafka: Kafka,
    #[command(flatten)]
    quotas: Quotas,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let mut shutdown = Shutdown::catch_signals()?;
    let role = Role::start(options.role.clone(), &options.calls).await?;
    let console = role.remote_console();
    role.router.register_with(console.clone());
    let shipping = role.router.records.ship_to(console.clone());
    let routers = Arc::new(Routers::follow(&role.cluster, &role.options.namespace, role.keys.clone()));
    let builds = options.builds.settings(&options.sizes, Default::default(), options.trust.certificates());
    let job_env = builds.tools.env.clone();
    let job_timeout = builds.timeout;
    let control = Control::new(control::Wiring {
        catalog: role.catalog.clone(),
        registry: role.registry.clone(),
        router: role.router.clone(),
        archives: console.clone(),
        runs: console,
        counters: Arc::new(AllCounters { routers: routers.clone(), consoles: role.follow_consoles() }),
        builds,
        kafka: options.kafka.settings(),
        queue_metrics: role.admin.queue_metrics.clone(),
    });
    let settings = options.cells.settings(&options.quotas.quota(), &options.calls)?;
    let election = Election::new(&role.cluster, &role.options.namespace);
    let candidate = election.candidate(&options.pod_name, (role.options.pod_ip, ports::PEERS).into());

    let run = async {
        let Role { cluster, catalog, registry, pods, .. } = &role;
        let owner = cluster.owner(&options.installation).await;
        pods.start_cells_from(options.cell_template(owner.clone(), job_env, job_timeout));
        catalog.namespaces.listed().await;
        role.admin.set_ready(true);
        let term = candidate.win().await;
        tracing::info!("leading");
        pods.collect_output(&role.router.records);
        let log_pods = LogPods::start(pods, registry, options.log_pods, settings.idle_timeout + SIGHTING_INTERVAL);
        let workloads = Workloads::follow(cluster, catalog, pods, options.workloads(&role));
        let provisioner =
            Provisioner::new(cluster, options.blueprint(owner), catalog, registry, pods, workloads, &log_pods);
        meitner_kubernetes::webhook::keep_trusted(cluster, &options.installation, &role.keys);
        tokio::select! {
            outcome = lead(&role, &control, settings, provisioner.into(), routers, log_pods) => outcome,
            () = candidate.lead(term) => anyhow::bail!("the lead is lost; starting afresh"),
        }
    };
    // It leads on meanwhile, because a running tick may need a cell. The next leader makes up the ticks of that time.
    let stop = async {
        let outcome = shutdown.requested().await;
        role.admin.set_ready(false);
        shutdown.drain(control.triggers.drain(), options.role.drain_timeout).await;
        outcome
    };
    let outcome = tokio::select! {
        outcome = run => return outcome,
        outcome = stop => outcome,
    };
    candidate.resign().await;
    shipping.finish().await;
    Ok(outcome?)
}

async fn lead(
    role: &Role,
    control: &Control,
    settings: meitner_controller::Settings,
    provisioner: Arc<Provisioner>,
    routers: Arc<Routers>,
    log_pods: Arc<LogPods>,
) -> anyhow::Result<()> {
    let Role { cluster, catalog, registry, keys, pods, .. } = role;
    let controller = Controller::new(catalog.clone(), registry.clone(), pods.clone(), keys.clone(), settings);
    publish_records(cluster.clone(), &catalog.namespaces, registry);
    enrolment::enrol(cluster, catalog);
    let reporter = control.lead(Leadership {
        controller: controller.clone(),
        cells: pods.clone(),
        provisioning: provisioner.clone(),
        routers: Arc::new(AllRouters { replicas: routers.clone(), own: role.router.table.clone() }),
    });
    spawn_essential("provisioning", provisioner.run());

    let routers_problem = || async { routers.health().await.err().map(|error| error.to_string()) };
    tokio::join!(
        serve_peers(role.listen(ports::PEERS)?, leader::service(keys, Arc::new(controller), reporter, log_pods)),
        registry.requeue_on_change(PartName::Router, routers_problem),
        control.triggers.report_to(registry),
    );
    Ok(())
}

impl Options {
    fn cell_template(
        &self,
        owner: OwnerReference,
        job_env: BTreeMap<String, String>,
        job_timeout: Duration,
    ) -> CellTemplate {
        CellTemplate {
            images: self.runtime_images.clone(),
            version_images: self.version_images.clone(),
            job_images: self.builder_images.clone(),
            job_size: self.builds.size(&self.cells),
            job_env,
            job_timeout,
            sidecar_image: self.image.clone(),
            pull_policy: self.pull_policy.clone(),
            size: self.cells.size(),
            quota: self.quotas.quota(),
            console: format!("{}:{}", self.role.console_host(), ports::CELLS),
            base: PodSpec { priority_class_name: Some(self.priority_class()), ..PodSpec::clone(&self.cell_pod_spec) },
            owner,
        }
    }

    /// The operator's, or the one that the chart makes.
    fn priority_class(&self) -> String {
        self.cell_pod_spec.priority_class_name.clone().unwrap_or_else(|| format!("{}-cells", self.installation))
    }

    fn workloads(&self, role: &Role) -> WorkloadSettings {
        WorkloadSettings {
            platform_namespace: self.role.namespace.clone(),
            idle_timeout: self.calls.settings().idle_timeout,
            hostnames: Hostnames { console_host: self.console_host.clone(), ..self.calls.hostnames.settings() },
            domains: self.domains.clone(),
            listed: role.registry.listed().clone(),
            connector_images: self.connector_images.clone(),
            connector_url: connectors::url(&self.role.namespace),
            keys: role.keys.clone(),
        }
    }

    fn blueprint(&self, owner: OwnerReference) -> Blueprint {
        let resolvers: BTreeSet<_> = name_servers().into_iter().chain(self.resolver.iter().copied()).collect();
        Blueprint {
            installation: self.installation.clone(),
            owner,
            quota: self.quotas.quota(),
            cell: self.cells.size(),
            confine_all: self.confine_all_tenants,
            fences_all: self.egress_policy,
            fence: Fence {
                platform_namespace: self.role.namespace.clone(),
                unlabelled: self.role.unlabelled(),
                resolvers: resolvers.into_iter().map(IpNet::from).collect(),
                allowed_networks: self.allow_network.clone(),
            },
            priority_class: self.priority_class(),
        }
    }
}
