//! Whether a store, a ledger and a set of archives belong together.

use std::collections::BTreeSet;

/// What the ledger or the archives were found to be.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Such as `the ledger in PostgreSQL`.
    pub title: String,
    pub id: Option<String>,
    /// The UIDs of the tenants that it has data of.
    pub tenants: BTreeSet<String>,
    /// The store says that it exists.
    pub is_expected: bool,
    /// It goes with its pod, so it is never missed.
    pub is_temporary: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The id in the store.
    pub id: Option<String>,
    /// The UIDs that the store's namespaces have, or had before they were restored.
    pub tenants: BTreeSet<String>,
    pub parts: Vec<Part>,
}

/// Why the parts do not belong together. Each message says how to go on.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    #[error(
        "{part} and {other} belong to different installations, {id} and {other_id}. Nothing has been deleted. Give each \
         installation a data folder, a database and a bucket's folder of its own. If these do belong together, start \
         once with --adopt {id} (the chart's console.adopt)"
    )]
    Foreign { part: String, id: String, other: String, other_id: String },
    #[error(
        "the store is missing, empty or another installation's: it has none of the tenants of {part}. Nothing has been \
         deleted. Put store.db back, or on Kubernetes restore the tenants' objects; a second installation needs a database \
         and a bucket's folder of its own. To go on without them, start once with --adopt {id} (the chart's \
         console.adopt), which sets their data aside"
    )]
    NoStore { part: String, id: String },
    #[error(
        "nothing of installation {id} is in {part}. Nothing has been deleted. Put it back, or name the right place. To go \
         on without what it held, start once with --adopt {id} (the chart's console.adopt)"
    )]
    Missing { part: String, id: String },
}

/// What `--adopt` takes where no part has an id.
const NEW: &str = "new";

/// An id, and the title of what carries it.
#[derive(Clone, Copy)]
struct FoundId<'a> {
    title: &'a str,
    id: &'a str,
}

impl Findings {
    /// Gives the id that all parts are to have, or `None` if none has one yet. `adopted` is the operator's word that
    /// they belong to that installation.
    pub fn judge(&self, adopted: Option<&str>) -> Result<Option<&str>, Mismatch> {
        let ids = self.ids();
        if let Some(chosen) = ids.iter().find(|found| Some(found.id) == adopted) {
            return Ok(Some(chosen.id));
        }
        if ids.is_empty() && adopted == Some(NEW) {
            return Ok(None);
        }
        let id = common_id(&ids)?;
        let id_to_adopt = || id.unwrap_or(NEW).to_owned();
        if let Some(part) = self.part_without_its_store() {
            return Err(Mismatch::NoStore { part: part.title.clone(), id: id_to_adopt() });
        }
        if let Some(part) = self.missing_part() {
            return Err(Mismatch::Missing { part: part.title.clone(), id: id_to_adopt() });
        }
        Ok(id)
    }

    fn ids(&self) -> Vec<FoundId<'_>> {
        let of_parts = self.parts.iter().filter_map(|part| Some(FoundId { title: &part.title, id: part.id.as_ref()? }));
        let of_store = self.id.as_deref().map(|id| FoundId { title: "the store", id });
        of_parts.chain(of_store).collect()
    }

    /// A part that has been used, beside a store that has no id and none of any part's tenants.
    fn part_without_its_store(&self) -> Option<&Part> {
        if self.id.is_some() || self.parts.iter().any(|part| self.shares_a_tenant(part)) {
            return None;
        }
        self.parts.iter().find(|part| part.id.is_some() || !part.tenants.is_empty())
    }

    /// A part that should have the id by now, and has neither that nor any of the store's tenants.
    fn missing_part(&self) -> Option<&Part> {
        // The store gets its id first. If another part has one and the store has none, all parts have existed.
        let have_all_existed = self.id.is_none() && self.parts.iter().any(|part| part.id.is_some());
        let is_due = |part: &Part| !part.is_temporary && (part.is_expected || have_all_existed);
        self.parts.iter().find(|part| part.id.is_none() && is_due(part) && !self.shares_a_tenant(part))
    }

    /// Data from before ids existed, or copied without its id, is known by its tenants.
    fn shares_a_tenant(&self, part: &Part) -> bool {
        !part.tenants.is_disjoint(&self.tenants)
    }
}

fn common_id<'a>(ids: &[FoundId<'a>]) -> Result<Option<&'a str>, Mismatch> {
    let Some(first) = ids.first() else { return Ok(None) };
    match ids.iter().find(|other| other.id != first.id) {
        None => Ok(Some(first.id)),
        Some(other) => Err(Mismatch::Foreign {
            part: first.title.into(),
            id: first.id.into(),
            other: other.title.into(),
            other_id: other.id.into(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is an id or `-`, then its tenants. `!` is a part that the store expects, and `~` a temporary one.
    fn judge(store: &str, ledger: &str, archives: &str, adopted: Option<&str>) -> String {
        let part = |title: &str, text: &str| {
            let mut words = text.trim_start_matches(['!', '~']).split(' ').map(String::from);
            Part {
                title: title.into(),
                id: words.next().filter(|id| id != "-"),
                tenants: words.collect(),
                is_expected: text.starts_with('!'),
                is_temporary: text.contains('~'),
            }
        };
        let Part { id, tenants, .. } = part("", store);
        let findings = Findings { id, tenants, parts: vec![part("ledger", ledger), part("archives", archives)] };
        match findings.judge(adopted) {
            Ok(id) => id.unwrap_or("a new id").into(),
            Err(Mismatch::Foreign { part, other, .. }) => format!("{part} is not with {other}"),
            Err(Mismatch::NoStore { id, .. }) => format!("no store of {id}"),
            Err(Mismatch::Missing { part, .. }) => format!("no {part}"),
        }
    }

    #[test]
    fn parts_go_together_only_if_nothing_speaks_against_it() {
        for (case, store, ledger, archives, verdict) in [
            ("a first start", "- default", "-", "-", "a new id"),
            ("one that broke off", "A", "A", "-", "A"),
            ("a restart", "A ada", "!A ada", "!A", "A"),
            ("an older store", "A", "!A ada", "!A ada", "A"),
            ("an upgrade", "- ada", "- ada bob", "-", "a new id"),
            ("an upgrade without its store", "-", "- ada", "-", "no store of new"),
            ("a lost store", "- default", "A ada", "A", "no store of A"),
            ("restored objects without the id", "- ada", "A ada", "A", "A"),
            ("a lost ledger", "A ada", "!-", "!A ada", "no ledger"),
            ("lost archives", "A ada", "!A ada", "!-", "no archives"),
            ("archives that were copied without the id", "A ada", "!A", "!- ada", "A"),
            ("a pod without a volume", "A ada", "!~-", "!~-", "A"),
            ("a second installation on a bucket", "- bob", "-", "A ada", "no store of A"),
            ("the same, in the same cluster", "- ada", "-", "A ada", "no ledger"),
            ("another's bucket", "B bob", "!B bob", "!A ada", "ledger is not with archives"),
            ("another's store", "B ada", "!A ada", "!A ada", "ledger is not with the store"),
        ] {
            assert_eq!(judge(store, ledger, archives, None), verdict, "{case}");
        }
    }

    #[test]
    fn adopting_takes_an_id_that_one_of_the_parts_has() {
        assert_eq!(judge("B", "A ada", "!-", Some("A")), "A");
        assert_eq!(judge("-", "- ada", "-", Some("new")), "a new id");
        assert_eq!(judge("-", "A ada", "A", Some("new")), "no store of A");
        assert_eq!(judge("B", "!A", "!A", Some("C")), "ledger is not with the store");
    }
}
