//! How a function's code is called.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rules::{Invalid, require};
use crate::{Function, Language, Object, annotations};

const MAX_COMMAND_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Interface {
    /// A function in the platform's own style, or in Fission's.
    #[default]
    Handler,
    Asgi,
    Wsgi,
    /// An app that takes Node's `(req, res)`.
    Node,
    /// An app that turns a `Request` into a `Response`.
    Fetch,
    Lambda,
    Rack,
    /// A command that listens on a port.
    Server,
    /// A folder of files.
    Static,
}

impl Interface {
    pub const ALL: [Self; 9] = [
        Self::Handler,
        Self::Asgi,
        Self::Wsgi,
        Self::Node,
        Self::Fetch,
        Self::Lambda,
        Self::Rack,
        Self::Server,
        Self::Static,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Handler => "handler",
            Self::Asgi => "asgi",
            Self::Wsgi => "wsgi",
            Self::Node => "node",
            Self::Fetch => "fetch",
            Self::Lambda => "lambda",
            Self::Rack => "rack",
            Self::Server => "server",
            Self::Static => "static",
        }
    }

    pub fn parse(name: &str) -> Result<Self, Invalid> {
        let found = Self::ALL.into_iter().find(|interface| interface.name() == name);
        found.ok_or_else(|| {
            Invalid::new("interface", format!("must be one of {}", Self::ALL.map(Self::name).join(", ")))
        })
    }

    /// An app has routes of its own, and so gets every method and path.
    pub fn is_app(self) -> bool {
        self != Self::Handler
    }

    pub fn fits(self, language: Language) -> bool {
        match self {
            Self::Handler | Self::Server | Self::Static => true,
            Self::Asgi | Self::Wsgi => language == Language::Python,
            Self::Node | Self::Fetch => language == Language::Nodejs,
            Self::Lambda => matches!(language, Language::Python | Language::Nodejs),
            Self::Rack => language == Language::Ruby,
        }
    }

    /// How many calls one instance runs at once, unless the function says otherwise.
    pub fn calls_per_instance(self, language: Language) -> u32 {
        match (self, language) {
            // Code for Lambda may keep a call's state in globals.
            (Self::Wsgi | Self::Lambda, _) => 1,
            // As many as its runtime has threads.
            (Self::Rack, _) => 16,
            (Self::Handler, Language::Python | Language::Php | Language::Ruby) => 1,
            (Self::Handler, Language::Binary) => 32,
            (Self::Server, _) => 100,
            (Self::Handler | Self::Asgi | Self::Node | Self::Fetch | Self::Static, _) => 256,
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// How a function starts, besides its entrypoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Startup {
    pub interface: Interface,
    /// A server's command line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// It was found in the files, and not chosen. So the next deploy looks again.
    #[serde(default, rename = "detected", skip_serializing_if = "std::ops::Not::not")]
    pub is_detected: bool,
}

impl Startup {
    pub fn check(&self) -> Result<(), Invalid> {
        let is_server = self.interface == Interface::Server;
        let Some(command) = &self.command else { return require(!is_server, "command", "is required for a server") };
        require(is_server, "command", "is only for the interface server")?;
        check_command("command", command)
    }
}

pub(crate) fn check_command(field: &'static str, command: &str) -> Result<(), Invalid> {
    let is_a_line = !command.trim().is_empty() && !command.contains(['\0', '\n', '\r']);
    let rule = format!("must be one line of at most {MAX_COMMAND_BYTES} bytes");
    require(is_a_line && command.len() <= MAX_COMMAND_BYTES, field, rule)
}

impl Function {
    /// `None` for a function that states no interface, which is a handler.
    pub fn startup(&self) -> Result<Option<Startup>, Invalid> {
        let command = self.annotation(annotations::COMMAND).map(String::from);
        let interface = match self.annotation(annotations::INTERFACE) {
            Some(name) => Interface::parse(name)?,
            None if command.is_some() => Interface::Server,
            None => return Ok(None),
        };
        let startup =
            Startup { interface, command, is_detected: self.annotation(annotations::DETECTED) == Some("true") };
        startup.check()?;
        Ok(Some(startup))
    }

    /// A function whose interface cannot be read does not run, and its state says why.
    pub fn interface(&self) -> Interface {
        self.startup().ok().flatten().unwrap_or_default().interface
    }

    pub fn set_startup(&mut self, startup: &Startup) {
        self.annotate(annotations::INTERFACE, startup.interface.name());
        self.set_annotation(annotations::COMMAND, startup.command.clone());
        self.set_annotation(annotations::DETECTED, startup.is_detected.then(|| "true".into()));
    }
}
