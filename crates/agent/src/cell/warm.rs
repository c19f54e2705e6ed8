//! Warm processes, which pay for a [family's](crate::family) imports once.
//!
//! The first instance of a pool says which libraries it has imported. A process of the family then imports those, and
//! later instances start from it. Where the runtime forks, it forks them; otherwise it is itself the next instance, and
//! another takes its place. It outlasts instances, and goes only with the family's last pool or for lack of memory.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{Failure, Frame, Kind, Start, Warm, Warmed};
use tokio::time::Instant;

use super::Cell;
use super::instances::{Instance, InstanceStage};
use super::pools::Pool;
use crate::code::Program;
use crate::event::{InstanceId, PoolId};
use crate::family::{Family, FamilyId};
use crate::host::{Host, Origin, Process, ProcessSpec};
use crate::log::Author;

/// A load or a first call that is quicker has imported nothing worth keeping.
const WORTH_ASKING: Duration = Duration::from_millis(5);
/// A warm process is replaced only for at least so many more imports.
const WORTH_REPLACING: usize = 5;
/// It lets the first call end and add its imports, and keeps the work away from that call.
const DELAY: Duration = Duration::from_millis(200);
const WARMING_TIMEOUT: Duration = Duration::from_secs(300);
/// One starts while the cell uses less than this share of its memory.
const ROOM_PERCENT: u64 = 50;
/// Above this share, those that no instance shares memory with are stopped.
const PRESSURE_PERCENT: u64 = 75;
const MAX_NOTES: usize = 10;

pub struct WarmFamily {
    family: Arc<Family>,
    /// The runtime's names for what to import, each on a line, in the order in which they were first reported.
    imports: Vec<u8>,
    known: HashSet<Vec<u8>>,
    /// How many of those came after the latest process was started.
    unmet: usize,
    ready: Option<InstanceId>,
    warming: Option<InstanceId>,
    due: Option<Instant>,
    /// The last one had no room beside the family's instances, so the next waits until those have gone.
    was_crowded_out: bool,
    used_at: Instant,
    /// The code that does without it, by function and package version.
    unfit: HashSet<(String, String)>,
    has_been_announced: bool,
}

pub enum WarmStart {
    Fork(InstanceId),
    Take(InstanceId),
}

fn code_of(pool: &Pool) -> (String, String) {
    (pool.revision.uid.clone(), pool.revision.package_version.clone())
}

impl WarmFamily {
    fn new(family: Arc<Family>, now: Instant) -> Self {
        Self {
            family,
            imports: Vec::new(),
            known: HashSet::new(),
            unmet: 0,
            ready: None,
            warming: None,
            due: None,
            was_crowded_out: false,
            used_at: now,
            unfit: HashSet::new(),
            has_been_announced: false,
        }
    }

    /// It takes as many as fit in one frame.
    fn add_imports(&mut self, lines: &[u8]) {
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            if self.imports.len() + line.len() < Frame::MAX_BODY_BYTES && self.known.insert(line.into()) {
                self.imports.extend(line.iter().chain(b"\n"));
                self.unmet += 1;
            }
        }
    }
}

impl<H: Host> Cell<H> {
    /// `time` is how long the work took that may have imported something.
    pub(super) fn ask_for_imports(&self, id: InstanceId, time: Duration) {
        if let Some(instance) =
            self.instances.get(&id).filter(|instance| instance.tells_imports && time >= WORTH_ASKING)
        {
            instance.process.send(Frame::new(Kind::Imports, 0));
        }
    }

    pub(super) fn on_imports(&mut self, pool: PoolId, lines: &[u8]) {
        let Some(pool) = self.pools.get_mut(&pool) else { return };
        let Some(code) = pool.code.as_ref().filter(|code| code.program == Program::Runtime) else { return };
        let family = code.family.clone();
        let warm = self.families.entry(family.id).or_insert_with(|| WarmFamily::new(family, self.now));
        if lines.is_empty() || warm.unfit.contains(&code_of(pool)) {
            return;
        }
        pool.has_imports = true;
        warm.add_imports(lines);
        let has_process = warm.ready.or(warm.warming).is_some();
        if warm.unmet >= if has_process { WORTH_REPLACING } else { 1 } {
            warm.due = Some(self.now + DELAY);
        }
    }

    /// How the pool's next instance can start warm. If it cannot for want of a process, one is started soon.
    pub(super) fn use_warm_process(&mut self, pool: PoolId) -> Option<WarmStart> {
        let pool = self.pools.get(&pool)?;
        let warm = self.families.get_mut(&pool.family?)?;
        let suits = pool.code.as_ref()?.program == Program::Runtime && (pool.has_imports || warm.family.is_uniform);
        if !suits || warm.imports.is_empty() || warm.unfit.contains(&code_of(pool)) {
            return None;
        }
        warm.used_at = self.now;
        let Some(ready) = warm.ready else {
            if warm.warming.is_none() {
                warm.due.get_or_insert(self.now + DELAY);
            }
            return None;
        };
        let process = self.instances.get_mut(&ready).filter(|process| matches!(process.stage, InstanceStage::Warm))?;
        if self.host.start_method() == Start::Forked {
            return Some(WarmStart::Fork(ready));
        }
        // It is bound to a home of its own.
        if pool.has_home() {
            return None;
        }
        process.warms = None;
        process.stage = InstanceStage::Loading;
        warm.ready = None;
        warm.due = Some(self.now + DELAY);
        Some(WarmStart::Take(ready))
    }

    pub(super) fn do_without_warm_process(&mut self, id: PoolId, cause: &str) {
        let Some(pool) = self.pools.get(&id) else { return };
        let Some(warm) = pool.family.and_then(|family| self.families.get_mut(&family)) else { return };
        if warm.unfit.insert(code_of(pool)) {
            self.log(id, None, &format!("each instance will do its own imports, because {cause:.500}"));
        }
    }

    /// For a process that has been taken out. It gives what is left of the failure: none that starting warm may have caused.
    pub(super) fn note_end(
        &mut self,
        id: InstanceId,
        instance: &Instance<H::Process>,
        failure: Option<Failure>,
    ) -> Option<Failure> {
        if let Some(warm) = instance.warms.and_then(|family| self.families.get_mut(&family)) {
            warm.ready.take_if(|ready| *ready == id);
            let has_failed = warm.warming.take_if(|warming| *warming == id).is_some() && failure.is_some();
            if has_failed && warm.ready.is_none() {
                // Another would fail too, unless it is given other imports.
                warm.imports.clear();
            }
            if let Some(failure) = &failure {
                self.host.log(&Author::runtime(), None, &format!("a warm process has ended: {failure}"));
            }
        }
        let Some(pool_id) = instance.pool.filter(|_| failure.is_some() && !instance.has_loaded()) else {
            return failure;
        };
        let pool = self.pools.get(&pool_id)?;
        let Some(warm) = pool.family.and_then(|family| self.families.get_mut(&family)) else { return failure };
        if !instance.is_warm_fork {
            // It fails by itself, so the warm process was not the cause.
            warm.unfit.remove(&code_of(pool));
            return failure;
        }
        warm.unfit.insert(code_of(pool));
        // After a load that hangs, its calls have no time left for another.
        if self.now - instance.since >= pool.revision.longest_wait(pool.timeout) / 2 {
            return failure;
        }
        self.log(pool_id, None, "an instance from the warm process did not load, so one is started afresh");
        None
    }

    /// Does nothing unless it is a warm process that has just said `HELLO`.
    pub(super) fn send_imports(&self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        let Some(warm) = instance.warms.and_then(|family| self.families.get(&family)) else { return };
        let mut codes = self.pools_of(warm.family.id).filter_map(|(_, pool)| pool.code.as_ref());
        let own_libraries = codes.next().filter(|code| code.family.has_own_libraries);
        let traits = Warm { path: own_libraries.map(|code| code.path.clone()), ..warm.family.traits.clone() };
        instance.process.send(Frame { body: warm.imports.clone().into(), ..Frame::json(Kind::Warm, 0, &traits) });
    }

    pub(super) fn on_warmed(&mut self, id: InstanceId, warmed: &Warmed) {
        let Some(instance) = self.instances.get_mut(&id) else { return };
        let Some(family) = instance.warms else { return };
        let Some(warm) = self.families.get_mut(&family) else { return };
        instance.stage = InstanceStage::Warm;
        warm.warming = None;
        warm.was_crowded_out = false;
        // The one before goes when it has no fork under way.
        warm.ready = Some(id);
        let is_news =
            !std::mem::replace(&mut warm.has_been_announced, true) || self.host.start_method() == Start::Forked;
        for (pool, _) in self.pools_of(family).filter(|(_, pool)| is_news && pool.has_imports) {
            for note in warmed.notes.iter().take(MAX_NOTES) {
                self.log(pool, None, &format!("{note:.500}"));
            }
            self.log(pool, None, "a warm process is ready for later cold starts");
        }
    }

    fn pools_of(&self, family: FamilyId) -> impl Iterator<Item = (PoolId, &Pool)> {
        self.pools.iter().filter(move |(_, pool)| pool.family == Some(family)).map(|(&id, pool)| (id, pool))
    }

    fn instances_in(&self, family: FamilyId) -> impl Iterator<Item = &Instance<H::Process>> {
        self.pools_of(family).flat_map(|(_, pool)| self.instances_of(pool))
    }

    pub(super) fn is_warming(&self) -> bool {
        self.families.values().any(|warm| warm.warming.is_some() || warm.due.is_some_and(|due| due > self.now))
    }

    pub(super) fn tend_families(&mut self) {
        let in_use: HashSet<_> = self.pools.values().filter_map(|pool| pool.family).collect();
        self.families.retain(|id, _| in_use.contains(id));
        for (&id, warm) in self.families.iter_mut().filter(|(_, warm)| !warm.unfit.is_empty()) {
            let codes: HashSet<_> = self.pools.values().filter(|pool| pool.family == Some(id)).map(code_of).collect();
            let is_loading = self.pools.values().any(|pool| pool.family == Some(id) && !pool.has_loaded);
            // It suits none, so later code starts with no imports of theirs.
            if codes.is_subset(&warm.unfit) && !is_loading {
                *warm = WarmFamily { unfit: codes, ..WarmFamily::new(warm.family.clone(), self.now) };
            }
        }
        let needless = self.instances.iter().filter(|&(&id, instance)| self.is_needless(id, instance));
        for id in needless.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.remove_instance(id, None);
        }
        // One at a time, since each keeps a CPU busy.
        if self.is_retiring || self.families.values().any(|warm| warm.warming.is_some()) {
            return;
        }
        let is_due = |warm: &&WarmFamily| {
            warm.due.is_some_and(|due| due <= self.now)
                && !(warm.was_crowded_out && self.instances_in(warm.family.id).next().is_some())
        };
        let Some(next) = self.families.values().filter(is_due).max_by_key(|warm| warm.used_at) else { return };
        let family = next.family.clone();
        if self.memory_used() < self.settings.memory_bytes / 100 * ROOM_PERCENT
            && let Err(error) = self.start_warm_process(&family)
        {
            self.host.log(&Author::runtime(), None, &format!("cannot start a warm process: {error}"));
        }
    }

    fn is_needless(&self, id: InstanceId, instance: &Instance<H::Process>) -> bool {
        let Some(family) = instance.warms else { return false };
        match self.families.get(&family) {
            None => true,
            Some(warm) if warm.warming == Some(id) => self.now - instance.since >= WARMING_TIMEOUT,
            Some(warm) => warm.ready != Some(id) && !self.instances_in(family).any(Instance::is_starting),
        }
    }

    fn start_warm_process(&mut self, family: &Arc<Family>) -> io::Result<()> {
        let id = InstanceId(self.next_id());
        let Some(warm) = self.families.get_mut(&family.id) else { return Ok(()) };
        warm.due = None;
        warm.unmet = 0;
        let forks = self.host.start_method() == Start::Forked;
        let home = self.host.homes().map(|homes| homes.create_warm(family, forks)).transpose()?.map(Arc::new);
        let process =
            self.host.start_process(ProcessSpec { id, origin: Origin::Warming, code: None, home: home.as_deref() })?;
        warm.warming = Some(id);
        self.register(id, process, home).warms = Some(family.id);
        Ok(())
    }

    pub(super) fn relieve_memory(&mut self) {
        let has_any = self.families.values().any(|warm| warm.ready.or(warm.warming).is_some());
        if has_any && self.memory_used() >= self.settings.memory_bytes / 100 * PRESSURE_PERCENT {
            self.evict_warm_process();
        }
    }

    /// Stops one that is not ready, or else the one that was used longest ago. Says whether there was one.
    pub(super) fn evict_warm_process(&mut self) -> bool {
        if let Some((&family, &WarmFamily { warming: Some(id), .. })) =
            self.families.iter().find(|(_, warm)| warm.warming.is_some())
        {
            let has_instances = self.instances_in(family).next().is_some();
            if let Some(warm) = self.families.get_mut(&family) {
                warm.was_crowded_out = has_instances;
                warm.due = has_instances.then_some(self.now);
            }
            self.remove_instance(id, None);
            return true;
        }
        // Its forks hold on to its memory, and calls that wait are about to need it.
        let is_in_use = |family| {
            self.instances_in(family).any(|instance| instance.is_warm_fork)
                || self.pools_of(family).any(|(_, pool)| !pool.queue.is_empty())
        };
        let unused = self.families.values().filter(|warm| warm.ready.is_some() && !is_in_use(warm.family.id));
        let Some(id) = unused.min_by_key(|warm| warm.used_at).and_then(|warm| warm.ready) else { return false };
        self.remove_instance(id, None);
        true
    }
}
