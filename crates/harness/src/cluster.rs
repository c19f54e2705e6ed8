//! The cluster that the environment names, with the chart installed. The user's current context is never used.

use std::io::{BufRead, BufReader, Write};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};

use rustix::net::{self, AddressFamily, SocketType};
use serde_json::{Value, json};

use super::client::try_send;
use super::{Platform, can_run, wait_until};

pub const HOME: &str = "meitner-test";
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/meitner");
/// A tenant with no label.
pub const LISTED: &str = "meitner-test-listed";
pub const EXAMPLE: &str = include_str!("../../../examples/kubernetes/hello.yaml");

pub struct Cluster {
    pub kubeconfig: String,
    pub context: String,
}

static NAMED: LazyLock<Option<Cluster>> = LazyLock::new(|| {
    let kubeconfig = std::env::var("MEITNER_TEST_KUBECONFIG").ok()?;
    let context = std::env::var("MEITNER_TEST_CONTEXT").expect("MEITNER_TEST_KUBECONFIG needs MEITNER_TEST_CONTEXT");
    Some(Cluster { kubeconfig, context })
});

static INSTALL: Once = Once::new();
/// An upgrade restarts the roles, so a test leaves its values in place, and the next undoes them only if it must.
static HAS_OTHER_VALUES: AtomicBool = AtomicBool::new(false);

/// `None` means that the test is skipped.
pub fn shared() -> Option<&'static Cluster> {
    can_run(NAMED.is_some(), "a cluster; see docs/testing.md");
    Cluster::installed()
}

/// The same, for a test that may disturb the cluster. The chart has the tests' default values.
pub fn alone() -> Option<(&'static Cluster, MutexGuard<'static, ()>)> {
    let (cluster, turn) = alone_with_any_values()?;
    if HAS_OTHER_VALUES.load(Ordering::Relaxed) {
        cluster.install(json!({}));
    }
    Some((cluster, turn))
}

/// The same, for a test that begins by installing values of its own, and so need not wait for the default ones.
pub fn alone_with_any_values() -> Option<(&'static Cluster, MutexGuard<'static, ()>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    Some((shared()?, turn))
}

/// The project's own cluster, for a test that has it to itself and installs the chart as it likes.
pub fn without_installation() -> Option<&'static Cluster> {
    INSTALL.call_once(|| ());
    is_own().then(|| NAMED.as_ref().unwrap())
}

/// Says whether the cluster is the project's own, whose processes a test can signal.
#[track_caller]
pub fn is_own() -> bool {
    can_run(is_disposable(), "the project's own cluster")
}

/// The same, with no skip. If so, the tests also run on its network and not on the host's.
pub fn is_disposable() -> bool {
    std::env::var_os("MEITNER_TEST_DISPOSABLE").is_some()
}

pub(crate) fn is_named() -> bool {
    NAMED.is_some()
}

/// Where the platform under test can reach this process.
pub fn own_address() -> IpAddr {
    let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
    // It sends nothing, and only asks for the route.
    socket.connect((NAMED.as_ref().map_or("127.0.0.1".into(), Cluster::node), 1)).unwrap();
    socket.local_addr().unwrap().ip()
}

fn output(command: &mut Command, input: &str) -> Result<String, String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr) + &text(output.stdout)) }
}

/// Connects from a port that no other connection will use. A node remembers for minutes that a connection from a
/// port went to no pod, and refuses the next from that port too.
fn accepts(address: &str) -> bool {
    let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    let own = SocketAddr::from(([0; 4], fastrand::u16(10_000..30_000)));
    let theirs = address.to_socket_addrs().unwrap().find(SocketAddr::is_ipv4).unwrap();
    net::bind(&socket, &own).and_then(|()| net::connect(&socket, &theirs)).is_ok()
}

/// Clears the node's memory of refused connections. Calls during an outage leave hundreds, and a later test would reuse their ports.
fn forget_refusals() {
    if is_disposable() {
        // It also fails when there was nothing to delete.
        let _ = output(Command::new("conntrack").args(["--delete", "--proto", "tcp", "--state", "SYN_SENT"]), "");
    }
}

/// Runs `undo` when dropped, so that a test that fails leaves the cluster as it found it.
pub struct Undo<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Cluster {
    pub fn installed() -> Option<&'static Self> {
        let cluster = NAMED.as_ref()?;
        INSTALL.call_once(|| cluster.install(json!({})));
        Some(cluster)
    }

    pub fn kubectl_command(&self, arguments: &str) -> Command {
        let mut command = Command::new("kubectl");
        command.args(["--kubeconfig", &self.kubeconfig, "--context", &self.context]).args(arguments.split_whitespace());
        command
    }

    /// `arguments` are split at spaces.
    pub fn try_kubectl(&self, arguments: &str, input: &str) -> Result<String, String> {
        output(&mut self.kubectl_command(arguments), input)
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.feed(arguments, "")
    }

    #[track_caller]
    pub fn feed(&self, arguments: &str, input: &str) -> String {
        self.try_kubectl(arguments, input).unwrap_or_else(|error| panic!("kubectl {arguments}: {error}"))
    }

    /// Null if it is not there.
    #[track_caller]
    pub fn get(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {arguments} --ignore-not-found -o json"))).unwrap_or_default()
    }

    #[track_caller]
    pub fn list(&self, arguments: &str) -> Vec<Value> {
        self.get(arguments)["items"].as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn helm(&self, arguments: &str, input: &str) -> String {
        output(&mut self.helm_command(arguments), input).unwrap_or_else(|error| panic!("helm: {error}"))
    }

    fn helm_command(&self, arguments: &str) -> Command {
        let mut helm = Command::new("helm");
        helm.args(["--kubeconfig", &self.kubeconfig, "--kube-context", &self.context, "--namespace", HOME]);
        // How builds reach the package registries. The project's own cluster has no other way out.
        let registries = std::env::var("MEITNER_TEST_VALUES").unwrap_or("/dev/null".into());
        // These paths may hold spaces.
        let arguments = arguments.split_whitespace().map(|argument| match argument {
            "CHART" => CHART,
            "REGISTRIES" => registries.as_str(),
            "VALUES" => concat!(env!("CARGO_MANIFEST_DIR"), "/files/values.yaml"),
            other => other,
        });
        helm.args(arguments);
        helm
    }

    /// Installs or upgrades to the tests' own values with these on top, and waits until only the new pods answer.
    #[track_caller]
    pub fn install(&self, mut values: Value) {
        let are_default = values == json!({});
        if values["console"]["providers"].is_null() {
            values["console"]["providers"] = json!(super::providers::shared().settings());
        }
        values["console"]["dnsResolver"] = json!(super::dns::shared().address);
        values["archives"]["insecureRegistries"] = json!(super::registry::hosts());
        self.install_chart(&std::env::var("MEITNER_TEST_CHART").unwrap_or(CHART.into()), values);
        HAS_OTHER_VALUES.store(!are_default, Ordering::Relaxed);
    }

    /// The same, with the chart at this path or URL, and with none of the tests' providers or name server.
    #[track_caller]
    pub fn install_chart(&self, chart: &str, mut values: Value) {
        HAS_OTHER_VALUES.store(true, Ordering::Relaxed);
        if values["tenants"]["allowedNetworks"].is_null() {
            values["tenants"]["allowedNetworks"] = json!([format!("{}/32", own_address())]);
        }
        // A test may have had the ledger in a database that is gone.
        let record = self.get(&format!("configmap meitner-installation -n {HOME}"))["data"].take();
        if record["ledger"].is_string() && values["ledger"].is_null() {
            values["console"]["adopt"] = record["id"].clone();
        }
        let repository = std::env::var("MEITNER_TEST_REPOSITORY").map(|name| format!("--set repository={name}"));
        let repository = repository.unwrap_or_default();
        // Conflicts are forced, because tests edit what the chart has made.
        let command = format!(
            "upgrade meitner --install --create-namespace --reset-values --force-conflicts -f VALUES \
             -f REGISTRIES -f - {repository}"
        );
        let upgraded = output(self.helm_command(&command).arg(chart), &values.to_string());
        upgraded.unwrap_or_else(|error| panic!("helm: {error}"));
        let admin = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": { "name": "test-admin" },
            "spec": { "type": "NodePort", "selector": { "svc": "controller" }, "ports": [{ "port": 9090 }] },
        });
        self.feed(&format!("apply -n {HOME} -f -"), &admin.to_string());
        self.settle();
    }

    /// A claim for the console, until the first is dropped, and the chart's `persistence` that names it.
    pub fn volume(&self) -> (Undo<impl FnMut() + use<'_>>, Value) {
        let name = format!("meitner-test-{:08x}", fastrand::u32(..));
        let size = json!({ "storage": "1Gi" });
        let objects = json!({ "apiVersion": "v1", "kind": "List", "items": [
        { "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name }, "spec": {
            // A folder that the console's user may write to on any node.
            "hostPath": { "path": "/dev/shm" }, "capacity": size, "accessModes": ["ReadWriteOnce"],
        } },
        { "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": name, "namespace": HOME }, "spec": {
            "volumeName": name, "storageClassName": "", "resources": { "requests": size }, "accessModes": ["ReadWriteOnce"],
        } },
    ] })
    .to_string();
        // There is none before the first install.
        let _ = self.try_kubectl(&format!("create namespace {HOME}"), "");
        self.feed("create -f -", &objects);
        let delete = Undo(move || drop(self.try_kubectl("delete --wait=false -f -", &objects)));
        (delete, json!({ "enabled": true, "existingClaim": name }))
    }

    /// Waits until every role has rolled out and answers.
    #[track_caller]
    pub fn settle(&self) {
        self.kubectl(&format!("rollout status deployment -n {HOME} --timeout 3m"));
        wait_until("old pods to end", || {
            self.platform_pods().iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
        });
        let Platform { console, router, admin } = self.platform();
        for url in [console, router, admin] {
            wait_until(&url, || accepts(&url));
        }
        forget_refusals();
    }

    /// Gives the local `host:port` of a port on the loopback of a role's pod.
    pub fn forward(&self, role: &str, port: &Value) -> (String, Undo<impl FnMut() + use<>>) {
        let mut command = self.kubectl_command(&format!("port-forward -n {HOME} deployment/{role} :{port}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        (
            line.split(' ').nth(2).unwrap().into(),
            Undo(move || {
                let _ = child.kill().and_then(|()| child.wait());
            }),
        )
    }

    pub fn platform_pods(&self) -> Vec<Value> {
        self.list(&format!("pods -n {HOME} -l app.kubernetes.io/name=meitner"))
    }

    /// Signals all that runs in the pods that `kubectl get pods` finds with these arguments. Gives those processes.
    #[track_caller]
    pub fn signal(&self, pods: &str, signal: rustix::process::Signal) -> Vec<u32> {
        let containers = self.kubectl(&format!("get pods {pods} -o jsonpath={{..containerStatuses[*].containerID}}"));
        let containers: Vec<_> = containers.split(' ').filter_map(|id| Some(id.split_once("://")?.1)).collect();
        let pids =
            std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let cgroups = |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap_or_default();
        let inside: Vec<_> = pids.filter(|pid| containers.iter().any(|id| cgroups(pid).contains(id))).collect();
        assert!(!inside.is_empty(), "nothing runs in {pods}");
        for &pid in inside.iter() {
            super::signal(pid, signal);
        }
        inside
    }

    /// `MEITNER_TEST_NODE`, or else the first node's own address.
    fn node(&self) -> String {
        std::env::var("MEITNER_TEST_NODE").unwrap_or_else(|_| {
            self.kubectl("get nodes -o jsonpath={.items[0].status.addresses[?(@.type==\"InternalIP\")].address}")
        })
    }

    /// The platform as it is reached through node ports.
    pub fn platform(&self) -> Platform {
        let node = self.node();
        let services = self.list(&format!("services console router test-admin -n {HOME}"));
        let address = |service: &Value| format!("{node}:{}", service["spec"]["ports"][0]["nodePort"]);
        Platform { console: address(&services[0]), router: address(&services[1]), admin: address(&services[2]) }
    }

    /// A new namespace with no label.
    pub fn namespace(&self) -> Namespace<'_> {
        self.namespace_named(&format!("meitner-test-{:08x}", fastrand::u32(..)))
    }

    pub fn namespace_named(&self, name: &str) -> Namespace<'_> {
        if name != "default" {
            wait_until("the name to be free", || self.try_kubectl(&format!("create namespace {name}"), "").is_ok());
        }
        Namespace { cluster: self, name: name.into(), router: self.platform().router }
    }

    /// A tenant that has nothing yet.
    pub fn tenant(&self) -> Namespace<'_> {
        let tenant = self.namespace();
        tenant.label();
        tenant.reaches("active", "");
        tenant
    }

    /// A tenant whose function answers.
    pub fn shop(&self) -> Namespace<'_> {
        let shop = self.namespace();
        shop.label();
        shop.deploy();
        shop.answers(200);
        shop
    }
}

/// It is deleted when dropped.
pub struct Namespace<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
    pub router: String,
}

impl Namespace<'_> {
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.cluster.kubectl(&format!("-n {} {arguments}", self.name))
    }

    pub fn get(&self, arguments: &str) -> Value {
        self.cluster.get(&format!("-n {} {arguments}", self.name))
    }

    /// The names of the objects of these kinds.
    pub fn names(&self, kinds: &str) -> Vec<String> {
        self.kubectl(&format!("get {kinds} -o name")).lines().map(String::from).collect()
    }

    /// The names of its pods, but for those that only print a log.
    pub fn cells(&self) -> Vec<String> {
        self.names("pods -l !meitner.io/log-pod")
    }

    pub fn label(&self) {
        self.kubectl(&format!("label namespace {} fission.io/managed=true", self.name));
    }

    /// Has the webhook let everything in, as if it were away.
    pub fn unguard(&self) {
        self.kubectl(&format!("label namespace {} unguarded=true", self.name));
        let wrong = json!({ "apiVersion": "fission.io/v1", "kind": "TimeTrigger", "metadata": { "name": "probe" },
            "spec": { "cron": "never", "functionref": { "type": "name", "name": "a" } } });
        let create = format!("create -n {} --dry-run=server -f -", self.name);
        wait_until("the label to count", || self.cluster.try_kubectl(&create, &wrong.to_string()).is_ok());
    }

    pub fn unlabel(&self) {
        self.kubectl(&format!("label namespace {} fission.io/managed-", self.name));
    }

    /// The example, at a URL that no other namespace has.
    pub fn objects(&self) -> String {
        EXAMPLE.replace("relativeurl: /hello", &format!("relativeurl: /{}", self.name))
    }

    pub fn deploy(&self) {
        self.cluster.feed(&format!("apply -n {} -f -", self.name), &self.objects());
    }

    pub fn call(&self) -> Result<u16, String> {
        try_send("GET", &format!("{}/{}", self.router, self.name), &[], b"").map(|answer| answer.status)
    }

    #[track_caller]
    pub fn answers(&self, status: u16) {
        wait_until(&format!("{} to answer {status}", self.name), || self.call() == Ok(status));
    }

    /// Waits for the phase on the Namespace, and for `cause` in its last error.
    #[track_caller]
    pub fn reaches(&self, phase: &str, cause: &str) {
        wait_until(&format!("{} to be {phase} ({cause})", self.name), || {
            let annotations = self.get(&format!("namespace {}", self.name))["metadata"]["annotations"].take();
            let error = annotations["meitner.io/last-error"].as_str();
            let has_cause = match error {
                Some(error) => !cause.is_empty() && error.contains(cause),
                None => cause.is_empty(),
            };
            annotations["meitner.io/phase"] == phase && has_cause
        });
    }

    #[track_caller]
    pub fn has_event(&self, reason: &str) {
        wait_until(reason, || !self.names(&format!("events --field-selector reason={reason}")).is_empty());
    }

    /// Calls the function without a pause while `work` runs, and fails if any call does.
    #[track_caller]
    pub fn under_load(&self, work: impl FnOnce()) {
        self.answers(200);
        super::under_load(|| assert_eq!(self.call(), Ok(200)), work);
    }
}

impl Drop for Namespace<'_> {
    fn drop(&mut self) {
        let _ = match self.name.as_str() {
            "default" => self.cluster.try_kubectl("delete -n default -f -", &self.objects()),
            name => self.cluster.try_kubectl(&format!("delete namespace {name} --wait=false"), ""),
        };
    }
}
