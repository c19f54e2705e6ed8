//! What must hold of any input to the project's own parsers. Each target starts from the files in `seeds/<name>`.
//!
//! This crate must not know more of a parser than its public interface, and nothing may depend on it.
#![allow(clippy::unwrap_used, reason = "a panic is how a target reports")]

use std::io::{Cursor, Write};
use std::path::Path;

use bytes::BytesMut;
use jiff::Timestamp;
use meitner_bundle::{Bundle, Root};
use meitner_resources::pattern::Pattern;
use meitner_resources::schedule::Schedule;
use meitner_resources::{quantity, rules};
use meitner_wire::logs::{MAX_LINE_BYTES, Splitter};
use meitner_wire::{CallHead, FrameDecoder, RequestHead, parse_reply};
use tokio_util::codec::Decoder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 4] =
    [("frames", frames), ("routes", routes), ("durations", durations), ("archives", archives)];

/// A stream of frames gives the same ones however it is cut, and no head or line trips its reader.
fn frames(input: &[u8]) {
    let decode = |step: usize| {
        let mut buffer = BytesMut::new();
        let mut frames = Vec::new();
        for piece in input.chunks(step) {
            buffer.extend_from_slice(piece);
            frames.extend(std::iter::from_fn(|| FrameDecoder.decode(&mut buffer).ok()?));
        }
        frames
    };
    let whole = decode(usize::MAX);
    assert_eq!(whole, decode(3));
    for frame in whole {
        let _ = CallHead::parse(&frame.head).map(|head| RequestHead::parse(&head.for_instance).is_ok());
        let _ = parse_reply(&frame.head).map(|(_, headers)| headers.count());
        Splitter::default().feed(&frame.body, |line| assert!(line.len() <= 3 * MAX_LINE_BYTES && !line.contains('\n')));
    }
}

/// Two templates and a path, a line each. What is captured lies within the path, and two that match it overlap.
fn routes(input: &[u8]) {
    let mut lines = input.splitn(3, |&byte| byte == b'\n');
    let mut pattern = || {
        let text = str::from_utf8(lines.next()?).ok()?;
        Pattern::new(text.trim_end_matches('*'), text.ends_with('*')).ok()
    };
    let Some(one) = pattern() else { return };
    let Some(other) = pattern() else { return };
    let Some(path) = lines.next() else { return };
    let overlap = one.overlaps(&other);
    if one.matches(path) {
        let (taken, variables) = one.capture(path);
        assert!(taken <= path.len() && variables.iter().all(|(_, range)| range.end <= taken));
        assert!(path.starts_with(one.start().as_bytes()));
        assert!(overlap || one.is_template() && other.is_template() || !other.matches(path));
    }
}

/// A schedule's ticks move forward, and a lifetime is positive.
fn durations(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let _ = quantity::bytes(text);
    let _ = quantity::millicores(text);
    assert!(rules::ttl(text).ok().is_none_or(|ttl| ttl.is_positive()));
    let mut time = Timestamp::from_second(1_774_745_000).unwrap();
    let Ok(schedule) = Schedule::parse(text, None, time) else { return };
    for _ in 0..3 {
        let Some(next) = schedule.next_after(time) else { return };
        assert!(next > time);
        time = next;
    }
}

/// A line is a file's name, or `name>target` for a link. Nothing that is unpacked lies or leads outside its folder.
fn archives(input: &[u8]) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for line in String::from_utf8_lossy(input).lines().take(16) {
        let _ = match line.split_once('>') {
            Some((name, target)) => zip.add_symlink(name, target, options),
            None => zip.start_file(line, options).and_then(|()| Ok(zip.write_all(b"x")?)),
        };
    }
    let Ok(zip) = zip.finish() else { return };
    let Ok(bundle) = Bundle::open(zip.get_ref(), Root::For("main.main"), 1 << 20) else { return };
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().canonicalize().unwrap().join("inner");
    std::fs::create_dir(&folder).unwrap();
    let _ = bundle.unpack(&folder);
    assert_eq!(outer.path().read_dir().unwrap().count(), 1);
    stays_in(&folder, &folder);
}

fn stays_in(folder: &Path, path: &Path) {
    assert!(path.canonicalize().ok().is_none_or(|real| real.starts_with(folder)), "{path:?} leads outside");
    if !path.is_symlink() {
        for entry in path.read_dir().into_iter().flatten() {
            stays_in(folder, &entry.unwrap().path());
        }
    }
}

#[test]
fn the_seeds_pass() {
    for (name, check) in TARGETS {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name).read_dir().unwrap();
        let seeds: Vec<_> = seeds.map(|seed| std::fs::read(seed.unwrap().path()).unwrap()).collect();
        assert!(!seeds.is_empty());
        for seed in seeds {
            check(&seed);
        }
    }
}
