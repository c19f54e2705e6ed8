//! Cells as kernel sandboxes, for a standalone platform.
//!
//! The platform writes a [`plan::Plan`] for each cell and hands it to a *keeper*: this same binary, started afresh.
//! The keeper forks the process that confines itself and becomes the agent, and ends it when the platform goes.
//! `docs/isolation.md` lists the layers.

mod budget;
mod cell;
mod cgroups;
mod error;
mod isolation;
pub mod keeper;
mod plan;
mod sandboxes;
mod survey;

pub use budget::Budget;
pub use error::SandboxError;
pub use isolation::Isolation;
pub use sandboxes::{Sandboxes, Settings};
pub use survey::Survey;
