//! Whether `meitner serve` would run here, as this user.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use meitner_resources::quantity::Size;
use meitner_sandbox::Survey;
use rustix::fs::{Access, access, statvfs};

use super::report::Level::{Failure, Warning};
use super::report::Report;
use crate::standalone::data_dir;
use crate::standalone::languages::Languages;

const LOW_SPACE_BYTES: u64 = 1 << 30;

pub async fn check(data_dir: Option<PathBuf>, report: &mut Report) -> anyhow::Result<()> {
    sandbox(Survey::take().await, report);
    // The probes run from unpacked files.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let Languages { found, missing } = Languages::find(scratch.path()).await;
    for (language, runtime) in found {
        report.ok(format_args!(
            "{language} {} ({})",
            runtime.interpreter.version,
            runtime.interpreter.executable.display()
        ));
    }
    for (language, why) in missing {
        report.fault(Warning, format_args!("{language} functions cannot run"), why);
    }
    let folder = data_dir::locate(data_dir)?;
    data_folder(&folder, report);
    if folder.is_dir() {
        super::data::check_folder(&folder, report).await;
    }
    Ok(())
}

fn sandbox(survey: Survey, report: &mut Report) {
    match survey.namespaces {
        Ok(()) => report.ok("A sandbox starts, with its namespaces and seccomp"),
        Err(error) => {
            let left =
                if survey.has_landlock { "Landlock would guard the files" } else { "there is no Landlock either" };
            let advice =
                format_args!("Run as root, or allow unprivileged user namespaces. With --allow-weak-sandbox, {left}");
            report.fault(Failure, format_args!("No sandbox starts: {error}"), advice);
        }
    }
    match survey.cgroups {
        Ok(()) => report.ok("Cells can be given cgroup limits"),
        Err(error) => report.fault(Failure, format_args!("No cgroup limits: {error}"), Survey::CGROUP_ADVICE),
    }
    match survey.pasta {
        Some(Ok(())) => report.ok("pasta gives cells a network"),
        Some(Err(error)) => {
            let advice = "Install the package passt, and let this user open /dev/net/tun";
            report.fault(Warning, format_args!("Functions and builds would have no network: {error}"), advice);
        }
        None => {}
    }
}

fn data_folder(folder: &Path, report: &mut Report) {
    let (name, nearest) = (folder.display(), folder.ancestors().find(|path| path.exists()).unwrap_or(folder));
    let usable = access(nearest.join("."), Access::WRITE_OK | Access::EXEC_OK).and_then(|()| statvfs(nearest));
    let free = match usable {
        Ok(disk) => disk.f_bavail.saturating_mul(disk.f_frsize),
        Err(error) => {
            let finding = format_args!("The data folder {name} cannot be written: {error}");
            return report.fault(Failure, finding, "Give it to this user, or choose another with --data-dir");
        }
    };
    if folder.metadata().is_ok_and(|folder| folder.mode() & 0o077 != 0) {
        report.fault(
            Warning,
            format_args!("Other users can enter the data folder {name}"),
            format_args!("chmod 700 {name}"),
        );
    }
    let finding = format!("The data folder {name} has {} free", Size(free >> 20 << 20));
    if free < LOW_SPACE_BYTES {
        report.fault(Warning, finding, "Make room, or choose another with --data-dir")
    } else {
        report.ok(finding)
    }
}
