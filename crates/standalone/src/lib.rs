//! What only a server on one machine needs: the host's languages and build settings, the banner that it prints, and
//! the port of `meitner dev`.
//!
//! It does not put a platform together, which the binary does, and knows nothing of Kubernetes.

mod banner;
mod dev_port;
pub mod host_tools;
mod languages;

pub use banner::Banner;
pub use dev_port::DevPort;
pub use languages::Languages;
