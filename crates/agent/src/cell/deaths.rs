//! Notices that an instance has died, and names the cause.

use meitner_wire::{Failure, FailureKind};
use rustix::process::{Pid, Signal};
use tokio::time::Instant;

use super::Cell;
use super::instances::InstanceStage;
use super::limits::ProcessLimitCause;
use crate::event::{Exit, InstanceId};
use crate::host::{Host, Process};

/// So much of each end of stderr is quoted.
const QUOTED_BYTES: usize = 1000;

/// A death shows in several ways, in any order: the socket closes, stderr closes, and the process exits. The cause is
/// named when all are in.
#[derive(Clone, Copy)]
pub struct Death {
    pub noticed_at: Instant,
    pub had_loaded: bool,
    /// It was asked to stop.
    is_expected: bool,
    has_socket_closed: bool,
    exit: Option<Exit>,
}

impl<H: Host> Cell<H> {
    pub(super) fn on_socket_closed(&mut self, id: InstanceId) {
        if let Some(death) = self.mark_dying(id) {
            death.has_socket_closed = true;
        }
        self.remove_if_dead(id);
    }

    pub(super) fn on_exit(&mut self, pid: Pid, exit: Exit) {
        let found = self.instances.iter().find(|(_, instance)| instance.process.pid() == Some(pid));
        let Some((&id, _)) = found else { return };
        self.host.kill_group(pid);
        if let Some(death) = self.mark_dying(id) {
            death.exit = Some(exit);
        }
        self.remove_if_dead(id);
    }

    /// This alone is no sign of death: a function may close its stderr and live on.
    pub(super) fn on_stderr_closed(&mut self, id: InstanceId, tail: String) {
        if let Some(instance) = self.instances.get_mut(&id) {
            instance.stderr_tail = Some(tail);
        }
        self.remove_if_dead(id);
    }

    fn mark_dying(&mut self, id: InstanceId) -> Option<&mut Death> {
        let instance = self.instances.get_mut(&id)?;
        if !matches!(instance.stage, InstanceStage::Dying(_)) {
            let had_loaded = instance.has_loaded();
            let death = Death {
                noticed_at: self.now,
                had_loaded,
                is_expected: instance.is_stopping(),
                has_socket_closed: false,
                exit: None,
            };
            instance.stage = InstanceStage::Dying(death);
        }
        match &mut instance.stage {
            InstanceStage::Dying(death) => Some(death),
            _ => None,
        }
    }

    fn remove_if_dead(&mut self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        let InstanceStage::Dying(death) = instance.stage else { return };
        let has_exited = death.exit.is_some() || instance.process.pid().is_none();
        if death.has_socket_closed && has_exited && instance.stderr_tail.is_some() {
            self.remove_if_dying(id);
        }
    }

    /// Fails its calls with the cause, as far as the signs that are in can tell.
    pub(super) fn remove_if_dying(&mut self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        let InstanceStage::Dying(death) = instance.stage else { return };
        if death.is_expected {
            return self.remove_instance(id, None);
        }
        let pool = instance.pool;
        match self.resolve_process_limit(pool, Some(id)) {
            ProcessLimitCause::ThisFunction(failure) => {
                self.delay_next_start(pool);
                return self.remove_instance(id, Some(failure));
            }
            ProcessLimitCause::OtherFunction if !death.had_loaded => {
                self.delay_next_start(pool);
                return self.remove_instance(id, None);
            }
            _ => {}
        }

        let Some(instance) = self.instances.get(&id) else { return };
        let stderr = instance.stderr_tail.as_deref().unwrap_or_default();
        let is_out_of_memory = match death.exit {
            Some(Exit::Signal(signal)) => {
                let is_oom_kill = signal == Signal::KILL.as_raw() && self.host.oom_kills() > instance.oom_kills_before;
                // A runtime that reaches the limit of its own heap aborts, and says why only there.
                is_oom_kill || stderr.contains("out of memory")
            }
            _ => false,
        };
        let failure = if is_out_of_memory { out_of_memory(self.settings.memory_bytes) } else { crash(death, stderr) };
        self.remove_instance(id, Some(failure));
    }
}

fn crash(death: Death, stderr: &str) -> Failure {
    let cause = match death.exit {
        Some(Exit::Signal(signal)) => format!("the function crashed: its process was killed by signal {signal}"),
        Some(Exit::Status(status)) => format!("the function crashed: its process exited with status {status}"),
        None => "the function crashed: its process closed the connection".into(),
    };
    // Only a failure to load may quote the function, because only its owner is told of that.
    let stderr = stderr.trim();
    if death.had_loaded || stderr.is_empty() {
        FailureKind::Crash.because(cause)
    } else {
        FailureKind::Load.because(format!("{cause}, after: {}", abridged(stderr)))
    }
}

/// Both ends are kept, because a panic names its cause first and a traceback last.
fn abridged(stderr: &str) -> String {
    if stderr.len() <= 2 * QUOTED_BYTES {
        return stderr.into();
    }
    let start = &stderr[..stderr.floor_char_boundary(QUOTED_BYTES)];
    let end = &stderr[stderr.ceil_char_boundary(stderr.len() - QUOTED_BYTES)..];
    format!("{start}\n…\n{end}")
}

pub fn out_of_memory(limit_bytes: u64) -> Failure {
    FailureKind::OutOfMemory.because(format!("the function ran out of memory (the limit is {} MiB)", limit_bytes >> 20))
}
