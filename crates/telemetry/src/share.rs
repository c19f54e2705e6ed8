//! Dividing a limited number of series among tenants.

use std::collections::BTreeMap;

/// Chooses which of tenants' objects are reported, so that they have at most `limit` series together, and says how many
/// series that leaves out. Each comes as its tenant, its number of series and itself, the preferred first.
///
/// Tenants have equal shares, and what one does not need goes to the others. So none can crowd out a more modest one.
pub fn share_series<T>(limit: usize, objects: impl IntoIterator<Item = (String, usize, T)>) -> (Vec<T>, usize) {
    let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
    for (tenant, series, object) in objects {
        by_tenant.entry(tenant).or_default().push((series, object));
    }
    let mut tenants = by_tenant.into_values().collect::<Vec<_>>();
    // The most modest first, so that what they leave of their shares goes to the rest.
    tenants.sort_by_cached_key(|objects| objects.iter().map(|(series, _)| series).sum::<usize>());

    let mut chosen = Vec::new();
    let mut free = limit;
    let mut left_out = 0;
    for (unserved, objects) in (1..=tenants.len()).rev().zip(tenants) {
        let for_the_others = free - free / unserved;
        for (series, object) in objects {
            if series <= free - for_the_others {
                free -= series;
                chosen.push(object);
            } else {
                left_out += series;
            }
        }
    }
    (chosen, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(limit: usize) -> (String, usize) {
        let objects = [("greedy", 40, 'a'), ("greedy", 40, 'b'), ("greedy", 5, 'c'), ("modest", 10, 'm')];
        let (chosen, left_out) =
            share_series(limit, objects.map(|(tenant, series, name)| (tenant.into(), series, name)));
        (chosen.into_iter().collect(), left_out)
    }

    #[test]
    fn the_tenant_with_the_most_series_loses_them_first() {
        assert_eq!(share(95), ("mabc".into(), 0));
        assert_eq!(share(89), ("mac".into(), 40));
        assert_eq!(share(20), ("mc".into(), 80));
        assert_eq!(share(0), (String::new(), 95));
    }
}
