use std::sync::Arc;

use meitner_resources::{Environment, Function, Sizing};

/// The tenant's objects that a group's cells are made from.
#[derive(Clone)]
pub enum Design {
    /// None at all: for a check, and for a build whose Environment has gone.
    Plain,
    /// For shared cells, an image's pool, or a build.
    Environment(Arc<Environment>),
    /// For the cells that a function has to itself.
    Function {
        function: Arc<Function>,
        environment: Arc<Environment>,
    },
    Container(Arc<Function>),
}

impl Design {
    pub fn environment(&self) -> Option<&Environment> {
        match self {
            Self::Environment(environment) | Self::Function { environment, .. } => Some(environment),
            Self::Plain | Self::Container(_) => None,
        }
    }

    /// The release line of a built-in runtime. `None` is the operator's default.
    pub fn language_version(&self) -> Option<&str> {
        self.environment()?.language_version()
    }

    /// The one that has the cells to itself.
    pub fn function(&self) -> Option<&Function> {
        match self {
            Self::Function { function, .. } | Self::Container(function) => Some(function),
            Self::Plain | Self::Environment(_) => None,
        }
    }

    /// The volume that a cell of this group has.
    pub fn volume<'a>(&'a self, group: &'a crate::Group) -> Option<&'a str> {
        group.copied_volume().or_else(|| self.function()?.volume())
    }

    pub fn has_network(&self) -> bool {
        self.function().is_none_or(Function::has_network)
    }

    /// What the function asks for, and where that is silent, what the environment does.
    pub fn sizing(&self) -> Sizing {
        let of_function = self.function().and_then(|function| function.spec.resources.as_ref());
        let of_environment = self.environment().and_then(|environment| environment.spec.resources.as_ref());
        Sizing::of([of_function, of_environment])
    }
}
