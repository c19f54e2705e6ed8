//! How much of a tenant's quota of cells one group may take.

use meitner_cells::QuotaRule;

/// In a smaller quota, keeping a cell free for a build would leave functions no room to grow.
const LEAST_CELLS_TO_SPARE_ONE: usize = 3;

/// What a tenant may have, and has.
pub struct QuotaUse {
    pub most_cells: usize,
    pub environments: usize,
    /// How many cells each group has whose cells are counted.
    pub counted: Vec<usize>,
}

impl QuotaUse {
    /// How many more cells a group may start.
    pub fn room(&self, rule: QuotaRule, own_cells: usize) -> usize {
        let free = self.most_cells.saturating_sub(self.counted.iter().sum());
        free.max(rule.assured_cells.saturating_sub(own_cells))
    }

    /// How much of that room a saturated group leaves, so that every environment can get its first cell.
    pub fn reserved(&self, rule: QuotaRule) -> usize {
        let with_cells = self.counted.iter().filter(|&&cells| cells > 0).count();
        let for_a_build = rule.leaves_room_for_a_build && self.most_cells >= LEAST_CELLS_TO_SPARE_ONE;
        self.environments.saturating_sub(with_cells) + usize::from(for_a_build)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_used_up_quota_leaves_a_group_only_the_cells_that_it_is_assured() {
        let quota = QuotaUse { most_cells: 3, environments: 2, counted: vec![2, 1] };
        let one_assured = QuotaRule { assured_cells: 1, ..QuotaRule::STRICT };
        assert_eq!(quota.room(QuotaRule::STRICT, 0), 0);
        assert_eq!(quota.room(one_assured, 0), 1);
        assert_eq!(quota.room(one_assured, 1), 0);
        assert!(quota.room(QuotaRule::EXEMPT, 1000) > 1000);
        assert_eq!(QuotaUse { most_cells: 5, ..quota }.room(one_assured, 1), 2);
    }

    #[test]
    fn room_is_reserved_for_environments_without_a_cell_and_in_a_large_enough_quota_for_a_build() {
        let quota = |most_cells| QuotaUse { most_cells, environments: 3, counted: vec![1, 0] };
        let beside_builds = QuotaRule { leaves_room_for_a_build: true, ..QuotaRule::STRICT };
        assert_eq!(quota(3).reserved(QuotaRule::STRICT), 2);
        assert_eq!(quota(3).reserved(beside_builds), 3);
        assert_eq!(quota(2).reserved(beside_builds), 2);
    }
}
