//! Scripts, programs, and sites that need no build.

use meitner_resources::{Interface, Language};

use crate::Project;
use crate::offer::{Evidence, Offer, file_rank, shown};
use crate::text::{file_name, quoted, stem};

const INDEX: &str = "index.html";
/// Where people keep a site in a repository that holds more.
const SITE_FOLDERS: [&str; 6] = ["public", "dist", "docs", "site", "_site", "www"];
/// Only a Go program that serves HTTP has this symbol.
const GO_SERVER: &[u8] = b"net/http.(*Server).Serve";

pub fn is_program(content: &[u8]) -> bool {
    content.starts_with(b"#!") || content.starts_with(b"\x7fELF")
}

/// The folder that has the site's first page.
fn site_folder(project: &Project<'_>) -> Option<&'static str> {
    if project.lone_file().is_some() {
        return project.paths().any(|path| path.ends_with(".html") || path.ends_with(".htm")).then_some("");
    }
    project
        .has(INDEX)
        .then_some("")
        .or(SITE_FOLDERS.into_iter().find(|folder| project.has(&format!("{folder}/{INDEX}"))))
}

/// Whether it has a site, and no code for a server that serving the site would publish or leave out.
pub fn is_only_a_site(project: &Project<'_>) -> bool {
    let is_server_code = |path: &str| {
        let is_source = [Language::Python, Language::Go, Language::Php, Language::Ruby]
            .iter()
            .any(|language| language.has_file(path));
        is_source || matches!(path, "main.sh" | "handler.sh") || stem(path) == "server"
    };
    site_folder(project).is_some()
        && !crate::nodejs::has_build_script(project)
        && !project.top_level().any(is_server_code)
}

pub fn offers(project: &Project<'_>) -> Vec<Offer> {
    let mut offers = Vec::new();
    if let Some(folder) = site_folder(project) {
        let evidence = if is_only_a_site(project) { Evidence::Declared } else { Evidence::OnRequest };
        let reason = if folder.is_empty() { format!("it has {INDEX}") } else { format!("it has {folder}/{INDEX}") };
        let doubt = crate::nodejs::handler_beside_site(project).map(|path| {
            format!("it has a site, and {path} may be a handler; choose with --interface static or --interface handler")
        });
        offers.push(Offer { doubt, ..Offer::new(Interface::Static, folder, evidence, reason) });
    }
    if let Some(content) = project.lone_file() {
        let path = project.paths().next().unwrap_or_default();
        let is_server =
            content.starts_with(b"\x7fELF") && content.windows(GO_SERVER.len()).any(|bytes| bytes == GO_SERVER);
        let evidence = if is_server { Evidence::Declared } else { Evidence::OnRequest };
        offers.push(Offer::server(
            format!("./{}", Language::Binary.file_name()),
            evidence,
            format!("{} is a server", shown(path)),
        ));
        offers.push(Offer::handler(Interface::Handler, "", path, "", 0));
        return offers;
    }
    for (rank, path) in project.sources(Language::Binary, file_rank) {
        if path != "build.sh" {
            offers.push(Offer::handler(Interface::Handler, path, path, "", rank));
        }
    }
    // A program has no extension.
    let programs = project
        .top_level()
        .filter(|path| *path != "build.sh" && (path.ends_with(".sh") || !file_name(path).contains('.')));
    for path in programs.take(crate::text::MAX_DEFINITIONS).filter(|path| is_program(project.text(path).as_bytes())) {
        let offer = Offer::server(format!("./{}", quoted(path)), Evidence::OnRequest, format!("{path} is a program"));
        offers.push(Offer { entrypoint: path.into(), ..offer.in_file(file_rank(path) + 1) });
    }
    offers
}
