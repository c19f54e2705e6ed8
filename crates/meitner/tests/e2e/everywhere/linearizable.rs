//! A history of concurrent operations on keys, taken while the platform is being killed, and its check.

use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant};

use meitner_harness::cluster::Undo;
use meitner_harness::history::{Event, Operation, Outcome, is_linearizable};
use meitner_harness::{Answer, Tenant, try_send, wait_until};
use serde_json::{Value, json};

const CLIENTS: usize = 6;
/// Between any two faults.
const OPERATIONS: usize = 150;
/// Each value that is set is a new multiple of this. So a key has no value from here on twice, even by increments.
const STEP: i64 = 1_000_000;

const CODE: &str = "import json
from meitner import state
def exchange(tx, new):
    old = [tx.get(key) for key in '01']
    for key, value in zip('01', new): tx.set(key, value)
    return old
def main(event, context):
    method, *arguments = json.loads(event['raw_body'])
    if method == 'exchange': return [state.transaction(lambda tx: exchange(tx, arguments))]
    return [getattr(state, method)(*arguments)]";

pub struct History {
    token: String,
    /// Each operation goes to one of them by chance.
    consoles: Mutex<Vec<String>>,
    route: String,
    events: Mutex<Vec<Event>>,
    last_value: AtomicI64,
}

/// What a client last read of each key: its value, and its version.
type Known = [Option<(i64, u64)>; 2];

impl History {
    /// `faults` gets the history while it is being taken, and must [wait](Self::goes_on) after each.
    pub fn check(tenant: &Tenant, consoles: Vec<String>, faults: impl FnOnce(&Self)) {
        let route = tenant.deploy(json!({ "name": "register", "code": CODE })).route;
        let (events, last_value) = Default::default();
        let history = Self { token: tenant.token.clone(), consoles: consoles.into(), route, events, last_value };
        let is_done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for _ in 0..CLIENTS {
                scope.spawn(|| history.run_client(&is_done));
            }
            let _stop = Undo(|| is_done.store(true, Ordering::Relaxed));
            history.goes_on();
            faults(&history);
        });

        let events = history.events.into_inner().unwrap();
        let unanswered = events.iter().filter(|event| event.end.is_none()).count();
        let started = Instant::now();
        assert!(is_linearizable(&events), "{events:?}");
        println!("{} operations, {unanswered} with no answer, checked in {:?}", events.len(), started.elapsed());
    }

    pub fn use_consoles(&self, consoles: Vec<String>) {
        *self.consoles.lock().unwrap() = consoles;
    }

    /// Waits until enough operations have been answered since now.
    pub fn goes_on(&self) {
        let answered = || self.events.lock().unwrap().iter().filter(|event| event.end.is_some()).count();
        let before = answered();
        wait_until("the clients to go on", || answered() >= before + OPERATIONS);
    }

    fn run_client(&self, is_done: &AtomicBool) {
        let mut known = Known::default();
        let mut is_in_doubt = false;
        while !is_done.load(Ordering::Relaxed) {
            // A write with no answer doubles the search, so after one it only reads until that works again.
            let operation = if is_in_doubt { Operation::Get(0) } else { self.choose(&known) };
            let began = Instant::now();
            let console = fastrand::choice(self.consoles.lock().unwrap().clone());
            // What cannot even be sent is no part of the history.
            let Some(console) = console.filter(|console| TcpStream::connect(console).is_ok()) else {
                std::thread::sleep(Duration::from_millis(20));
                continue;
            };
            let outcome =
                Client { history: self, console }.perform(operation, &mut known, !is_in_doubt && fastrand::bool());
            is_in_doubt = outcome.is_none();
            if outcome.is_some() || !matches!(operation, Operation::Get(_)) {
                let end = outcome.map(|outcome| (Instant::now(), outcome));
                self.events.lock().unwrap().push(Event { operation, began, end });
            }
            // The API has a limit on its rate.
            std::thread::sleep(Duration::from_millis(fastrand::u64(..if is_in_doubt { 100 } else { 30 })));
        }
    }

    fn choose(&self, known: &Known) -> Operation {
        let key = fastrand::usize(..2);
        let new = || self.last_value.fetch_add(STEP, Ordering::Relaxed) + STEP;
        match (fastrand::u8(..12), known[key]) {
            (0, _) => Operation::Delete(key),
            (1, _) => Operation::Set(key, new()),
            (2 | 3, _) => Operation::Increment(key),
            (4, _) => Operation::Exchange([new(), new()]),
            (5..8, Some((expected, _))) if expected >= STEP => Operation::Swap { key, expected, new: new() },
            _ => Operation::Get(key),
        }
    }
}

struct Client<'a> {
    history: &'a History,
    console: String,
}

impl Client<'_> {
    /// A cell talks to one console, and the API can be asked at any. `None` if there is no answer to rely on.
    fn perform(&self, operation: Operation, known: &mut Known, by_api: bool) -> Option<Outcome> {
        let version_of = |key: usize| known[key].unwrap().1;
        let set = |key: usize, value: i64, if_version: Option<u64>| {
            self.api(
                "POST",
                "set",
                json!({ "key": key.to_string(), "value": value.to_string(), "if_version": if_version }),
            )
        };
        match operation {
            Operation::Get(key) => {
                known[key] = if by_api {
                    let entry = self.api("GET", &format!("value?key={key}"), Value::Null)?.json();
                    entry["value"].as_str().map(|text| text.parse().unwrap()).zip(entry["version"].as_u64())
                } else {
                    let entry = self.call(json!(["entry", key.to_string()]))?;
                    entry[0].as_i64().zip(entry[1].as_u64())
                };
                Some(Outcome::Value(known[key].map(|(value, _)| value)))
            }
            Operation::Set(key, value) if by_api => set(key, value, None).map(|_| Outcome::Done),
            Operation::Set(key, value) => self.call(json!(["set", key.to_string(), value])).map(|_| Outcome::Done),
            Operation::Delete(key) => self.call(json!(["delete", key.to_string()])).map(|_| Outcome::Done),
            Operation::Increment(key) => {
                Some(Outcome::Value(self.call(json!(["increment", key.to_string()]))?.as_i64()))
            }
            Operation::Swap { key, new, .. } => {
                let has_swapped = if by_api {
                    set(key, new, Some(version_of(key)))?.status == 200
                } else {
                    self.call(json!(["compare_and_set", key.to_string(), version_of(key), new]))? == true
                };
                Some(if has_swapped { Outcome::Done } else { Outcome::Conflict })
            }
            Operation::Exchange([first, second]) => {
                let old = self.call(json!(["exchange", first, second]))?;
                Some(Outcome::Both([old[0].as_i64(), old[1].as_i64()]))
            }
        }
    }

    fn call(&self, arguments: Value) -> Option<Value> {
        let answer = self.send("POST", &format!("/fn{}", self.history.route), arguments)?;
        (answer.status == 200).then(|| answer.json()[0].take())
    }

    fn api(&self, method: &str, verb: &str, body: Value) -> Option<Answer> {
        let answer = self.send(method, &format!("/console/api/keyspaces/register/{verb}"), body);
        answer.filter(|answer| matches!(answer.status, 200 | 404 | 412))
    }

    fn send(&self, method: &str, path: &str, body: Value) -> Option<Answer> {
        try_send(
            method,
            &format!("{}{path}", self.console),
            &[("X-Auth-Token", &self.history.token)],
            body.to_string().as_bytes(),
        )
        .ok()
    }
}
