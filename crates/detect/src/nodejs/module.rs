//! What one JavaScript or TypeScript file seems to export.

use meitner_resources::Interface;

use crate::offer::speaks_lambda;
use crate::text::{definitions, first_word, has_any, has_word, is_word, parameters, without_comments};

/// How the making of an app starts, after any `new` or `await`.
const NODE_APPS: [&str; 9] = [
    "express(",
    "Koa(",
    "fastify(",
    "Fastify(",
    "connect()",
    "polka(",
    "createServer(",
    "http.createServer(",
    "require(\"express\")(",
];
const FETCH_APPS: [&str; 6] = ["Hono", "OpenAPIHono", "Elysia", "AutoRouter(", "H3(", "Hono("];
const DEFAULT_EXPORTS: [&str; 3] = ["module.exports =", "module.exports=", "export default "];
const NAMED_EXPORTS: [&str; 5] =
    ["exports.", "module.exports.", "export function ", "export async function ", "export const "];
/// The names that are looked for in a list of exports.
const USUAL_EXPORTS: [&str; 4] = ["main", "handler", "app", "server"];

pub struct Module {
    text: String,
}

pub struct Export<'a> {
    /// Empty for the default export.
    pub name: &'a str,
    pub interface: Interface,
}

impl Module {
    pub fn read(text: &str) -> Self {
        Self { text: without_comments(&text.replace("\"\"\"", ""), &["//", "/*", "* "]) }
    }

    fn listening_lines(&self) -> impl Iterator<Item = &str> {
        let has_adapter = self.text.contains("@hono/node-server");
        self.text.lines().filter(move |line| {
            line.contains(".listen(") || has_adapter && has_word(line, "serve") && line.contains("serve(")
        })
    }

    pub fn listens(&self) -> bool {
        self.listening_lines().next().is_some()
    }

    /// On one that does not hold in production, as in `if (process.env.NODE_ENV !== "production")`.
    pub fn listens_on_a_condition(&self) -> bool {
        let mut lines = self.text.lines().take_while(|line| !line.contains(".listen("));
        let last_block =
            lines.by_ref().filter(|line| !line.starts_with(char::is_whitespace) && !line.is_empty()).last();
        let own = self.listening_lines().next().filter(|line| !line.starts_with(char::is_whitespace));
        own.or(last_block).is_some_and(|line| line.starts_with("if") && line.contains("process.env"))
    }

    pub fn builds_an_app(&self) -> bool {
        let top_level = self.text.lines().filter(|line| line.starts_with(is_word));
        top_level.filter_map(|line| line.split_once('=')).any(|(_, value)| made_app(value).is_some())
    }

    /// `of_app` is the interface of an app that is made elsewhere.
    pub fn exports(&self, of_app: Interface) -> Vec<Export<'_>> {
        // Not within a string, as in a script that writes a module.
        let after = |start: &str| {
            let mut places = self.text.match_indices(start).map(|(at, _)| at);
            let at = places.find(|&at| !self.text[..at].ends_with(['"', '\'', '`']))?;
            Some(self.text[at + start.len()..].trim_start())
        };
        let named = definitions(&self.text, &NAMED_EXPORTS);
        if named.iter().any(|(name, _)| matches!(*name, "GET" | "POST" | "fetch")) {
            return vec![Export { name: "", interface: Interface::Fetch }];
        }
        let mut exports = Vec::new();
        for (name, rest) in named {
            // A type may stand between the name and its value.
            let value = if rest.trim_start().starts_with('(') {
                rest
            } else {
                rest.split_once('=').map_or(rest, |(_, value)| value)
            };
            exports.push(Export { name, interface: self.interface_of(name, value, of_app) });
        }

        let mut list = after("export {");
        match DEFAULT_EXPORTS.into_iter().find_map(after) {
            Some(object) if object.starts_with('{') && has_fetch_method(object) => {
                exports.push(Export { name: "", interface: Interface::Fetch })
            }
            Some(object) if object.starts_with('{') => list = Some(object),
            Some(value) => exports.push(Export { name: "", interface: self.interface_of("", value, of_app) }),
            None => {}
        }
        for name in USUAL_EXPORTS {
            let Some(list) = list.filter(|list| has_word(list.split("\n}").next().unwrap_or_default(), name)) else {
                continue;
            };
            let inline = list
                .split_once(&format!("{name}:"))
                .or(list.split_once(&format!(" {name}(")).map(|(before, _)| list.split_at(before.len())));
            let interface = self.interface_of(name, inline.map_or(name, |(_, value)| value), of_app);
            if interface != Interface::Handler || matches!(name, "main" | "handler") {
                exports.push(Export { name, interface });
            }
        }
        exports
    }

    /// `value` is the text from the exported value on.
    fn interface_of(&self, name: &str, value: &str, of_app: Interface) -> Interface {
        let value = value.trim_start();
        let identifier = first_word(value);
        let after_identifier = value[identifier.len()..].trim_start_matches(' ');
        let is_reference =
            !matches!(identifier, "" | "async" | "function" | "new") && !after_identifier.starts_with(['(', '=']);
        let value = if is_reference { self.definition_of(identifier).unwrap_or_default() } else { value };
        if let Some(interface) = made_app(value) {
            return interface;
        }
        if name == "handler"
            && has_any(
                value.lines().next().unwrap_or_default(),
                &["serverless(", "serverlessExpress(", "handle(", "middy("],
            )
        {
            return Interface::Lambda;
        }
        let Some(parameters) = function_parameters(value) else {
            let is_app = matches!(name, "app" | "server") || is_reference && matches!(identifier, "app" | "server");
            return if is_app { of_app } else { Interface::Handler };
        };
        let names: Vec<_> = parameters.iter().map(|name| name.trim_start_matches('_')).collect();
        match names[..] {
            ["req" | "request", "res" | "response", ..] => Interface::Node,
            ["req" | "request", ..] if has_word(&self.text, "Response") && !self.text.contains(".request") => {
                Interface::Fetch
            }
            ["event" | "evt", ..] if !name.is_empty() && !self.uses_context(names[0]) => Interface::Lambda,
            [] | [""] if name == "handler" && speaks_lambda(&self.text) && !self.text.contains("{ request") => {
                Interface::Lambda
            }
            _ => Interface::Handler,
        }
    }

    /// Whether it uses a parameter as this platform's context, whatever that is called.
    fn uses_context(&self, parameter: &str) -> bool {
        has_any(&self.text, &[&format!("{parameter}.request."), &format!("{parameter}.response.")])
    }

    /// Whether its exports may be for a server. Browsers' modules export functions too.
    pub fn may_be_for_a_server(&self) -> bool {
        has_any(&self.text, &["exports", "(context)", "(event, context", "(req, res"])
    }

    /// The text from a top-level name's value on.
    fn definition_of(&self, identifier: &str) -> Option<&str> {
        let starts =
            ["const ", "let ", "var ", "function ", "async function "].map(|start| format!("{start}{identifier}"));
        let rest = starts
            .iter()
            .flat_map(|start| self.text.match_indices(start.as_str()).map(|(at, start)| &self.text[at + start.len()..]))
            .find(|rest| !rest.starts_with(is_word))?;
        if rest.trim_start().starts_with('(') { Some(rest) } else { rest.split_once('=').map(|(_, value)| value) }
    }
}

fn made_app(value: &str) -> Option<Interface> {
    let value = value.trim_start().trim_start_matches("await ").trim_start_matches("new ");
    let value = value.lines().next().unwrap_or_default().replace('\'', "\"");
    if NODE_APPS.iter().any(|start| value.starts_with(start)) {
        return Some(Interface::Node);
    }
    FETCH_APPS.iter().any(|start| value.starts_with(start)).then_some(Interface::Fetch)
}

/// `None` unless the text starts as a function does.
fn function_parameters(value: &str) -> Option<Vec<&str>> {
    let value = value.trim_start().trim_start_matches("async").trim_start();
    if value.starts_with('(') || value.starts_with("function") {
        return Some(parameters(value));
    }
    let name = first_word(value);
    value[name.len()..].trim_start().starts_with("=>").then(|| vec![name])
}

/// Whether `fetch` is a key of this object, and is not only called within it.
fn has_fetch_method(object: &str) -> bool {
    let mut depth = 0;
    for (at, character) in object.char_indices() {
        match character {
            '{' | '(' => depth += 1,
            '}' | ')' if depth == 1 => return false,
            '}' | ')' => depth -= 1,
            'f' if depth == 1
                && object[at..].strip_prefix("fetch").is_some_and(|rest| !rest.starts_with(is_word))
                && !object[..at].trim_end().ends_with(['>', '.']) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}
