//! Ruby: `config.ru`, a script that is a server, or a method.

use meitner_resources::{Interface, Language};

use crate::Project;
use crate::offer::{Evidence, Offer, app_or_handler, file_rank, shown};
use crate::text::{definitions, has_any, quoted, without_comments};

pub const RACKUP: &str = "config.ru";
const SERVERS: [&str; 4] = ["require 'sinatra'", "require \"sinatra\"", "WEBrick::HTTPServer", "TCPServer."];

pub fn offers(project: &Project<'_>) -> Vec<Offer> {
    let mut offers = Vec::new();
    let mut handler_file = None;
    for (rank, path) in project.sources(Language::Ruby, file_rank) {
        let text = without_comments(&project.text(path), &["#"]);
        let is_server = has_any(&text, &SERVERS) || text.contains("Sinatra") && text.contains("run!");
        let methods = definitions(&text, &["def "]);
        if is_server {
            let ruby = if project.has("Gemfile") { "bundle exec ruby" } else { "ruby" };
            let command = format!("{ruby} {}", quoted(&project.name_in_cell(path, Language::Ruby)));
            let offer = Offer::server(command, Evidence::Plain, format!("{} starts a server", shown(path)));
            let has_handler = methods.iter().any(|(name, _)| *name == "handler");
            let doubt = has_handler.then(|| app_or_handler(path, Interface::Server));
            offers.push(Offer { entrypoint: path.into(), doubt, ..offer.in_file(rank) });
        }
        for (name, _) in methods {
            let mut offer = Offer::handler(Interface::Handler, name, path, name, 0);
            if is_server || project.has(RACKUP) {
                offer.evidence = Evidence::OnRequest;
            }
            handler_file = handler_file.or((name == "handler").then_some(path));
            offers.push(offer);
        }
    }
    if project.has(RACKUP) {
        let mut offer = Offer::new(Interface::Rack, RACKUP, Evidence::Declared, format!("it has {RACKUP}"));
        offer.doubt = handler_file.map(|_| app_or_handler("the project", Interface::Rack));
        offers.push(offer);
    }
    offers
}
