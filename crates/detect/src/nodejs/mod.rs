//! Node.js: what `package.json` starts or builds, a file that listens, an exported app, or a handler.

mod manifest;
mod module;

use manifest::Manifest;
pub use manifest::{has_build_script, makes_files};
use meitner_resources::{Interface, Language};
use module::Module;

use crate::Project;
use crate::offer::{Evidence, Offer, USUAL_HANDLERS, app_or_handler, file_rank, shown};
use crate::text::{file_name, folder, quoted, stem};

pub fn offers(project: &Project<'_>) -> Vec<Offer> {
    let manifest = Manifest::read(project);
    let main = manifest.main();
    let page = project.text("index.html");
    let rank =
        |path: &str| if main.is_some_and(|main| main == path || main == stem(path)) { 0 } else { file_rank(path) };
    let mut offers = Vec::new();
    for (rank, path) in project.sources(Language::Nodejs, rank) {
        if project.lone_file().is_some() || is_for_node(path, &page) {
            offers.extend(file_offers(project, &manifest, path, rank));
        }
    }
    prefer_server_to_its_app(&mut offers);
    let declared = manifest.offer(project, &offers);
    offers.extend(declared);
    offers
}

/// A file beside a site that its first page does not load, and that may be a handler.
pub fn handler_beside_site(project: &Project<'_>) -> Option<String> {
    let manifest = Manifest::read(project);
    let page = project.text("index.html");
    let is_handler = |path: &str| {
        let module = Module::read(&project.text(path));
        let has_usual_export =
            module.exports(manifest.app_interface()).iter().any(|export| USUAL_HANDLERS.contains(&export.name));
        has_usual_export && (folder(path) == "api" || folder(path).is_empty() && module.may_be_for_a_server())
    };
    let mut paths = project.sources(Language::Nodejs, file_rank).into_iter().map(|(_, path)| path);
    paths.find(|path| is_for_node(path, &page) && is_handler(path)).map(Into::into)
}

fn is_for_node(path: &str, page: &str) -> bool {
    let is_in_page = ['"', '\'', '>', '?'].iter().any(|end| page.contains(&format!("{path}{end}")));
    !is_in_page && !stem(file_name(path)).contains('.') && !path.starts_with("public/")
}

fn file_offers(project: &Project<'_>, manifest: &Manifest, path: &str, rank: usize) -> Vec<Offer> {
    let module = Module::read(&project.text(path));
    let name_of_module = if project.lone_file().is_some() { "main" } else { stem(path) };
    let is_usual_file = rank < file_rank("unusual");
    let mut offers = Vec::new();
    for export in module.exports(manifest.app_interface()) {
        let entrypoint =
            if export.name.is_empty() { name_of_module.into() } else { format!("{name_of_module}.{}", export.name) };
        let mut offer = match export.interface {
            Interface::Handler | Interface::Lambda => {
                Offer::handler(export.interface, entrypoint, path, export.name, rank)
            }
            interface => Offer::new(interface, entrypoint, Evidence::Plain, format!("{} exports an app", shown(path)))
                .in_file(rank),
        };
        // Every module exports something, and routers look like apps.
        if !is_usual_file {
            offer.evidence = Evidence::Weak;
        }
        offers.push(offer);
    }

    let has_app = offers.iter().any(|offer| !offer.is_function());
    // One that listens only on some condition does so when it is run by hand.
    let is_server = module.listens() && !(has_app && module.listens_on_a_condition());
    let has_lambda = offers.iter().any(|offer| offer.interface == Interface::Lambda);
    let command = format!("node {}", quoted(&project.name_in_cell(path, Language::Nodejs)));
    let evidence = if is_server && !(has_lambda && module.listens_on_a_condition()) {
        Evidence::Plain
    } else {
        Evidence::OnRequest
    };
    let mut server = Offer::server(command, evidence, format!("{} listens on a port", shown(path))).in_file(rank);
    server.entrypoint = name_of_module.into();

    for offer in &mut offers {
        let is_handler = offer.interface == Interface::Handler;
        if evidence == Evidence::Plain && is_handler && offer.evidence == Evidence::Plain {
            server.doubt = Some(app_or_handler(path, Interface::Server));
        }
        if evidence == Evidence::Plain || has_app && offer.is_function() {
            offer.evidence = Evidence::OnRequest;
        } else if is_handler && module.builds_an_app() {
            offer.doubt = Some(format!(
                "{} builds an app, and neither exports it nor listens; export it, or choose with --interface",
                shown(path)
            ));
        }
    }
    offers.push(server);
    offers
}

/// `server.js` often takes the app from `app.js`, and may add to it.
fn prefer_server_to_its_app(offers: &mut [Offer]) {
    let is_plain = |offer: &&Offer| offer.evidence == Evidence::Plain;
    let Some(best) = offers.iter().filter(is_plain).min_by_key(|offer| offer.rank).cloned() else { return };
    let servers =
        offers.iter_mut().filter(|offer| offer.evidence == Evidence::Plain && offer.interface == Interface::Server);
    let usual = servers.filter(|offer| offer.rank.0 < file_rank("unusual"));
    let Some(server) = usual.min_by_key(|offer| offer.rank).filter(|_| best.interface != Interface::Server) else {
        return;
    };
    if best.is_function() {
        server.doubt = Some(format!(
            "{}, and {}; choose with --interface server or --interface {}",
            server.reason, best.reason, best.interface
        ));
    }
    server.evidence = Evidence::Declared;
    server.rank.0 += 1;
}
