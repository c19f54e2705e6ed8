//! `meitner spec`: a directory of YAML files that declares objects, and the files that make their archives.

mod apply;
pub(crate) mod comments;
mod directory;
pub(crate) mod documents;
mod git;
mod init;
mod kinds;
pub(crate) mod normalize;
pub(crate) mod reader;
mod spelling;
mod stored;
pub(crate) mod upload;
mod validate;

use apply::Applier;
use clap::{ArgAction, Args, Subcommand};
use directory::{Directory, Specs, fail_on_errors};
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

/// Resolves the specs' namespaces, and reads what is in those.
async fn read_stored(specs: &mut Specs, connection: &Connection, is_forced: bool, everywhere: bool) -> Result<Stored> {
    specs.resolve_namespaces(|written| match connection.in_namespace(if is_forced { "" } else { written }) {
        Ok(there) => Ok(there.namespace().into()),
        Err(error) => fail!("{error}; `spec apply --force-namespace` overrides what the files name"),
    })?;
    let mut namespaces = specs.namespaces();
    if everywhere || namespaces.is_empty() {
        namespaces.insert(connection.namespace());
    }
    Stored::read(connection, &specs.config.uid, namespaces, everywhere).await
}

async fn check(specs: &mut Specs, connection: &Connection, stored: &Stored, allows_conflicts: bool) -> Result<()> {
    let mut errors = validate::files(specs);
    if !allows_conflicts {
        errors.extend(validate::conflicts(specs, stored));
    }
    validate::mounts(specs, connection).await?;
    specs.warn();
    fail_on_errors(&errors)
}

impl Validate {
    async fn run(self, global: &Global) -> Result<()> {
        let mut specs = self.directory.read()?;
        if self.offline {
            let own = global.namespace()?.unwrap_or("default".into());
            specs.resolve_namespaces(|written| Ok(if written.is_empty() { &own } else { written }.into()))?;
            let errors = validate::files(&mut specs);
            specs.warn();
            fail_on_errors(&errors)?;
        } else {
            let connection = global.connect().await?;
            let stored = read_stored(&mut specs, &connection, false, false).await?;
            check(&mut specs, &connection, &stored, self.allows_conflicts).await?;
        }
        let uploads = specs.uploads.iter().map(|(upload, _)| json!(upload));
        let objects = specs.objects.iter().map(|declared| declared.object.clone());
        let documents: Vec<_> = uploads.chain(objects).collect();
        self.output.show(&documents, || print_summary(&specs))
    }
}

fn print_summary(specs: &Specs) -> Result<()> {
    let print_count = |kind, count| output::line(format_args!(" * {count} {kind}{}", stored::plural_suffix(kind)));
    output::line(format_args!("DeployUID: {}\nResources:", specs.config.uid))?;
    for kind in KINDS {
        print_count(kind.name(), specs.of(kind.name()).count())?;
    }
    print_count("ArchiveUploadSpec", specs.uploads.len())?;
    output::line("Validation successful")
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
        let stored = read_stored(&mut specs, connection, self.force_namespace, self.delete).await?;
        if self.validation {
            check(&mut specs, connection, &stored, self.allows_conflicts).await?;
        }
        specs.warn();
        let commit = if self.labels_commit { Some(git::commit_label(&specs.path)?) } else { None };
        let applier = Applier {
            connection,
            specs: &specs,
            stored: &stored,
            commit,
            deletes: self.delete,
            takes_over: self.allows_conflicts,
            renewed: Default::default(),
        };
        applier.run().await?;
        if self.wait {
            wait_for_builds(&specs, connection).await?;
        }
        Ok(())
    }
}

/// An error lists every build that has failed.
async fn wait_for_builds(specs: &Specs, connection: &Connection) -> Result<()> {
    let mut failures = Vec::new();
    for declared in specs.of("Package") {
        let id = declared.id();
        let connection = connection.in_namespace(id.namespace)?;
        let package: Package = connection.get(id.name).await?;
        if let Err(error) = builds::wait(&connection, package, None).await {
            failures.push(error.to_string());
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(Error::failed(failures.join("\n"))) }
}

impl List {
    async fn run(self, global: &Global) -> Result<()> {
        let specs = if self.uid.is_some() { Specs::default() } else { self.directory.read()? };
        let connection = global.connect().await?;
        let uid = self.uid.as_ref().unwrap_or(&specs.config.uid);
        let named: Vec<_> = specs.namespaces().into_iter().flat_map(|name| connection.in_namespace(name)).collect();
        let namespaces = named.iter().chain([&connection]).map(Connection::namespace).collect();
        let stored = Stored::read(&connection, uid, namespaces, self.all_namespaces).await?;
        let owned: Vec<_> = stored.owned().collect();
        self.output.show(&owned, || {
            let rows = stored.owned().map(Id::of).map(|id| [id.kind, id.name, id.namespace].map(String::from));
            output::table(&["KIND", "NAME", "NAMESPACE"], rows)
        })
    }
}

impl Destroy {
    async fn run(self, global: &Global) -> Result<()> {
        let mut specs = self.directory.read()?;
        let connection = global.connect().await?;
        // A token has one namespace, so that is where any of them went.
        let stored = read_stored(&mut specs, &connection, connection.console_url().is_some(), self.force).await?;
        for declared in &specs.objects {
            if stored.get(declared.id()).is_some_and(|found| !stored.owns(found)) {
                output::warn(format_args!("{} is not from these specs, so it stays", declared.id()));
            }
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
