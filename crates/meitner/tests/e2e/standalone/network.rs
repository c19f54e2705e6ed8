//! What a function can reach. The server and its mock world each have a network namespace that the test makes.

use std::io::Write;
use std::net::{TcpListener, UdpSocket};

use meitner_harness::archive::zip;
use meitner_harness::network::NetworkNamespace;
use meitner_harness::{
    HELLO, Launch, Server, assert_has, can_run, has_program, is_root, is_running, mock, parent, run, shared_server,
    wait_until,
};
use rustix::process::Signal;

pub const HOST: &str = "203.0.113.1";
pub const PUBLIC: &str = "203.0.113.2";
pub const ALLOWED: &str = "10.1.0.2";
pub const PRIVATE: &str = "10.2.0.2";
pub const LINK_LOCAL: &str = "169.254.7.7";
const HOST_IPV6: &str = "2001:db8:1:1::1";
const ROUTER_IPV6: &str = "2001:db8:1:1::2";
const PUBLIC_IPV6: &str = "2001:db8:2::2";
const ALLOWED_IPV6: &str = "fd01::2";
/// `PUBLIC`, as NAT64 offers it.
const TRANSLATED: &str = "64:ff9b::cb00:7102";
/// Another subnet of the host's site, a private address, and `PRIVATE` by NAT64 and by 6to4.
const CLOSED_IPV6: [&str; 4] = ["2001:db8:1:2::2", "fd02::2", "64:ff9b::a02:2", "2002:a02:2::2"];
const PORT: u16 = 7000;

const DIAL: &str = "import socket
def main(event, context):
    try: return socket.create_connection((event['query']['host'], int(event['query']['port'])), 20).recv(100)
    except OSError as error:
        if 'raise' in event['query']: raise
        return 'refused'";

/// Moves this thread, and so what it starts, and has a mock answer at all the namespace's addresses.
fn enter_and_listen(namespace: &NetworkNamespace) {
    namespace.enter();
    let listener = TcpListener::bind(("::", PORT)).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let _ = stream.unwrap().write_all(b"reached");
        }
    });
}

/// Runs the test on a host of its own, which has a route to a world with all the addresses above.
pub fn on_own_host(test: impl FnOnce() + Send) {
    with_world(|| (), |()| test());
}

/// The same, with something that is first set up in that world.
pub fn with_world<T>(set_up: impl FnOnce() -> T + Send, test: impl FnOnce(T) + Send) {
    if !can_run(is_root() && has_program("ip") && has_program("pasta"), "root, ip and pasta") {
        return;
    }
    // It fetches the base packages, which a server in here could not.
    let empty = zip(&[("main.py", HELLO), ("requirements.txt", "")]);
    shared_server().platform.tenant().deploy_archive(&[], &empty).becomes("ready");
    let host = NetworkNamespace::new();
    let world = NetworkNamespace::new();
    host.ip(&format!("link add out type veth peer name in netns {}", world.name));
    host.ip(&format!("address add {HOST}/24 dev out"));
    host.ip("link set out up");
    for address in [PUBLIC, ALLOWED, PRIVATE, LINK_LOCAL] {
        world.ip(&format!("address add {address}/24 dev in"));
    }
    host.ip(&format!("address add {HOST_IPV6}/64 dev out nodad"));
    for address in [ROUTER_IPV6, PUBLIC_IPV6, ALLOWED_IPV6, TRANSLATED].iter().chain(&CLOSED_IPV6) {
        world.ip(&format!("address add {address}/64 dev in nodad"));
    }
    world.ip("link set in up");
    host.ip(&format!("route add default via {ROUTER_IPV6}"));
    host.ip(&format!("route add default via {PUBLIC}"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            enter_and_listen(&world);
            let made = set_up();
            enter_and_listen(&host);
            test(made);
        });
    });
}

/// Those of the mocks that a function reaches.
fn reached(server: &Server) -> Vec<&'static str> {
    let function = server.platform.tenant().python(DIAL);
    let gateway = "169.254.1.1";
    let ipv6 = [PUBLIC_IPV6, ALLOWED_IPV6, TRANSLATED, ROUTER_IPV6, HOST_IPV6, "::1"].into_iter().chain(CLOSED_IPV6);
    let mocks = ipv6.chain([PUBLIC, ALLOWED, PRIVATE, LINK_LOCAL, HOST, "127.0.0.1", gateway]);
    mocks.filter(|host| function.get(&format!("?host={host}&port={PORT}")).is(200).text() == "reached").collect()
}

#[test]
fn a_function_reaches_only_public_and_allowed_addresses() {
    on_own_host(|| {
        let server = Launch::with(&["--demo-tokens", "--allow-network", "10.1.0.0/16,fd01::/64"]).start();
        assert_eq!(reached(&server), [PUBLIC_IPV6, ALLOWED_IPV6, TRANSLATED, PUBLIC, ALLOWED], "{}", server.banner);
    });
}

#[test]
#[ignore = "long"]
fn a_host_with_one_version_of_ip_gives_functions_that_one() {
    for (removed, left) in [("-4", [PUBLIC_IPV6, TRANSLATED].as_slice()), ("-6", &[PUBLIC])] {
        on_own_host(|| {
            run("ip", &[removed, "route", "delete", "default"]);
            let server = Launch::with(&["--demo-tokens"]).start();
            assert_eq!(reached(&server), left, "{}", server.banner);
        });
    }
}

#[test]
fn a_function_reaches_the_same_when_an_ordinary_user_runs_the_server() {
    on_own_host(|| {
        let Some(launch) = super::sandbox::as_nobody(&["--demo", "--allow-network", "10.1.0.0/16,fd01::/64"]) else {
            return;
        };
        // Most systems let everyone open the device. This one gets such a device in a mount namespace of its own.
        let device = r#"mount -t tmpfs -o mode=755 net /dev/net; mknod -m 666 /dev/net/tun c 10 200; exec "$@""#;
        let server = launch.under(&["unshare", "--mount", "sh", "-ec", device, "-"]).start();
        assert_eq!(reached(&server), [PUBLIC_IPV6, ALLOWED_IPV6, TRANSLATED, PUBLIC, ALLOWED], "{}", server.banner);
    });
}

/// A datagram is sent once, so it shows whether the first packet gets through. It is larger than most devices take.
const FIRST_DATAGRAM: &str = "import socket
def main(event, context):
    if not event['query']: return 'stayed in'
    with socket.socket(type=socket.SOCK_DGRAM) as out:
        out.settimeout(20)
        out.sendto(b'x' * 4000, (event['query']['host'], int(event['query']['port'])))
        return out.recv(100)";

#[test]
fn pasta_starts_at_a_cells_first_packet_and_that_packet_arrives() {
    let count_bytes = || {
        let socket = UdpSocket::bind((PUBLIC, PORT)).unwrap();
        std::thread::spawn(move || {
            let (length, from) = socket.recv_from(&mut [0; 8000]).unwrap();
            socket.send_to(length.to_string().as_bytes(), from).unwrap();
        });
    };
    with_world(count_bytes, |()| {
        let server = Launch::with(&["--demo-tokens"]).start();
        let function = server.platform.tenant().python(FIRST_DATAGRAM);
        assert_eq!(function.get("").is(200).text(), "stayed in");
        assert_eq!(server.pastas().len(), 0);
        assert_eq!(function.get(&format!("?host={PUBLIC}&port={PORT}")).is(200).text(), "4000");
    });
}

const KEEPS_A_CONNECTION: &str = "import socket
kept = None
def main(event, context):
    global kept
    kept = kept or socket.create_connection((event['query']['host'], int(event['query']['port'])), 20)
    kept.sendall(b'echo')
    return kept.recv(100)";

/// How many the kernel has sent in the cell that this `pasta` serves, whose first process is its parent.
fn router_solicitations(pasta: u32) -> u32 {
    let cell = parent(pasta).unwrap();
    // A kernel with no IPv6 has no such file.
    let counters = std::fs::read_to_string(format!("/proc/{cell}/net/snmp6")).unwrap_or_default();
    counters.lines().find_map(|line| line.strip_prefix("Icmp6OutRouterSolicits")?.trim().parse().ok()).unwrap_or(0)
}

#[test]
#[ignore = "long"]
fn pasta_stops_while_its_cell_has_no_connection_and_starts_again() {
    let echo = || {
        let listener = TcpListener::bind((PUBLIC, PORT + 1)).unwrap();
        std::thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            std::io::copy(&mut &stream, &mut &stream)
        });
    };
    with_world(echo, |_| {
        let server = Launch::with(&["--demo-tokens"]).start();
        let keeper = server.platform.tenant().python(KEEPS_A_CONNECTION);
        let use_kept = || assert_eq!(keeper.get(&format!("?host={PUBLIC}&port={}", PORT + 1)).is(200).text(), "echo");
        use_kept();
        let keepers = server.pastas();
        let dialler = server.platform.tenant().python(DIAL);
        for _ in 0..2 {
            assert_eq!(dialler.get(&format!("?host={PUBLIC}&port={PORT}")).is(200).text(), "reached");
            wait_until("the unused pasta to stop", || server.pastas() == keepers);
        }
        use_kept();
        // Packets that the kernel sends unasked would keep a `pasta` that nothing uses.
        assert_eq!(router_solicitations(keepers[0]), 0);
    });
}

#[test]
fn a_pasta_that_fails_is_tried_again_and_one_that_hangs_does_not_keep_its_cell_alive() {
    on_own_host(|| {
        let launch = Launch::with(&["--demo-tokens"]);
        let folder = launch.path("bin");
        let real = run("sh", &["-c", "command -v pasta"]);
        let program = folder.join("pasta");
        let mood = folder.join("mood");
        std::fs::create_dir(&folder).unwrap();
        let script = format!("#!/bin/sh\n. '{}'\nexec '{}' \"$@\"", mood.display(), real.trim());
        // By another process: a file that this one's threads hold open for writing cannot be run.
        run("sh", &["-ec", r#"printf %s "$1" >"$0"; chmod +x "$0""#, program.to_str().unwrap(), &script]);
        let set_mood = |commands| std::fs::write(&mood, commands).unwrap();
        set_mood("");
        let mut server = launch.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())).start();
        let [first, second] = [(); 2].map(|()| server.platform.tenant().python(DIAL));
        let query = format!("?host={PUBLIC}&port={PORT}");

        set_mood("echo 'out of order' >&2; exit 1");
        std::thread::scope(|scope| {
            scope.spawn(|| {
                wait_until("the cause", || server.log().contains("pasta failed: out of order"));
                set_mood("");
            });
            assert_eq!(first.get(&query).is(200).text(), "reached");
        });

        set_mood("kill -STOP $$");
        let dial = format!(
            "import socket\ndef main(event, context): socket.socket(type=2).sendto(b'', ('{PUBLIC}', 9)); return ''"
        );
        second.tenant.python(&dial).get("").is(200);
        wait_until("a second pasta", || server.pastas().len() == 2);
        let cells = server.cell_processes();
        server.signal(Signal::KILL);
        server.ended();
        wait_until("the cells to go", || !cells.iter().any(is_running));
    });
}

#[test]
fn without_pasta_there_is_no_network_unless_the_sandbox_may_be_weak() {
    on_own_host(|| {
        let launch = Launch::with(&["--demo-tokens"]).with_only_python();
        let server = launch.start();
        assert_eq!(reached(&server), [""; 0]);
        server.platform.tenant().python(DIAL).get(&format!("?raise=1&host={PUBLIC}&port={PORT}")).is(500);
        wait_until("the error to say why", || server.log().contains("installing pasta"));
        drop(server);

        let server = launch.env("MEITNER_ALLOW_WEAK_SANDBOX", "true").start();
        assert_has(&server.banner, "WEAK SANDBOX: functions share the host's network");
        let function = server.platform.tenant().python(DIAL);
        assert_eq!(function.get(&format!("?host={PUBLIC}&port={PORT}")).is(200).text(), "reached");
    });
}

#[test]
fn a_build_gets_the_hosts_index_and_certificates_but_not_its_credentials_nor_other_private_ports() {
    on_own_host(|| {
        let wheel = zip(&[
            ("tiny.py", "WORD = 'indexed'"),
            ("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"),
            ("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            ("tiny-1.dist-info/RECORD", ""),
        ]);
        let index = mock::serve(HOST.parse().unwrap(), move |asked| match asked.headers.get("authorization") {
            None => mock::python_index(&asked.path, "tiny-1-py3-none-any.whl", &wheel),
            Some(_) => (403, "text/plain", Vec::new()),
        });
        let launch = Launch::with(&["--demo-tokens"]);
        let key = launch.path("key.pem");
        let certificate = launch.path("ca.pem");
        let make = r#"openssl req -x509 -newkey ed25519 -nodes -subj /CN=own -keyout "$0" -out "$1"; cat "$0" >>"$1""#;
        run("sh", &["-ec", make, key.to_str().unwrap(), certificate.to_str().unwrap()]);
        let own = std::fs::read_to_string(&certificate).unwrap().lines().nth(1).unwrap().to_owned();
        let launch =
            launch.env("PIP_INDEX_URL", format!("http://me:hunter2@{index}/simple")).env("PIP_TRUSTED_HOST", HOST);
        let server = launch.env("REQUESTS_CA_BUNDLE", certificate).env("NPM_TOKEN", "hunter2").start();

        let dial = format!("import socket; print('other port:', socket.socket().connect_ex(('{HOST}', {PORT})) == 0)");
        let script = format!("#!/bin/sh\nenv; grep -e '{own}' -e PRIVATE $SSL_CERT_FILE; python3 -c \"{dial}\"; build");
        let code = "import tiny\ndef main(event, context): return tiny.WORD";
        let archive = zip(&[("build.sh", script.as_str()), ("requirements.txt", "tiny"), ("main.py", code)]);
        let tenant = server.platform.tenant();
        let function = tenant.deploy_archive(&[("buildcmd", "./build.sh")], &archive);
        let log = function.becomes("ready")["build_log"].to_string();
        assert!(
            log.contains(&own)
                && log.contains("other port: False")
                && !log.contains("hunter2")
                && !log.contains("PRIVATE"),
            "{log}"
        );
        assert_eq!(function.get("").is(200).text(), "indexed");
        assert_eq!(tenant.python(DIAL).get(&format!("?host={HOST}&port={}", index.port())).is(200).text(), "refused");
    });
}

#[test]
fn numpy_is_installed_from_the_hosts_index_and_runs() {
    if !can_run(!shared_server().banner.contains("Network          none"), "a network for cells") {
        return;
    }
    let code = "import numpy\ndef main(event, context): return str(numpy.linalg.inv(numpy.eye(2) * 4).sum())";
    let function = shared_server()
        .platform
        .tenant()
        .deploy_archive(&[], &zip(&[("main.py", code), ("requirements.txt", "numpy\r\n")]));
    assert_has(function.becomes("ready")["build_log"].as_str().unwrap(), "numpy");
    assert_eq!(function.get("").is(200).text(), "0.5");
}
