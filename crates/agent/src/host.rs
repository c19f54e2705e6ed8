//! All that the event loop needs from outside: code, processes, and what the kernel knows of them.
//!
//! The loop is generic over [`Host`], so a call pays nothing for the seam, and tests can play the other side.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use meitner_wire::{Frame, Revision, Start};
use rustix::process::Pid;

use crate::code::Code;
use crate::event::{InstanceId, PoolId};
use crate::homes::{Home, Homes};
use crate::log::Author;
use crate::memory::Measure;
use crate::process_table::Scan;
use crate::volume::Volume;

/// A flavour of a runtime, such as Python with Flask loaded. `None` is the default one.
pub type Variant = Option<String>;

/// What an instance's process is started from.
pub struct ProcessSpec<'a, P> {
    pub id: InstanceId,
    pub origin: Origin<'a, P>,
    /// `None` for a spare.
    pub code: Option<&'a Code>,
    pub home: Option<&'a Home>,
}

pub enum Origin<'a, P> {
    Runtime(&'a Variant),
    /// It is to be a family's warm process.
    Warming,
    /// A fork of this one.
    Warm(&'a P),
}

/// No method waits. What takes time is answered later, by an [`Event`](crate::event::Event).
pub trait Host {
    type Process: Process;

    /// Is answered by `Event::Fetched`. A pool with no instances may ask again, to have its secrets renewed.
    fn fetch_code(&self, pool: PoolId, revision: &Revision);
    fn discard_code(&self, pool: PoolId);
    /// No later cell may get this pool's code, because a call may have changed it.
    fn disown_code(&self, pool: PoolId);
    /// Discards what an earlier cell has left of a function.
    fn forget_code(&self, function_uid: &str);

    fn start_method(&self) -> Start;
    /// `None` where there are no functions to keep apart.
    fn homes(&self) -> Option<&Homes>;
    /// `None` unless the cell's one function has one.
    fn volume(&self) -> Option<&Volume>;
    fn start_process(&mut self, spec: ProcessSpec<'_, Self::Process>) -> io::Result<Self::Process>;
    /// Takes charge of a process that a zygote has forked, once it has given its id and before it gets any code.
    fn adopt(&self, process: &mut Self::Process, id: InstanceId, pid: Pid);
    fn prefer_as_oom_victim(&self, pid: Pid);
    fn schedule_as_batch(&self, pid: Pid, is_batch: bool);
    fn kill_group(&self, pid: Pid);
    fn pause(&self, pid: Pid, is_paused: bool);

    /// Whether the process is waiting for something other than a CPU.
    fn is_asleep(&self, pid: Pid) -> bool;
    /// Whether none of its threads can run any more, after a [`Self::pause`].
    fn is_stopped(&self, pid: Pid) -> bool;
    /// The processor time of its main thread.
    fn time_computed(&self, pid: Pid) -> Option<Duration>;
    /// Finds each instance's processes, and kills those of the instances up to `last_id` that are gone.
    fn scan_processes(&self, last_id: u64, is_alive: impl Fn(InstanceId) -> bool) -> Scan;
    fn is_at_process_limit(&self) -> bool;

    /// The bytes that the whole cell uses. `pids` are the processes of all its instances.
    fn memory_used(&self, pids: impl Iterator<Item = Pid> + Clone) -> u64;
    fn memory_of(&self, pid: Pid, measure: Measure) -> u64;
    /// The bytes in the files that these processes hold open, and that are in no folder.
    fn unnamed_file_bytes(&self, pids: impl Iterator<Item = Pid>) -> u64;
    /// How many processes the kernel has killed for lack of memory.
    fn oom_kills(&self) -> u64;

    /// Writes a line of the platform's own to a function's log.
    fn log(&self, author: &Author, request_id: Option<&str>, message: &str);
}

/// An instance's process. Dropping it kills it.
pub trait Process {
    /// A forked process is unknown until its `HELLO`. Until then it exits when its socket closes.
    fn pid(&self) -> Option<Pid>;
    fn send(&self, frame: Frame);

    /// From now on what it prints goes to this function's log.
    fn set_author(&self, author: Author);
    /// From now on what it prints belongs to the call with this head, or to none.
    fn set_call(&self, head: Option<Bytes>);
    /// Logs all that it has printed so far. A line that it has not ended waits, unless `ends_line`.
    fn flush_output(&self, ends_line: bool);
}
