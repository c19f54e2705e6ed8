use meitner_resources::{Function, Next, Object, Package, labels};
use meitner_store::Catalog;

/// The name of the function that the console made this package for, if no function uses the package.
pub fn superseded<'a>(catalog: &Catalog, package: &'a Package) -> Option<&'a str> {
    let made_for = package.label(labels::FUNCTION)?;
    let functions = catalog.functions.list(package.namespace());
    let is_used = functions.iter().any(|function| uses(function, package));
    (!is_used).then_some(made_for)
}

fn uses(function: &Function, package: &Package) -> bool {
    let is_staged = match Next::of(function) {
        Ok(next) => next.is_some_and(|next| next.package == package.name()),
        // A malformed deploy may mean any of its function's packages.
        Err(_) => package.label(labels::FUNCTION) == Some(function.name()),
    };
    is_staged || function.spec.package_name() == package.name()
}
