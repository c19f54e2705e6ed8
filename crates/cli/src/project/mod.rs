//! A function as its author has it: a file or a folder.

mod listing;
mod name;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use listing::Listing;
use meitner_api::functions::DeployRequest;
use meitner_bundle::{Bundle, Root, root_hint};
use meitner_detect::{Asked, Project};
use meitner_resources::{Interface, Language, TimeTrigger, rules};

use crate::commands::features::Features;
use crate::{Error, Result, fail, output, pack};

#[derive(Args, Clone, Default)]
pub struct Location {
    /// The function's file or folder, or a zip; or a meitner.toml, or its folder
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// Files and folders from elsewhere, each of which goes into the package under its own name.
    #[arg(skip)]
    pub shared: Vec<PathBuf>,
    /// The function's name [default: the file's or the folder's]
    #[arg(long)]
    pub name: Option<String>,
    /// Its language [default: from the files]
    #[arg(long, short, value_parser = PossibleValuesParser::new(Language::ALL.map(Language::name))
        .try_map(|name| Language::named(&name).ok_or("no such language")))]
    pub language: Option<Language>,
    /// How it is called [default: from the files]
    #[arg(long, value_parser = PossibleValuesParser::new(Interface::ALL.map(Interface::name)).try_map(|name| Interface::parse(&name)))]
    pub interface: Option<Interface>,
    /// Its handler or app, such as app.main or main:app, or the folder of a static site [default: from the files]
    #[arg(long, visible_alias = "entry")]
    pub entrypoint: Option<String>,
    /// The command line that starts its server; "" goes back to what the files say
    #[arg(long, value_name = "COMMAND")]
    pub command: Option<String>,
}

/// All that is to be deployed of one function, whether flags or a `meitner.toml` have said it.
#[derive(Clone)]
pub struct Recipe {
    pub name: String,
    pub location: Location,
    /// It has everything but the code.
    pub request: DeployRequest,
    /// With `Some`, the recipe is all that there is to say: variables and schedules that it lacks are removed.
    pub schedules: Option<Vec<TimeTrigger>>,
    /// Flags, which change parts of what the function has.
    pub features: Features,
    /// With `Some`, its volume is made if it is missing, and grown if it is smaller.
    pub volume_bytes: Option<u64>,
}

/// The files, as they are at one moment.
pub struct Source {
    /// By their paths in the package.
    pub files: BTreeMap<String, PathBuf>,
    left_out: Vec<(String, &'static str)>,
    /// What is in the file, if a file was named.
    lone: Option<Vec<u8>>,
}

impl Location {
    pub fn real_path(&self) -> Result<PathBuf> {
        self.path.canonicalize().map_err(Error::file("find", &self.path))
    }

    pub fn name(&self) -> Result<String> {
        let path = self.real_path()?;
        let name = self.name.clone().unwrap_or_else(|| name::of(&path, path.is_dir()));
        if name.is_empty() {
            fail!("{} gives no name for a function; choose one with --name", path.display());
        }
        rules::function_name(&name)?;
        Ok(name)
    }

    /// Whether any flag says how to run it.
    pub fn has_flags(&self) -> bool {
        self.name.is_some()
            || self.language.is_some()
            || self.interface.is_some()
            || self.entrypoint.is_some()
            || self.command.is_some()
    }

    /// What to watch. While that cannot be told, nothing.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.list().unwrap_or_default().files.into_values().collect()
    }

    pub fn read(&self) -> Result<Source> {
        let path = self.real_path()?;
        let Listing { files, mut left_out } = self.list()?;
        left_out.sort();
        let lone = if path.is_file() { Some(pack::read(&path)?) } else { None };
        if !self.shared.is_empty() && lone.as_deref().is_some_and(meitner_bundle::is_zip) {
            fail!("{} is a zip, and so cannot have shared folders", self.path.display());
        }
        Ok(Source { files, left_out, lone: lone.filter(|_| self.shared.is_empty()) })
    }

    fn list(&self) -> Result<Listing> {
        let mut listing = files_of(&self.path)?;
        for shared in &self.shared {
            let Listing { files, left_out } = files_of(shared)?;
            let top = shared.file_name().unwrap_or_default().display().to_string();
            if listing.files.keys().any(|own| own.split('/').next() == Some(&top)) {
                fail!("{} has its own {top}, so {} cannot go there too", self.path.display(), shared.display());
            }
            let name = |inner: String| if shared.is_dir() { format!("{top}/{inner}") } else { top.clone() };
            listing.files.extend(files.into_iter().map(|(inner, file)| (name(inner), file)));
            listing.left_out.extend(left_out.into_iter().map(|(inner, why)| (name(inner), why)));
        }
        Ok(listing)
    }

    /// What the flags say about how to run it.
    pub fn asked(&self) -> Result<Asked> {
        self.entrypoint.as_deref().map(rules::entrypoint).transpose()?;
        Ok(Asked {
            language: self.language,
            interface: self.interface,
            entrypoint: self.entrypoint.clone(),
            command: self.command.clone(),
        })
    }
}

/// Those of a folder, or the file itself.
fn files_of(given: &Path) -> Result<Listing> {
    let path = given.canonicalize().map_err(Error::file("find", given))?;
    if path.is_file() {
        let name = path.file_name().unwrap_or_default().display().to_string();
        return Ok(Listing { files: [(name, path)].into(), left_out: Vec::new() });
    }
    if !path.is_dir() {
        fail!("{} is neither a file nor a folder", given.display());
    }
    let listing = listing::list(&path)?;
    if listing.files.is_empty() {
        fail!("{} has no files, or its ignore files leave them all out", path.display());
    }
    Ok(listing)
}

impl Source {
    /// Notes what was left out, though no ignore file says so.
    pub fn explain(&self) {
        for (path, why) in &self.left_out {
            output::note(format_args!("Leaving out {path}: {why}"));
        }
    }

    pub fn pack(&self) -> Result<Vec<u8>> {
        if let Some(content) = &self.lone {
            return Ok(content.clone());
        }
        let mut entries = Vec::new();
        for (name, path) in &self.files {
            let real_path = path.canonicalize().map_err(Error::file("read", path))?;
            entries.push((name.clone(), real_path));
        }
        Ok(meitner_bundle::pack_paths(entries, pack::MAX_BYTES)?)
    }

    /// The name of a file that is sent as it is.
    pub fn file_name(&self) -> Option<&str> {
        self.lone.as_ref().and(self.files.keys().next()).map(String::as_str)
    }

    /// `content` is what [`Self::pack`] gave. For what needs no server: the server's own answer comes from the same code.
    pub fn project<'a>(&self, content: &'a [u8], asked: &Asked) -> Result<Project<'a>> {
        if !meitner_bundle::is_zip(content) {
            return Ok(Project::of_file(self.file_name().unwrap_or_default(), content));
        }
        let hint = root_hint(asked.entrypoint.as_deref().unwrap_or_default(), asked.command.as_deref());
        Ok(Project::of_zip(Bundle::open(content, Root::For(hint), u64::MAX)?))
    }
}
