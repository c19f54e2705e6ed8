use proptest::prelude::*;

use super::*;

/// The next ticks after `start`, in UTC and without the year's century or the `Z`.
fn ticks(expression: &str, start: &str, count: usize) -> Vec<String> {
    let start: Timestamp = start.parse().unwrap();
    let schedule = Schedule::parse(expression, None, start).unwrap();
    let ticks = std::iter::successors(schedule.next_after(start), |&tick| schedule.next_after(tick));
    ticks.take(count).map(|tick| tick.strftime("%y-%m-%d %T").to_string()).collect()
}

#[test]
fn each_form_of_the_grammar_fires_when_it_says() {
    // A Thursday.
    let start = "2026-01-01T10:20:30.5Z";
    for (expression, expected) in [
        ("* * * * *", ["26-01-01 10:21:00", "26-01-01 10:22:00"]),
        ("* * * * * ?", ["26-01-01 10:20:31", "26-01-01 10:20:32"]),
        (" 10/25\t* * * * * ", ["26-01-01 10:20:35", "26-01-01 10:21:10"]),
        ("0,15-25/10 9-10 * * *", ["26-01-01 10:25:00", "26-01-02 09:00:00"]),
        ("0 0 * FEB-mar Mon", ["26-02-02 00:00:00", "26-02-09 00:00:00"]),
        // Two restricted day fields are alternatives, and a step counts as a restriction.
        ("0 0 6 * sun", ["26-01-04 00:00:00", "26-01-06 00:00:00"]),
        ("0 0 */10 * sun", ["26-01-04 00:00:00", "26-01-11 00:00:00"]),
        ("0 0 */1 * fri", ["26-01-02 00:00:00", "26-01-09 00:00:00"]),
        ("0 0 29 2 ?", ["28-02-29 00:00:00", "32-02-29 00:00:00"]),
        ("@annually", ["27-01-01 00:00:00", "28-01-01 00:00:00"]),
        ("@monthly", ["26-02-01 00:00:00", "26-03-01 00:00:00"]),
        ("@weekly", ["26-01-04 00:00:00", "26-01-11 00:00:00"]),
        ("CRON_TZ=Asia/Kolkata @midnight", ["26-01-01 18:30:00", "26-01-02 18:30:00"]),
        ("@hourly", ["26-01-01 11:00:00", "26-01-01 12:00:00"]),
        ("@every 1h30m", ["26-01-01 11:50:30", "26-01-01 13:20:30"]),
        ("@every 2.9s", ["26-01-01 10:20:32", "26-01-01 10:20:34"]),
        ("@every 5µs", ["26-01-01 10:20:31", "26-01-01 10:20:32"]),
        ("@every -1h", ["26-01-01 10:20:31", "26-01-01 10:20:32"]),
    ] {
        assert_eq!(ticks(expression, start, 2), expected, "{expression}");
    }
    assert_eq!(ticks("TZ=Europe/Vienna 0 0 30 2 *", start, 1), [""; 0]);
}

#[test]
fn clock_changes_neither_double_a_set_time_nor_pause_an_hourly_one() {
    let spring = "2026-03-28T00:00:00Z";
    let autumn = "2026-10-24T23:45:00Z";
    assert_eq!(ticks("TZ=Europe/Vienna 0 9 * * *", spring, 2), ["26-03-28 08:00:00", "26-03-29 07:00:00"]);
    assert_eq!(ticks("TZ=Europe/Vienna 30 2 * * *", spring, 2), ["26-03-28 01:30:00", "26-03-30 00:30:00"]);
    assert_eq!(ticks("TZ=Europe/Vienna 30 2 * * *", autumn, 2), ["26-10-25 00:30:00", "26-10-26 01:30:00"]);
    assert_eq!(
        ticks("TZ=Europe/Vienna 30 * * * *", autumn, 3),
        ["26-10-25 00:30:00", "26-10-25 01:30:00", "26-10-25 02:30:00"]
    );
}

#[test]
fn what_is_not_in_the_grammar_is_refused() {
    let fields =
        ["* * * * 7", "60 * * * *", "* * 0 * *", "5-1 * * * *", "*/0 * * * *", "1,,2 * * * *", "1/2/3 * * * *"];
    let quartz = ["* * L * *", "* * 1W * *", "* * * * 1#2", "0 0 0 * * * 2030"];
    let others =
        ["", "* * * *", "@Daily", "@every", "@every 1d", "@every 5", "@every 1h 5m", "TZ=UTC", "TZ=Mars/Base @daily"];
    for expression in fields.into_iter().chain(quartz).chain(others) {
        assert!(Schedule::parse(expression, None, Timestamp::UNIX_EPOCH).is_err(), "{expression}");
    }
    assert!(Schedule::parse("TZ=UTC @daily", Some("Asia/Tokyo"), Timestamp::UNIX_EPOCH).is_err());
}

proptest! {
    #[test]
    fn no_tick_is_early_or_passed_over(
        expression in r"(\*|[0-9]|[1-5]-6|\*/[1-9])( (\*|[1-6]|[1-5]-6|[1-3]/[1-9])){5}",
        start in 1_700_000_000i64..1_900_000_000,
        share in 0.0..1.0,
    ) {
        let start = Timestamp::from_second(start).unwrap();
        let schedule = Schedule::parse(&expression, Some("America/Santiago"), start).unwrap();
        let next = schedule.next_after(start).unwrap();
        prop_assert!(next > start);
        prop_assert_eq!(schedule.next_after(start + next.duration_since(start).mul_f64(share)), Some(next));
    }

    #[test]
    fn no_text_panics(expression in r"(@every |TZ=)?[-+*/?,.0-9a-zµ ]{0,40}") {
        if let Ok(schedule) = Schedule::parse(&expression, None, Timestamp::UNIX_EPOCH) {
            prop_assert!(schedule.next_after(Timestamp::UNIX_EPOCH).is_none_or(|next| next > Timestamp::UNIX_EPOCH));
        }
    }
}
