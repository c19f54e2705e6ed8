//! PHP. Its runtime finds a handler or a script by itself, so only sites are looked for.

use crate::Project;
use crate::offer::{Evidence, Offer};
use crate::text::file_name;

const DOCUMENT_ROOTS: [&str; 5] = ["public", "web", "html", "www", "public_html"];

pub fn offers(project: &Project<'_>) -> Vec<Offer> {
    if let Some(root) = DOCUMENT_ROOTS.into_iter().find(|root| project.has(&format!("{root}/index.php"))) {
        return vec![Offer::server(
            format!("php-server {root}"),
            Evidence::Declared,
            format!("it has {root}/index.php"),
        )];
    }
    if !project.has("index.php") {
        return Vec::new();
    }
    // Elsewhere, serving the root would publish files that the author may think private.
    let is_a_document_root = DOCUMENT_ROOTS.contains(&file_name(project.wrapper().trim_end_matches('/')));
    let evidence = if is_a_document_root { Evidence::Declared } else { Evidence::OnRequest };
    vec![Offer::server("php-server .", evidence, "it has index.php")]
}
