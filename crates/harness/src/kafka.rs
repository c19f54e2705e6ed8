//! Apache Kafka as one broker that the tests share, and a client of it.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use krafka::admin::NewTopic;
use krafka::consumer::{AutoOffsetReset, OffsetAndMetadata, TopicPartition};
use krafka::{ConsumerRecord, Kafka, Record};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::cluster::own_address;
use super::{Platform, Tenant, can_run, has_program, paths, wait_for, wait_until};

pub const USER: &str = "meitner";
pub const PASSWORD: &str = "not-a-real-password";

pub struct Broker {
    pub plain: SocketAddr,
    /// It demands a client's certificate.
    pub mutual_tls: SocketAddr,
    pub sasl_tls: SocketAddr,
    folder: PathBuf,
    runtime: Runtime,
    shell: Child,
}

fn jars() -> PathBuf {
    paths::tool("kafka")
}

/// `None` means that the test is skipped.
pub fn broker() -> Option<&'static Broker> {
    static BROKER: LazyLock<Broker> = LazyLock::new(|| Broker::start(Duration::from_secs(120)));
    is_installed().then(|| &*BROKER)
}

pub fn is_installed() -> bool {
    can_run(has_program("java") && jars().exists(), "Java, and Kafka's jars; `scripts/test full` installs them")
}

/// It runs in the broker's folder. The broker is stopped, and that removed, when its input ends. A line kills it or starts it again.
const SCRIPT: &str = r#"
certificate() {
  name=$1; shift
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$name" \
    -keyout "${name}Key" -out "${name}Cert" "$@"
}
certificate ca
certificate untrusted
for name in broker user; do
  certificate $name -CA caCert -CAkey caKey -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$ADDRESS"
done
cat brokerKey brokerCert >broker.pem
java="java -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
$java kafka.tools.StorageTool format -t AAAAAAAAAAAAAAAAAAAAAg -c settings -S "SCRAM-SHA-256=$LOGIN" -S "SCRAM-SHA-512=$LOGIN"
while
  $java kafka.Kafka settings &
  read -r _ || true
  kill -9 $! && wait
  read -r _
do :; done
rm -r "$PWD"
"#;

impl Broker {
    /// After a kill, it comes back only when its `session` is over.
    pub fn start(session: Duration) -> Self {
        let folder = tempfile::Builder::new().prefix("meitner-kafka-").tempdir().unwrap().keep();
        let address = own_address();
        // Below the ports that the kernel hands out, so that they stay free while Java starts.
        let mut free = (fastrand::u16(10_000..29_000)..).filter_map(|port| TcpListener::bind((address, port)).ok());
        let mut next_free = || free.next().unwrap().local_addr().unwrap();
        let plain = next_free();
        let mutual_tls = next_free();
        let sasl_tls = next_free();
        let quorum = next_free();
        let listeners = format!("PLAINTEXT://{plain},SSL://{mutual_tls},SASL_SSL://{sasl_tls}");
        let sasl = "listener.name.sasl_ssl";
        let modules = "org.apache.kafka.common.security";
        let settings = format!(
            "process.roles=broker,controller
            node.id=1
            log.dirs=data
            controller.quorum.voters=1@{quorum}
            controller.listener.names=CONTROLLER
            listeners={listeners},CONTROLLER://{quorum}
            advertised.listeners={listeners}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
            ssl.keystore.type=PEM
            ssl.keystore.location=broker.pem
            ssl.truststore.type=PEM
            ssl.truststore.location=caCert
            listener.name.ssl.ssl.client.auth=required
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
            {sasl}.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_{USER}=\"{PASSWORD}\";
            {sasl}.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
            {sasl}.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            group.initial.rebalance.delay.ms=0
            broker.session.timeout.ms={}
            log.cleaner.enable=false",
            session.as_millis()
        );
        fs::write(folder.join("settings"), settings).unwrap();
        let mut shell = Command::new("sh");
        let log = fs::File::create(folder.join("log")).unwrap();
        shell.args(["-ec", SCRIPT]).current_dir(&folder).env("CLASSPATH", jars().join("*"));
        shell.env("ADDRESS", address.to_string()).env("LOGIN", format!("[name={USER},password={PASSWORD}]"));
        let shell = shell.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();

        let mut broker = Self { plain, mutual_tls, sasl_tls, folder, runtime: Runtime::new().unwrap(), shell };
        wait_until("the broker", || {
            assert!(broker.shell.try_wait().unwrap().is_none(), "{}", broker.file("log"));
            TcpStream::connect(plain).is_ok() && broker.try_with(async |_| Ok(())).is_ok()
        });
        broker
    }

    /// Not for the one that tests share.
    pub fn kill_or_start(&self) {
        writeln!(self.shell.stdin.as_ref().unwrap()).unwrap();
    }

    pub fn grow(&self, topic: &str, partitions: i32) {
        let grown = self
            .try_with(async |kafka| kafka.admin().create_partitions([(topic, partitions)], Default::default()).await);
        for (_, outcome) in grown.unwrap() {
            outcome.unwrap();
        }
    }

    /// One of `caCert`, `userCert`, `userKey` and `untrustedCert`.
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    fn try_with<T>(&self, work: impl AsyncFnOnce(Kafka) -> krafka::Result<T>) -> krafka::Result<T> {
        self.runtime.block_on(async { work(Kafka::builder(self.plain.to_string()).connect().await?).await })
    }

    /// The broker itself compresses what the topic is sent, with `codec`.
    pub fn create(&self, topic: &str, partitions: i32, codec: &str) {
        let new = NewTopic::new(topic, partitions, 1).unwrap().with_config("compression.type", codec);
        let created = self.try_with(async |kafka| kafka.admin().create_topics([new], Default::default()).await);
        for (_, outcome) in created.unwrap() {
            outcome.unwrap();
        }
    }

    pub fn send(&self, records: impl IntoIterator<Item = Record>) {
        let send = async |kafka: Kafka| {
            let producer = kafka.producer().idempotent(false).build().await?;
            let mut receipts = Vec::new();
            for record in records {
                receipts.push(producer.enqueue(record).await?);
            }
            futures::future::try_join_all(receipts).await
        };
        self.try_with(send).unwrap();
    }

    /// Sends a record in a transaction, which is then committed or aborted.
    pub fn transact(&self, record: Record, commits: bool) {
        let transact = async |kafka: Kafka| {
            let producer = kafka.producer().build_transactional(fastrand::u64(..).to_string()).await?;
            producer.begin()?;
            let _ = producer.send(record).await?;
            if commits { producer.commit().await } else { producer.abort().await }
        };
        self.try_with(transact).unwrap();
    }

    /// Commits as another program would that consumes in this group.
    pub fn commit(&self, group: &str, topic: &str, offset: i64) {
        let commit = async |kafka: Kafka| {
            let consumer = kafka.consumer(group).enable_auto_commit(false).build().await?;
            consumer.subscribe([topic]).await?;
            while consumer.assignment().await.is_empty() {
                let _ = consumer.poll(Duration::from_millis(100)).await?;
            }
            consumer.commit_offsets([(TopicPartition::new(topic, 0), OffsetAndMetadata::new(offset))]).await?;
            consumer.close().await
        };
        wait_until("a commit", || self.try_with(commit).is_ok());
    }

    /// Reads a topic from its start until the records so far are `enough`.
    #[track_caller]
    pub fn read(&self, topic: &str, enough: impl Fn(&[ConsumerRecord]) -> bool) -> Vec<ConsumerRecord> {
        let open = async |kafka: Kafka| {
            let consumer = kafka.consumer_without_group().auto_offset_reset(AutoOffsetReset::Earliest).build().await?;
            consumer.assign(topic, vec![0]).await.map(|()| consumer)
        };
        let consumer = wait_for(topic, || self.try_with(open).ok());
        let mut records = Vec::new();
        wait_until(&format!("records on {topic}"), || {
            records.extend(self.runtime.block_on(consumer.poll(Duration::from_millis(200))).unwrap_or_default());
            enough(&records)
        });
        records
    }

    /// Has a trigger work through a stream while `restart` takes the platform away, and finds every record answered.
    pub fn loses_nothing(&self, tenant: &Tenant, restart: impl FnOnce(&dyn Fn()) -> Platform) {
        const RECORDS: i32 = 300;
        let code = "import time\ndef main(event, context): time.sleep(0.02); return event['raw_body']";
        let topic = format!("{}.stream", tenant.namespace());
        let answers = format!("{}.answers", tenant.namespace());
        self.create(&topic, 4, "lz4");
        self.create(&answers, 1, "producer");
        create_trigger(tenant, "stream", &tenant.python(code).name, json!({ "topic": topic, "respTopic": answers }));
        subscribed(tenant, "stream");

        let numbered = |number: i32| Record::new(&topic, number.to_string());
        self.send((0..RECORDS).map(|number| numbered(number).partition(number % 3)));
        self.read(&answers, |records| records.len() >= 10);
        // One partition has had no record so far, and one does not exist. Each gets its first while the platform is away.
        let platform = restart(&|| {
            self.grow(&topic, 5);
            self.send([3, 4].map(|partition| numbered(RECORDS + partition - 3).partition(partition)));
        });
        self.read(&answers, |records| {
            let numbers = records.iter().map(|record| record.value_str().unwrap().parse::<i32>().unwrap());
            numbers.collect::<BTreeSet<_>>().into_iter().eq(0..RECORDS + 2)
        });
        subscribed(&platform.signed_in(&tenant.token), "stream");
    }
}

/// A native trigger, as it is stored.
#[track_caller]
pub fn create_trigger(tenant: &Tenant, name: &str, function: &str, mut spec: Value) -> Value {
    (spec["mqtkind"], spec["functionref"]) = (json!("fission"), json!({ "type": "name", "name": function }));
    let trigger = json!({ "metadata": { "name": name }, "spec": spec });
    tenant.api("POST", "/resources/messagequeuetriggers", trigger).is(201).json()
}

/// Waits for a line of the trigger's metrics. `labels` are those after its own.
#[track_caller]
pub fn has_metric(tenant: &Tenant, trigger: &str, metric: &str, labels: &str, value: u32) {
    let own = format!(r#"trigger_name="{trigger}",trigger_namespace="{}""#, tenant.namespace());
    let line = format!("fission_mqt_{metric}{{{own}{labels}}} {value}\n");
    wait_until(&line, || tenant.platform.admin("/metrics").text().contains(&line));
}

#[track_caller]
pub fn subscribed(tenant: &Tenant, trigger: &str) {
    has_metric(tenant, trigger, "status", "", 1);
}
