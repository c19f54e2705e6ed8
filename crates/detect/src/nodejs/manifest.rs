//! What `package.json` says about starting and building.

use meitner_resources::{Interface, Language};
use serde_json::Value;

use crate::Project;
use crate::offer::{Evidence, Offer};
use crate::text::{has_any, stem};

const MANIFEST: &str = "package.json";
/// Programs that serve a project only while it is being written.
#[rustfmt::skip]
const DEVELOPMENT_SERVERS: [&str; 19] = [
    "vite", "react-scripts start", "craco start", "ng serve", "vue-cli-service serve", "astro dev", "gatsby develop",
    "docusaurus start", "parcel", "webpack serve", "webpack-dev-server", "eleventy", "wrangler", "serverless", "sls ",
    "vercel dev", "netlify dev", "sam local", "live-server",
];
/// A package, and what runs the server that its build makes.
const SERVER_BUILDS: [(&str, &str); 5] = [
    ("next", "next start"),
    ("nuxt", "node .output/server/index.mjs"),
    ("@sveltejs/adapter-node", "node build"),
    ("@sveltejs/adapter-auto", "node build"),
    ("@astrojs/node", "node dist/server/entry.mjs"),
];
#[rustfmt::skip]
const SITE_BUILDERS: [&str; 10] = [
    "vite", "react-scripts", "@angular/cli", "@vue/cli-service", "astro", "gatsby", "@docusaurus/core", "parcel",
    "@11ty/eleventy", "vitepress",
];
const FETCH_FRAMEWORKS: [&str; 4] = ["hono", "itty-router", "elysia", "wrangler"];

pub struct Manifest(Value);

pub fn has_build_script(project: &Project<'_>) -> bool {
    Manifest::read(project).script("build").is_some()
}

pub fn makes_files(project: &Project<'_>, interface: Interface) -> bool {
    Manifest::read(project).builds_its_main(project) || interface.is_app() && has_build_script(project)
}

impl Manifest {
    pub fn read(project: &Project<'_>) -> Self {
        Self(if project.has(MANIFEST) { project.json(MANIFEST) } else { Value::Null })
    }

    pub fn main(&self) -> Option<&str> {
        Some(self.0["main"].as_str()?.trim_start_matches("./"))
    }

    fn script(&self, name: &str) -> Option<&str> {
        self.0["scripts"][name].as_str()
    }

    fn needs(&self, package: &str) -> bool {
        ["dependencies", "devDependencies"].iter().any(|list| !self.0[list][package].is_null())
    }

    /// Of an app that its file does not show the making of.
    pub fn app_interface(&self) -> Interface {
        if FETCH_FRAMEWORKS.iter().any(|package| self.needs(package)) { Interface::Fetch } else { Interface::Node }
    }

    /// `in_files` is what the source files offer.
    pub fn offer(&self, project: &Project<'_>, in_files: &[Offer]) -> Option<Offer> {
        let site = |evidence| Offer::new(Interface::Static, "", evidence, "its build script makes a site");
        if self.exports_next_site(project) || self.needs("@sveltejs/adapter-static") {
            return Some(site(Evidence::Declared));
        }
        if let Some(offer) = self.start_script(in_files) {
            return Some(offer);
        }
        if let Some((package, command)) = SERVER_BUILDS.into_iter().find(|(package, _)| self.needs(package)) {
            return Some(Offer::server(command, Evidence::Declared, format!("it is built with {package}")));
        }
        if self.builds_its_main(project) {
            let interface = in_files
                .iter()
                .filter(|offer| offer.evidence == Evidence::Plain)
                .min_by_key(|offer| offer.rank)
                .map_or(Interface::Handler, |offer| offer.interface);
            let reason = "its build script makes the main file";
            return Some(match interface {
                Interface::Server => Offer::server("node .", Evidence::Declared, reason),
                interface => {
                    let best = in_files
                        .iter()
                        .filter(|offer| offer.evidence == Evidence::Plain)
                        .min_by_key(|offer| offer.rank);
                    let export = best.and_then(|offer| offer.entrypoint.rsplit_once('.')).map(|(_, export)| export);
                    let entrypoint = export.map(|export| format!("{}.{export}", stem(self.main().unwrap_or_default())));
                    Offer::new(interface, entrypoint.unwrap_or_default(), Evidence::Declared, reason)
                }
            });
        }
        self.script("build")?;
        let has_an_app =
            in_files.iter().any(|offer| offer.evidence <= Evidence::Plain && offer.interface != Interface::Handler);
        let has_a_page = ["index.html", "public/index.html", "src/index.html"].iter().any(|page| project.has(page));
        let has_a_builder =
            SITE_BUILDERS.iter().any(|package| self.needs(package)) && (has_a_page || !self.needs("vite"));
        if has_a_builder && !has_an_app {
            return Some(site(Evidence::Declared));
        }
        Some(site(if has_a_page { Evidence::Factory } else { Evidence::OnRequest }))
    }

    fn start_script(&self, in_files: &[Offer]) -> Option<Offer> {
        let (script, command) = match self.script("start:prod") {
            Some(script) => (script, "npm run start:prod"),
            None => (self.script("start")?, "npm start"),
        };
        let first_program = script.trim_start_matches("npx ");
        if DEVELOPMENT_SERVERS.iter().any(|program| first_program.starts_with(program)) {
            return None;
        }
        // People write `node index.js` also for a file that only exports something.
        let file = script.strip_prefix("node ").map(|file| file.trim().trim_start_matches("./"));
        let module = file.filter(|file| Language::Nodejs.can_load(file)).map(stem);
        let is_in_module =
            |offer: &&Offer| offer.entrypoint.split('.').next() == module && offer.evidence == Evidence::Plain;
        if module.is_some() && in_files.iter().filter(is_in_module).any(|offer| offer.interface != Interface::Server) {
            return None;
        }
        Some(Offer::server(command, Evidence::Declared, "package.json has a start script"))
    }

    fn exports_next_site(&self, project: &Project<'_>) -> bool {
        let mut configs = project.top_level().filter(|path| stem(path) == "next.config");
        let settings = ["output: 'export'", "output: \"export\""];
        self.needs("next")
            && configs.any(|path| has_any(&crate::text::without_comments(&project.text(path), &["//"]), &settings))
    }

    /// Whether it names a first file that a script has yet to make. `npm init` names `index.js` whether or not there is one.
    fn builds_its_main(&self, project: &Project<'_>) -> bool {
        let is_there = |main: &str| ["", ".js", "/index.js"].iter().any(|end| project.has(&format!("{main}{end}")));
        let is_site = SITE_BUILDERS.iter().any(|package| self.needs(package)) && self.main() == Some("index.js");
        self.main().is_some_and(|main| !is_there(main))
            && ["build", "prepare", "postinstall"].iter().any(|script| self.script(script).is_some())
            && !is_site
    }
}
