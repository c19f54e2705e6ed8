//! The commands that people type, over a kubeconfig or the console's API.
