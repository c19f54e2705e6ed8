//! An instance's life: spare, loading, serving, gone.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_wire::{Failure, FailureKind, Frame, Hello, Kind, Load, Loaded, Switch};
use rustix::process::{Pid, Signal, WaitStatus};

use super::Cell;
use super::calls::CallId;
use super::limits::Blame;
use super::pools::Pool;
use crate::census::Family;
use crate::event::{InstanceId, PoolId};
use crate::homes::Home;
use crate::launcher::{Process, Variant};
use crate::log::Author;
use crate::{memory, process};

/// Starting the next spare waits this long, so that it does not slow the call that took the last.
const SPARE_DELAY: Duration = Duration::from_millis(20);
/// How long a pool waits for the processes of a sibling to end, before it tries again to start one.
const RESTART_DELAY: Duration = Duration::from_millis(50);

pub struct Instance {
    pub process: Process,
    /// After the process, which is thereby killed before its files go.
    home: Option<Arc<Home>>,
    /// As of the last census.
    pub family: Family,
    /// Since when it has kept the cell at its limit of processes.
    pub crowding_since: Option<Instant>,
    pub variant: Variant,
    /// `None` for a spare.
    pub pool: Option<PoolId>,
    pub stage: Stage,
    pub calls: Vec<CallId>,
    /// The open WebSockets, which are not among `calls`.
    pub sockets: Vec<CallId>,
    pub takes_sockets: bool,
    /// When it was given to its pool, or a call last began or ended.
    pub since: Instant,
    /// When it last sent a frame, or got a call while it had none.
    pub heard_at: Instant,
    pub is_hogging: bool,
    pub is_batch: bool,
    /// The memory that it was forked with.
    pub inherited_bytes: u64,
    stderr: Option<String>,
    oom_kills_before: u64,
}

pub enum Stage {
    Starting,
    /// It has said `HELLO`, and has been sent `LOAD` if it has a pool.
    Loading,
    Serving {
        slots: usize,
    },
    /// A call of its has timed out or was to be its only one, or its function is gone. It is killed when its calls have ended.
    Draining,
    Dying(Death),
}

/// A death shows in several ways, in any order. The cause is named when all are in.
pub struct Death {
    pub noticed_at: Instant,
    pub socket_closed: bool,
    pub status: Option<WaitStatus>,
    had_loaded: bool,
}

impl Instance {
    pub fn is_free(&self) -> bool {
        matches!(self.stage, Stage::Serving { slots } if self.calls.len() < slots && !self.is_hogging)
    }

    pub fn is_serving(&self) -> bool {
        matches!(self.stage, Stage::Serving { .. })
    }

    pub fn is_idle(&self) -> bool {
        self.is_serving() && self.calls.is_empty() && self.sockets.is_empty()
    }

    pub fn is_coming(&self) -> bool {
        matches!(self.stage, Stage::Starting | Stage::Loading)
    }

    fn has_loaded(&self) -> bool {
        matches!(self.stage, Stage::Serving { .. } | Stage::Draining | Stage::Dying(Death { had_loaded: true, .. }))
    }
}

impl Cell {
    /// `meant_for` is `None` for a spare.
    pub(super) fn start_instance(&mut self, variant: Variant, meant_for: Option<PoolId>) -> io::Result<InstanceId> {
        let id = InstanceId(self.next_id());
        let home = match meant_for.and_then(|pool| self.pools.get(&pool)?.home.upgrade()) {
            None => self.launcher.homes.as_ref().map(|homes| homes.make().map(Arc::new)).transpose()?,
            shared => shared,
        };
        meant_for.into_iter().try_for_each(|pool| self.settle(pool, home.as_ref()))?;
        let pool = meant_for.and_then(|pool| self.pools.get(&pool));
        let code = pool.and_then(|pool| Some((pool.code.as_ref()?.path.as_path(), &pool.revision.env)));
        let instance = Instance {
            process: self.launcher.start(id, &variant, code, home.as_deref())?,
            home,
            family: Family::default(),
            crowding_since: None,
            variant,
            pool: None,
            stage: Stage::Starting,
            calls: Vec::new(),
            sockets: Vec::new(),
            takes_sockets: false,
            since: self.now,
            heard_at: self.now,
            is_hogging: false,
            is_batch: false,
            inherited_bytes: 0,
            stderr: None,
            oom_kills_before: self.memory.oom_kills(),
        };
        self.instances.insert(id, instance);
        Ok(id)
    }

    pub(super) fn spare(&self, variant: &Variant) -> Option<InstanceId> {
        let is_spare = |instance: &Instance| instance.pool.is_none() && instance.is_coming();
        self.instances.iter().find(|(_, it)| is_spare(it) && it.variant == *variant).map(|(&id, _)| id)
    }

    /// A spare is bound to a home of its own, and so is of no use to a pool that has one.
    pub(super) fn spare_for(&self, pool: &Pool) -> Option<InstanceId> {
        self.spare(&pool.variant).filter(|_| pool.home.strong_count() == 0)
    }

    /// Makes it the pool's home, unless it is already.
    fn settle(&mut self, pool: PoolId, home: Option<&Arc<Home>>) -> io::Result<()> {
        let pool = self.pools.get_mut(&pool).filter(|pool| pool.home.strong_count() == 0);
        let (Some(pool), Some(home), Some(homes)) = (pool, home, &self.launcher.homes) else { return Ok(()) };
        pool.code.iter().try_for_each(|code| home.receive(&code.folder))?;
        homes.link_volumes(home);
        pool.home = Arc::downgrade(home);
        Ok(())
    }

    fn take_spare(&mut self, id: InstanceId, pool: PoolId) -> io::Result<InstanceId> {
        let home = self.instances.get(&id).and_then(|spare| spare.home.clone());
        // Some of the pool's files may be in its home by then.
        self.settle(pool, home.as_ref()).map(|()| id).inspect_err(|_| self.remove_instance(id, None))
    }

    fn start_later(&mut self, pool: Option<PoolId>) {
        pool.and_then(|id| self.pools.get_mut(&id))
            .into_iter()
            .for_each(|pool| pool.starts_at = self.now + RESTART_DELAY);
    }

    pub(super) fn add_instance(&mut self, pool_id: PoolId) {
        let Some(pool) = self.pools.get(&pool_id) else { return };
        let variant = pool.variant.clone();
        let started = match self.spare_for(pool) {
            Some(spare) => self.take_spare(spare, pool_id),
            None => self.start_instance(variant.clone(), Some(pool_id)),
        };
        let id = match started {
            Ok(id) => id,
            Err(error) => {
                self.start_later(Some(pool_id));
                let cause = match self.blame_process_limit(Some(pool_id), None) {
                    Blame::Sibling => return,
                    Blame::Itself(failure) => failure.message,
                    Blame::Nobody => error.to_string(),
                };
                let failure = FailureKind::Unavailable.because(format!("cannot start an instance: {cause}"));
                return self.on_load_failure(pool_id, &failure);
            }
        };
        self.spares_due.insert(variant, self.now + SPARE_DELAY);
        if let (Some(pool), Some(instance)) = (self.pools.get_mut(&pool_id), self.instances.get_mut(&id)) {
            pool.instances.push(id);
            (instance.pool, instance.since) = (Some(pool_id), self.now);
        }
        self.send_load(id);
    }

    /// Once the instance has both said `HELLO` and been given a pool.
    fn send_load(&self, id: InstanceId) -> Option<()> {
        let instance = self.instances.get(&id).filter(|instance| matches!(instance.stage, Stage::Loading))?;
        let pool = self.pools.get(&instance.pool?)?;
        let revision = &pool.revision;
        let load = Load {
            path: pool.code.as_ref()?.path.clone(),
            entrypoint: revision.entrypoint.clone(),
            function: revision.function.clone(),
            namespace: self.namespace.clone(),
            env: revision.env.clone(),
            specialization: revision.specialization.clone(),
        };
        instance.process.output.belongs_to(Author::of(revision));
        instance.process.outbox.send(Frame::json(Kind::Load, 0, &load));
        Some(())
    }

    pub(super) fn on_instance_frame(&mut self, id: InstanceId, frame: Frame) {
        if let Err(error) = self.follow_protocol(id, frame) {
            self.remove_instance(
                id,
                Some(FailureKind::Crash.because(format!("the runtime broke its protocol: {error}"))),
            );
        }
    }

    fn follow_protocol(&mut self, id: InstanceId, frame: Frame) -> serde_json::Result<()> {
        let Some(instance) = self.instances.get_mut(&id) else { return Ok(()) };
        (instance.heard_at, instance.is_hogging) = (self.now, false);
        let pool = instance.pool.and_then(|id| Some((id, self.pools.get_mut(&id)?)));
        match (frame.kind, &instance.stage, pool) {
            (Kind::Reply | Kind::Data | Kind::Credit, ..) => self.pass_to_caller(id, frame),
            (Kind::Hello, Stage::Starting, _) => {
                let pid = frame.message::<Hello>()?.pid;
                if instance.process.pid.is_none() && pid > 1 {
                    instance.process.pid = Pid::from_raw(pid);
                    instance.process.pid.into_iter().for_each(|pid| self.launcher.census.tag(pid, id));
                    instance.inherited_bytes = instance.process.pid.map_or(0, memory::peak);
                }
                instance.process.pid.into_iter().for_each(process::prefer_as_oom_victim);
                instance.stage = Stage::Loading;
                self.send_load(id);
            }
            (Kind::Loaded, Stage::Loading, Some((pool_id, pool))) => {
                let loaded = frame.message::<Loaded>()?;
                instance.takes_sockets = loaded.sockets;
                let slots = loaded.slots.min(pool.revision.slots).max(1) as usize;
                let news = format!(
                    "cold start: an instance loaded in {:.1} ms",
                    (self.now - instance.since).as_secs_f64() * 1e3
                );
                (instance.stage, instance.since) = (Stage::Serving { slots }, self.now);
                let first_call = pool.queue.front().copied();
                self.catch_up_with(id);
                self.report(pool_id, first_call, &news);
                self.dispatch(pool_id, true);
            }
            (Kind::Switch, Stage::Loading, Some((_, pool))) if instance.variant.is_none() => {
                pool.variant = Some(frame.message::<Switch>()?.variant);
                self.remove_instance(id, None);
            }
            (Kind::Fail, ..) => match frame.message::<Failure>()? {
                failure if frame.call == 0 || failure.kind == FailureKind::OutOfMemory => {
                    self.remove_instance(id, Some(failure));
                }
                _ => self.pass_to_caller(id, frame),
            },
            _ => {}
        }
        Ok(())
    }

    /// Kills an instance. Its calls end with `failure`, and so do those that were waiting for it to load.
    pub(super) fn remove_instance(&mut self, id: InstanceId, failure: Option<Failure>) {
        self.catch_up_with(id);
        let Some(instance) = self.instances.remove(&id) else { return };
        let had_loaded = instance.has_loaded();
        let Instance { process, home, pool, calls, sockets, .. } = instance;
        // Now, or the next instance would join that home and keep its files.
        drop((process, home));
        self.limits.has_strays = true;
        if pool.is_some() && self.is_dedicated() {
            self.retire();
        }
        sockets.iter().for_each(|&call| self.fail(call, &FailureKind::Crash.because("its instance ended")));
        let Some((pool_id, pool)) = pool.and_then(|id| Some((id, self.pools.get_mut(&id)?))) else { return };
        pool.instances.retain(|&other| other != id);
        if let Some(failure) = failure {
            let fails_waiting = !had_loaded && !pool.queue.is_empty() && !self.has_loaded_instance(pool_id);
            // Or else it is reported with each call.
            if calls.is_empty() && !fails_waiting {
                self.report(pool_id, None, &failure.message);
            }
            calls.iter().for_each(|&call| self.fail(call, &failure));
            if !had_loaded {
                self.on_load_failure(pool_id, &failure);
            }
        }
        self.dispatch(pool_id, false);
    }

    pub(super) fn on_stderr_closed(&mut self, id: InstanceId, tail: String) {
        let Some(instance) = self.instances.get_mut(&id) else { return };
        instance.stderr = Some(tail);
        // A function may close its stderr and live on.
        if matches!(instance.stage, Stage::Dying(_)) {
            self.note_death(id, |_| ());
        }
    }

    pub(super) fn note_death(&mut self, id: InstanceId, note: impl FnOnce(&mut Death)) {
        let Some(instance) = self.instances.get_mut(&id) else { return };
        if !matches!(instance.stage, Stage::Dying(_)) {
            let had_loaded = instance.has_loaded();
            instance.stage =
                Stage::Dying(Death { noticed_at: self.now, socket_closed: false, status: None, had_loaded });
        }
        let Stage::Dying(death) = &mut instance.stage else { return };
        note(death);
        let has_exited = death.status.is_some() || instance.process.pid.is_none();
        if death.socket_closed && has_exited && instance.stderr.is_some() {
            self.bury(id);
        }
    }

    pub(super) fn bury(&mut self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        let Stage::Dying(Death { status, had_loaded, .. }) = instance.stage else { return };
        let pool = instance.pool;
        match self.blame_process_limit(pool, Some(id)) {
            Blame::Itself(failure) => {
                self.start_later(pool);
                return self.remove_instance(id, Some(failure));
            }
            Blame::Sibling if !had_loaded => {
                self.start_later(pool);
                return self.remove_instance(id, None);
            }
            _ => {}
        }
        let Some(instance) = self.instances.get(&id) else { return };
        let signal = status.and_then(WaitStatus::terminating_signal);
        let killed_by = |expected: Signal| signal == Some(expected.as_raw());
        let said_so = instance.stderr.as_ref().is_some_and(|tail| tail.contains("out of memory"));
        let failure = if killed_by(Signal::KILL) && self.memory.oom_kills() > instance.oom_kills_before
            || signal.is_some() && said_so
        {
            out_of_memory(self.memory.limit)
        } else {
            let cause = match (signal, status.and_then(WaitStatus::exit_status)) {
                (Some(signal), _) => format!("the function crashed: its process was killed by signal {signal}"),
                (_, Some(code)) => format!("the function crashed: its process exited with status {code}"),
                _ => "the function crashed: its process closed the connection".into(),
            };
            // Only a failure to load may quote the function, because only its owner is told of that.
            match instance.stderr.as_deref().map(str::trim).filter(|said| !had_loaded && !said.is_empty()) {
                Some(said) => FailureKind::Load.because(format!("{cause}, after: {said:.2000}")),
                None => FailureKind::Crash.because(cause),
            }
        };
        self.remove_instance(id, Some(failure));
    }
}

pub fn out_of_memory(limit_bytes: u64) -> Failure {
    FailureKind::OutOfMemory.because(format!("the function ran out of memory (the limit is {} MiB)", limit_bytes >> 20))
}
