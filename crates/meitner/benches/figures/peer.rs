//! Meitner and another platform that serves Fission's resources, on one cluster, given the same objects and calls.

use std::mem::ManuallyDrop;
use std::thread::sleep;
use std::time::Duration;

use meitner_harness::cluster::{Cluster, Namespace};
use meitner_harness::objects::literal;
use meitner_harness::{at_once, send, wait_until};
use serde_json::json;

use crate::load::Load;
use crate::measure::{Samples, Target, compared, in_turns, timed};
use crate::starts::FLASK;

/// For a pool to be full again, and for routes to be served. A call cannot ask, or it would warm its function.
const SETTLE: Duration = Duration::from_secs(5);
/// Each side keeps a warm function of each, by that name. A crowd on the last may leave pods behind.
const EXECUTORS: [&str; 2] = ["newdeploy", "poolmgr"];

struct Side<'a>(&'a Namespace<'a>);

pub fn measure(router: &str, namespace: &str, image: &str, is_wanted: impl Fn(&str) -> bool) {
    let cluster = Cluster::installed().expect("name the cluster as docs/testing.md says");
    let ours = cluster.tenant();
    let theirs = ManuallyDrop::new(Namespace { cluster, name: namespace.into(), router: router.into() });
    let sides = [Side::new(&ours, "meitner/python"), Side::new(&theirs, image)];
    let compare = |figure: &str, unit, rounds, sample: &dyn Fn(&Side) -> f64| {
        let medians = in_turns(rounds, [&|| sample(&sides[0]), &|| sample(&sides[1])]);
        compared(figure, medians, unit, "the peer", Target::None);
    };
    if is_wanted("starts") {
        compare("Cold start, Python with Flask, median", "ms", 15, &|side| side.cold_calls(1).median());
        compare("20 cold functions at once, p95", "ms", 3, &|side| side.cold_calls(20).percentile(95));
    }
    for executor in EXECUTORS.into_iter().filter(|_| is_wanted("calls")) {
        compare(&format!("Calls/s at 20 connections, {executor}"), "", 3, &|side| side.load(executor, 20).0);
        let failed = std::cell::RefCell::new(Vec::new());
        compare("… good calls/s at 500 connections", "", 3, &|side| {
            let (rate, percentage) = side.load(executor, 500);
            failed.borrow_mut().push(percentage);
            rate
        });
        let worst = |side| failed.borrow().iter().skip(side).step_by(2).copied().fold(0.0, f64::max);
        println!("| … failed, in the worst run | {:.1}% | {:.1}% (the peer) | | |", worst(0), worst(1));
    }
    theirs.kubectl("delete httptriggers,functions,packages,environments --all");
}

impl<'a> Side<'a> {
    fn new(namespace: &'a Namespace<'a>, image: &str) -> Self {
        let spec = json!({ "version": 3, "poolsize": 3, "terminationGracePeriod": 1, "runtime": { "image": image } });
        namespace.put("Environment", "python", json!({ "spec": spec }));
        let side = Self(namespace);
        for executor in EXECUTORS.iter() {
            side.deploy(executor, executor);
        }
        side
    }

    fn deploy(&self, name: &str, executor: &str) {
        let pods = u8::from(executor == "newdeploy");
        let execution = json!({
            "ExecutorType": executor, "MinScale": pods, "MaxScale": pods, "TargetCPUPercent": 80, "SpecializationTimeout": 120,
        });
        // Without `requestsPerPod`, a peer may start a pod for each call in flight.
        let spec = json!({
            "requestsPerPod": 500, "concurrency": 500, "functionTimeout": 120,
            "package": { "packageref": { "name": name, "namespace": self.0.name }, "functionName": "" },
            "InvokeStrategy": { "StrategyType": "execution", "ExecutionStrategy": execution },
        });
        self.0.function(name, "python", json!({ "deployment": literal(FLASK) }), spec);
    }

    fn url(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.0.router, self.0.name)
    }

    fn warm_up(&self, name: &str) {
        wait_until("the warm function", || send("GET", &self.url(name), &[], b"").status == 200);
    }

    fn load(&self, name: &str, connections: usize) -> (f64, f64) {
        self.warm_up(name);
        let outcome = Load { connections, ..Load::at(&self.url(name)) }.run();
        // Or the other side would pay for what is left of it.
        sleep(SETTLE);
        outcome
    }

    /// The first calls to so many new functions, at once.
    fn cold_calls(&self, count: usize) -> Samples {
        let names: Vec<_> = (0..count).map(|_| format!("f{:08x}", fastrand::u32(..))).collect();
        for name in names.iter() {
            self.deploy(name, "poolmgr");
        }
        self.warm_up("poolmgr");
        sleep(SETTLE);
        let samples = at_once(count, |at| {
            let (answer, milliseconds) = timed(|| send("GET", &self.url(&names[at]), &[], b""));
            assert_eq!(answer.is(200).text(), "call 1");
            milliseconds
        });
        self.0.kubectl(&format!("delete httptriggers,functions,packages {}", names.join(" ")));
        // Or the other side would pay for the end of these.
        sleep(SETTLE / 5 * count.min(15) as u32);
        Samples(samples)
    }
}
