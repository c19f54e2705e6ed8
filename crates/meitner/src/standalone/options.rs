use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clap::builder::BoolishValueParser;
use ipnet::Ipv4Net;

use crate::options::{Calls, Cells, Quotas, SignIn, duration};

#[derive(Args)]
pub struct Options {
    /// Try it out: the same as --demo-tokens with --allow-weak-sandbox
    #[arg(long, env = "MEITNER_DEMO", value_parser = BoolishValueParser::new())]
    pub demo: bool,
    /// Where the API and /fn are served
    #[arg(long, env = "MEITNER_LISTEN", default_value = "127.0.0.1:8080", value_parser = address, value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// Where public triggers are served
    #[arg(long, env = "MEITNER_ROUTER_LISTEN", default_value = "127.0.0.1:8888", value_parser = address, value_name = "ADDRESS")]
    pub router_listen: SocketAddr,
    /// Where health, metrics and /debug/tenants are served; keep it private
    #[arg(long, env = "MEITNER_ADMIN_LISTEN", default_value = "127.0.0.1:9090", value_parser = address, value_name = "ADDRESS")]
    pub admin_listen: SocketAddr,
    /// Where tenants' functions are kept [default: ~/.local/share/meitner]
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// Where runtimes and their base packages are kept; servers can share it [default: ~/.cache/meitner]
    #[arg(long, env = "MEITNER_CACHE_DIR", value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
    /// How long running calls may take to finish after SIGTERM
    #[arg(long, env = "MEITNER_DRAIN_TIMEOUT", default_value = "60s", value_parser = duration, value_name = "TIME")]
    pub drain_timeout: Duration,
    /// Run with the strongest isolation that this host allows, even if a layer is missing
    #[arg(long, env = "MEITNER_ALLOW_WEAK_SANDBOX", value_parser = BoolishValueParser::new())]
    pub allow_weak_sandbox: bool,
    /// Private networks that functions may reach, such as 10.1.0.0/16
    #[arg(long, env = "MEITNER_ALLOW_NETWORK", value_delimiter = ',', value_name = "CIDR")]
    pub allow_network: Vec<Ipv4Net>,

    #[command(flatten)]
    pub sign_in: SignIn,
    #[command(flatten)]
    pub calls: Calls,
    #[command(flatten)]
    pub cells: Cells,
    #[command(flatten)]
    pub quotas: Quotas,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080".into())
}

impl Options {
    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let folder = self.data_dir.clone().or_else(|| user_folder("XDG_DATA_HOME", ".local/share"));
        Ok(std::path::absolute(folder.context("there is no home folder; give --data-dir")?)?)
    }

    pub fn cache_dir(&self) -> anyhow::Result<PathBuf> {
        match self.cache_dir.clone().or_else(|| user_folder("XDG_CACHE_HOME", ".cache")) {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => Ok(self.data_dir()?.join("cache")),
        }
    }
}

fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(in_home)))?.join("meitner"))
}
