//! A pool is one revision of a function: its code, its instances and the calls that wait for them.

use std::collections::VecDeque;
use std::sync::Weak;
use std::time::Duration;

use bytes::Bytes;
use meitner_wire::{Failure, FailureKind, Revision};
use tokio::time::Instant;

use super::Cell;
use super::calls::{CallId, Warmth};
use super::instances::{Instance, InstanceStage};
use super::keeping::Lease;
use crate::code::{Code, Program};
use crate::event::{InstanceId, PoolId};
use crate::family::FamilyId;
use crate::homes::Home;
use crate::host::{Host, Variant};

pub struct Pool {
    /// The revision as calls carry it. `None` once the pool gets no new calls.
    pub key: Option<Bytes>,
    pub revision: Revision,
    /// `None` while it is being fetched.
    pub code: Option<Code>,
    /// That of its code, and so it lasts while that is fetched again.
    pub family: Option<FamilyId>,
    /// Its secrets must be fetched again before it gets an instance.
    pub has_old_secrets: bool,
    /// Only its instances keep it alive.
    pub home: Weak<Home>,
    pub variant: Variant,
    pub queue: VecDeque<CallId>,
    pub instances: Vec<InstanceId>,
    /// Among how many of the first free ones its calls are shared out.
    pub spread: usize,
    /// When the last call or trial arrived.
    pub used_at: Instant,
    /// When the last real call arrived. A revision that is only on trial supersedes nothing.
    pub called_at: Option<Instant>,
    /// When a call last left the queue for an instance.
    pub served_at: Instant,
    /// How many calls have left the queue, with less weight for each upkeep since.
    pub recently_served: usize,
    pub has_loaded: bool,
    pub has_ended_a_call: bool,
    /// An instance has said that it imports enough to be worth a warm process.
    pub has_imports: bool,
    /// That of its latest call.
    pub timeout: Duration,
    /// It gets no new instance before this, because the last one found no room.
    pub next_start_at: Instant,
    pub lease: Option<Lease>,
    /// It is being loaded only to learn whether it loads.
    pub is_glimpsed: bool,
}

impl Pool {
    pub fn has_home(&self) -> bool {
        self.home.strong_count() > 0
    }

    /// A spare that belongs to no family cannot read a layer.
    pub fn takes_spares(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.program == Program::Runtime && code.family.layer.is_none())
    }

    pub fn can_start(&self, now: Instant) -> bool {
        self.code.is_some() && now >= self.next_start_at
    }

    pub fn is_dormant(&self) -> bool {
        self.instances.is_empty() && self.queue.is_empty()
    }
}

impl<H: Host> Cell<H> {
    /// `None` for a spare.
    pub(super) fn pool_of(&self, instance: &Instance<H::Process>) -> Option<&Pool> {
        self.pools.get(&instance.pool?)
    }

    /// Finds or makes the pool of the revision that a call carries.
    pub(super) fn pool_for(&mut self, key: &[u8]) -> Result<PoolId, Failure> {
        if let Some(&id) = self.pools_by_revision.get(key) {
            return Ok(id);
        }
        if self.is_dedicated()
            && let Some(&only) = self.pools.keys().next()
        {
            return Ok(only);
        }
        let revision: Revision =
            serde_json::from_slice(key).map_err(|error| FailureKind::Unavailable.because(error))?;
        let id = PoolId(self.next_id());
        let key = Bytes::copy_from_slice(key);
        self.host.fetch_code(id, &revision);
        self.pools_by_revision.insert(key.clone(), id);
        let pool = Pool {
            key: Some(key),
            revision,
            code: None,
            family: None,
            has_old_secrets: false,
            home: Weak::new(),
            variant: None,
            queue: VecDeque::new(),
            instances: Vec::new(),
            spread: 1,
            used_at: self.now,
            called_at: None,
            served_at: self.now,
            recently_served: 0,
            has_loaded: false,
            has_ended_a_call: false,
            has_imports: false,
            timeout: Duration::ZERO,
            next_start_at: self.now,
            lease: None,
            is_glimpsed: false,
        };
        self.pools.insert(id, pool);
        Ok(id)
    }

    pub(super) fn on_code(&mut self, id: PoolId, code: Result<Code, Failure>) {
        match (self.pools.get_mut(&id), code) {
            (Some(pool), Ok(code)) => {
                pool.family = Some(code.family.id);
                pool.code = Some(code);
                self.dispatch(id, Warmth::Warm);
            }
            (Some(_), Err(failure)) => self.on_load_failure(id, &failure),
            (None, _) => self.host.discard_code(id),
        }
    }

    pub(super) fn has_loaded_instance(&self, pool: PoolId) -> bool {
        self.pools.get(&pool).is_some_and(|pool| self.instances_of(pool).any(Instance::is_serving))
    }

    /// The waiting calls fail with it, unless other instances can serve them.
    pub(super) fn on_load_failure(&mut self, id: PoolId, failure: &Failure) {
        if self.has_loaded_instance(id) {
            return;
        }
        let Some(pool) = self.pools.get(&id) else { return };
        let is_empty = pool.instances.is_empty();
        for call in pool.queue.clone() {
            self.fail(call, failure);
        }
        if is_empty {
            self.drop_pool(id);
        }
    }

    /// Nothing has kept secrets current while the cell slept.
    pub(super) fn distrust_secrets(&mut self) {
        for pool in self.pools.values_mut().filter(|pool| pool.code.is_some() && pool.is_dormant()) {
            let Revision { secrets, config_maps, env_from_secrets, .. } = &pool.revision;
            pool.has_old_secrets = !secrets.is_empty() || !config_maps.is_empty() || !env_from_secrets.is_empty();
        }
    }

    pub(super) fn renew_old_secrets(&mut self, id: PoolId) {
        if let Some(pool) = self.pools.get_mut(&id).filter(|pool| pool.has_old_secrets) {
            pool.has_old_secrets = false;
            pool.code = None;
            self.host.fetch_code(id, &pool.revision);
        }
    }

    /// Later calls get a new pool, so that code which read a secret when it loaded reads it again.
    pub(super) fn outdate(&mut self, id: PoolId) {
        if let Some(key) = self.pools.get_mut(&id).and_then(|pool| pool.key.take()) {
            self.pools_by_revision.remove(&key);
        }
    }

    /// A function has been deleted. Calls that are running may finish; the rest of it goes now.
    pub(super) fn forget_function(&mut self, uid: &str) {
        self.host.forget_code(uid);
        let mut pools = Vec::new();
        let mut waiting = Vec::new();
        let mut instances = Vec::new();
        for (&id, pool) in self.pools.iter().filter(|(_, pool)| pool.revision.uid == uid) {
            pools.push(id);
            waiting.extend(pool.queue.iter().copied());
            instances.extend(pool.instances.iter().copied());
        }
        for id in pools {
            self.outdate(id);
        }
        for call in waiting {
            self.fail(call, &FailureKind::Unavailable.because("the function was deleted"));
        }
        for id in instances {
            match self.instances.get_mut(&id) {
                Some(instance) if instance.calls.is_empty() => self.remove_instance(id, None),
                Some(instance) if instance.is_serving() => instance.stage = InstanceStage::Draining,
                _ => {}
            }
        }
    }

    /// The pool must have no calls and no instances.
    pub(super) fn drop_pool(&mut self, id: PoolId) {
        self.outdate(id);
        self.pools.remove(&id);
        self.host.discard_code(id);
    }
}
