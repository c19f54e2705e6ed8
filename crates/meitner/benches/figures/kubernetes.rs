use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use meitner_resources::{Environment, Function, HTTPTrigger, Namespace, Object, Package, marks, named};
use meitner_store::{Cache, Store, Write};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::cluster::{Cluster, EXAMPLE, HOME};
use crate::harness::{PATIENCE, Platform};
use crate::measure::{PAUSE, Samples, cold_start, row};

const WRITES_AT_ONCE: usize = 32;
const POLL: Duration = Duration::from_millis(2);

/// Talks to the API server directly, because starting `kubectl` takes longer than some of what is measured.
struct Bench {
    cluster: &'static Cluster,
    platform: Platform,
    runtime: Runtime,
    store: Store,
    namespaces: Arc<Cache<Namespace>>,
}

pub fn measure() {
    let cluster = Cluster::installed().expect("run the benchmark with scripts/bench");
    let runtime = Runtime::new().unwrap();
    let (store, namespaces) = runtime.block_on(async {
        let store =
            Store::new(meitner_kubernetes::Cluster::named(&cluster.kubeconfig, &cluster.context).await.unwrap());
        (store.clone(), store.cache(|_| ()))
    });
    let bench = Bench { cluster, platform: cluster.platform(), runtime, store, namespaces };
    bench.label_to_active();
    bench.label_to_answer();
    cold_start(&bench.platform, "Cold start, cell up, median", 2.0);
    bench.churn();
    bench.thousand_tenants();
}

fn poll(what: &str, pause: Duration, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE * 10, "gave up waiting for {what}");
        std::thread::sleep(pause);
    }
}

impl Bench {
    fn for_each<F: Future>(&self, namespaces: &[Namespace], work: impl Fn(Namespace) -> F) -> Vec<F::Output> {
        self.runtime.block_on(stream::iter(namespaces.to_vec()).map(work).buffered(WRITES_AT_ONCE).collect())
    }

    /// With no label.
    fn create(&self, count: usize) -> Vec<Namespace> {
        let new = |_| Namespace {
            metadata: named("", &format!("meitner-test-{:012x}", fastrand::u64(..1 << 48))),
            ..Namespace::default()
        };
        let namespaces =
            self.for_each(&Vec::from_iter((0..count).map(new)), async |it| self.store.create(&it).await.unwrap());
        // Kubernetes' own work on a new namespace is not part of any figure.
        let accounts = || {
            self.cluster
                .kubectl("get serviceaccounts -A --field-selector metadata.name=default -o name")
                .lines()
                .count()
        };
        poll("the namespaces' accounts", PAUSE, || {
            accounts() >= self.namespaces.all().iter().filter(|it| it.metadata.deletion_timestamp.is_none()).count()
        });
        namespaces
    }

    fn label(&self, namespaces: &[Namespace]) {
        self.for_each(namespaces, async |mut namespace| {
            namespace.set_label(marks::MANAGED, "true");
            self.store.replace(&namespace).await.unwrap()
        });
    }

    /// Until the Namespaces themselves say so.
    fn await_active(&self, namespaces: &[Namespace]) {
        for name in namespaces.iter().map(Object::name) {
            poll(name, POLL, || {
                self.namespaces.get("", name).is_some_and(|it| it.annotation(marks::PHASE) == Some("active"))
            });
        }
    }

    fn delete(&self, namespaces: &[Namespace]) {
        self.for_each(namespaces, async |it| self.store.commit(vec![Write::delete(&it)]).await.unwrap());
        poll("namespaces to go", PAUSE, || namespaces.iter().all(|it| self.namespaces.get("", it.name()).is_none()));
    }

    fn label_to_active(&self) {
        let (namespaces, mut samples) = (self.create(100), Samples::default());
        for namespace in namespaces.chunks(1) {
            samples.time(|| {
                self.label(namespace);
                self.await_active(namespace);
            });
            std::thread::sleep(PAUSE);
        }
        let (p95, median) = (samples.percentile(95), samples.median());
        row("Label to `active`, p95", &format!("{p95:.0} ms (median {median:.0})"), "", "", "250 ms", p95 <= 250.0);
        self.delete(&namespaces);
    }

    fn label_to_answer(&self) {
        let (namespaces, mut ours, mut bare) = (self.create(15), Samples::default(), Samples::default());
        let pods: Arc<Cache<Pod>> = self.runtime.block_on(async { self.store.cache(|_| ()) });
        let image = self.cluster.platform_pods()[0]["spec"]["containers"][0]["image"].clone();
        for namespace in namespaces.chunks(1) {
            let name = namespace[0].name();
            let container = json!({ "name": "bare", "image": image, "command": ["sleep", "600"] });
            let pod = json!({ "metadata": named(name, "bare"), "spec": { "containers": [container], "terminationGracePeriodSeconds": 0 } });
            bare.time(|| {
                self.runtime.block_on(self.store.create::<Pod>(&serde_json::from_value(pod).unwrap())).unwrap();
                poll("the bare pod", POLL, || {
                    pods.get(name, "bare").is_some_and(|pod| meitner_kubernetes::is_ready(&pod))
                });
            });
            // The kubelet looks once a second, so a fixed pause would favour one side.
            std::thread::sleep(Duration::from_millis(fastrand::u64(500..1500)));
            ours.time(|| {
                self.label(namespace);
                self.runtime.block_on(self.store.commit(example(name))).unwrap();
                poll("the first 200", POLL, || self.platform.public("GET", &format!("/ns/{name}/hello")).status == 200);
            });
            std::thread::sleep(Duration::from_millis(fastrand::u64(500..1500)));
        }
        let (ours, bare) = (ours.median(), bare.median());
        let (baseline, ratio) = (format!("{bare:.0} ms (a bare pod)"), format!("{:.2}", ours / bare));
        row(
            "Label and objects to first 200, median",
            &format!("{ours:.0} ms"),
            &baseline,
            &ratio,
            "at most 2.5",
            ours / bare <= 2.5,
        );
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
            // Long enough for idle connections to the API server to be closed.
            std::thread::sleep(Duration::from_secs(45));
            gauges.map(|(_, metric, unit)| self.gauge(metric) / unit)
        };
        let (before, namespaces) = (at_rest(), self.create(500));
        self.label(&namespaces);
        self.await_active(&namespaces);
        self.delete(&namespaces);
        for (((name, ..), before), after) in gauges.into_iter().zip(before).zip(at_rest()) {
            let (figure, ratio) = (format!("500 tenants added and removed: the controller's {name}"), after / before);
            row(
                &figure,
                &format!("{after:.0}"),
                &format!("{before:.0} before"),
                &format!("{ratio:.2}"),
                "at most 1.5",
                ratio <= 1.5,
            );
        }
    }

    fn thousand_tenants(&self) {
        let few = self.create(10);
        self.label(&few);
        self.await_active(&few);
        let (watches_with_few, many, mut time) = (self.open_watches(), self.create(1000), Samples::default());
        time.time(|| {
            self.label(&many);
            self.await_active(&many);
        });
        let (seconds, megabytes) = (time.median() / 1000.0, self.gauge("process_resident_memory_bytes") / 1e6);
        let (watches, pods) = (self.open_watches(), self.cluster.list("pods -A -l meitner.io/cell").len());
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
        // The project's own cluster is thrown away whole.
        if std::env::var_os("MEITNER_TEST_DISPOSABLE").is_none() {
            self.delete(&[few, many].concat());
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
