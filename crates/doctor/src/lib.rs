//! `meitner doctor`: says what is wrong with a host or a cluster, and what to do about it.
//!
//! It needs no running platform, and must leave nothing changed. Only its probes write, and they take that back.

mod cluster;
mod data;
mod health;
mod host;
mod report;

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use meitner_kubernetes::Cluster;
use report::Report;

#[derive(Args)]
pub struct Options {
    /// The data folder of a server on this host [default: ~/.local/share/meitner]
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// Check the cluster of your usual kubeconfig instead of this host
    #[arg(long)]
    cluster: bool,
    /// Check the cluster of this kubeconfig
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Check the cluster of this context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// A namespace that will be a tenant, besides those that are Meitner's or Fission's now
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACE")]
    tenant: Vec<String>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut report = Report::default();
    if options.cluster || options.kubeconfig.is_some() || options.context.is_some() {
        let cluster = Cluster::chosen(options.kubeconfig.as_deref(), options.context).await;
        cluster::check(cluster.context("cannot use the kubeconfig")?, options.tenant, &mut report).await?;
    } else {
        anyhow::ensure!(options.tenant.is_empty(), "--tenant is for a cluster; add --cluster");
        host::check(options.data_dir, &mut report).await?;
    }
    report.conclude()
}
