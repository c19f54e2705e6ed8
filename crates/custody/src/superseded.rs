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
    function.spec.package_name() == package.name()
        || Next::of(function).is_some_and(|next| next.package == package.name())
}
