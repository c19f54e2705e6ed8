//! The real [`Host`]: processes of this kernel, and code from the console.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::logs::Stream;
use meitner_wire::{AgentConfig, Revision, Start};
use rustix::process::Pid;
use tokio::task::JoinHandle;

use crate::door::Grants;
use crate::event::{Events, InstanceId, PoolId};
use crate::fetcher::Fetcher;
use crate::homes::Homes;
use crate::host::{Host, ProcessSpec};
use crate::launcher::{ChildProcess, Launcher};
use crate::log::{Author, Log};
use crate::memory::{self, CellMemory, Measure};
use crate::process_table::{ProcessTable, Scan};
use crate::volume::Volume;
use crate::{ConsoleClient, process, process_limit};

pub struct Linux {
    launcher: Launcher,
    processes: ProcessTable,
    memory: CellMemory,
    fetcher: Fetcher,
    log: Arc<Log>,
    proc_dir: PathBuf,
}

impl Linux {
    /// With the task that [ends after it](Fetcher::start).
    pub fn new(
        config: &AgentConfig,
        console: ConsoleClient,
        grants: Option<Grants>,
        volume: Option<Volume>,
        events: Events,
        log: Arc<Log>,
    ) -> io::Result<(Self, JoinHandle<()>)> {
        let proc_dir: PathBuf =
            config.separation.as_ref().map_or("/proc".into(), |separation| separation.proc_dir.clone());
        let launcher = Launcher::new(config, volume, events.clone(), log.clone())?;
        let processes = ProcessTable::new(proc_dir.clone())?;
        let memory = CellMemory::new(config.memory_bytes, config.memory_cgroup.clone());
        let (fetcher, fetching) = Fetcher::start(config, console, grants, events);
        Ok((Self { launcher, processes, memory, fetcher, log, proc_dir }, fetching))
    }
}

impl Host for Linux {
    type Process = ChildProcess;

    fn fetch_code(&self, pool: PoolId, revision: &Revision) {
        self.fetcher.fetch(pool, revision);
    }

    fn discard_code(&self, pool: PoolId) {
        self.fetcher.discard(pool);
    }

    fn disown_code(&self, pool: PoolId) {
        self.fetcher.disown(pool);
    }

    fn forget_code(&self, function_uid: &str) {
        self.fetcher.forget(function_uid);
    }

    fn start_method(&self) -> Start {
        self.launcher.method()
    }

    fn homes(&self) -> Option<&Homes> {
        self.launcher.homes()
    }

    fn volume(&self) -> Option<&Volume> {
        self.launcher.volume()
    }

    fn start_process(&mut self, spec: ProcessSpec<'_, ChildProcess>) -> io::Result<ChildProcess> {
        let tag = self.processes.tag_of(spec.id);
        self.launcher.start(spec, tag)
    }

    fn adopt(&self, process: &mut ChildProcess, id: InstanceId, pid: Pid) {
        process.set_pid(pid);
        self.processes.tag(pid, id);
    }

    fn prefer_as_oom_victim(&self, pid: Pid) {
        process::prefer_as_oom_victim(pid);
    }

    fn schedule_as_batch(&self, pid: Pid, is_batch: bool) {
        process::schedule_as_batch(pid, is_batch);
    }

    fn kill_group(&self, pid: Pid) {
        process::kill_group(pid);
    }

    fn pause(&self, pid: Pid, is_paused: bool) {
        process::pause(pid, is_paused);
    }

    fn is_asleep(&self, pid: Pid) -> bool {
        process::is_asleep(pid)
    }

    fn is_stopped(&self, pid: Pid) -> bool {
        process::is_stopped(&self.proc_dir, pid)
    }

    fn time_computed(&self, pid: Pid) -> Option<Duration> {
        process::time_computed(pid)
    }

    fn scan_processes(&self, last_id: u64, is_alive: impl Fn(InstanceId) -> bool) -> Scan {
        self.processes.scan(last_id, is_alive)
    }

    fn is_at_process_limit(&self) -> bool {
        process_limit::is_at_process_limit()
    }

    fn memory_used(&self, pids: impl Iterator<Item = Pid> + Clone) -> u64 {
        self.memory.used(&self.processes, pids)
    }

    fn memory_of(&self, pid: Pid, measure: Measure) -> u64 {
        memory::of_process(&self.processes, pid, measure)
    }

    fn unnamed_file_bytes(&self, pids: impl Iterator<Item = Pid>) -> u64 {
        memory::in_unnamed_files(&self.processes, pids)
    }

    fn oom_kills(&self) -> u64 {
        self.memory.oom_kills()
    }

    fn log(&self, author: &Author, request_id: Option<&str>, message: &str) {
        self.log.write(author, Stream::Platform, request_id, message);
    }
}
