use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

/// A cell that has no network has a sentence in this variable, which runtimes add to network errors.
pub const NO_NETWORK_VARIABLE: &str = "MEITNER_NO_NETWORK";
pub const NETWORK_TAKEN_AWAY: &str = "This function has the setting network: none.";

const fn net(a: u8, b: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, 0, 0), prefix)
}

/// What cells must not reach: this host, private and carrier networks, link-local, protocol and benchmark ranges,
/// multicast and reserved.
pub const NOT_PUBLIC: [Ipv4Net; 11] = [
    net(0, 0, 8),
    net(10, 0, 8),
    net(100, 64, 10),
    net(127, 0, 8),
    // Where Azure serves its hosts' own configuration.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
    net(169, 254, 16),
    net(172, 16, 12),
    net(192, 0, 24),
    net(192, 168, 16),
    net(198, 18, 15),
    net(224, 0, 3),
];
