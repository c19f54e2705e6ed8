//! The figures of the chart on a cluster.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use meitner_harness::cluster::{Cluster, EXAMPLE, HOME, is_disposable};
use meitner_harness::{HELLO, Platform, at_once};
use meitner_resources::{Environment, Function, HTTPTrigger, Namespace, Object, Package, annotations, labels, named};
use meitner_store::{Cache, Store, Write};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::load::{Load, ROUNDS};
use crate::measure::{PAUSE, POLL, Samples, Target, absolute, compared, in_turns, poll, row};
use crate::{apps, calls, deploys, memory, queue, scale, starts};

const WRITES_AT_ONCE: usize = 32;

/// Talks to the API server directly, because starting `kubectl` takes longer than some of what is measured.
struct Bench {
    cluster: &'static Cluster,
    platform: Platform,
    runtime: Runtime,
    store: Store,
    namespaces: Arc<Cache<Namespace>>,
    pods: Arc<Cache<Pod>>,
}

pub fn measure(is_wanted: impl Fn(&str) -> bool) {
    let cluster = Cluster::installed().expect("run the benchmark with scripts/bench");
    let runtime = Runtime::new().unwrap();
    let (store, namespaces, pods) = runtime.block_on(async {
        let store =
            Store::new(meitner_kubernetes::Cluster::named(&cluster.kubeconfig, &cluster.context).await.unwrap());
        (store.clone(), store.cache(|_| ()), store.cache(|_| ()))
    });
    let bench = Bench { cluster, platform: cluster.platform(), runtime, store, namespaces, pods };
    let groups: [(_, fn(&Bench)); _] = [
        ("memory", |bench| memory::measure(&bench.platform, || bench.megabytes())),
        ("calls", |bench| calls::measure(&bench.platform)),
        ("rates", |bench| apps::rates(&bench.platform)),
        ("app-starts", |bench| apps::starts(&bench.platform, || bench.megabytes())),
        ("builds", |bench| apps::first_builds(&bench.platform)),
        ("app-wake", Bench::wake_apps),
        ("starts", |bench| starts::measure(&bench.platform, 1.0)),
        ("deploys", |bench| deploys::rollback(&bench.platform)),
        ("queue", |bench| queue::accepting(&bench.platform)),
        ("queue", |bench| queue::backlog(&bench.platform)),
        ("wake", Bench::wake),
        ("logs", |bench| calls::log_delay(&bench.platform)),
        ("label", Bench::label_to_active),
        ("label", Bench::label_to_answer),
        ("churn", Bench::churn),
        ("routes", Bench::thousand_tenants),
        ("tenants", Bench::ten_thousand_tenants),
    ];
    for (_, group) in groups.into_iter().filter(|(name, _)| is_wanted(name)) {
        group(&bench);
    }
}

impl Bench {
    fn in_parallel<F: Future>(&self, namespaces: &[Namespace], work: impl Fn(Namespace) -> F) -> Vec<F::Output> {
        self.runtime.block_on(stream::iter(namespaces.to_vec()).map(work).buffered(WRITES_AT_ONCE).collect())
    }

    /// With no label.
    fn create(&self, count: usize) -> Vec<Namespace> {
        let new = |_| Namespace {
            metadata: named("", &format!("meitner-test-{:012x}", fastrand::u64(..1 << 48))),
            ..Namespace::default()
        };
        let namespaces = self.in_parallel(&(0..count).map(new).collect::<Vec<_>>(), async |namespace| {
            self.store.create(&namespace).await.unwrap()
        });
        // Kubernetes' own work on a new namespace is not part of any figure.
        let accounts = || {
            self.cluster
                .kubectl("get serviceaccounts -A --field-selector metadata.name=default -o name")
                .lines()
                .count()
        };
        poll("the namespaces' accounts", PAUSE, || {
            accounts()
                >= self
                    .namespaces
                    .all()
                    .iter()
                    .filter(|namespace| namespace.metadata.deletion_timestamp.is_none())
                    .count()
        });
        namespaces
    }

    fn label(&self, namespaces: &[Namespace]) {
        self.in_parallel(namespaces, async |mut namespace| {
            namespace.set_label(labels::MANAGED, "true");
            self.store.replace(&namespace).await.unwrap()
        });
    }

    /// Until the Namespaces themselves say so.
    fn await_active(&self, namespaces: &[Namespace]) {
        for name in namespaces.iter().map(Object::name) {
            poll(name, POLL, || {
                self.namespaces
                    .get("", name)
                    .is_some_and(|namespace| namespace.annotation(annotations::PHASE) == Some("active"))
            });
        }
    }

    fn delete(&self, namespaces: &[Namespace]) {
        self.in_parallel(namespaces, async |namespace| {
            self.store.commit(vec![Write::delete(&namespace)]).await.unwrap()
        });
        poll("namespaces to go", PAUSE, || {
            namespaces.iter().all(|namespace| self.namespaces.get("", namespace.name()).is_none())
        });
    }

    fn label_to_active(&self) {
        let namespaces = self.create(100);
        let mut samples = Samples::default();
        for namespace in namespaces.chunks(1) {
            samples.time(|| {
                self.label(namespace);
                self.await_active(namespace);
            });
            std::thread::sleep(PAUSE);
        }
        absolute("Label to `active`, p95", samples.percentile(95), "ms", Target::AtMost(250.0));
        self.delete(&namespaces);
    }

    fn start_bare_pod(&self, namespace: &str, samples: &mut Samples) {
        let image = self.cluster.platform_pods()[0]["spec"]["containers"][0]["image"].clone();
        let container = json!({ "name": "bare", "image": image, "command": ["sleep", "600"] });
        let pod = json!({ "metadata": named(namespace, "bare"), "spec": { "containers": [container], "terminationGracePeriodSeconds": 0 } });
        // The kubelet looks once a second, so a fixed pause would favour one side.
        let pause = || std::thread::sleep(Duration::from_millis(fastrand::u64(500..1500)));
        pause();
        samples.time(|| {
            self.runtime.block_on(self.store.create::<Pod>(&serde_json::from_value(pod).unwrap())).unwrap();
            poll("the bare pod", POLL, || {
                self.pods.get(namespace, "bare").is_some_and(|pod| meitner_kubernetes::is_ready(&pod))
            });
        });
        pause();
    }

    fn cells(&self) -> Vec<Arc<Pod>> {
        self.pods.all().into_iter().filter(|pod| pod.label("meitner.io/cell").is_some()).collect()
    }

    fn await_no_cells(&self) {
        poll("the cells to go", PAUSE, || self.cells().is_empty());
    }

    /// Of the processes of the three roles and of all cells.
    fn megabytes(&self) -> f64 {
        let pods = [self.pods.list(HOME), self.cells()].concat();
        // It starts no other process, and leaves itself out.
        let script = r#"for p in /proc/[0-9]*; do [ $p = /proc/$$ ] || while read -r l; do echo "$l"; done <$p/smaps_rollup; done"#;
        let read = |at: usize| {
            self.cluster.feed(&format!("exec -i -n {} {} -- sh", pods[at].namespace(), pods[at].name()), script)
        };
        memory::megabytes_in(&at_once(pods.len(), read).concat())
    }

    fn wake(&self) {
        let sleepers = starts::warm_tenants(&self.platform, 15);
        let namespaces = self.create(15);
        let mut ours = Samples::default();
        let mut bare = Samples::default();
        self.await_no_cells();
        for (function, namespace) in sleepers.iter().zip(&namespaces) {
            self.start_bare_pod(namespace.name(), &mut bare);
            ours.time(|| function.get("").is(200));
        }
        let medians = [ours.median(), bare.median()];
        compared("Waking a tenant that has no cell, median", medians, "ms", "a bare pod", Target::AtMost(1.3));
        self.delete(&namespaces);
    }

    fn wake_apps(&self) {
        let bare_pod = || {
            let namespaces = self.create(1);
            let mut sample = Samples::default();
            self.start_bare_pod(namespaces[0].name(), &mut sample);
            self.delete(&namespaces);
            sample.median()
        };
        apps::wake(&self.platform, "with no cell", || self.await_no_cells(), bare_pod);
    }

    fn label_to_answer(&self) {
        let namespaces = self.create(15);
        let mut ours = Samples::default();
        let mut bare = Samples::default();
        for namespace in namespaces.chunks(1) {
            let name = namespace[0].name();
            self.start_bare_pod(name, &mut bare);
            ours.time(|| {
                self.label(namespace);
                self.runtime.block_on(self.store.commit(example(name))).unwrap();
                poll("the first 200", POLL, || self.platform.public("GET", &format!("/ns/{name}/hello")).status == 200);
            });
        }
        let medians = [ours.median(), bare.median()];
        compared("Label and objects to first 200, median", medians, "ms", "a bare pod", Target::AtMost(2.5));
        self.delete(&namespaces);
    }

    fn churn(&self) {
        self.cluster.kubectl(&format!("rollout restart deployment/controller -n {HOME}"));
        self.cluster.settle();
        let gauges = [
            ("tasks", "meitner_tasks", 1.0),
            ("descriptors", "process_open_fds", 1.0),
            ("MB", "process_resident_memory_bytes", 1e6),
        ];
        let at_rest = || {
            // Idle connections to the API server are closed after 90 s.
            std::thread::sleep(Duration::from_secs(100));
            gauges.map(|(_, metric, unit)| self.gauge(metric) / unit)
        };
        let before = at_rest();
        let namespaces = self.create(500);
        self.label(&namespaces);
        self.await_active(&namespaces);
        self.delete(&namespaces);
        for (((name, ..), before), after) in gauges.into_iter().zip(before).zip(at_rest()) {
            let figure = format!("500 tenants added and removed: the controller's {name}");
            compared(&figure, [after, before], "", "before", Target::AtMost(1.5));
        }
    }

    fn thousand_tenants(&self) {
        let function = self.platform.tenant().python(HELLO);
        let load = Load::on(&function);
        let [rate_with_few] = in_turns(ROUNDS, [&|| load.rate()]);
        self.await_no_cells();
        let memory_with_few = self.megabytes();
        let few = self.create(10);
        self.label(&few);
        self.await_active(&few);
        let watches_with_few = self.open_watches();
        let many = self.create(1000);
        let mut time = Samples::default();
        time.time(|| {
            self.label(&many);
            self.await_active(&many);
        });
        let seconds = time.median() / 1000.0;
        let megabytes = self.gauge("process_resident_memory_bytes") / 1e6;
        let watches = self.open_watches();
        let pods = self.cells().len();
        row("1,000 tenants labelled at once: all active", &format!("{seconds:.1} s"), "", "", "60 s", seconds <= 60.0);
        row(
            "… open watches in the cluster",
            &watches.to_string(),
            &format!("{watches_with_few} with 10 tenants"),
            "",
            "the same",
            watches <= watches_with_few,
        );
        row("… the controller's memory", &format!("{megabytes:.0} MB"), "", "", "under 100 MB", megabytes < 100.0);
        row("… cells", &pods.to_string(), "", "", "none", pods == 0);
        let asleep = (self.megabytes() - memory_with_few) * 1000.0 / (few.len() + many.len()) as f64;
        absolute("… memory of each sleeping tenant", asleep, "KB", Target::AtMost(50.0));

        self.in_parallel(&many, async |namespace| {
            for number in 0..10 {
                let functionref = json!({ "type": "name", "name": "absent" });
                let spec = json!({ "relativeurl": format!("/{}/{number}", namespace.name()), "methods": ["GET"], "functionref": functionref });
                let route = json!({ "metadata": named(namespace.name(), &format!("r{number}")), "spec": spec });
                self.store.create::<HTTPTrigger>(&serde_json::from_value(route).unwrap()).await.unwrap();
            }
        });
        // For Kubernetes' own work on them to end.
        std::thread::sleep(Duration::from_secs(30));
        let route = scale::new_route(&function);
        let [rate] = in_turns(ROUNDS, [&|| load.rate()]);
        compared("10,000 routes in them, calls/s", [rate, rate_with_few], "", "before", Target::AtLeast(0.9));
        absolute("… a new route answers, median", route, "ms", Target::AtMost(50.0));
        // The project's own cluster is thrown away whole.
        if !is_disposable() {
            self.delete(&[few, many].concat());
        }
    }

    /// With those that are there already. They come a thousand at a time, which Kubernetes' own controllers can follow.
    fn ten_thousand_tenants(&self) {
        let add = |count| {
            let namespaces = self.create(count);
            self.label(&namespaces);
            self.await_active(&namespaces);
            namespaces
        };
        let tenants = || self.namespaces.all().iter().filter(|it| it.annotation(annotations::PHASE).is_some()).count();
        let mut added = add(10);
        self.await_no_cells();
        let watches_with_few = self.open_watches();
        while let missing @ 1.. = 10_000_usize.saturating_sub(tenants()) {
            added.extend(add(missing.min(1000)));
            eprintln!("{} tenants", tenants());
        }
        // For Kubernetes' own work on them to end.
        std::thread::sleep(Duration::from_secs(60));
        let watches = self.open_watches();
        let figure = "10,000 tenants: open watches in the cluster";
        row(
            figure,
            &watches.to_string(),
            &format!("{watches_with_few} before"),
            "",
            "the same",
            watches <= watches_with_few,
        );
        let megabytes = self.gauge("process_resident_memory_bytes") / 1e6;
        absolute("… the controller's memory", megabytes, "MB", Target::AtMost(300.0));
        self.label_to_active();
        if !is_disposable() {
            self.delete(&added);
        }
    }

    fn gauge(&self, name: &str) -> f64 {
        let metrics = self.platform.admin("/metrics").is(200).text();
        metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    }

    /// As the API server counts them. The most of a few looks, because each is renewed now and then.
    fn open_watches(&self) -> u32 {
        let look = |_| {
            let metrics = self.cluster.kubectl("get --raw /metrics");
            let watches = metrics
                .lines()
                .filter(|line| line.starts_with("apiserver_longrunning_requests{") && line.contains("WATCH"));
            watches.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
        };
        (0..5).map(look).max().unwrap()
    }
}

fn example(namespace: &str) -> Vec<Write> {
    fn create<T: Object>(object: Value) -> Write {
        Write::create(&serde_json::from_value::<T>(object).unwrap()).unwrap()
    }
    let objects = serde_saphyr::from_multiple::<Value>(EXAMPLE).unwrap().into_iter().map(|mut object| {
        object["metadata"]["namespace"] = namespace.into();
        object
    });
    let kinds = [create::<Environment>, create::<Package>, create::<Function>, create::<HTTPTrigger>];
    objects.zip(kinds).map(|(object, create)| create(object)).collect()
}
