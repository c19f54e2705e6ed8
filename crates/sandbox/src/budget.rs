//! What all cells together may have of the host, and which of them gives way when that runs short.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use meitner_cells::CellId;
use meitner_resources::quantity::Size;
use rustix::process::{Resource, geteuid, getrlimit};

use crate::cgroups::{Cgroup, read_number, row};

/// The least that is left to the server and the system.
const RESERVED_BYTES: u64 = 256 << 20;
/// What a cell is counted for in working out how many fit on the host. A quiet one has fewer.
const PROCESSES_OF_A_CELL: u64 = 16;
/// How many of the server's descriptors a cell holds, and how many more while it starts.
const DESCRIPTORS_OF_A_CELL: usize = 6;
const DESCRIPTORS_OF_A_START: usize = 8;
/// A start takes milliseconds, so more at once would gain nothing, and take descriptors from cells that run.
const MOST_STARTS_AT_ONCE: usize = 64;
/// The kernel's default, and its highest limit.
const USUAL_PIDS: u64 = 32_768;
const MOST_PIDS: u64 = 1 << 22;

/// Above this share of the budget, sleeping cells give way.
const SPARE_PERCENT: u64 = 60;
/// They also do while other programs leave the machine less than this share of its memory.
const AVAILABLE_PERCENT: u64 = 15;
/// Above this share of the budget, a cell starts only for a call.
const TIGHT_PERCENT: u64 = 75;
/// Above this, idle cells give way.
const HIGH_PERCENT: u64 = 80;
/// Above this a busy cell is ended, before the kernel picks a process of any tenant's.
const CRITICAL_PERCENT: u64 = 90;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub bytes: u64,
    /// Threads count too.
    pub processes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostResource {
    Memory,
    Processes,
}

impl HostResource {
    pub const ALL: [Self; 2] = [Self::Memory, Self::Processes];

    fn of(self, amount: Amount) -> u64 {
        match self {
            Self::Memory => amount.bytes,
            Self::Processes => amount.processes,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Processes => "processes",
        }
    }
}

/// Cells may be promised more than there is, because few use their limit. Each is sure of what it requests.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub(crate) total: Amount,
    pub(crate) cells: usize,
    /// What sets the number of cells.
    pub(crate) bound_by: &'static str,
}

/// What a cell uses, unless it is on its way out.
pub struct CellUsage {
    pub cell: CellId,
    pub used: Amount,
    pub is_idle: bool,
}

/// What this process and its cells may have together.
pub fn of_host() -> Amount {
    let ceiling = Cgroup::current().map(|own| own.ceiling()).ok();
    let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let memory = [row(&meminfo, "MemTotal:").map(|kib| kib << 10), ceiling.map(|ceiling| ceiling.bytes)];
    let processes = [
        read_number("/proc/sys/kernel/pid_max").or(Some(USUAL_PIDS)),
        read_number("/proc/sys/kernel/threads-max"),
        getrlimit(Resource::Nproc).current.filter(|_| !geteuid().is_root()),
        ceiling.map(|ceiling| ceiling.processes),
    ];
    Amount {
        bytes: memory.into_iter().flatten().fold(i64::MAX.cast_unsigned(), u64::min),
        processes: processes.into_iter().flatten().fold(MOST_PIDS, u64::min),
    }
}

/// Whether the machine as a whole is running out of memory.
pub fn is_machine_short() -> bool {
    let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let figures = row(&meminfo, "MemAvailable:").zip(row(&meminfo, "MemTotal:"));
    figures.is_some_and(|(available, total)| available < total / 100 * AVAILABLE_PERCENT)
}

/// What fits in the descriptors that the server has for cells.
#[derive(Debug, PartialEq)]
pub(crate) struct DescriptorRoom {
    pub cells: usize,
    /// How many of those may be starting at once.
    pub starts: usize,
}

impl DescriptorRoom {
    /// Starts get up to a quarter of them.
    pub(crate) fn within(descriptors: usize) -> Self {
        let starts = (descriptors / 4 / DESCRIPTORS_OF_A_START).clamp(1, MOST_STARTS_AT_ONCE);
        let cells = descriptors.saturating_sub(starts * DESCRIPTORS_OF_A_START) / DESCRIPTORS_OF_A_CELL;
        Self { cells, starts }
    }
}

impl Budget {
    /// `chosen_bytes` is the memory that the operator has set, and `by_descriptors` how many cells the server can hold open.
    pub(crate) fn new(host: Amount, chosen_bytes: Option<u64>, requested_bytes: u64, by_descriptors: usize) -> Self {
        let reserved = (host.bytes / 8).max(RESERVED_BYTES).min(host.bytes / 2);
        let bytes = chosen_bytes.map_or(host.bytes - reserved, |chosen| chosen.min(host.bytes));
        let total = Amount { bytes, processes: host.processes / 4 * 3 };
        let count = |fits: u64| usize::try_from(fits).unwrap_or(usize::MAX);
        let by_memory = (count(bytes / requested_bytes.max(1)), "memory");
        let by_processes = (count(total.processes / PROCESSES_OF_A_CELL), "limit of processes");
        let by_files = (by_descriptors, "limit of open files");
        let (cells, bound_by) = by_memory.min(by_processes).min(by_files);
        Self { total, cells: cells.max(1), bound_by }
    }

    /// It divides first, because the total may be near the largest number.
    fn share(&self, resource: HostResource, percent: u64) -> u64 {
        resource.of(self.total) / 100 * percent + resource.of(self.total) % 100 * percent / 100
    }

    /// A cell that is alone on the host then meets its own limit first.
    pub(crate) fn largest_cell_bytes(&self) -> u64 {
        self.share(HostResource::Memory, CRITICAL_PERCENT) >> 20 << 20
    }

    pub(crate) fn has_room_to_spare(&self, used: Amount) -> bool {
        HostResource::ALL.into_iter().all(|resource| resource.of(used) <= self.share(resource, SPARE_PERCENT))
    }

    pub(crate) fn is_tight(&self, used: Amount) -> bool {
        HostResource::ALL.into_iter().any(|resource| resource.of(used) > self.share(resource, TIGHT_PERCENT))
    }

    /// The cells that must go for lack of one resource: idle ones, the largest first, and if that is far from enough, the
    /// largest cell of the tenant that holds most.
    pub(crate) fn victims<'a>(&self, resource: HostResource, usages: &'a [CellUsage]) -> Vec<&'a CellUsage> {
        let held = |usage: &CellUsage| resource.of(usage.used);
        let (mut idle, busy): (Vec<_>, Vec<_>) = usages.iter().partition(|usage| usage.is_idle);
        idle.sort_by_key(|usage| Reverse(held(usage)));

        let mut by_tenant = HashMap::<&str, u64>::new();
        for usage in &busy {
            *by_tenant.entry(&usage.cell.group.tenant_uid).or_default() += held(usage);
        }
        let is_critical = by_tenant.values().sum::<u64>() > self.share(resource, CRITICAL_PERCENT);
        let rank = |usage: &&CellUsage| (by_tenant.get(usage.cell.group.tenant_uid.as_str()).copied(), held(usage));
        let mut victims = Vec::new();
        let mut left: u64 = usages.iter().map(held).sum();
        if is_critical && let Some(largest) = busy.into_iter().max_by_key(rank) {
            left -= held(largest);
            victims.push(largest);
        }
        for usage in idle {
            if left <= self.share(resource, HIGH_PERCENT) {
                break;
            }
            left -= held(usage);
            victims.push(usage);
        }
        victims
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { total: Amount { bytes, processes }, cells, bound_by } = *self;
        let memory = Size(bytes >> 20 << 20);
        write!(out, "{cells} cells (by the {bound_by}), which share {memory} and {processes} processes")
    }
}

#[cfg(test)]
mod tests {
    use meitner_cells::{Group, GroupKind, JobKind};
    use meitner_resources::Language;

    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn the_scarcest_resource_sets_the_number_of_cells() {
        let cells_for = |mib, processes, chosen, descriptors| {
            let budget = Budget::new(Amount { bytes: mib * MIB, processes }, chosen, 64 * MIB, descriptors);
            (budget.cells, budget.bound_by, budget.total.bytes / MIB)
        };
        assert_eq!(cells_for(8192, 32_768, None, 900), (112, "memory", 7168));
        assert_eq!(cells_for(1024, 32_768, None, 900), (12, "memory", 768));
        assert_eq!(cells_for(256, 32_768, None, 900), (2, "memory", 128));
        assert_eq!(cells_for(8192, 32_768, Some(640 * MIB), 900), (10, "memory", 640));
        assert_eq!(cells_for(8192, 512, None, 900), (24, "limit of processes", 7168));
        assert_eq!(cells_for(8192, 32_768, None, 44), (44, "limit of open files", 7168));
    }

    #[test]
    fn starts_take_a_bounded_share_of_the_descriptors() {
        assert_eq!(DescriptorRoom::within(0), DescriptorRoom { cells: 0, starts: 1 });
        // The cells' shares of 1,024 and of 20,000 open files.
        assert_eq!(DescriptorRoom::within(352), DescriptorRoom { cells: 44, starts: 11 });
        assert_eq!(DescriptorRoom::within(6875), DescriptorRoom { cells: 1060, starts: 64 });
    }

    /// Each cell is named for its tenant by its first letter, and holds so many of 100 processes.
    fn victims(cells: &[(&str, u64, bool)]) -> Vec<String> {
        let budget = Budget { total: Amount { bytes: 0, processes: 100 }, cells: 9, bound_by: "" };
        let kind = GroupKind::Job { id: "job".into(), kind: JobKind::Check { language: Language::Python } };
        let usages: Vec<_> = cells
            .iter()
            .map(|&(name, processes, is_idle)| CellUsage {
                cell: CellId { group: Group::new("", &name[..1], kind.clone()), name: name.into() },
                used: Amount { bytes: 0, processes },
                is_idle,
            })
            .collect();
        budget.victims(HostResource::Processes, &usages).into_iter().map(|victim| victim.cell.name.clone()).collect()
    }

    #[test]
    fn idle_cells_go_first_and_a_busy_one_only_of_the_tenant_that_holds_most() {
        assert_eq!(victims(&[("a", 70, false), ("b", 10, true)]), [""; 0]);
        assert_eq!(victims(&[("a", 70, false), ("b", 5, true), ("c", 22, true)]), ["c"]);
        assert_eq!(victims(&[("a", 88, false), ("b", 2, true), ("c", 3, true)]), ["c", "b"]);
        assert_eq!(victims(&[("a1", 30, false), ("a2", 26, false), ("b", 40, false), ("c", 3, true)]), ["a1"]);
    }
}
