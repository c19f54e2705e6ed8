//! Logs what an instance prints under its function and request.
//!
//! Output and frames come by different ways, so the pipes are read dry whenever a call ends, and a line belongs to the
//! call that is running. A runtime that runs many at once names the request at the start of each line instead.

use std::io::{self, PipeReader};
use std::sync::Arc;

use bytes::Bytes;
use meitner_wire::logs::{Splitter, Stream};
use parking_lot::Mutex;
use tokio::net::unix::pipe::Receiver;

use crate::log::{Author, Log};

/// This stands before and after the request's id.
const ID_DELIMITER: char = '\x1e';
const MAX_ID_BYTES: usize = 64;
const READ_BYTES: usize = 8 * 1024;
/// As many reads as empty a full pipe. Whoever prints on and on cannot hold the agent up for longer.
const READS_AT_ONCE: usize = 8;
const TAIL_BYTES: usize = 8 * 1024;
/// Indexes of the pipes.
const STDOUT: usize = 0;
const STDERR: usize = 1;

/// One process's output.
#[derive(Clone)]
pub struct Output(Arc<Shared>);

struct Shared {
    log: Arc<Log>,
    pipes: [Receiver; 2],
    state: Mutex<State>,
}

struct State {
    author: Author,
    /// The head of its call, while it has just one.
    call: Option<Bytes>,
    unfinished: [Splitter; 2],
    /// The end of its stderr.
    tail: String,
}

impl Output {
    pub fn new(log: Arc<Log>, stdout: PipeReader, stderr: PipeReader) -> io::Result<Self> {
        let watch = |pipe: PipeReader| Receiver::from_owned_fd(pipe.into());
        let state =
            State { author: Author::runtime(), call: None, unfinished: Default::default(), tail: String::new() };
        Ok(Self(Arc::new(Shared { log, pipes: [watch(stdout)?, watch(stderr)?], state: Mutex::new(state) })))
    }

    /// Reads until stderr closes, and gives the end of that. Stdout is read for as long as it stays open.
    pub async fn follow(self) -> String {
        let stdout = self.0.clone();
        tokio::spawn(async move { stdout.follow(STDOUT).await });
        self.0.follow(STDERR).await;
        std::mem::take(&mut self.0.state.lock().tail)
    }

    pub fn set_author(&self, author: Author) {
        self.0.state.lock().author = author;
    }

    /// From now on its lines belong to the call with this head, or to none.
    pub fn set_call(&self, call: Option<Bytes>) {
        self.0.state.lock().call = call;
    }

    /// Logs all that it has printed so far. A line that it has not ended waits, unless `ends_line`.
    pub fn flush(&self, ends_line: bool) {
        for pipe in [STDOUT, STDERR] {
            for _ in 0..READS_AT_ONCE {
                let may_have_more = matches!(self.0.read(pipe), Ok(READ_BYTES));
                if !may_have_more {
                    break;
                }
            }
            if ends_line {
                self.0.log_lines(pipe, None);
            }
        }
    }
}

impl Shared {
    async fn follow(&self, pipe: usize) {
        while self.pipes[pipe].readable().await.is_ok() {
            match self.pipes[pipe].try_io(|| self.read(pipe)) {
                // A flood must not hold up calls.
                Ok(1..) => tokio::task::yield_now().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => break,
            }
        }
        self.log_lines(pipe, None);
    }

    fn read(&self, pipe: usize) -> io::Result<usize> {
        let mut buffer = [std::mem::MaybeUninit::uninit(); READ_BYTES];
        let (piece, _) = rustix::io::read(&self.pipes[pipe], &mut buffer)?;
        self.log_lines(pipe, Some(piece));
        Ok(piece.len())
    }

    /// With no piece, it ends the line.
    fn log_lines(&self, pipe: usize, piece: Option<&[u8]>) {
        let State { author, call, unfinished, tail } = &mut *self.state.lock();
        let stream = [Stream::Stdout, Stream::Stderr][pipe];
        let log_line = |line: &str| {
            let (named, text) = split_request_id(line);
            let request_id = named.or_else(|| meitner_wire::request_id(call.as_ref()?)).filter(|id| !id.is_empty());
            self.log.write(author, stream, request_id, text);
            if stream == Stream::Stderr {
                if tail.len() > 2 * TAIL_BYTES {
                    tail.drain(..tail.floor_char_boundary(tail.len() - TAIL_BYTES));
                }
                tail.extend([text, "\n"]);
            }
        };
        match piece {
            Some(piece) => unfinished[pipe].feed(piece, log_line),
            None => unfinished[pipe].finish(log_line),
        }
    }
}

/// The request that a line names, which may be none, and the rest of it.
fn split_request_id(line: &str) -> (Option<&str>, &str) {
    let is_id = |id: &str| id.len() <= MAX_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_graphic());
    let marked =
        line.strip_prefix(ID_DELIMITER).and_then(|rest| rest.split_once(ID_DELIMITER)).filter(|(id, _)| is_id(id));
    match marked {
        Some((id, text)) => (Some(id), text),
        None => (None, line),
    }
}
