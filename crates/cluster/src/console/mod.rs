//! The console alone opens the archives and the ledger, so the other roles call it for those.

mod methods;
mod remote;
mod replicas;
mod service;

pub use remote::RemoteConsole;
pub use replicas::Consoles;
pub use service::service;
