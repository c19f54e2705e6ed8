//! A `Procfile`, which says outright what to run.

use meitner_resources::Language;

use crate::Project;
use crate::offer::{Evidence, Offer};
use crate::text::file_name;

const PROCFILE: &str = "Procfile";

fn command(project: &Project<'_>, process: &str) -> Option<String> {
    let text = project.has(PROCFILE).then(|| project.text(PROCFILE))?;
    let mut lines = text.lines().filter_map(|line| line.split_once(':'));
    let (_, command) = lines.find(|(name, _)| name.trim() == process)?;
    Some(command.trim().to_owned()).filter(|command| !command.is_empty())
}

pub fn web_command(project: &Project<'_>) -> Option<String> {
    command(project, "web")
}

pub fn release_command(project: &Project<'_>) -> Option<String> {
    command(project, "release")
}

pub fn offer(project: &Project<'_>) -> Option<Offer> {
    Some(Offer::server(web_command(project)?, Evidence::Procfile, "the Procfile has a web process"))
}

/// The language of the last program in a command line that belongs to one.
pub fn language_of(command: &str) -> Option<Language> {
    command.split_whitespace().rev().find_map(|word| match file_name(word) {
        "python" | "python3" | "gunicorn" | "uvicorn" | "hypercorn" | "daphne" | "granian" | "waitress-serve"
        | "flask" | "fastapi" | "streamlit" => Some(Language::Python),
        "node" | "npm" | "npx" | "pnpm" | "yarn" | "tsx" => Some(Language::Nodejs),
        "ruby" | "bundle" | "rails" | "rackup" | "puma" => Some(Language::Ruby),
        "php" | "php-server" | "heroku-php-apache2" | "heroku-php-nginx" => Some(Language::Php),
        _ => None,
    })
}
