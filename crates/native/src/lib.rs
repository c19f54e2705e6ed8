//! The instances that are written in Rust. Each is the `meitner` binary, started in a cell by its agent.

pub mod binary;
mod child;
mod instance;
pub mod job;
mod neighbour;
pub mod proxy;
mod sniff;
