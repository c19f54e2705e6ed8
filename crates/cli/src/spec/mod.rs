//! `meitner spec`: a directory of YAML files that declares objects, and the files that make their archives.

mod apply;
pub(crate) mod comments;
pub(crate) mod conform;
mod directory;
pub(crate) mod documents;
mod init;
mod kinds;
pub(crate) mod reader;
mod spelling;
mod stored;
pub(crate) mod upload;
mod validate;

use std::path::Path;

use apply::Applier;
use clap::{ArgAction, Args, Subcommand};
use directory::{Directory, Specs, refuse};
use kinds::{Id, KINDS};
use meitner_resources::Package;
use serde_json::json;
use stored::Stored;

use crate::changes::Changes;
use crate::connection::Connection;
use crate::output::Output;
use crate::{Error, Global, Result, builds, fail, output};

#[derive(Subcommand)]
pub enum Command {
    /// Make a spec directory
    #[command(after_help = "Example:\n  meitner spec init --name shop")]
    Init(init::Init),
    /// Check the files, and that nobody else has their names. It changes nothing
    #[command(after_help = "Examples:\n  meitner spec validate\n  meitner spec validate --offline -o yaml")]
    Validate(Validate),
    /// Create and update what the files declare
    #[command(after_help = "Example:\n  meitner spec apply --delete --wait")]
    Apply(Apply),
    /// List the objects that came from the directory
    #[command(after_help = "Example:\n  meitner spec list")]
    List(List),
    /// Delete what the files declare, if it came from them
    #[command(after_help = "Example:\n  meitner spec destroy")]
    Destroy(Destroy),
}

#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    directory: Directory,
    /// Accept objects that exist and did not come from this directory
    #[arg(long = "allowconflicts")]
    allows_conflicts: bool,
    /// Check only the files, with no connection
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    directory: Directory,
    /// Also delete what came from this directory and is no longer in it
    #[arg(long)]
    delete: bool,
    /// Wait for builds, and fail if one does
    #[arg(long)]
    wait: bool,
    /// Apply again whenever a spec or a file of an archive changes
    #[arg(long)]
    watch: bool,
    /// `false` leaves out the checks of `spec validate`
    #[arg(long, action = ArgAction::Set, default_value_t = true, value_name = "BOOL", hide_possible_values = true,
        value_parser = |text: &str| Ok::<_, Error>(text != "false"))]
    validation: bool,
    /// Label each object `commit`, with Git's short hash and `-dirty` if files have changed since
    #[arg(long = "commitlabel")]
    labels_commit: bool,
    /// Take over objects that exist and did not come from this directory
    #[arg(long = "allowconflicts")]
    allows_conflicts: bool,
    /// Put everything in the connection's namespace, whichever the files name
    #[arg(long, visible_alias = "force")]
    force_namespace: bool,
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    directory: Directory,
    /// List those of this deployment instead of the directory's
    #[arg(long = "deployid", visible_alias = "id", value_name = "UID")]
    uid: Option<String>,
    /// Look in every namespace that you may
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Destroy {
    #[command(flatten)]
    directory: Directory,
    /// Delete all that came from this directory, also what is no longer in it or is in another namespace
    #[arg(long)]
    force: bool,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Init(init) => init.run(),
            Self::Validate(validate) => validate.run(global).await,
            Self::Apply(apply) => apply.run(global).await,
            Self::List(list) => list.run(global).await,
            Self::Destroy(destroy) => destroy.run(global).await,
        }
    }
}

/// Settles the specs' namespaces, and reads what is in those.
async fn place(specs: &mut Specs, connection: &Connection, is_forced: bool, everywhere: bool) -> Result<Stored> {
    specs.settle(|written| match connection.in_namespace(if is_forced { "" } else { written }) {
        Ok(there) => Ok(there.namespace().into()),
        Err(error) => fail!("{error}; `spec apply --force-namespace` overrides what the files name"),
    })?;
    let mut namespaces = specs.namespaces();
    namespaces.extend((everywhere || namespaces.is_empty()).then(|| connection.namespace()));
    Stored::read(connection, &specs.config.uid, namespaces, everywhere).await
}

async fn check(specs: &mut Specs, connection: &Connection, stored: &Stored, allows_conflicts: bool) -> Result<()> {
    let mut faults = validate::files(specs);
    faults.extend(if allows_conflicts { Vec::new() } else { validate::conflicts(specs, stored) });
    validate::mounts(specs, connection).await?;
    specs.warn();
    refuse(faults)
}

impl Validate {
    async fn run(self, global: &Global) -> Result<()> {
        let mut specs = self.directory.read()?;
        if self.offline {
            let own = global.namespace()?.unwrap_or("default".into());
            specs.settle(|written| Ok(if written.is_empty() { &own } else { written }.into()))?;
            let faults = validate::files(&mut specs);
            specs.warn();
            refuse(faults)?;
        } else {
            let connection = global.connect().await?;
            let stored = place(&mut specs, &connection, false, false).await?;
            check(&mut specs, &connection, &stored, self.allows_conflicts).await?;
        }
        let uploads = specs.uploads.iter().map(|(upload, _)| json!(upload));
        self.output.show(&Vec::from_iter(uploads.chain(specs.objects.iter().map(|it| it.object.clone()))), || {
            output::line(format_args!("DeployUID: {}\nResources:", specs.config.uid))?;
            let counts = KINDS.map(|kind| (specs.of(kind.name()).count(), kind.name()));
            let mut counts = counts.into_iter().chain([(specs.uploads.len(), "ArchiveUploadSpec")]);
            counts.try_for_each(|(count, kind)| {
                output::line(format_args!(" * {count} {kind}{}", stored::ending(kind)))
            })?;
            output::line("Validation successful")
        })
    }
}

impl Apply {
    async fn run(self, global: &Global) -> Result<()> {
        self.directory.files()?;
        let connection = global.connect().await?;
        if !self.watch {
            return self.once(&connection).await;
        }
        loop {
            let uploads = self.directory.read().map(|specs| specs.uploads).unwrap_or_default();
            let mut changes = Changes::from_now(|| {
                let packed = uploads.iter().flat_map(|(upload, _)| upload.files(&self.directory.path)).flatten();
                packed.chain(self.directory.files().unwrap_or_default()).collect()
            });
            if let Err(error) = self.once(&connection).await {
                output::error(error);
            }
            output::note("Watching for changes; Ctrl-C stops");
            changes.next().await;
        }
    }

    async fn once(&self, connection: &Connection) -> Result<()> {
        let mut specs = self.directory.read()?;
        let stored = place(&mut specs, connection, self.force_namespace, self.delete).await?;
        if self.validation {
            check(&mut specs, connection, &stored, self.allows_conflicts).await?;
        }
        specs.warn();
        let (specs, stored, takes_over) = (&specs, &stored, self.allows_conflicts);
        let commit = self.labels_commit.then(|| commit(&specs.path)).transpose()?;
        Applier { connection, specs, stored, commit, deletes: self.delete, takes_over, renewed: Default::default() }
            .run()
            .await?;

        let mut faults = Vec::new();
        for id in specs.of("Package").map(|it| Id::of(&it.object)).filter(|_| self.wait) {
            let here = connection.in_namespace(id.namespace)?;
            faults.extend(
                builds::wait(&here, here.get::<Package>(id.name).await?, None).await.err().map(|it| it.to_string()),
            );
        }
        if faults.is_empty() { Ok(()) } else { Err(Error::failed(faults.join("\n"))) }
    }
}

fn commit(directory: &Path) -> Result<String> {
    let git = |arguments: &[&str]| match std::process::Command::new("git")
        .arg("-C")
        .arg(directory)
        .args(arguments)
        .output()
    {
        Ok(ran) if ran.status.success() => Ok(String::from_utf8_lossy(&ran.stdout).trim().to_owned()),
        Ok(ran) => fail!("--commitlabel needs a commit: {}", String::from_utf8_lossy(&ran.stderr).trim()),
        Err(error) => fail!("--commitlabel needs git: {error}"),
    };
    Ok(git(&["rev-parse", "--short", "HEAD"])?
        + if git(&["status", "--porcelain"])?.is_empty() { "" } else { "-dirty" })
}

impl List {
    async fn run(self, global: &Global) -> Result<()> {
        let specs = if self.uid.is_some() { Specs::default() } else { self.directory.read()? };
        let (connection, uid) = (global.connect().await?, self.uid.as_ref().unwrap_or(&specs.config.uid));
        let named = Vec::from_iter(specs.namespaces().into_iter().flat_map(|name| connection.in_namespace(name)));
        let namespaces = named.iter().chain([&connection]).map(Connection::namespace).collect();
        let stored = Stored::read(&connection, uid, namespaces, self.all_namespaces).await?;
        self.output.show(&Vec::from_iter(stored.owned()), || {
            let rows = stored.owned().map(Id::of).map(|id| [id.kind, id.name, id.namespace].map(String::from));
            output::table(&["KIND", "NAME", "NAMESPACE"], rows)
        })
    }
}

impl Destroy {
    async fn run(self, global: &Global) -> Result<()> {
        let (mut specs, connection) = (self.directory.read()?, global.connect().await?);
        // A token has one namespace, so that is where any of them went.
        let stored = place(&mut specs, &connection, connection.console_url().is_some(), self.force).await?;
        for found in specs.objects.iter().filter_map(|it| stored.get(Id::of(&it.object))).filter(|it| !stored.owns(it))
        {
            output::warn(format_args!("{} is not from these specs, so it stays", Id::of(found)));
        }
        let mut deleted = 0;
        for kind in KINDS.into_iter().rev() {
            deleted += stored.delete(&connection, kind, |id| self.force || specs.has(id)).await?;
        }
        if deleted == 0 {
            output::done("Nothing to delete.");
        }
        Ok(())
    }
}
