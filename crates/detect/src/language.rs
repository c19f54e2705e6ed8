//! Which language a project is in, and what that language offers.

use meitner_resources::{Interface, Language};

use crate::offer::{Evidence, Offer, USUAL_FILES};
use crate::text::stem;
use crate::{Asked, Project, Unsure, binary, go, nodejs, php, procfile, python, ruby};

pub fn offers(project: &Project<'_>, language: Language) -> Vec<Offer> {
    let mut offers = own_offers(project, language);
    offers.extend(procfile::offer(project));
    offers
}

fn own_offers(project: &Project<'_>, language: Language) -> Vec<Offer> {
    match language {
        Language::Python => python::offers(project),
        Language::Nodejs => nodejs::offers(project),
        Language::Go => go::offers(project),
        Language::Php => php::offers(project),
        Language::Ruby => ruby::offers(project),
        Language::Binary => binary::offers(project),
    }
}

/// For files that offer nothing. Loading them then says what is missing.
pub fn default_entrypoint(project: &Project<'_>, language: Language, interface: Interface) -> String {
    let has_main = language.extensions().iter().any(|extension| project.has(&format!("main.{extension}")));
    let is_zip = project.lone_file().is_none();
    match (interface, language) {
        (Interface::Static | Interface::Server, _) => String::new(),
        (Interface::Asgi | Interface::Wsgi, _) => "main:app".into(),
        (Interface::Rack, _) => ruby::RACKUP.into(),
        // The runtime then looks for `index.js`, or what `package.json` names.
        (_, Language::Nodejs) if is_zip && !has_main => String::new(),
        (_, Language::Binary) if has_main => language.file_name(),
        _ => language.default_entrypoint().into(),
    }
}

/// How strongly the files point to a language. The fields are compared in their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    is_in_command: bool,
    /// A project in another language often has a `package.json` for its pages, so that one's scripts do not count here.
    has_framework: bool,
    has_something_to_run: bool,
    has_usual_file: bool,
    has_manifest: bool,
    /// Projects in every language have shell scripts.
    has_distinctive_files: bool,
    has_files: bool,
    /// Such as `src/app.ts`, with nothing at the root.
    has_code_in_a_folder: bool,
}

/// `known` settles a doubt.
pub fn choose(project: &Project<'_>, asked: &Asked, known: Option<Language>) -> Result<Language, Unsure> {
    let fits = |language: &Language| asked.interface.is_none_or(|interface| interface.fits(*language));
    let command =
        asked.command.clone().filter(|command| !command.is_empty()).or_else(|| procfile::web_command(project));
    let signs: Vec<_> = Language::ALL
        .into_iter()
        .filter(fits)
        .map(|language| (signs(project, language, command.as_deref()), language))
        .collect();
    let best = signs.iter().map(|(signs, _)| *signs).max().unwrap_or_default();
    let mut found: Vec<_> = signs.iter().filter(|(signs, _)| *signs == best).map(|(_, language)| *language).collect();

    let is_site = asked.interface == Some(Interface::Static);
    let seems_a_site = command.is_none() && !best.has_something_to_run && binary::is_only_a_site(project);
    let means_code = asked.interface.is_some() || asked.entrypoint.is_some() || known == Some(Language::Nodejs);
    if seems_a_site && !is_site && means_code && nodejs::handler_beside_site(project).is_some() {
        found = vec![Language::Nodejs];
    } else if seems_a_site || is_site && !nodejs::has_build_script(project) {
        found = vec![Language::Binary];
    } else if is_site {
        found = vec![Language::Nodejs];
    } else if best == Signs::default() && found.len() > 1 {
        let is_program = command.is_some() || project.lone_file().is_some_and(binary::is_program);
        found = if is_program { vec![Language::Binary] } else { Vec::new() };
    }
    // Any language's cell can serve a site.
    if let Some(known) = known.filter(|known| found.is_empty() || found.contains(known) || is_site) {
        return Ok(known);
    }
    match found[..] {
        [only] => Ok(only),
        [] => Err(Unsure::NoLanguage),
        _ => Err(Unsure::Languages(found)),
    }
}

fn signs(project: &Project<'_>, language: Language, command: Option<&str>) -> Signs {
    let own_files = || project.top_level().filter(|path| language.can_load(path));
    let is_distinctive = language != Language::Binary;
    let has_files = own_files().next().is_some();
    let is_workspace = language == Language::Go && project.has("go.work");
    let has_manifest =
        is_workspace || is_distinctive && language.manifests().iter().any(|manifest| project.has(manifest));
    // A single file's text would be searched as any language.
    let is_searched = is_distinctive && (has_files || project.lone_file().is_none());
    let offers = if is_searched { own_offers(project, language) } else { Vec::new() };
    let best = offers.iter().map(|offer| offer.evidence).min();
    let has_framework = language != Language::Nodejs && best == Some(Evidence::Declared);
    // Code that is deep in a project of another language, or in a site, is somebody's tool.
    let is_present = has_files || has_manifest || has_framework;
    let is_site_build = offers.iter().any(|offer| offer.interface == Interface::Static);
    Signs {
        is_in_command: command.and_then(procfile::language_of) == Some(language),
        has_framework,
        has_something_to_run: is_present && best.is_some_and(|best| best <= Evidence::Factory)
            || has_files && language == Language::Php,
        has_usual_file: !is_site_build && own_files().any(|path| USUAL_FILES[..5].contains(&stem(path))),
        has_manifest,
        has_distinctive_files: is_distinctive && has_files,
        has_files,
        has_code_in_a_folder: best.is_some_and(|best| best <= Evidence::Plain),
    }
}
