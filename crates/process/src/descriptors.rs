//! How the process's limit of open files is shared out, so that no use of it can starve another.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const MAX_CONNECTIONS: usize = 16_384;
/// The least that is left for databases, archives, brokers and the like.
const RESERVED: usize = 64;

/// The usual soft limit of 1,024 descriptors is a few hundred connections and cells.
pub fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Descriptors {
    /// To the ports that tenants and callers use, WebSockets included.
    pub connections: usize,
    /// To the admin port, which must answer when those are all taken.
    pub admin: usize,
    /// For sandboxes, or for the connections of cells that are pods.
    pub cells: usize,
}

impl Descriptors {
    pub fn of_process() -> Self {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(u32::MAX.into());
        Self::within(usize::try_from(limit).unwrap_or(usize::MAX))
    }

    fn within(limit: usize) -> Self {
        let connections = (limit / 2).min(MAX_CONNECTIONS);
        let admin = (limit / 32).clamp(4, MAX_CONNECTIONS);
        let reserved = (limit / 8).max(RESERVED);
        Self { connections, admin, cells: limit.saturating_sub(connections + admin + reserved) }
    }

    /// For the port at which a cluster's cells fetch their code. The other half is for the links to them.
    pub fn connections_of_cells(self) -> usize {
        (self.cells / 2).clamp(1, MAX_CONNECTIONS)
    }

    /// The most that all WebSockets may hold, and the most that one tenant's calls may.
    pub fn half_of_connections(self) -> usize {
        self.connections / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_leave_a_reserve() {
        assert_eq!(Descriptors::within(1024), Descriptors { connections: 512, admin: 32, cells: 352 });
        assert_eq!(Descriptors::within(256), Descriptors { connections: 128, admin: 8, cells: 56 });
        assert_eq!(Descriptors::within(524_288), Descriptors { connections: 16_384, admin: 16_384, cells: 425_984 });
    }
}
