//! The ledger's contract, on SQLite and on PostgreSQL.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

use std::collections::BTreeSet;

use futures::future::join_all;
use jiff::Timestamp;
use meitner_harness::{assert_has, postgres};
use meitner_ledger::invocations::{NewCall, Next, Outcome, Room, Selection, State};
use meitner_ledger::logs::{self, Take};
use meitner_ledger::usage::{self, DELIVERY_RECORDS, HOUR, MINUTE};
use meitner_ledger::{
    Action, AuditEntry, Grant, KEPT_RUNS, KnownObject, Ledger, Maker, QueueTrigger, Run, Runs, Session, SetAside,
    Subject, TickClaim, Token,
};
use meitner_wire::logs::{BatchId, Line, Stream};
use meitner_wire::usage::{Amounts, Batch, Record};
use tokio::sync::mpsc;

const AWKWARD: &str = "'); DROP TABLE logs; -- $1 ?1 \u{1F600}";

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[tokio::test]
async fn sqlite_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::sqlite(&folder.path().join("ledger.db")).unwrap();
    contract(&ledger, &ledger).await;
}

#[tokio::test]
async fn postgresql_keeps_the_contract_between_two_consoles() {
    let Some(server) = postgres::server() else { return };
    let url = server.database();
    let secure = url.replace("disable", "verify-full");
    let certificate = server.certificate();
    let (one, other) = tokio::join!(Ledger::postgres(&url, ""), Ledger::postgres(&secure, &certificate));
    let (one, other) = (one.unwrap(), other.unwrap());
    contract(&one, &other).await;

    let held = one.try_lock("a").await.unwrap().unwrap();
    assert!(other.try_lock("a").await.unwrap().is_none() && other.try_lock("b").await.unwrap().is_some());
    drop(held);
    while other.try_lock("a").await.unwrap().is_none() {}

    let others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    server.execute(&url, &format!("SELECT pg_terminate_backend(pid, 60000) {others}"));
    while one.bars().await.is_err() || other.try_lock("c").await.is_err() {}

    let refusal = async |url: &str| Ledger::postgres(url, "").await.err().unwrap().to_string();
    assert_has(&refusal(&secure).await, "certificate");
    assert_has(&refusal(&url.replace(postgres::PASSWORD, "wrong")).await, "password authentication failed");
    server.execute(&url, "INSERT INTO schema_steps DEFAULT VALUES");
    assert_has(&refusal(&url).await, "use a newer release");
}

/// What is written through one is read through the other.
async fn contract(one: &Ledger, other: &Ledger) {
    tokens(one, other).await;
    sessions(one, other).await;
    audit(one, other).await;
    subjects(one, other).await;
    runs(one, other).await;
    lines(one, other).await;
    sums(one, other).await;
    deliveries(one, other).await;
    operator(one, other).await;
    queued_calls(one, other).await;

    is_the_same_after_a_dump_to_each_engine(one).await;

    let mut owners = one.tenants_with_records().await.unwrap();
    owners.sort();
    assert_eq!(owners, ["a", "b"]);
    for owner in owners {
        other.forget(&owner).await.unwrap();
    }
    assert_eq!(one.tenants_with_records().await.unwrap(), [""; 0]);
    assert!(one.lines(&lines_of("b"), Take::Last).await.unwrap().is_empty());
    assert!(!one.usage(&usage_by(HOUR)).await.unwrap().is_empty());

    repeated_lines(one, other).await;
    namesakes(one, other).await;
    restores(one, other).await;
    pruning(one, other).await;
}

/// Each row as JSON, with its table.
async fn rows_of(ledger: &Ledger) -> BTreeSet<String> {
    let (sender, mut pieces) = mpsc::channel(100);
    ledger.dump(sender).await.unwrap();
    let mut rows = BTreeSet::new();
    while let Some(piece) = pieces.recv().await {
        let batch = serde_json::json!(piece)["rows"].clone();
        rows.extend(batch["rows"].as_array().into_iter().flatten().map(|row| format!("{} {row}", batch["table"])));
    }
    rows
}

async fn is_the_same_after_a_dump_to_each_engine(original: &Ledger) {
    let folder = tempfile::tempdir().unwrap();
    let mut copies = vec![Ledger::sqlite(&folder.path().join("ledger.db")).unwrap()];
    if let Some(server) = postgres::server() {
        copies.push(Ledger::postgres(&server.database(), "").await.unwrap());
    }
    for copy in copies {
        let (sender, mut whole) = mpsc::channel(100);
        original.dump(sender).await.unwrap();
        let (sender, cut_off) = mpsc::channel(100);
        while whole.len() > 1 {
            sender.send(whole.recv().await.unwrap()).await.unwrap();
        }
        drop(sender);
        assert_has(&copy.load(cut_off).await.unwrap_err().to_string(), "broke off");
        assert!(copy.is_unused().await.unwrap());

        let (sender, pieces) = mpsc::channel(1);
        tokio::try_join!(original.dump(sender), copy.load(pieces)).unwrap();
        assert!(!copy.is_unused().await.unwrap());
        assert_eq!(rows_of(&copy).await, rows_of(original).await);
    }
}

#[tokio::test]
async fn tls_options_mean_what_they_do_to_libpq() {
    let Some(server) = postgres::server() else { return };
    let folder = tempfile::tempdir().unwrap();
    let authority = folder.path().join("the ca.crt");
    std::fs::write(&authority, server.certificate()).unwrap();
    let authority = format!("sslrootcert={}", authority.display()).replace(' ', "%20");
    let stranger = "sslrootcert=/etc/ssl/certs/ca-certificates.crt";
    let url = server.database();
    for (host, options, connects) in [
        ("127.0.0.1", "connect_timeout=5".into(), true),
        ("127.0.0.1", "sslmode=require".into(), true),
        ("127.0.0.1", format!("sslmode=require&{stranger}"), false),
        ("127.0.0.1", format!("sslmode=verify-ca&{stranger}"), false),
        ("127.0.0.1", "sslrootcert=system".into(), false),
        ("127.0.0.1", format!("{authority}&application_name=a&sslmode=verify-full"), true),
        // The certificate is for the address alone.
        ("localhost", format!("sslmode=verify-ca&{authority}"), true),
        ("localhost", format!("sslmode=verify-full&{authority}"), false),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=/nowhere".into(), false),
    ] {
        let url = url.replace("sslmode=disable", &options).replace("127.0.0.1", host);
        assert_eq!(server.accepts(&url), connects, "libpq, with {url}");
        let opened = Ledger::postgres(&url, "").await;
        assert_eq!(opened.is_ok(), connects, "{url}: {:?}", opened.err());
    }
}

async fn tokens(one: &Ledger, other: &Ledger) {
    let token = |id: &str, grant| Token {
        id: id.into(),
        hash: format!("hash of {id}"),
        created_at: time(5),
        used_at: None,
        grant: Grant { tenant: "a".into(), namespace: "ns".into(), name: AWKWARD.into(), ..grant },
    };
    let maker = |member: &str, user: &str| Maker {
        member: member.into(),
        user_id: user.into(),
        name: AWKWARD.into(),
        email: (user == "bob's id").then(|| "bob@example.com".into()),
    };
    let made_by = |member, user| Grant { maker: Some(maker(member, user)), ..Grant::default() };
    let narrow = Grant {
        expires_at: Some(time(9)),
        scopes: Some(vec!["read".into(), "invoke".into()]),
        functions: Some(vec!["shop".into()]),
        ..Grant::default()
    };
    let all = [
        token("z", Grant::default()),
        token("y", narrow),
        token("x", made_by("ann", "ann's id")),
        token("v", made_by("group", "bob's id")),
    ];
    for token in &all {
        one.add_token(token.clone()).await.unwrap();
    }
    assert_eq!(other.tokens("a".into()).await.unwrap(), all);
    assert_eq!(other.token("hash of y".into()).await.unwrap().as_ref(), Some(&all[1]));
    let revoke = async |tenant: &str| one.revoke_token(tenant.into(), "y".into()).await.unwrap();
    assert_eq!([revoke("b").await, revoke("a").await, revoke("a").await], [false, true, false]);
    assert_eq!(other.token("hash of y".into()).await.unwrap(), None);

    one.note_use_of_token("hash of z", time(7)).await.unwrap();
    one.assign_tokens("a", &maker("ann", "ann's id")).await.unwrap();
    let assigned = Token { used_at: Some(time(7)), ..token("z", made_by("ann", "ann's id")) };
    assert_eq!(other.tokens("a".into()).await.unwrap(), [assigned, all[2].clone(), all[3].clone()]);
}

async fn sessions(one: &Ledger, other: &Ledger) {
    let session = |id: &str, user: &str, from, to| Session {
        id: id.into(),
        hash: format!("hash of {id}"),
        user_id: user.into(),
        identity: AWKWARD.into(),
        client: "a browser".into(),
        created_at: time(from),
        expires_at: time(to),
    };
    let all = [
        session("short", "bob", 1, 3),
        session("other", "bob", 1, 99),
        session("first", "ann", 2, 99),
        session("second", "ann", 4, 50),
        session("third", "ann", 5, 99),
    ];
    for session in &all {
        one.add_session(session, 2).await.unwrap();
    }
    assert_eq!(other.sessions("ann", time(49)).await.unwrap(), all[3..]);
    assert_eq!(other.sessions("ann", time(50)).await.unwrap(), all[4..]);
    assert_eq!(other.session("hash of short").await.unwrap(), None);
    assert_eq!(other.session("hash of other").await.unwrap().as_ref(), Some(&all[1]));
    let end = async |user| one.end_session(user, "third").await.unwrap();
    assert_eq!([end("bob").await, end("ann").await, end("ann").await], [false, true, false]);
}

async fn audit(one: &Ledger, other: &Ledger) {
    let entry = |action: &str, second| AuditEntry {
        time: time(second),
        actor: AWKWARD.into(),
        token: (second == 1).then(|| "an id".into()),
        action: action.into(),
        ..AuditEntry::default()
    };
    one.add_audit_entry("a", &entry("rare", 1), 2).await.unwrap();
    for second in 2..6 {
        one.add_audit_entry("a", &entry("common", second), 2).await.unwrap();
    }
    let kept = [(5, entry("common", 5)), (4, entry("common", 4)), (1, entry("rare", 1))];
    assert_eq!(other.audit_entries("a", None, 9).await.unwrap(), kept);
    assert_eq!(other.audit_entries("a", Some(5), 1).await.unwrap(), kept[1..2]);
    assert_eq!(other.audit_entries("b", None, 9).await.unwrap(), []);

    // A restored tenant's past comes before what it has done since.
    one.add_audit_entry("restored", &entry("since", 6), 2).await.unwrap();
    one.add_audit_entry("lost", &entry("before", 1), 2).await.unwrap();
    one.hand_over("lost", "restored").await.unwrap();
    let merged = other.audit_entries("restored", None, 9).await.unwrap();
    assert_eq!(merged.into_iter().map(|(_, it)| it.action).collect::<Vec<_>>(), ["since", "before"]);
    one.forget("restored").await.unwrap();
    assert_eq!(other.audit_entries("restored", None, 9).await.unwrap(), []);
}

async fn subjects(one: &Ledger, other: &Ledger) {
    let subject = |name: &str| Subject { subject: Some(name.into()), email: None };
    for (uid, created_at, name) in [("early", 10, AWKWARD), ("late", 20, "bob"), ("late", 20, "repeated")] {
        one.note_subject(uid, "ns", time(created_at), &subject(name)).await.unwrap();
    }
    one.forget("early").await.unwrap();
    let subjects = other.subjects().await.unwrap();
    assert_eq!([subjects.of_tenant("late"), subjects.of_tenant("none")], [subject("bob"), Subject::default()]);
    assert_eq!([5, 19, 20].map(|it| subjects.of_namespace("ns", time(it))), [AWKWARD, AWKWARD, "bob"].map(subject));
}

async fn runs(one: &Ledger, other: &Ledger) {
    let claim = async |second, claimant: u32| {
        let claim = TickClaim { trigger: "schedule".into(), tick: time(second), claimant };
        [one, other][claimant as usize % 2].claim(claim).await.unwrap()
    };
    assert_eq!(
        [claim(2, 7).await, claim(2, 7).await, claim(2, 8).await, claim(1, 7).await],
        [true, true, false, false]
    );
    for second in 3..120 {
        let (this, that) = tokio::join!(claim(second, 7), claim(second, 8));
        assert_ne!(this, that);
    }
    let runs = other.runs("schedule".into(), usize::MAX).await.unwrap();
    assert_eq!((runs.len(), runs[0].tick), (KEPT_RUNS, time(119)));
    let cut = runs[0].interrupted().unwrap();
    assert_eq!([&runs[0].error, &runs[1].error], [&None, &cut.error]);

    let done = Run { status: Some(200), duration_ms: Some(1), ..runs[0].clone() };
    for (told, kept) in [(&cut, &cut), (&done, &done), (&cut, &done)] {
        one.finish("schedule".into(), told.clone()).await.unwrap();
        assert_eq!(&other.runs("schedule".into(), 1).await.unwrap()[0], kept);
    }

    assert!(!claim(101, 7).await);
    other.rewind("schedule".into(), time(100)).await.unwrap();
    assert_eq!([claim(100, 9).await, claim(101, 7).await], [false, true]);
}

fn lines_of(tenant: &str) -> logs::Filter {
    logs::Filter { tenant: tenant.into(), function_uid: "f".into(), limit: 1000, ..logs::Filter::default() }
}

async fn add_lines(ledger: &Ledger, tenant: &str, lines: &[Line], kept_bytes: u64) {
    ledger.add_lines(&[logs::Addition { tenant, lines, kept_bytes, receipts: &[] }], None).await.unwrap();
}

async fn lines(one: &Ledger, other: &Ledger) {
    let line = |number: i64| Line {
        time: time(number),
        ..Line::now("f", Stream::Stderr, (number % 2 == 0).then_some("even"), number.to_string())
    };
    let read = async |filter, take| other.lines(&filter, take).await.unwrap();
    let texts = async |filter, take| String::from_iter(read(filter, take).await.into_iter().map(|it| it.1.message));
    let room = 8 * line(1).size() as u64;
    add_lines(one, "a", &Vec::from_iter((1..=6).map(line)), room).await;
    let all = read(lines_of("a"), Take::Last).await;
    assert!(all.iter().map(|(_, line)| line.clone()).eq((1..=6).map(line)));
    for (filter, take, expected) in [
        (logs::Filter { limit: 2, ..lines_of("a") }, Take::Last, "56"),
        (logs::Filter { limit: 2, after: all[1].0, ..lines_of("a") }, Take::First, "34"),
        (logs::Filter { since: time(4), ..lines_of("a") }, Take::Last, "456"),
        (logs::Filter { request_id: Some("even".into()), ..lines_of("a") }, Take::Last, "246"),
        (logs::Filter { request_id: Some(AWKWARD.into()), ..lines_of("a") }, Take::Last, ""),
        (logs::Filter { function_uid: "g".into(), ..lines_of("a") }, Take::Last, ""),
        (lines_of("b"), Take::Last, ""),
    ] {
        assert_eq!(texts(filter, take).await, expected);
    }

    assert_eq!(other.log_extent("a").await.unwrap().dropped, None);
    add_lines(one, "a", &[7, 8, 9, 9].map(line), room).await;
    assert_eq!(texts(lines_of("a"), Take::Last).await, "34567899");
    let extent = other.log_extent("a").await.unwrap();
    assert!(extent.dropped == Some((all[1].0, time(2))) && (room / 2..=room).contains(&extent.bytes), "{extent:?}");
    one.expire_lines(time(8)).await.unwrap();
    assert_eq!(texts(lines_of("a"), Take::Last).await, "899");

    let odd = [Line::now("f", Stream::Stdout, None, format!("\0{AWKWARD}"))];
    join_all([one, other].repeat(10).into_iter().map(async |it| add_lines(it, "b", &odd, u64::MAX).await)).await;
    assert_eq!(texts(lines_of("b"), Take::Last).await, format!("\u{FFFD}{AWKWARD}").repeat(20));
}

fn record(second: i64, tenant: &str, function: Option<&str>, times: u64, max_us: u64) -> Record {
    let [calls, errors, cold_starts, run_us, bytes_in, bytes_out, memory_mib_ms] =
        [1, 2, 3, 4, 5, 6, 1 << 40].map(|amount| amount * times);
    Record {
        start: time(second),
        namespace: format!("of-{tenant}"),
        tenant: tenant.into(),
        function: function.map(Into::into),
        function_uid: None,
        amounts: Amounts { calls, errors, cold_starts, run_us, max_us, bytes_in, bytes_out, memory_mib_ms },
    }
}

fn usage_by(step: i64) -> usage::Filter {
    usage::Filter { span: time(0)..time(48 * HOUR), step, limit: 100, ..usage::Filter::default() }
}

async fn sums(one: &Ledger, other: &Ledger) {
    let f = Some("f");
    for (number, records) in [
        (1, vec![record(1, "a", f, 1, 9), record(59, "a", f, 1, 3), record(61, "a", None, 1, 0)]),
        (2, vec![record(HOUR + 5, "a", f, 1, 4), record(2, "b", f, 1, 1)]),
    ] {
        let batch = Batch { sender: "router".into(), number, records };
        join_all([one, other, one].map(async |it| it.add_usage(&batch, false).await.unwrap())).await;
    }
    let of_a = |step| usage::Filter { tenant: Some("a".into()), ..usage_by(step) };
    let read = async |filter| other.usage(&filter).await.unwrap();
    let minutes = [record(0, "a", f, 2, 9), record(60, "a", None, 1, 0), record(HOUR, "a", f, 1, 4)];
    assert_eq!(read(of_a(MINUTE)).await, minutes);
    let days = [record(0, "a", None, 1, 0), record(0, "a", f, 3, 9), record(0, "b", f, 1, 1)];
    assert_eq!(read(usage_by(24 * HOUR)).await, days);
    assert_eq!(read(usage::Filter { function: Some("f".into()), ..of_a(24 * HOUR) }).await, days[1..2]);
    assert_eq!(read(usage::Filter { namespace: Some("of-b".into()), ..usage_by(HOUR) }).await, days[2..]);
    assert_eq!(read(usage::Filter { span: time(HOUR)..time(2 * HOUR), ..usage_by(HOUR) }).await, minutes[2..]);

    one.expire_usage(time(HOUR), time(0)).await.unwrap();
    assert_eq!(read(of_a(MINUTE)).await, minutes[2..]);
    assert_eq!(read(usage_by(24 * HOUR)).await, days);
}

async fn deliveries(one: &Ledger, other: &Ledger) {
    assert_eq!(one.next_delivery("0").await.unwrap(), None);
    let add = async |number, records| one.add_usage(&Batch { sender: "billed".into(), number, records }, true).await;
    let many = (0..=DELIVERY_RECORDS as i64).map(|hour| record((100 + hour) * HOUR, "a", None, 1, 0));
    add(1, many.collect()).await.unwrap();
    let first = one.next_delivery("1").await.unwrap().unwrap();
    add(2, vec![first.records[0].clone()]).await.unwrap();
    assert_eq!(other.next_delivery("2").await.unwrap().as_ref(), Some(&first));
    assert_eq!((first.records.len(), one.undelivered_records().await.unwrap()), (DELIVERY_RECORDS, 1002));

    other.confirm_delivery(&first).await.unwrap();
    let second = one.next_delivery("3").await.unwrap().unwrap();
    assert!(second.id != first.id && second.records.len() == 2 && second.records[0] == first.records[0]);
    one.confirm_delivery(&second).await.unwrap();
    assert_eq!(other.next_delivery("4").await.unwrap(), None);
}

async fn operator(one: &Ledger, other: &Ledger) {
    for ledger in [one, other] {
        ledger.bar("x").await.unwrap();
    }
    assert_eq!(Vec::from_iter(other.bars().await.unwrap().into_iter().map(|bar| bar.namespace)), ["x"]);
    assert_eq!([other.is_barred("x").await.unwrap(), other.is_barred("y").await.unwrap()], [true, false]);
    assert_eq!([one.lift_bar("x").await.unwrap(), one.lift_bar("x").await.unwrap()], [true, false]);

    let action =
        |name: &str| Action { time: time(1), action: name.into(), namespace: "x".into(), detail: AWKWARD.into() };
    for name in ["first", "second", "third"] {
        one.add_action(action(name)).await.unwrap();
    }
    assert_eq!(other.actions(2).await.unwrap(), ["third", "second"].map(action));
}

async fn queued_calls(one: &Ledger, other: &Ledger) {
    let enqueue = async |ledger: &Ledger, id: String, dedup_key: Option<&str>| {
        let call = NewCall { dedup_key, ..call(&id, "a", "f1") };
        ledger.enqueue(call, Room { calls: 4, bytes: 1 << 40 }).await.unwrap()
    };
    assert_eq!(enqueue(one, "first".into(), Some(AWKWARD)).await.unwrap(), "first");
    let racing = join_all((0..10).map(|number| enqueue([one, other][number % 2], number.to_string(), None))).await;
    assert_eq!(racing.iter().flatten().count(), 3);
    assert_eq!(enqueue(other, "again".into(), Some(AWKWARD)).await.unwrap(), "first");
    assert_eq!(other.tenants_with_calls(Timestamp::MAX).await.unwrap(), [("a".into(), "shop".into())]);

    assert_eq!(one.turn_calls("a", &[], 1).await.unwrap()[0].request, AWKWARD);
    other.recover_calls("a", &["other", "first"]).await.unwrap();
    assert_eq!(one.invocation("a", "first").await.unwrap().unwrap().state, State::Running);
    other.recover_calls("a", &[]).await.unwrap();
    let mut claimed = other.turn_calls("a", &[], 10).await.unwrap();
    claimed.sort_by_key(|call| call.attempts);
    assert_eq!(Vec::from_iter(claimed.iter().map(|it| (it.attempts, it.failures))), [(1, 0), (1, 0), (1, 0), (2, 0)]);
    let later = time(4_000_000_000);
    let ends = [
        (Next::Succeeded, true),
        (Next::Failed("refused"), true),
        (Next::Retry(later), true),
        (Next::Retry(time(0)), false),
    ];
    let outcomes = claimed.iter().zip(ends).map(|(call, (next, reached))| Outcome {
        sequels: Default::default(),
        id: call.id.clone(),
        next,
        result: reached.then(|| AWKWARD.into()),
    });
    let again = one.turn_calls("a", &Vec::from_iter(outcomes), 10).await.unwrap();
    assert_eq!(Vec::from_iter(again.iter().map(|it| (&*it.id, it.attempts, it.failures))), [("first", 2, 0)]);
    one.rewind_calls(time(3_000_000_000)).await.unwrap();
    assert_eq!(other.next_call("a").await.unwrap(), Some(later));
    one.rewind_calls(time(0)).await.unwrap();
    assert!(other.next_call("a").await.unwrap().unwrap() <= Timestamp::now());

    let done = other.invocation("a", &claimed[0].id).await.unwrap().unwrap();
    assert_eq!((done.state, done.result.as_deref(), done.request), (State::Succeeded, Some(AWKWARD), None));
    assert!(other.invocation("b", "first").await.unwrap().is_none());
    let all = one.invocations("a", &of_f(None), None, None, 10).await.unwrap();
    assert_eq!(one.invocations("a", &Selection::default(), None, Some(&all[1]), 10).await.unwrap().len(), 2);
    assert_eq!(
        one.invocations("a", &Selection::default(), Some(State::Failed), None, 10).await.unwrap()[0].id,
        claimed[1].id
    );
    assert_eq!(one.purge("b", &Selection::default()).await.unwrap(), 0);
    assert_eq!(one.redrive("a", &Selection::default()).await.unwrap(), 1);

    for (kept_bytes, is_kept) in [(1 << 20, true), (1, false)] {
        one.expire_calls(State::Succeeded, time(0)).await.unwrap();
        one.trim_results("a", kept_bytes).await.unwrap();
        assert_eq!(other.invocation("a", &done.id).await.unwrap().is_some(), is_kept);
    }
}

const ROOM: Room = Room { calls: 100, bytes: 1 << 40 };

fn call<'a>(id: &'a str, tenant: &'a str, function_uid: &'a str) -> NewCall<'a> {
    let (namespace, function, request) = ("shop", "f", AWKWARD);
    NewCall {
        id,
        tenant,
        namespace,
        function,
        function_uid,
        dedup_key: None,
        request,
        failure: None,
        delay: Default::default(),
    }
}

fn of_f(uid: Option<&str>) -> Selection {
    Selection { id: None, function: Some("f".into()), function_uid: uid.map(Into::into) }
}

async fn count_call(ledger: &Ledger, tenant: &str, uid: Option<&str>) {
    let records = vec![Record { function_uid: uid.map(Into::into), ..record(HOUR, tenant, Some("f"), 1, 1) }];
    ledger.add_usage(&Batch { sender: fastrand::u64(..).to_string(), number: 1, records }, false).await.unwrap();
}

/// Of the function `f`, or of the one that has this UID and was created at this second.
async fn counted_calls(ledger: &Ledger, tenant: &str, incarnation: Option<(&str, i64)>) -> Vec<u64> {
    let incarnation = incarnation.map(|(uid, second)| (uid.into(), time(second)));
    let filter =
        usage::Filter { tenant: Some(tenant.into()), function: Some("f".into()), incarnation, ..usage_by(HOUR) };
    ledger.usage(&filter).await.unwrap().iter().map(|record| record.amounts.calls).collect()
}

async fn repeated_lines(one: &Ledger, other: &Ledger) {
    for number in [1, 2, 1] {
        let (lines, batch) =
            ([Line::now("f", Stream::Stdout, None, number.to_string())], BatchId { sender: "lines".into(), number });
        let additions = [logs::Addition {
            tenant: "repeats",
            lines: &lines,
            kept_bytes: u64::MAX,
            receipts: std::slice::from_ref(&batch),
        }];
        join_all([one, other, one].map(async |it| it.add_lines(&additions, Some(&batch)).await.unwrap())).await;
    }
    let lines = one.lines(&lines_of("repeats"), Take::Last).await.unwrap();
    assert_eq!(Vec::from_iter(lines.iter().map(|(cursor, line)| (*cursor, &*line.message))), [(129, "1"), (258, "2")]);
    assert_eq!(other.log_extent("repeats").await.unwrap().end, 258);
    for (tenant, number, has) in [("repeats", 2, true), ("repeats", 3, false), ("another", 1, false)] {
        assert_eq!(other.has_receipt(tenant, &BatchId { sender: "lines".into(), number }).await.unwrap(), has);
    }
}

async fn namesakes(one: &Ledger, other: &Ledger) {
    let dead = |id, uid| NewCall { dedup_key: Some("key"), failure: Some((3, "{}")), ..call(id, "n", uid) };
    for (id, uid, kept) in [("n1", "old", "n1"), ("n2", "old", "n1"), ("n3", "new", "n3")] {
        assert_eq!(one.enqueue(dead(id, uid), ROOM).await.unwrap().unwrap(), kept);
    }
    let letters = other.invocations("n", &of_f(Some("new")), Some(State::Failed), None, 10).await.unwrap();
    assert_eq!(Vec::from_iter(letters.iter().map(|it| (&*it.id, it.attempts))), [("n3", 3)]);
    assert_eq!(other.redrive("n", &of_f(Some("new"))).await.unwrap(), 1);
    one.forget_object("n", "old").await.unwrap();
    assert!(other.invocation("n", "n1").await.unwrap().is_none());

    // Calls that an earlier release stored have only a name.
    for (id, uid, created_at, listed) in [("n4", "then", Timestamp::MIN, 1), ("n5", "later", Timestamp::MAX, 0)] {
        one.enqueue(call(id, "n", ""), ROOM).await.unwrap();
        one.assign_calls(&KnownObject::new("n", "Function", "f", uid), created_at).await.unwrap();
        assert_eq!(other.invocations("n", &of_f(Some(uid)), None, None, 10).await.unwrap().len(), listed);
    }

    for uid in [None, Some("old"), Some("old"), Some("new")] {
        count_call(one, "n", uid).await;
    }
    assert_eq!(counted_calls(other, "n", None).await, [4]);
    assert_eq!(counted_calls(other, "n", Some(("old", HOUR + 5))).await, [3]);
    assert_eq!(counted_calls(other, "n", Some(("new", 2 * HOUR))).await, [1]);
}

/// The tenant and its function have records under both their old UIDs and their new ones.
async fn restores(one: &Ledger, other: &Ledger) {
    for (tenant, uid) in [("was", "f0"), ("is", "f")] {
        one.enter_tenant(tenant, "shop", "was").await.unwrap();
        for kind in ["Function", "MessageQueueTrigger"] {
            one.enter_object(&KnownObject::new(tenant, kind, "f", uid)).await.unwrap();
        }
        add_lines(one, tenant, &[Line::now(uid, Stream::Stdout, None, tenant)], u64::MAX).await;
        one.enqueue(NewCall { dedup_key: Some("key"), ..call(tenant, tenant, uid) }, ROOM).await.unwrap();
        one.claim(TickClaim { trigger: uid.into(), tick: time(tenant.len() as i64), claimant: 1 }).await.unwrap();
        count_call(one, tenant, Some(uid)).await;
    }
    let first_uid = async |uid: &str| {
        let [tenant, namespace, name, uid] = ["is", "shop", "f", uid].map(String::from);
        other.first_uid(QueueTrigger { tenant, namespace, name, uid }).await.unwrap()
    };
    for ledger in [one, other] {
        ledger.hand_over("was", "is").await.unwrap();
    }
    assert_eq!(first_uid("f").await, "f0");
    for kind in ["Function", "MessageQueueTrigger"] {
        let known = one.known_object("is", kind, "f").await.unwrap().unwrap();
        assert!(known.is_restored() && known.uid == "f0");
        for ledger in [one, other] {
            assert!(ledger.restore_object(&known, "f").await.unwrap().once_had("f0"));
        }
    }
    assert_eq!([first_uid("f").await, first_uid("a namesake").await], ["f0", "a namesake"]);
    add_lines(one, "is", &[Line::now("f", Stream::Stdout, None, "next")], u64::MAX).await;
    let lines = other.lines(&lines_of("is"), Take::Last).await.unwrap();
    assert_eq!(Vec::from_iter(lines.iter().map(|(_, line)| &line.message)), ["was", "is", "next"]);
    assert_eq!(other.invocations("is", &of_f(Some("f")), None, None, 10).await.unwrap().len(), 2);
    assert_eq!(other.runs("f".into(), 10).await.unwrap().len(), 2);
    assert_eq!(counted_calls(other, "is", Some(("f", 9 * HOUR))).await, [2]);
    assert_eq!(other.former_uids("is").await.unwrap(), ["was"]);
    assert!(other.restored_tenants().await.unwrap().iter().map(|it| &it.uid).eq(["is"]));
    assert!(!other.tenants_with_records().await.unwrap().contains(&"was".into()));
    assert_eq!(other.unknown_schedules().await.unwrap(), ["schedule"]);

    one.record_deletion("is", "shop").await.unwrap();
    assert!(other.tenants_named("shop").await.unwrap().iter().any(|it| it.uid == "is" && it.deleted_at.is_some()));
    let deleted_at = other.known_tenant("is").await.unwrap().unwrap().deleted_at.unwrap();
    for (since, is_listed) in [(time(1), false), (deleted_at, true)] {
        assert_eq!(other.tenants_not_deleted_since(since).await.unwrap().iter().any(|it| it.uid == "is"), is_listed);
    }
    one.forget("is").await.unwrap();
    one.drop_tenant("is").await.unwrap();
    assert!(other.known_tenants().await.unwrap().is_empty() && other.known_objects().await.unwrap().is_empty());
    assert!(other.runs("f".into(), 10).await.unwrap().is_empty());
}

async fn pruning(one: &Ledger, other: &Ledger) {
    assert_eq!((other.installation().await.unwrap(), other.pruned_at().await.unwrap()), (None, None));
    one.join_installation("id").await.unwrap();
    one.note_pruning(time(7)).await.unwrap();
    assert_eq!(
        (other.installation().await.unwrap(), other.pruned_at().await.unwrap()),
        (Some("id".into()), Some(time(7)))
    );

    one.release_archives("p", &["x", "y", "x"].map(String::from)).await.unwrap();
    one.withdraw_releases(&[("p".into(), "x".into())]).await.unwrap();
    assert_eq!(other.released_archives().await.unwrap(), [("p".into(), "y".into())]);

    let aside = |name: &str, second| SetAside {
        tenant: "p".into(),
        kind: "k".into(),
        name: name.into(),
        since: time(second),
        bytes: 1 << 40,
    };
    one.update_set_aside(&[aside("x", 5), aside("y", 5)], &[]).await.unwrap();
    other.update_set_aside(&[aside("x", 9)], &[aside("y", 5)]).await.unwrap();
    assert_eq!(one.set_aside().await.unwrap(), [aside("x", 5)]);
    other.discard_set_aside("p").await.unwrap();
    assert_eq!(one.set_aside().await.unwrap(), [aside("x", 0)]);
}
