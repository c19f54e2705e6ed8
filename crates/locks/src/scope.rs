/// Which of an owner's locks is meant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Upload,
    Sending,
    Queue,
    Download,
    Shared(SharedScope),
}

/// The locks that hold across consoles.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum SharedScope {
    Function(String),
    Tenant,
    Versions(String),
    ArchiveOwner,
    Archives,
}

impl SharedScope {
    /// Consoles of two releases run side by side during an upgrade, so these names must never change.
    pub fn name_in_ledger(&self, owner: &str) -> String {
        match self {
            Self::Function(name) => format!("function {owner} {name}"),
            Self::Tenant => format!("tenant {owner}"),
            Self::Versions(name) => format!("versions {owner} {name}"),
            Self::ArchiveOwner => format!("claim {owner}"),
            Self::Archives => format!("archives {owner}"),
        }
    }

    /// Whether its holder decides by the catalog, which must then have what the last holder wrote.
    pub fn needs_current_catalog(&self) -> bool {
        matches!(self, Self::Tenant | Self::Function(_))
    }
}
