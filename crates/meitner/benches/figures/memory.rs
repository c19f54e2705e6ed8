//! Memory, as the sum of proportional set sizes.

use std::thread::sleep;
use std::time::Duration;

use meitner_harness::{HELLO, Platform};

use crate::measure::{Target, absolute};
use crate::starts::warm_tenants;

const COUNT: usize = 10;

/// From the text of any number of `smaps_rollup` files.
pub fn megabytes_in(rollups: &str) -> f64 {
    let sizes = rollups.lines().filter_map(|line| line.strip_prefix("Pss:")?.trim().strip_suffix(" kB"));
    sizes.map(|size| size.parse::<f64>().unwrap()).sum::<f64>() * 1024.0 / 1e6
}

/// `megabytes` gives those of the platform and all its cells, of which it must have none yet.
pub fn measure(platform: &Platform, megabytes: impl Fn() -> f64) {
    // Spare instances are started after a call, and count too.
    let settled = || {
        sleep(Duration::from_secs(1));
        megabytes()
    };
    let idle = settled();
    absolute("Memory of the idle platform", idle, "MB", Target::AtMost(40.0));

    let functions = warm_tenants(platform, COUNT);
    let call_all = || {
        for function in &functions {
            function.get("").is(200);
        }
    };
    call_all();
    let warm = settled();
    absolute("… of each warm Python tenant", (warm - idle) / COUNT as f64, "MB", Target::AtMost(15.0));

    call_all();
    for first in functions.iter() {
        first.tenant.python(HELLO).get("").is(200);
    }
    absolute("… of each further function", (settled() - warm) / COUNT as f64, "MB", Target::AtMost(3.0));
}
