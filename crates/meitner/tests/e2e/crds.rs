use meitner_harness::cluster::CHART;
use meitner_harness::run;

#[test]
fn the_charts_crds_are_those_of_the_rust_types() {
    let in_chart = std::fs::read_to_string(format!("{CHART}/crds.yaml")).unwrap();
    assert!(
        run(env!("CARGO_BIN_EXE_meitner"), &["crds"]) == in_chart,
        "run: cargo run -- crds >charts/meitner/crds.yaml"
    );
}
