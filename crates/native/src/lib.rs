//! The instances that are written in Rust. Each is the `meitner` binary, started in a cell by its agent.
//!
//! They must not know of routers, the console or other instances: all that one learns comes over its socket from the agent.

pub mod binary;
mod container;
mod instance;
pub mod job;
pub mod loopback;
mod notifications;
mod process_group;
pub mod proxy;
pub mod release;
pub mod server;
pub mod site;
mod sniff;
mod upstream;
pub mod volume;
