//! One way in which the files could be run.

use meitner_resources::Interface;

use crate::text::{file_name, has_any, position, stem};

/// What people call a function's first file, and its handler. The earlier wins.
#[rustfmt::skip]
pub const USUAL_FILES: [&str; 12] = [
    "main", "index", "handler", "function", "app", "lambda_function", "server", "wsgi", "asgi", "application", "api", "worker",
];
pub const USUAL_HANDLERS: [&str; 5] = ["", "main", "handler", "Handler", "lambda_handler"];

/// How well the files show that it is meant. The earlier wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// A Procfile says so.
    Procfile,
    /// A manifest or a framework's own file says so.
    Declared,
    /// An app, a server, or a handler with a usual name.
    Plain,
    /// A function that would build an app.
    Factory,
    /// Any other function, or a site that a build makes.
    Weak,
    /// Running it would skip something, such as its app's middleware or its `main`. It is taken only if asked for.
    OnRequest,
}

#[derive(Clone, Debug)]
pub struct Offer {
    pub interface: Interface,
    /// For a server, what would name the same file.
    pub entrypoint: String,
    pub command: Option<String>,
    pub evidence: Evidence,
    /// Of its file, and then of its name. The lower, the likelier.
    pub rank: (usize, usize),
    pub reason: String,
    /// Why the user must be asked, if this is the likeliest.
    pub doubt: Option<String>,
    /// It is a view of an app, and so is no handler even if it is named as one.
    pub is_view: bool,
}

impl Offer {
    pub fn new(
        interface: Interface,
        entrypoint: impl Into<String>,
        evidence: Evidence,
        reason: impl Into<String>,
    ) -> Self {
        let entrypoint = entrypoint.into();
        let reason = reason.into();
        Self { interface, entrypoint, command: None, evidence, rank: (0, 0), reason, doubt: None, is_view: false }
    }

    pub fn server(command: impl Into<String>, evidence: Evidence, reason: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::new(Interface::Server, "", evidence, reason) }
    }

    /// For the function `name` of a file. An empty name is its default export.
    pub fn handler(
        interface: Interface,
        entrypoint: impl Into<String>,
        path: &str,
        name: &str,
        file_rank: usize,
    ) -> Self {
        let name_rank = position(&USUAL_HANDLERS, name);
        let evidence = if name_rank < USUAL_HANDLERS.len() { Evidence::Plain } else { Evidence::Weak };
        let what = if interface == Interface::Lambda { "a handler for Lambda" } else { "a handler" };
        let reason = format!("{} has {what}", shown(path));
        Self { rank: (file_rank, name_rank), ..Self::new(interface, entrypoint, evidence, reason) }
    }

    pub fn in_file(self, file_rank: usize) -> Self {
        Self { rank: (file_rank, self.rank.1), ..self }
    }

    pub fn is_function(&self) -> bool {
        matches!(self.interface, Interface::Handler | Interface::Lambda)
    }
}

/// A usual name counts for more than a place near the root.
pub fn file_rank(path: &str) -> usize {
    let name = position(&USUAL_FILES, stem(file_name(path)));
    let depth = path.matches('/').count();
    let usual_ranks = USUAL_FILES.len() * 4;
    if name < USUAL_FILES.len() { 1 + depth * USUAL_FILES.len() + name } else { 1 + usual_ranks + depth }
}

/// Code that came as text has no name.
pub fn shown(path: &str) -> &str {
    if path.is_empty() { "the code" } else { path }
}

/// Whether a file reads Lambda's events or returns its results.
pub fn speaks_lambda(text: &str) -> bool {
    has_any(
        text,
        &["statusCode", "queryStringParameters", "requestContext", "rawPath", "httpMethod", "isBase64Encoded"],
    )
}

/// The question for a file that has an app, and also a handler in the platform's style.
pub fn app_or_handler(path: &str, interface: Interface) -> String {
    format!("{} has both an app and a handler; choose with --interface {interface} or --interface handler", shown(path))
}
