use super::fake_host::{FAILS_WARM, IMPORTS, UNFIT, WARM_MIB};
use super::*;

/// All functions here are of one family.
fn importing(name: &str, entrypoint: &str) -> Revision {
    Revision { entrypoint: entrypoint.into(), idle_ms: 5000, ..function(name) }
}

impl TestCell {
    fn warm_processes(&self) -> usize {
        self.host.machine.lock().processes.values().filter(|process| process.is_warm).count()
    }

    /// Lets the instances idle out, and says whether the next call's is a warm process's fork.
    async fn starts_warm(&mut self, revision: &Revision) -> bool {
        self.wait(secs(10)).await;
        let pid = self.warm_up(revision).await;
        self.host.machine.lock().processes[&pid].is_warm_fork
    }
}

#[tokio::test(start_paused = true)]
async fn a_warm_process_outlasts_instances_keeps_no_cell_in_use_and_goes_with_its_function() {
    let mut cell = TestCell::start().await;
    let app = importing("app", IMPORTS);
    assert!(!cell.starts_warm(&app).await);
    cell.wait(secs(24 * 3600)).await;
    assert_eq!((cell.instances(&app), cell.warm_processes(), cell.status.in_use), (0, 1, false));
    assert!(cell.starts_warm(&app).await);
    assert!(!cell.starts_warm(&function("hello")).await);

    for uid in ["app", "hello"] {
        cell.send(Frame::json(Kind::Forget, 0, &uid));
    }
    cell.wait(secs(3)).await;
    assert_eq!(cell.warm_processes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_warm_process_gives_way_to_memory_and_comes_back_after_the_next_cold_start() {
    let mut cell = TestCell::start().await;
    let app = importing("app", IMPORTS);
    cell.warm_up(&app).await;
    cell.wait(secs(10)).await;
    let large = Revision { idle_ms: 5000, ..function_of_size("large", MEMORY_MIB * 8 / 10 - WARM_MIB) };
    cell.warm_up(&large).await;
    cell.wait(secs(2)).await;
    assert_eq!((cell.instances(&large), cell.warm_processes()), (1, 0));
    assert_eq!([cell.starts_warm(&app).await, cell.starts_warm(&app).await], [false, true]);
}

#[tokio::test(start_paused = true)]
async fn code_that_does_not_load_in_a_fork_is_loaded_afresh_with_no_call_failing() {
    for entrypoint in [UNFIT, FAILS_WARM] {
        let mut cell = TestCell::start().await;
        let app = importing("app", entrypoint);
        for _ in 0..3 {
            assert!(!cell.starts_warm(&app).await);
        }
        cell.wait(secs(2)).await;
        assert_eq!(cell.warm_processes(), 0);
        assert_eq!(cell.log().iter().filter(|line| line.contains("unfit") || line.contains("afresh")).count(), 1);
    }
}
