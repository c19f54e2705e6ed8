//! The rules in the cell's own network namespace. Routes would not do: a socket bound to a device ignores them.

use std::ffi::CStr;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};

use ipnet::Ipv4Net;
use meitner_cells::NOT_PUBLIC;
use netlink_bindings::nftables::{
    Chained, MetaKeys, Nfgenmsg, PayloadBase, RangeOps, Registers, RejectTypes, VerdictCode,
};
use netlink_socket2::NetlinkSocket;

use super::network::{LOOPBACK_INDEX, RESOLVER};

const TABLE: &CStr = c"cell";
const CHAIN: &CStr = c"output";
const REGISTER: u32 = Registers::Reg1 as u32;
/// ICMP's "network administratively prohibited", which a caller sees at once as an unreachable network.
const PROHIBITED: u8 = 9;

#[derive(Clone, Copy)]
enum Match {
    Loopback,
    Destination(Ipv4Net),
    Protocol(i32),
    Port(u16),
}

enum Field {
    Meta(MetaKeys),
    /// At this offset.
    Header(PayloadBase, u32),
}

#[derive(Clone, Copy)]
enum Verdict {
    Accept,
    Reject,
}

pub fn install(allowed: &[Ipv4Net], services: &[SocketAddrV4], host: impl Iterator<Item = Ipv4Addr>) -> io::Result<()> {
    let mut socket = NetlinkSocket::new();
    let mut batch = Chained::new(socket.reserve_seq(4096));
    let mut boundary = Nfgenmsg::new();
    boundary.set_res_id(libc::NFNL_SUBSYS_NFTABLES as u16);

    batch.request().op_batch_begin_do(&boundary);
    batch.request().op_newtable_do(&ipv4()).encode().push_name(TABLE);
    let mut chain = batch.request().op_newchain_do(&ipv4());
    let chain = chain.encode().push_table(TABLE).push_name(CHAIN).push_type(c"filter");
    chain.nested_hook().push_num(libc::NF_INET_LOCAL_OUT as u32).push_priority(0).end_nested();

    add_rule(&mut batch, &[Match::Loopback], Verdict::Accept);
    add_rule(
        &mut batch,
        &[Match::Destination(RESOLVER.into()), Match::Protocol(libc::IPPROTO_UDP), Match::Port(53)],
        Verdict::Accept,
    );
    for &network in allowed {
        add_rule(&mut batch, &[Match::Destination(network)], Verdict::Accept);
    }
    for service in services {
        let address = Match::Destination((*service.ip()).into());
        let port = Match::Port(service.port());
        add_rule(&mut batch, &[address, Match::Protocol(libc::IPPROTO_TCP), port], Verdict::Accept);
    }
    let own = host.map(Ipv4Net::from).filter(|own| !NOT_PUBLIC.iter().any(|closed| closed.contains(own)));
    for network in NOT_PUBLIC.into_iter().chain(own) {
        add_rule(&mut batch, &[Match::Destination(network)], Verdict::Reject);
    }
    batch.request().op_batch_end_do(&boundary);
    socket.request_chained(&batch.finalize())?.recv_all().map_err(io::Error::other)
}

fn ipv4() -> Nfgenmsg {
    Nfgenmsg { nfgen_family: libc::AF_INET as u8, ..Default::default() }
}

fn add_rule(batch: &mut Chained<'_>, conditions: &[Match], verdict: Verdict) {
    let mut request = batch.request().set_create().set_append().op_newrule_do(&ipv4());
    let mut rule = request.encode().push_table(TABLE).push_chain(CHAIN).nested_expressions();
    for &condition in conditions {
        // Each condition loads a field of the packet, then holds it to a range.
        let exactly = |value: &[u8]| (value.to_vec(), value.to_vec());
        let (field, (first, last)) = match condition {
            Match::Loopback => (Field::Meta(MetaKeys::Oif), exactly(&LOOPBACK_INDEX.to_ne_bytes())),
            Match::Protocol(number) => (Field::Meta(MetaKeys::L4Proto), exactly(&[number as u8])),
            Match::Port(port) => (Field::Header(PayloadBase::TransportHeader, 2), exactly(&port.to_be_bytes())),
            Match::Destination(net) => (
                Field::Header(PayloadBase::NetworkHeader, 16),
                (net.network().octets().into(), net.broadcast().octets().into()),
            ),
        };
        rule = match field {
            Field::Meta(key) => {
                rule.nested_elem().nested_data_meta().push_dreg(REGISTER).push_key(key as u32).end_nested()
            }
            Field::Header(header, offset) => {
                let load = rule.nested_elem().nested_data_payload().push_dreg(REGISTER);
                load.push_base(header as u32).push_offset(offset).push_len(first.len() as u32).end_nested()
            }
        }
        .end_nested();
        let range = rule.nested_elem().nested_data_range().push_sreg(REGISTER).push_op(RangeOps::Eq as u32);
        let range = range.nested_from_data().push_value(&first).end_nested();
        rule = range.nested_to_data().push_value(&last).end_nested().end_nested().end_nested();
    }
    match verdict {
        Verdict::Accept => {
            let verdict = rule.nested_elem().nested_data_immediate().push_dreg(Registers::RegVerdict as u32);
            verdict.nested_data().nested_verdict().push_code(VerdictCode::Accept as u32);
        }
        Verdict::Reject => {
            let reject = rule.nested_elem().nested_data_reject();
            reject.push_type(RejectTypes::IcmpUnreach as u32).push_icmp_code(PROHIBITED);
        }
    }
}
