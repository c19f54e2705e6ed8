use meitner_harness::{assert_has, can_run, doctor, shared_server};

#[test]
fn doctor_says_what_a_host_lacks_and_leaves_nothing() {
    if !can_run(!shared_server().banner.contains("WEAK SANDBOX"), "a host with every layer of the sandbox") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().to_str().unwrap();
    let data = folder.path().join("data");
    let (passes, said) = doctor(&["--data-dir", data.to_str().unwrap()], &[("PATH", home), ("TMPDIR", home)]);
    for finding in ["ok    A sandbox starts", "warn  python functions cannot run", "package passt", "The data folder"] {
        assert_has(&said, finding);
    }
    // Under cgroup v2 it shares the tests' cgroup, where a server could not start either.
    assert_eq!(passes, said.contains("ok    Cells can be given cgroup limits"), "{said}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    std::fs::write(&data, "a file").unwrap();
    let (passes, said) = doctor(&["--data-dir", data.to_str().unwrap()], &[]);
    assert!(!passes && said.contains("ok    python 3.") && said.contains("FAIL  The data folder"), "{said}");
}
