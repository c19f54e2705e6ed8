//! Go: a program with a `main`, or an exported handler in a package that has none.

use std::collections::BTreeMap;

use meitner_resources::{Interface, Language};

use crate::Project;
use crate::offer::{Evidence, Offer};
use crate::text::{definitions, file_name, folder, has_any, has_word, position, without_comments};

/// What the build leaves.
const COMMAND: &str = "./meitner-server";
const LISTENS: [&str; 6] = ["ListenAndServe", ".Serve(", ".Listen(", ".Run(", ".Start(", "http.Server{"];
/// What people call the folder of the program that serves.
const USUAL_PROGRAMS: [&str; 4] = ["server", "web", "api", "app"];

/// The files of one `package main`.
#[derive(Default)]
struct Program<'a> {
    /// The one whose `main` does something.
    main_file: Option<&'a str>,
    listens: bool,
    handlers: Vec<Offer>,
}

pub fn program_in(folder: &str) -> Offer {
    Offer { entrypoint: folder.into(), ..Offer::server(COMMAND, Evidence::OnRequest, "the interface was given") }
}

pub fn offers(project: &Project<'_>) -> Vec<Offer> {
    let rank =
        |path: &str| usize::from(path.contains('/') && !path.starts_with("cmd/") && file_name(path) != "main.go");
    let mut programs = BTreeMap::<&str, Program<'_>>::new();
    for (_, path) in project.sources(Language::Go, rank) {
        let whole = project.text(path);
        let text = without_comments(&whole, &["//"]);
        if definitions(&text, &["package "]).first().is_some_and(|(name, _)| *name != "main")
            || whole.contains("//go:build ignore")
        {
            continue;
        }
        let program = programs.entry(folder(path)).or_default();
        program.listens |= has_any(&text, &LISTENS);
        if has_working_main(&text) {
            program.main_file = Some(path);
        }
        if !path.contains('/') {
            program
                .handlers
                .extend(handlers(&text).map(|name| Offer::handler(Interface::Handler, name, path, name, 0)));
        }
    }
    programs.into_iter().flat_map(|(folder, program)| program.offers(folder)).collect()
}

impl Program<'_> {
    fn offers(mut self, folder: &str) -> Vec<Offer> {
        let Some(file) = self.main_file else { return self.handlers };
        let file = crate::offer::shown(file);
        let evidence = if folder.is_empty() { Evidence::Declared } else { Evidence::Plain };
        let mut server = Offer::server(COMMAND, evidence, format!("{file} has a main"));
        server.entrypoint = folder.into();
        server.rank = (1 + usize::from(!self.listens), position(&USUAL_PROGRAMS, file_name(folder)));
        if !self.listens && !self.handlers.is_empty() {
            server.doubt = Some(format!(
                "{file} has a main that does not seem to listen, and there is a handler too; choose with --interface server or --interface handler"
            ));
        }
        for handler in &mut self.handlers {
            handler.evidence = Evidence::OnRequest;
        }
        self.handlers.push(server);
        self.handlers
    }
}

/// An empty one is there only so that the package compiles.
fn has_working_main(text: &str) -> bool {
    let body = text.split_once("\nfunc main()").and_then(|(_, rest)| rest.trim_start().strip_prefix('{'));
    body.is_some_and(|body| !body.trim_start().starts_with('}'))
}

fn handlers(text: &str) -> impl Iterator<Item = &str> {
    let serving = text.lines().filter(|line| line.contains("ResponseWriter") || has_word(line, "Handler"));
    let names = serving.flat_map(|line| definitions(line, &["func ", "var "])).map(|(name, _)| name);
    names.filter(|name| name.starts_with(char::is_uppercase)).take(crate::text::MAX_DEFINITIONS)
}
