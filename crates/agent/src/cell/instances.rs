//! An instance's life: spare, loading, serving, gone.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{Failure, FailureKind, Frame, Hello, Kind, Load, Loaded, Native, Switch, Wait};
use rustix::process::Pid;
use tokio::time::Instant;

use super::Cell;
use super::calls::{CallId, Warmth};
use super::deaths::Death;
use super::limits::ProcessLimitCause;
use super::pools::Pool;
use super::warm::WarmStart;
use crate::door;
use crate::event::{InstanceId, PoolId};
use crate::family::FamilyId;
use crate::homes::Home;
use crate::host::{Host, Origin, Process, ProcessSpec, Variant};
use crate::log::Author;
use crate::memory::Measure;
use crate::process_table::ProcessTree;

/// Starting the next spare waits this long, so that it does not slow the call that took the last.
const SPARE_DELAY: Duration = Duration::from_millis(20);
/// How long a pool waits for another function's processes to end, before it tries again to start an instance.
const RESTART_DELAY: Duration = Duration::from_millis(50);
const LEAST_STOP_TIME: Duration = Duration::from_secs(10);

pub struct Instance<P> {
    pub process: P,
    /// Declared after the process, which is thereby killed before its files go.
    pub home: Option<Arc<Home>>,
    /// As of the last scan of the cell's processes.
    pub tree: ProcessTree,
    /// Since when it has kept the cell at its limit of processes.
    pub at_process_limit_since: Option<Instant>,
    pub variant: Variant,
    /// `None` for a spare.
    pub pool: Option<PoolId>,
    /// The family whose warm process it is. It has no pool then.
    pub warms: Option<FamilyId>,
    /// A warm process has forked it.
    pub is_warm_fork: bool,
    pub tells_imports: bool,
    pub stage: InstanceStage,
    pub calls: Vec<CallId>,
    /// The open WebSockets, which are not among `calls`.
    pub sockets: Vec<CallId>,
    pub takes_sockets: bool,
    /// It is asked to stop before it is killed.
    pub stops: bool,
    /// What holds up its load.
    pub waits_for: Option<Wait>,
    /// When it was given to its pool, or a call last began or ended.
    pub since: Instant,
    /// When it last sent a frame, or got a call while it had none.
    pub heard_at: Instant,
    /// It has computed for long without sending a frame, and so gets no further calls.
    pub is_unresponsive: bool,
    /// The kernel schedules it as a batch process.
    pub is_batch: bool,
    /// As of the last look, if it was measured then.
    pub time_computed: Option<Duration>,
    /// The memory that it was forked with.
    pub inherited_bytes: u64,
    /// The end of its stderr, once that has closed.
    pub stderr_tail: Option<String>,
    pub oom_kills_before: u64,
}

pub enum InstanceStage {
    Starting,
    /// It has said `HELLO`, and has been sent `LOAD` if it has a pool.
    Loading,
    /// A warm process that has done its imports.
    Warm,
    Serving {
        slots: usize,
    },
    /// One of its calls has timed out or was to be its only one, or its function is gone. It is killed when its calls
    /// have ended.
    Draining,
    /// It has been asked to finish its background work and exit, and is killed at the deadline.
    Stopping {
        deadline: Instant,
    },
    Dying(Death),
}

impl<P: Process> Instance<P> {
    pub fn is_free(&self) -> bool {
        matches!(self.stage, InstanceStage::Serving { slots } if self.calls.len() < slots && !self.is_unresponsive)
    }

    pub fn is_serving(&self) -> bool {
        matches!(self.stage, InstanceStage::Serving { .. })
    }

    pub fn is_idle(&self) -> bool {
        self.is_serving() && self.calls.is_empty() && self.sockets.is_empty()
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.stage, InstanceStage::Starting | InstanceStage::Loading)
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self.stage, InstanceStage::Stopping { .. })
    }

    pub fn has_loaded(&self) -> bool {
        match &self.stage {
            InstanceStage::Starting | InstanceStage::Loading | InstanceStage::Warm => false,
            InstanceStage::Serving { .. } | InstanceStage::Draining | InstanceStage::Stopping { .. } => true,
            InstanceStage::Dying(death) => death.had_loaded,
        }
    }

    pub fn begin_call(&mut self, id: CallId, now: Instant) {
        if self.calls.is_empty() {
            self.heard_at = now;
        }
        self.calls.push(id);
        self.since = now;
    }

    /// Its own process, and those that the last scan found.
    pub fn pids(&self) -> impl Iterator<Item = Pid> + Clone {
        let own = self.process.pid();
        let descendants = self.tree.pids.iter().copied().filter(move |&pid| Some(pid) != own);
        own.into_iter().chain(descendants)
    }
}

impl<H: Host> Cell<H> {
    pub(super) fn instances_of<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = &'a Instance<H::Process>> {
        pool.instances.iter().filter_map(|id| self.instances.get(id))
    }

    pub(super) fn start_spare(&mut self, variant: Variant) -> io::Result<InstanceId> {
        let id = InstanceId(self.next_id());
        let home = self.host.homes().map(|homes| homes.create(None).map(Arc::new)).transpose()?;
        let spec = ProcessSpec { id, origin: Origin::Runtime(&variant), code: None, home: home.as_deref() };
        let process = self.host.start_process(spec)?;
        self.register(id, process, home).variant = variant;
        Ok(id)
    }

    /// `parent` is the warm process that is to fork it.
    fn start_instance(&mut self, pool_id: PoolId, parent: Option<InstanceId>) -> io::Result<InstanceId> {
        let id = InstanceId(self.next_id());
        let pool = self.pools.get(&pool_id).ok_or(io::ErrorKind::NotFound)?;
        let mut home = pool.home.upgrade();
        if home.is_none()
            && let Some(homes) = self.host.homes()
        {
            home = Some(Arc::new(homes.create(pool.code.as_ref().map(|code| &code.family))?));
        }
        self.assign_home(pool_id, home.as_ref())?;
        let pool = self.pools.get(&pool_id).ok_or(io::ErrorKind::NotFound)?;
        let variant = pool.variant.clone();
        let parent_process = parent.and_then(|id| self.instances.get(&id)).map(|parent| &parent.process);
        let origin = parent_process.map_or(Origin::Runtime(&variant), Origin::Warm);
        let process =
            self.host.start_process(ProcessSpec { id, origin, code: pool.code.as_ref(), home: home.as_deref() })?;
        let instance = self.register(id, process, home);
        instance.variant = variant;
        instance.is_warm_fork = parent.is_some();
        Ok(id)
    }

    pub(super) fn register(
        &mut self,
        id: InstanceId,
        process: H::Process,
        home: Option<Arc<Home>>,
    ) -> &mut Instance<H::Process> {
        let instance = Instance {
            process,
            home,
            tree: ProcessTree::default(),
            at_process_limit_since: None,
            variant: None,
            pool: None,
            warms: None,
            is_warm_fork: false,
            tells_imports: false,
            stage: InstanceStage::Starting,
            calls: Vec::new(),
            sockets: Vec::new(),
            takes_sockets: false,
            stops: false,
            waits_for: None,
            since: self.now,
            heard_at: self.now,
            is_unresponsive: false,
            is_batch: false,
            time_computed: None,
            inherited_bytes: 0,
            stderr_tail: None,
            oom_kills_before: self.host.oom_kills(),
        };
        self.instances.entry(id).or_insert(instance)
    }

    pub(super) fn spare(&self, variant: &Variant) -> Option<InstanceId> {
        let mut spares =
            self.instances.iter().filter(|(_, instance)| instance.pool.is_none() && instance.warms.is_none());
        let (&id, _) = spares.find(|(_, instance)| instance.is_starting() && instance.variant == *variant)?;
        Some(id)
    }

    /// A spare is bound to a home of its own, and so is of no use to a pool that has one.
    pub(super) fn spare_for(&self, pool: &Pool) -> Option<InstanceId> {
        self.spare(&pool.variant).filter(|_| !pool.has_home() && pool.takes_spares())
    }

    /// Moves the pool's files into this home, unless it has one already.
    fn assign_home(&mut self, pool: PoolId, home: Option<&Arc<Home>>) -> io::Result<()> {
        let pool = self.pools.get_mut(&pool).filter(|pool| !pool.has_home());
        let (Some(pool), Some(home), Some(homes)) = (pool, home, self.host.homes()) else { return Ok(()) };
        if let Some(code) = &pool.code {
            home.move_in(&code.folders, &code.family)?;
        }
        homes.link_volumes(home);
        pool.home = Arc::downgrade(home);
        Ok(())
    }

    fn take_spare(&mut self, id: InstanceId, pool: PoolId) -> io::Result<InstanceId> {
        let home = self.instances.get(&id).and_then(|spare| spare.home.clone());
        if let Err(error) = self.assign_home(pool, home.as_ref()) {
            // Some of the pool's files may be in its home by now, so no other pool may get it.
            self.remove_instance(id, None);
            return Err(error);
        }
        Ok(id)
    }

    pub(super) fn delay_next_start(&mut self, pool: Option<PoolId>) {
        if let Some(pool) = pool.and_then(|id| self.pools.get_mut(&id)) {
            pool.next_start_at = self.now + RESTART_DELAY;
        }
    }

    pub(super) fn add_instance(&mut self, pool_id: PoolId) {
        let Some(pool) = self.pools.get(&pool_id).filter(|_| self.enter_volume()) else { return };
        let variant = pool.variant.clone();
        let takes_spares = pool.takes_spares();
        let spare = self.spare_for(pool);
        let started = match (self.use_warm_process(pool_id), spare) {
            (Some(WarmStart::Fork(parent)), _) => self.start_instance(pool_id, Some(parent)),
            (Some(WarmStart::Take(spare)), _) | (None, Some(spare)) => self.take_spare(spare, pool_id),
            (None, None) => self.start_instance(pool_id, None),
        };
        let id = match started {
            Ok(id) => id,
            Err(error) => return self.on_start_failure(pool_id, &error),
        };
        if takes_spares {
            self.spares_due.insert(variant, self.now + SPARE_DELAY);
        }
        if let Some(pool) = self.pools.get_mut(&pool_id)
            && let Some(instance) = self.instances.get_mut(&id)
        {
            pool.instances.push(id);
            instance.pool = Some(pool_id);
            instance.since = self.now;
        }
        self.send_load(id);
    }

    fn on_start_failure(&mut self, pool: PoolId, error: &io::Error) {
        self.delay_next_start(Some(pool));
        let cause = match self.resolve_process_limit(Some(pool), None) {
            ProcessLimitCause::OtherFunction => return,
            ProcessLimitCause::ThisFunction(failure) => failure.message,
            ProcessLimitCause::NotReached => error.to_string(),
        };
        let failure = FailureKind::Unavailable.because(format!("cannot start an instance: {cause}"));
        self.on_load_failure(pool, &failure);
    }

    /// Does nothing until the instance has both said `HELLO` and been given a pool.
    fn send_load(&self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        if !matches!(instance.stage, InstanceStage::Loading) {
            return;
        }
        let Some(Pool { revision, code: Some(code), has_loaded, .. }) = self.pool_of(instance) else { return };
        let load = Load {
            path: code.path.clone(),
            entrypoint: revision.entrypoint.clone(),
            function: revision.function.clone(),
            namespace: self.settings.namespace.clone(),
            interface: revision.interface.clone().unwrap_or_else(|| "handler".into()),
            dialect: revision.dialect.clone(),
            command: revision.native.as_ref().and_then(Native::command_line).map(Into::into),
            version: revision.version.clone(),
            memory_bytes: revision.memory_bytes.unwrap_or(u64::MAX).min(self.settings.memory_bytes),
            env: door::for_instance(&code.env, id),
            is_first: !has_loaded,
            specialization: revision.specialization.clone(),
        };
        instance.process.set_author(Author::of(revision));
        instance.process.send(Frame::json(Kind::Load, 0, &load));
    }

    pub(super) fn on_instance_frame(&mut self, id: InstanceId, frame: Frame) {
        if let Err(error) = self.follow_protocol(id, frame) {
            let failure = FailureKind::Crash.because(format!("the runtime broke its protocol: {error}"));
            self.remove_instance(id, Some(failure));
        }
    }

    fn follow_protocol(&mut self, id: InstanceId, frame: Frame) -> serde_json::Result<()> {
        let Some(instance) = self.instances.get_mut(&id) else { return Ok(()) };
        instance.heard_at = self.now;
        instance.is_unresponsive = false;
        match (frame.kind, &instance.stage, instance.pool) {
            (Kind::Reply | Kind::Data | Kind::Credit, ..) => self.pass_to_caller(id, frame),
            (Kind::Hello, InstanceStage::Starting, _) => self.on_hello(id, frame.message()?),
            (Kind::Loaded, InstanceStage::Loading, Some(pool)) => self.on_loaded(id, pool, frame.message()?),
            (Kind::Loaded, InstanceStage::Loading, None) => self.on_warmed(id, &frame.message()?),
            (Kind::Imports, _, Some(pool)) => self.on_imports(pool, &frame.body),
            (Kind::Unfit, InstanceStage::Loading, Some(pool)) if instance.is_warm_fork => {
                self.do_without_warm_process(pool, &frame.message::<String>()?);
                self.remove_instance(id, None);
            }
            (Kind::Switch, InstanceStage::Loading, Some(pool)) if instance.variant.is_none() => {
                self.on_switch(id, pool, frame.message()?);
            }
            (Kind::Waiting, ..) => instance.waits_for = frame.message()?,
            (Kind::Fail, ..) => {
                let failure: Failure = frame.message()?;
                let is_fatal = frame.call == 0 || failure.kind == FailureKind::OutOfMemory;
                if is_fatal {
                    self.remove_instance(id, Some(failure));
                } else {
                    self.pass_to_caller(id, frame);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn on_hello(&mut self, id: InstanceId, hello: Hello) {
        let Some(instance) = self.instances.get_mut(&id) else { return };
        if instance.process.pid().is_none()
            && hello.pid > 1
            && let Some(pid) = Pid::from_raw(hello.pid)
        {
            self.host.adopt(&mut instance.process, id, pid);
            instance.inherited_bytes = self.host.memory_of(pid, Measure::Peak);
        }
        if let Some(pid) = instance.process.pid() {
            self.host.prefer_as_oom_victim(pid);
        }
        instance.stage = InstanceStage::Loading;
        self.send_imports(id);
        self.send_load(id);
    }

    fn on_loaded(&mut self, id: InstanceId, pool_id: PoolId, loaded: Loaded) {
        let Some(instance) = self.instances.get_mut(&id) else { return };
        let Some(pool) = self.pools.get_mut(&pool_id) else { return };
        let load_time = self.now - instance.since;
        let load_ms = load_time.as_secs_f64() * 1e3;
        let slots = loaded.slots.min(pool.revision.slots).max(1) as usize;
        instance.takes_sockets = loaded.sockets;
        instance.stops = loaded.stops;
        instance.tells_imports = loaded.imports;
        instance.stage = InstanceStage::Serving { slots };
        instance.since = self.now;

        if pool.is_glimpsed {
            self.pass_trials(pool_id);
            return self.stop_instance(id);
        }
        let first_call = pool.queue.front().copied();
        if !std::mem::replace(&mut pool.has_loaded, true) {
            self.ask_for_imports(id, load_time);
        }
        self.flush_output(id);
        self.log(pool_id, first_call, &format!("cold start: an instance loaded in {load_ms:.1} ms"));
        if let Some(volume) = self.host.volume().filter(|volume| volume.is_full) {
            self.log(pool_id, first_call, &volume.describe_fullness());
        }
        self.pass_trials(pool_id);
        self.dispatch(pool_id, Warmth::Cold);
        self.fill_kept_pools();
    }

    /// The code needs another variant of its runtime, so the pool starts again with that one.
    fn on_switch(&mut self, id: InstanceId, pool: PoolId, switch: Switch) {
        let Some(pool) = self.pools.get_mut(&pool) else { return };
        pool.variant = Some(switch.variant);
        self.remove_instance(id, None);
    }

    /// Ends an instance that has no call. One that may have background work gets time for that.
    pub(super) fn stop_instance(&mut self, id: InstanceId) {
        let Some(instance) = self.instances.get_mut(&id) else { return };
        let pool = instance.pool.and_then(|pool| self.pools.get(&pool));
        let Some(pool) = pool.filter(|_| instance.stops && instance.is_idle()) else {
            return self.remove_instance(id, None);
        };
        instance.stage = InstanceStage::Stopping { deadline: self.now + pool.timeout.max(LEAST_STOP_TIME) };
        instance.process.send(Frame::new(Kind::Retire, 0));
    }

    /// Kills an instance. Its calls end with `failure`, and so do those that were waiting for it to load.
    pub(super) fn remove_instance(&mut self, id: InstanceId, failure: Option<Failure>) {
        self.flush_output(id);
        let Some(instance) = self.instances.remove(&id) else { return };
        let failure = self.note_end(id, &instance, failure);
        let had_loaded = instance.has_loaded();
        let Instance { process, home, pool, calls, sockets, .. } = instance;
        // These must go first, or the next instance would join that home and keep its files.
        drop(process);
        drop(home);
        self.limits.has_orphans = true;
        if pool.is_some() && self.is_dedicated() {
            self.retire();
        }
        for call in sockets {
            self.fail(call, &FailureKind::Crash.because("its instance ended"));
        }

        let Some(pool_id) = pool else { return };
        let Some(pool) = self.pools.get_mut(&pool_id) else { return };
        pool.instances.retain(|&other| other != id);
        if let Some(failure) = failure {
            let fails_waiting_calls = !had_loaded && !pool.queue.is_empty() && !self.has_loaded_instance(pool_id);
            // A failure that ends calls is logged with each of them.
            if calls.is_empty() && !fails_waiting_calls {
                self.log(pool_id, None, &failure.message);
            }
            for call in calls {
                self.fail(call, &failure);
            }
            if !had_loaded {
                self.on_load_failure(pool_id, &failure);
            }
        }
        self.dispatch(pool_id, Warmth::Warm);
    }
}
