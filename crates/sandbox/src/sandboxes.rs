//! Starts, stops and follows the cells of a standalone platform.

mod contents;
mod disk;
mod eviction;
mod kept;
mod sleep;
mod volumes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use futures::stream::BoxStream;
use ipnet::IpNet;
use meitner_agent::files;
use meitner_cells::{
    Activity, Address, Capabilities, CellError, CellEvent, CellId, CellState, Cells, Design, Group, KnownCells,
    QuotaRule, Reservation, Unsupported, WatchError,
};
use meitner_resources::{CellSize, Language};
use meitner_runtimes::{OtherVersion, Runtime};
use meitner_store::Store;
use meitner_wire::{Key, Stream};
use parking_lot::Mutex;
use rustix::process::Pid;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use self::contents::CellContents;
use self::kept::KeptCode;
use self::volumes::Mounted;
use crate::Isolation;
use crate::budget::{self, Budget, DescriptorRoom};
use crate::error::{Result, Step};
use crate::shim_handle::ShimHandle;
use crate::spec::{Network, USER_NUMBERS};
use crate::system_files::write_certificates;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Settings {
    /// Tells this platform's cgroups and sockets from those of others on the host.
    pub name: String,
    /// For cells' own files.
    pub scratch: PathBuf,
    /// What holds the folders of volumes.
    pub volumes: PathBuf,
    /// It has their claims.
    pub store: Store,
    pub size: CellSize,
    pub job_size: CellSize,
    /// The memory of all cells together, if the operator has said.
    pub total_bytes: Option<u64>,
    /// How many of this process's descriptors they may take.
    pub descriptors: usize,
    /// The hosts and ports of the operator's package indexes and proxies, which jobs may reach wherever they are.
    pub job_services: Vec<(String, u16)>,
    /// This binary.
    pub program: PathBuf,
    /// Private networks that cells may reach.
    pub allowed_networks: Vec<IpNet>,
    pub allow_weak: bool,
    /// An idle cell is put to sleep, and not stopped.
    pub lets_cells_sleep: bool,
    pub key: Key,
    pub runtimes: BTreeMap<Language, Runtime>,
    pub other_versions: Vec<OtherVersion>,
    /// Cells are on the host's network, where a debugger can reach them. Only for a developer's own code.
    pub shares_host_network: bool,
    /// Gets the other end of each cell's one connection to the console.
    pub console: mpsc::UnboundedSender<Box<dyn Stream>>,
}

#[derive(Clone)]
pub struct Sandboxes(Arc<Shared>);

struct Shared {
    settings: Settings,
    isolation: Isolation,
    /// The file with the certificates that the host trusts.
    certificates: PathBuf,
    known: KnownCells,
    cells: watch::Sender<HashMap<CellId, RunningCell>>,
    /// Nothing starts then, or a cell that must be kept would be replaced as fast as it is killed.
    is_shutting_down: AtomicBool,
    budget: Budget,
    /// One for each cell that the budget allows.
    permits: Arc<Semaphore>,
    /// Bounds how many cells start at once.
    starts: Semaphore,
    /// The cells use most of the budget.
    is_tight: AtomicBool,
    activity: OnceLock<Arc<dyn Activity>>,
    /// The oldest first.
    kept: Mutex<Vec<KeptCode>>,
    /// The roots of the volumes that have been found far over their size.
    overfull: Mutex<HashSet<PathBuf>>,
    /// Held while a volume gets its owner, so that no cell starts on it meanwhile.
    changing_owner: Arc<Mutex<()>>,
}

struct RunningCell {
    /// When to kill it, once it has been asked to stop.
    deadline: watch::Sender<Option<Instant>>,
    /// Why it is killed with its calls, if it is.
    eviction_cause: OnceLock<String>,
    size: CellSize,
    volume: Option<Mounted>,
    shim: OnceLock<Pid>,
    asleep_since: Mutex<Option<Instant>>,
    /// Its code is kept for its group's next cell, if it ends as it is asked to.
    leaves_code: AtomicBool,
    _reservation: Reservation,
}

/// What a cell is started with.
struct Outfit {
    runtime: Runtime,
    size: CellSize,
    volume: Option<Mounted>,
    has_network: bool,
}

impl Sandboxes {
    /// Fails if a layer of isolation is missing, unless the settings allow that.
    pub async fn new(settings: Settings) -> Result<Self> {
        let Settings { name, size, allowed_networks, allow_weak, scratch, .. } = &settings;
        files::remove_now(scratch);
        let certificates = write_certificates(scratch).step("gather the host's certificates")?;
        let mut isolation = Isolation::probe(name, size, allowed_networks, *allow_weak).await?;
        // Only now, because the process may have moved to a cgroup with other limits.
        let room = DescriptorRoom::within(settings.descriptors);
        let budget = Budget::new(budget::of_host(), settings.total_bytes, size.requested_bytes, room.cells);
        if settings.shares_host_network && isolation.network.is_some() {
            isolation.network = Some(Network::Host);
        }
        if let Some(parent) = &isolation.cgroup {
            parent.limit(budget.total).inspect_err(|_| isolation.release())?;
        }
        let known = KnownCells::default();
        known.announce(CellEvent::Listed);
        Ok(Self(Arc::new(Shared {
            settings,
            isolation,
            certificates,
            known,
            cells: watch::Sender::default(),
            is_shutting_down: AtomicBool::new(false),
            budget,
            permits: Arc::new(Semaphore::new(budget.cells)),
            starts: Semaphore::new(room.starts),
            is_tight: AtomicBool::new(false),
            activity: OnceLock::new(),
            kept: Mutex::default(),
            overfull: Mutex::default(),
            changing_owner: Arc::default(),
        })))
    }

    /// From now on cells give way when the host runs short.
    pub fn keep_to_budget(&self, activity: Arc<dyn Activity>) {
        let _ = self.0.activity.set(activity);
        let shared = self.0.clone();
        meitner_tasks::spawn_restarting("cells' disk", move || shared.clone().watch_disk());
        if let Some(parent) = self.0.isolation.cgroup.clone() {
            let shared = self.0.clone();
            meitner_tasks::spawn_restarting("cell budget", move || shared.clone().watch_usage(parent.clone()));
        }
    }

    pub fn budget(&self) -> Budget {
        self.0.budget
    }

    pub fn isolation(&self) -> &Isolation {
        &self.0.isolation
    }

    /// Stops every cell, and waits until nothing of them is left. Apps may take `grace` to shut down.
    pub async fn shut_down(&self, grace: Duration) {
        self.0.is_shutting_down.store(true, Ordering::SeqCst);
        let mut cells = self.0.cells.subscribe();
        // An agent ends by itself as soon as it has handed in its last lines.
        let end = Some(Instant::now() + grace.max(Duration::from_secs(1)));
        loop {
            for (id, cell) in cells.borrow_and_update().iter() {
                self.0.resume(id, cell);
                cell.leaves_code.store(false, Ordering::SeqCst);
                cell.deadline.send_replace(end);
            }
            if cells.borrow().is_empty() || cells.changed().await.is_err() {
                while self.0.discard_oldest_kept().await {}
                return self.0.isolation.release();
            }
        }
    }
}

#[async_trait]
impl Cells for Sandboxes {
    fn capabilities(&self) -> Capabilities {
        Capabilities::built_in_only(Unsupported(
            "needs Kubernetes; a standalone server runs only the built-in runtimes",
        ))
    }

    /// Jobs are limited by those who ask for them.
    fn quota_rule(&self, group: &Group) -> QuotaRule {
        if group.is_job() {
            QuotaRule { is_counted: false, assured_cells: 1, leaves_room_for_a_build: false }
        } else {
            QuotaRule::STRICT
        }
    }

    fn toolchain(&self, language: Language, line: Option<&str>) -> String {
        let Settings { runtimes, other_versions, .. } = &self.0.settings;
        let other = other_versions.iter().find(|other| other.language == language && Some(&*other.line()) == line);
        let default = runtimes.get(&language).map(|runtime| &runtime.interpreter.version);
        other.map(|other| &other.version).or(default).cloned().unwrap_or_default()
    }

    async fn reserve(&self, is_awaited: bool) -> Result<Reservation, CellError> {
        self.0.reserve(is_awaited).await
    }

    async fn start(&self, cell: &CellId, design: &Design, reservation: Reservation) -> Result<(), CellError> {
        if self.0.is_shutting_down.load(Ordering::SeqCst) {
            return Err(CellError::ShuttingDown);
        }
        if cell.group.needs_landlock() && !meitner_agent::has_landlock() {
            return Err(CellError::NoLandlock);
        }
        let Settings { size, job_size, .. } = self.0.settings;
        let size = match design.function() {
            _ if cell.group.is_job() => job_size,
            // The tenant's quota is counted in cells.
            Some(_) => size.with(design.sizing()).at_most(size),
            None => size,
        };
        let size = size.at_most(CellSize { max_bytes: self.0.budget.largest_cell_bytes(), ..size });
        if !design.has_network() && self.0.isolation.network.is_none() {
            return Err(CellError::NeedsNamespaces);
        }
        let runtime = match cell.group.language() {
            Some(language) => self.0.runtime(language, design.language_version()).await?,
            None if cell.group.copied_volume().is_some() => self.0.runtime(Language::Binary, None).await?,
            None => return Err(CellError::UnsupportedGroup),
        };
        runtime.fetch_packages_for(cell.group.is_job());
        let volume = match design.volume(&cell.group) {
            Some(name) => Some(self.0.mount(&cell.group, name).await?),
            None => None,
        };
        let (deadline, stop) = watch::channel(None);
        let running = RunningCell {
            deadline,
            eviction_cause: OnceLock::new(),
            size,
            volume: volume.clone(),
            shim: OnceLock::new(),
            asleep_since: Mutex::default(),
            leaves_code: AtomicBool::new(false),
            _reservation: reservation,
        };
        self.0.cells.send_modify(|cells| {
            cells.insert(cell.clone(), running);
        });
        self.0.announce(cell, CellState::Starting);
        tokio::spawn(self.0.clone().run(
            cell.clone(),
            Outfit { runtime, size, volume, has_network: design.has_network() },
            stop,
        ));
        Ok(())
    }

    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError> {
        self.0.stop(cell, grace);
        Ok(())
    }

    async fn rest(&self, cell: &CellId, grace: Duration) -> Result<bool, CellError> {
        if self.0.put_to_sleep(cell) {
            return Ok(true);
        }
        // An agent that is stopped before it has read a call ends at once.
        if self.0.activity.get().is_some_and(|activity| activity.is_busy(cell)) {
            return Ok(false);
        }
        self.0.stop_and_keep_code(cell, grace);
        Ok(true)
    }

    fn wake(&self, group: &Group) -> Option<String> {
        self.0.wake(group)
    }

    fn resting(&self, namespace: &str) -> Vec<Group> {
        self.0.resting(namespace)
    }

    fn forget(&self, group: &Group) {
        self.0.forget(group);
    }

    fn watch(&self) -> BoxStream<'static, CellEvent> {
        self.0.known.watch()
    }

    fn memory_limit(&self, cell: &CellId) -> Option<u64> {
        self.0.cells.borrow().get(cell).map(|cell| cell.size.max_bytes)
    }

    async fn live(&self) -> Result<(), WatchError> {
        Ok(())
    }
}

impl Shared {
    async fn runtime(&self, language: Language, line: Option<&str>) -> Result<Runtime, CellError> {
        let default = self.settings.runtimes.get(&language).ok_or(CellError::NotInstalled(language))?;
        let Some(line) = line.filter(|&line| line != language.release_line(&default.interpreter.version)) else {
            return Ok(default.clone());
        };
        let other =
            self.settings.other_versions.iter().find(|other| other.language == language && other.line() == line);
        let other = other.ok_or_else(|| CellError::NoSuchVersion { language, line: line.into() })?;
        other
            .runtime()
            .await
            .map_err(|error| CellError::Start { cause: format!("{language} {line} cannot run: {error}") })
    }

    fn socket_name(&self, id: &CellId) -> String {
        format!("{}/{}", self.settings.name, id.name)
    }

    fn announce(&self, id: &CellId, state: CellState) {
        self.known.announce(CellEvent::Changed(id.clone(), state));
    }

    /// A deadline only comes closer.
    fn stop(&self, cell: &CellId, grace: Duration) {
        if let Some(running) = self.cells.borrow().get(cell) {
            let wanted = Instant::now() + grace;
            running.deadline.send_modify(|deadline| *deadline = Some(deadline.map_or(wanted, |set| set.min(wanted))));
            self.resume(cell, running);
        }
    }

    /// A cell's whole life.
    async fn run(
        self: Arc<Self>,
        id: CellId,
        Outfit { runtime, size, volume, has_network }: Outfit,
        stop: watch::Receiver<Option<Instant>>,
    ) {
        let cgroup = self.isolation.cgroup.as_ref().map(|parent| parent.child(&id.name));
        let scratch = self.settings.scratch.join(&id.name);
        let of_volume = volume.as_ref().map(|volume| volume.user_number);
        let user_number =
            self.take_kept_code(&id.group, &scratch).or(of_volume).unwrap_or_else(|| fastrand::u32(1..USER_NUMBERS));
        let contents = CellContents {
            settings: &self.settings,
            id: &id,
            runtime: &runtime,
            size,
            cgroup: cgroup.as_ref(),
            scratch: &scratch,
            user_number,
            volume: volume.as_ref(),
            has_network,
            certificates: &self.certificates,
        };
        let cause = match self.launch(&contents).await {
            Ok(shim) => self.await_end(&id, shim, stop).await,
            Err(error) => Some(format!("its sandbox could not be made: {error}")),
        };
        // It may have died in its sleep.
        self.stop(&id, Duration::ZERO);
        if cause.is_none() {
            self.keep_code(&id, &scratch, user_number);
        }
        let _ = spawn_blocking(move || {
            if let Some(cgroup) = cgroup {
                cgroup.remove();
            }
            files::remove_now(&scratch);
        })
        .await;
        self.announce(&id, CellState::Gone(cause.map(CellError::Died)));
        self.cells.send_modify(|cells| {
            cells.remove(&id);
        });
    }

    async fn launch(&self, contents: &CellContents<'_>) -> Result<ShimHandle> {
        let &CellContents { id, size, cgroup, .. } = contents;
        if let Some(cgroup) = cgroup.cloned() {
            // It may wait on the kernel's locks, while calls go on.
            spawn_blocking(move || cgroup.create_limited(&size)).await.step("run a thread")??;
        }
        let network = if contents.has_network { self.network_of(id).await } else { Some(Network::None) };
        let _starting = self.starts.acquire().await;
        let name = self.socket_name(id);
        let listener = SocketAddr::from_abstract_name(&name).and_then(|address| UnixListener::bind_addr(&address));
        let listener = listener.step("listen for routers")?;
        let (console, for_agent) = UnixStream::pair().step("make a socket")?;
        let console = console.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(console));
        let _ = self.settings.console.send(Box::new(console.step("make a socket")?));

        let spec = contents.spec(network)?;
        let shim = ShimHandle::start(&spec, &[listener.as_fd(), for_agent.as_fd()], &id.group.namespace).await?;
        if let Some((running, pid)) = self.cells.borrow().get(id).zip(shim.pid()) {
            let _ = running.shim.set(pid);
        }
        self.announce(id, CellState::Up(Address::Abstract(name)));
        Ok(shim)
    }

    /// Gives the cause if the cell ended unasked.
    async fn await_end(
        &self,
        id: &CellId,
        mut shim: ShimHandle,
        mut stop: watch::Receiver<Option<Instant>>,
    ) -> Option<String> {
        tokio::select! {
            status = shim.ended() => return Some(format!("its agent ended ({})", status.unwrap_or_default())),
            _ = stop.changed() => {}
        }
        let eviction_cause = self.cells.borrow().get(id).and_then(|cell| cell.eviction_cause.get().cloned());
        if eviction_cause.is_some() {
            shim.kill().await;
            return eviction_cause;
        }
        self.announce(id, CellState::Stopping);
        shim.ask_to_stop().await;
        loop {
            let deadline = stop.borrow_and_update().unwrap_or_else(Instant::now);
            tokio::select! {
                _ = shim.ended() => break,
                () = tokio::time::sleep_until(deadline) => break,
                Ok(()) = stop.changed() => {}
            }
        }
        shim.kill().await;
        None
    }

    async fn network_of(&self, id: &CellId) -> Option<Network> {
        let mut network = self.isolation.network.clone();
        if let Some(Network::Pasta { services, .. }) = &mut network
            && id.group.is_job()
        {
            *services = join_all(self.settings.job_services.iter().map(look_up)).await.concat();
        }
        network
    }
}

/// A host that is not found is left to the build to report.
async fn look_up((host, port): &(String, u16)) -> Vec<std::net::SocketAddr> {
    let found = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host.as_str(), *port))).await;
    let Ok(Ok(addresses)) = found else { return Vec::new() };
    addresses.collect()
}
