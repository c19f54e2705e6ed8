//! The admission webhook. The console answers it, and the controller has the API server trust the console.

mod authority;
mod mutate;
mod review;
mod trust;

pub use authority::Authority;
pub use mutate::mutate;
pub use review::{Review, validate};
pub use trust::keep_trusted;

const SERVICE: &str = "webhook-service";
