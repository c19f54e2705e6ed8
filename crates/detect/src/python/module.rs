//! What the top level of one Python file seems to define.

use meitner_resources::Interface::{self, Asgi, Wsgi};

use crate::text::{MAX_DEFINITIONS, definitions, first_word, has_any, has_word, is_word, parameters, without_comments};

/// What is called to make an app, by the last part of its name.
#[rustfmt::skip]
const CONSTRUCTORS: [(&str, Interface); 23] = [
    ("FastAPI", Asgi), ("Starlette", Asgi), ("Quart", Asgi), ("Litestar", Asgi), ("Sanic", Asgi), ("FastHTML", Asgi),
    ("AsyncApp", Asgi), ("ASGIApp", Asgi), ("WsgiToAsgi", Asgi), ("ProtocolTypeRouter", Asgi),
    ("get_asgi_application", Asgi), ("streamable_http_app", Asgi), ("sse_app", Asgi), ("http_app", Asgi),
    ("Flask", Wsgi), ("APIFlask", Wsgi), ("Bottle", Wsgi), ("default_app", Wsgi), ("Dash", Wsgi), ("WSGIApp", Wsgi),
    ("DispatcherMiddleware", Wsgi), ("get_wsgi_application", Wsgi), ("make_wsgi_app", Wsgi),
];
#[rustfmt::skip]
const FRAMEWORKS: [(&str, Interface); 9] = [
    ("fastapi", Asgi), ("starlette", Asgi), ("quart", Asgi), ("litestar", Asgi), ("falcon.asgi", Asgi),
    ("flask", Wsgi), ("bottle", Wsgi), ("pyramid", Wsgi), ("falcon", Wsgi),
];
const FACTORIES: [&str; 4] = ["create_app", "make_app", "create_application", "app_factory"];
#[rustfmt::skip]
const LISTENS: [&str; 13] = [
    "uvicorn.run(", ".serve_forever(", "run_app(", ".listen(", "app.run(", "bottle.run(", "ui.run(", ".launch(", "serve(app",
    "socketio.run(", "transport=\"streamable-http\"", "transport=\"http\"", "transport=\"sse\"",
];
/// Real files have one or two.
const MAX_APPS: usize = 16;
const ROUTES: [&str; 8] = [".route(", ".get(", ".post(", ".put(", ".patch(", ".delete(", ".websocket(", ".api_route("];

pub struct Module {
    text: String,
}

pub struct App {
    /// With `()` for a factory.
    pub name: String,
    /// `None` if this file does not show it.
    pub interface: Option<Interface>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub parameters: Vec<&'a str>,
    pub is_view: bool,
}

impl Module {
    pub fn read(text: &str) -> Self {
        Self { text: without_comments(text, &["#"]) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn imports(&self, package: &str) -> bool {
        let mut imported = self
            .text
            .lines()
            .map(str::trim_start)
            .filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
        imported.any(|name| name.strip_prefix(package).is_some_and(|rest| !rest.starts_with(is_word)))
    }

    pub fn has_relative_imports(&self) -> bool {
        self.text.lines().any(|line| line.starts_with("from ."))
    }

    pub fn framework(&self) -> Option<Interface> {
        FRAMEWORKS.into_iter().find(|(package, _)| self.imports(package)).map(|(_, interface)| interface)
    }

    pub fn is_script(&self) -> bool {
        self.text.lines().any(|line| line.starts_with("if __name__"))
    }

    /// A handler may use the same calls, such as to launch a browser.
    pub fn listens(&self) -> bool {
        let runs_bottle = self.imports("bottle") && self.text.lines().any(|line| line.trim_start().starts_with("run("));
        let runs_at_once =
            self.text.lines().any(|line| !line.starts_with(char::is_whitespace) && has_any(line, &LISTENS));
        let is_called = self.is_script()
            || self.text.lines().any(|line| {
                line.starts_with("main()") || line.starts_with("asyncio.run(") || line.starts_with("with ")
            });
        runs_bottle || runs_at_once || is_called && has_any(&self.text, &LISTENS)
    }

    /// Flask-SocketIO's sockets need a server that hands them the connection, as the interface `wsgi` does not.
    pub fn needs_own_server(&self) -> bool {
        self.text.contains("socketio.run(")
    }

    /// An app that another wraps is left out, or its middleware would be skipped.
    pub fn apps(&self) -> Vec<App> {
        let mut apps: Vec<App> = Vec::new();
        for (names, call, arguments) in self.assignments().take(4 * MAX_DEFINITIONS) {
            let made_by = call.rsplit('.').next().unwrap_or_default();
            let line = arguments.lines().next().unwrap_or_default();
            let is_called = |name: &str| name == made_by || line.contains(&format!(").{name}("));
            let constructor =
                CONSTRUCTORS.into_iter().find(|(name, _)| is_called(name)).map(|(_, interface)| interface);
            let Some(&name) = names.iter().find(|name| is_app_name(name)).or(names.first()) else { continue };
            let first_argument = arguments.trim_start().trim_start_matches("app=");
            let wraps = |app: &App| {
                first_word(first_argument) == app.name || constructor.is_some() && has_word(line, &app.name)
            };
            let wrapped = apps.iter().position(wraps).filter(|_| is_app_name(name) || constructor.is_some());
            let is_from_factory = is_app_name(name)
                && !name.contains('_')
                && (made_by.starts_with(char::is_lowercase) || call.starts_with("falcon."));
            let is_app = constructor.is_some() || wrapped.is_some() || is_from_factory || self.has_views_of(name);
            if is_app && apps.len() < MAX_APPS {
                let inner = wrapped.map(|at| apps.remove(at));
                apps.retain(|app| app.name != name);
                apps.push(App {
                    name: name.into(),
                    interface: constructor.or(inner.and_then(|inner| inner.interface)),
                });
            }
        }
        if apps.is_empty() {
            apps.extend(self.imported_or_written_app());
        }
        apps
    }

    /// This shows an app of a class that is not known here. Lambda's routers have views too, behind a handler.
    pub fn has_views_of(&self, name: &str) -> bool {
        is_app_name(name)
            && ROUTES.iter().any(|route| self.text.contains(&format!("\n@{name}{route}")))
            && !self.text.contains(".resolve(event")
    }

    fn imported_or_written_app(&self) -> Option<App> {
        for function in self.functions().into_iter().filter(|function| is_app_name(function.name)) {
            match function.parameters[..] {
                [_, _, _] => return Some(App { name: function.name.into(), interface: Some(Asgi) }),
                [_, "start_response"] => return Some(App { name: function.name.into(), interface: Some(Wsgi) }),
                _ => {}
            }
        }
        // A module of views imports the app too, and is no better a way in than the app's own.
        let mut imported = self.imported_names().map(|item| item.rsplit(' ').next().unwrap_or_default());
        let name = imported.find(|name| matches!(*name, "app" | "application"))?;
        Some(App { name: name.into(), interface: None })
    }

    /// Each as it is written, such as `app` or `api as application`.
    fn imported_names(&self) -> impl Iterator<Item = &str> {
        let lists = self.text.lines().filter_map(|line| line.strip_prefix("from ")?.split_once(" import "));
        lists
            // A framework has no app to give, though `current_app` is often imported as `app`.
            .filter(|(module, _)| FRAMEWORKS.iter().all(|(framework, _)| framework != module))
            .flat_map(|(_, list)| list.split('#').next().unwrap_or_default().split(','))
            .map(|item| item.trim_matches(|character| !is_word(character)))
    }

    pub fn factories(&self) -> Vec<App> {
        let called = |name: &str| self.text.contains(&format!(" {name}(")) || self.text.contains(&format!(".{name}("));
        let interface = CONSTRUCTORS.into_iter().find(|(name, _)| called(name)).map(|(_, interface)| interface);
        let factories = self.functions().into_iter().filter(|function| FACTORIES.contains(&function.name));
        factories.map(|function| App { name: format!("{}()", function.name), interface }).collect()
    }

    /// The names that are assigned, what is called for them, and the text after its parenthesis.
    fn assignments(&self) -> impl Iterator<Item = (Vec<&str>, &str, &str)> {
        let starts = [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1));
        starts.filter_map(|start| {
            let rest = &self.text[start..];
            let line = rest.lines().next().filter(|line| line.starts_with(is_word))?;
            let (before, _) = line.split_once('(')?;
            let (targets, call) = before.rsplit_once('=')?;
            let names: Vec<_> =
                targets.split('=').map(|target| target.split(':').next().unwrap_or_default().trim()).collect();
            names.iter().all(|name| name.chars().all(is_word)).then(|| (names, call.trim(), &rest[before.len() + 1..]))
        })
    }

    pub fn functions(&self) -> Vec<Function<'_>> {
        let defined = definitions(&self.text, &["def ", "async def "]).into_iter().map(|(name, rest)| {
            let before = &self.text[..self.text.len() - rest.len()];
            let mut decorators = before.lines().rev().skip(1).take_while(|line| line.starts_with('@'));
            Function { name, parameters: parameters(rest), is_view: decorators.any(|line| has_any(line, &ROUTES)) }
        });
        let imported = self.imported_names().map(|item| item.rsplit(' ').next().unwrap_or_default());
        let assignments = self.text.lines().filter_map(|line| line.split_once('='));
        let assigned = assignments
            .filter(|(_, value)| !has_any(value, &["Blueprint(", "Router("]))
            .map(|(name, _)| name.trim_end());
        let others = imported
            .chain(assigned)
            .filter(|name| matches!(*name, "main" | "handler" | "lambda_handler"))
            .take(MAX_DEFINITIONS);
        defined.chain(others.map(|name| Function { name, parameters: Vec::new(), is_view: false })).collect()
    }

    /// Whether it has a `main(event)`, which only this platform calls.
    pub fn has_own_handler(&self) -> bool {
        self.functions().iter().any(|function| function.name == "main" && function.parameters.first() == Some(&"event"))
    }

    /// Whether a `main` of the platform's or Fission's style may be what its author means to run.
    pub fn has_handler_beside_app(&self) -> bool {
        let has_main = self.functions().iter().any(|function| function.name == "main");
        let has_nothing_else = !self.is_script() && !has_any(&self.text, &LISTENS) && !self.text.contains("\n@");
        self.has_own_handler() || has_main && has_nothing_else
    }
}

fn is_app_name(name: &str) -> bool {
    matches!(name, "app" | "application" | "asgi_app" | "wsgi_app")
}
