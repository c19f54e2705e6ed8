//! Python: a Django project, an app object or its factory, a script that is a server, or a function.

mod module;

use meitner_resources::{Interface, Language};
use module::{App, Module};

use crate::Project;
use crate::offer::{Evidence, Offer, app_or_handler, file_rank, shown, speaks_lambda};
use crate::text::{file_name, folder, has_any, position, quoted, stem};

const USUAL_APPS: [&str; 2] = ["app", "application"];
/// Fields of the platform's own events, which Lambda's lack.
#[rustfmt::skip]
const OWN_EVENT: [&str; 10] = [
    "event[\"query\"]", "event['query']", "event.get(\"query\"", "event.get('query'",
    "event[\"method\"]", "event['method']", "event.get(\"method\"", "event.get('method'", "raw_body", "raw_query",
];

pub fn offers(project: &Project<'_>) -> Vec<Offer> {
    let rank = |path: &str| match path.strip_suffix("/__init__.py") {
        Some(package) => file_rank(&format!("{package}/api.py")),
        None => file_rank(path),
    };
    let sources = project
        .sources(Language::Python, rank)
        .into_iter()
        .filter(|(_, path)| !stem(path).contains('.') || project.lone_file().is_some());
    let modules: Vec<_> = sources.map(|(rank, path)| (rank, path, Module::read(&project.text(path)))).collect();
    let mut frameworks: Vec<_> = modules.iter().filter_map(|(_, _, module)| module.framework()).collect();
    frameworks.sort();
    frameworks.dedup();

    let files: Vec<_> = modules
        .iter()
        .map(|(rank, path, module)| File { project, path, rank: *rank, module, frameworks: &frameworks })
        .collect();
    let apps: Vec<_> = files.iter().map(File::apps).collect();
    let any_app = apps.iter().flatten().next().map(|app| app.interface);

    let mut offers = Vec::from_iter(django(project));
    for (file, apps) in files.iter().zip(apps) {
        offers.extend(file.offers(apps, any_app));
    }
    for tool in ["fastapi", "vercel"] {
        let Some(entrypoint) = project.toml_text("pyproject.toml", &["tool", tool, "entrypoint"]) else { continue };
        if let Some(named) = offers.iter_mut().find(|offer| offer.entrypoint == entrypoint) {
            named.evidence = Evidence::Declared;
        }
    }
    offers
}

fn django(project: &Project<'_>) -> Option<Offer> {
    let depth = |path: &&str| path.matches('/').count();
    let manage = project.paths().filter(|path| file_name(path) == "manage.py" && depth(path) <= 2).min_by_key(depth)?;
    let root = manage.strip_suffix("manage.py")?;
    let find = |name: &str, call: &str| {
        let candidates = project
            .paths()
            .filter(|path| path.starts_with(root) && file_name(path) == name && depth(path) <= depth(&manage) + 2);
        candidates.take(crate::text::MAX_DEFINITIONS).filter(|path| project.text(path).contains(call)).min_by_key(depth)
    };
    // Every new project has both, and most are written for the first.
    let wsgi = find("wsgi.py", "wsgi_application").map(|path| (Interface::Wsgi, path));
    let asgi = |call| find("asgi.py", call).map(|path| (Interface::Asgi, path));
    let (interface, path) = asgi("ProtocolTypeRouter").or(wsgi).or_else(|| asgi("asgi_application"))?;
    let module = stem(path.strip_prefix(root)?).replace('/', ".");
    let name = Module::read(&project.text(path))
        .apps()
        .into_iter()
        .min_by_key(|app| app.name != "application")
        .map_or("application".into(), |app| app.name);
    Some(Offer::new(interface, format!("{root}{module}:{name}"), Evidence::Declared, format!("{manage} is Django's")))
}

struct File<'a, 'p> {
    project: &'a Project<'p>,
    path: &'a str,
    rank: usize,
    module: &'a Module,
    /// Those that any of the project's files import.
    frameworks: &'a [Interface],
}

impl File<'_, '_> {
    fn apps(&self) -> Vec<Offer> {
        let mut offers: Vec<_> = self.module.apps().iter().filter_map(|app| self.app(app, Evidence::Plain)).collect();
        if offers.is_empty() {
            offers.extend(self.module.factories().iter().filter_map(|app| self.app(app, Evidence::Factory)));
        }
        offers
    }

    /// Adds the rest to the offers of its apps. `any_app` is the interface of an app in any file.
    fn offers(&self, mut offers: Vec<Offer>, any_app: Option<Interface>) -> Vec<Offer> {
        let is_app = !offers.is_empty();
        let server = self.server(is_app);
        let has_a_main = is_app || server.evidence != Evidence::OnRequest;
        for offer in offers.iter_mut().filter(|_| self.module.has_handler_beside_app()) {
            offer.doubt = Some(app_or_handler(self.path, offer.interface));
        }
        offers.extend(self.handlers(has_a_main, any_app));
        offers.push(server);
        offers
    }

    fn app(&self, app: &App, evidence: Evidence) -> Option<Offer> {
        let entrypoint = format!("{}:{}", self.import_path(), app.name);
        let reason = format!("{} builds an app", shown(self.path));
        let known = app.interface.or(self.module.framework());
        let guessed =
            self.frameworks.first().copied().or(self.module.has_views_of(&app.name).then_some(Interface::Wsgi));
        let mut offer = Offer::new(known.or(guessed)?, &entrypoint, evidence, reason);
        offer.rank = (self.rank, position(&USUAL_APPS, &app.name));
        if known.is_none() && self.frameworks.len() != 1 {
            offer.doubt =
                Some(format!("{entrypoint} is an app; say which kind with --interface asgi or --interface wsgi"));
        }
        Some(offer)
    }

    /// The module's name, after any folder that must be on `sys.path` for it.
    fn import_path(&self) -> String {
        if self.project.lone_file().is_some() {
            return "main".into();
        }
        let module = stem(self.path).trim_end_matches("/__init__");
        let is_package = |folder: &str| self.project.has(&format!("{folder}/__init__.py"));
        let Some((top, rest)) = module.split_once('/').filter(|(top, _)| !is_package(top)) else {
            return module.replace('/', ".");
        };
        // A folder with no `__init__.py` is still a package to code that imports from it.
        if self.module.imports(top) || folder(self.path) == top && self.module.has_relative_imports() {
            module.replace('/', ".")
        } else {
            format!("{top}/{}", rest.replace('/', "."))
        }
    }

    fn server(&self, is_app: bool) -> Offer {
        let script = quoted(&self.project.name_in_cell(self.path, Language::Python));
        let is_streamlit = self.module.imports("streamlit");
        let command = if is_streamlit {
            format!("streamlit run {script} --server.port $PORT --server.headless true")
        } else if is_app && self.module.needs_own_server() && !self.lists_green_threads() {
            // Without those, `socketio.run` refuses to start outside a terminal.
            format!("flask --app {script} run")
        } else {
            format!("python {script}")
        };
        // A handler's top level runs anyway, so only a main would be skipped.
        let listens =
            (is_streamlit || self.module.listens()) && (self.module.is_script() || !self.module.has_own_handler());
        let evidence = if listens && self.module.needs_own_server() {
            Evidence::Declared
        } else if listens && !is_app {
            Evidence::Plain
        } else {
            Evidence::OnRequest
        };
        let mut offer =
            Offer::server(command, evidence, format!("{} starts a server", shown(self.path))).in_file(self.rank);
        offer.entrypoint = self.path.into();
        offer.doubt = self.module.has_own_handler().then(|| app_or_handler(self.path, Interface::Server));
        offer
    }

    fn lists_green_threads(&self) -> bool {
        let lists_one = |manifest: &&str| has_any(&self.project.text(manifest), &["eventlet", "gevent"]);
        Language::Python.manifests().iter().any(lists_one)
    }

    fn handlers(&self, has_a_main: bool, any_app: Option<Interface>) -> Vec<Offer> {
        let module = if self.project.lone_file().is_some() { "main".into() } else { stem(self.path).replace('/', ".") };
        let text = self.module.text();
        let offer = |function: module::Function<'_>| {
            let name = function.name;
            let is_for_lambda =
                name == "lambda_handler" || name != "main" && function.parameters.len() == 2 && speaks_lambda(text);
            let interface =
                if is_for_lambda && !has_any(text, &OWN_EVENT) { Interface::Lambda } else { Interface::Handler };
            let mut offer = Offer::handler(interface, format!("{module}.{name}"), self.path, name, self.rank);
            offer.is_view = function.is_view && (has_a_main || any_app.is_some());
            if has_a_main || offer.is_view {
                offer.evidence = Evidence::OnRequest;
            } else if self.module.is_script() && offer.evidence == Evidence::Weak {
                offer.doubt = Some(format!(
                    "{} is a script with a main of its own; give --interface server if it listens, or name a handler with --entrypoint",
                    shown(self.path)
                ));
            } else if self.module.is_script() && function.parameters.is_empty() {
                // New projects come with such a `main`, beside whatever app is written later.
                offer.evidence = Evidence::Weak;
            } else if let Some(interface) = any_app.filter(|_| function.parameters.first() != Some(&"event")) {
                // An app has functions of every name, and most of all within its packages.
                if self.path.contains('/') {
                    offer.evidence = Evidence::Weak;
                }
                offer.doubt = Some(app_or_handler("the project", interface));
            }
            offer
        };
        self.module.functions().into_iter().map(offer).collect()
    }
}
