use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::codec::Decoder;

const HEADER_BYTES: usize = 14;
const LAST: u8 = 1;
const COLD: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// A kind from a later release, which is ignored.
    Unknown = 0,
    Call = 1,
    Reply = 2,
    Data = 3,
    Credit = 4,
    Cancel = 5,
    Fail = 6,
    Hello = 7,
    Load = 8,
    Loaded = 9,
    Switch = 10,
    /// From an agent: its [`CellStatus`](crate::CellStatus) has changed.
    Status = 11,
    /// From an agent: send no new calls, and close the link when the running ones have ended. To an instance: finish, and exit.
    Retire = 12,
    /// To an agent: the function with this UID has been deleted.
    Forget = 13,
    /// From an instance that is loading: what it [waits for](crate::Wait), if anything.
    Waiting = 14,
    /// To a new process: become a [warm](crate::Warm) one. The body names what to import.
    Warm = 15,
    /// To an instance: which libraries have you imported? The body of its answer names them, one to a line.
    Imports = 16,
    /// From an instance that a warm process has forked: why its code must be loaded in another.
    Unfit = 17,
}

impl From<u8> for Kind {
    fn from(byte: u8) -> Self {
        use Kind::*;
        [Call, Reply, Data, Credit, Cancel, Fail, Hello, Load, Loaded, Switch, Status, Retire, Forget, Waiting]
            .into_iter()
            .chain([Warm, Imports, Unfit])
            .find(|&kind| kind as u8 == byte)
            .unwrap_or(Unknown)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub kind: Kind,
    /// The sender has no more of the call's body.
    pub last: bool,
    /// On a reply from an agent: the call waited for its instance to load.
    pub cold: bool,
    pub call: u32,
    pub head: Bytes,
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame with a head of {head} and a body of {body} bytes is too large")]
    TooLarge { head: usize, body: usize },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Frame {
    pub const MAX_HEAD_BYTES: usize = 128 * 1024;
    pub const MAX_BODY_BYTES: usize = 256 * 1024;

    pub fn new(kind: Kind, call: u32) -> Self {
        Self { kind, last: false, cold: false, call, head: Bytes::new(), body: Bytes::new() }
    }

    pub fn json(kind: Kind, call: u32, message: &impl Serialize) -> Self {
        // Messages are plain structs with text keys, which always serialise.
        Self { head: serde_json::to_vec(message).unwrap_or_default().into(), ..Self::new(kind, call) }
    }

    pub fn data(call: u32, body: Bytes, last: bool) -> Self {
        Self { body, last, ..Self::new(Kind::Data, call) }
    }

    pub fn credit(call: u32, bytes: usize) -> Self {
        Self::json(Kind::Credit, call, &bytes)
    }

    pub fn message<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.head)
    }

    /// Whether this frame, coming from the function's side, is the last of its call.
    pub fn ends_call(&self) -> bool {
        match self.kind {
            Kind::Reply | Kind::Data => self.last,
            Kind::Fail | Kind::Loaded => true,
            _ => false,
        }
    }

    pub(crate) fn size(&self) -> usize {
        HEADER_BYTES + self.head.len() + self.body.len()
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let last = if self.last { LAST } else { 0 };
        let cold = if self.cold { COLD } else { 0 };
        out.reserve(self.size());
        out.put_u8(self.kind as u8);
        out.put_u8(last | cold);
        out.put_u32_le(self.call);
        out.put_u32_le(self.head.len() as u32);
        out.put_u32_le(self.body.len() as u32);
        out.put_slice(&self.head);
        out.put_slice(&self.body);
    }
}

#[derive(Debug)]
pub struct FrameDecoder;

impl Decoder for FrameDecoder {
    type Item = Frame;
    type Error = FrameError;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, FrameError> {
        let Some(mut header) = input.get(..HEADER_BYTES) else { return Ok(None) };
        let kind = Kind::from(header.get_u8());
        let flags = header.get_u8();
        let call = header.get_u32_le();
        let head_bytes = header.get_u32_le() as usize;
        let body_bytes = header.get_u32_le() as usize;
        if head_bytes > Frame::MAX_HEAD_BYTES || body_bytes > Frame::MAX_BODY_BYTES {
            return Err(FrameError::TooLarge { head: head_bytes, body: body_bytes });
        }
        let size = HEADER_BYTES + head_bytes + body_bytes;
        if input.len() < size {
            input.reserve(size - input.len());
            return Ok(None);
        }
        input.advance(HEADER_BYTES);
        let head = input.split_to(head_bytes).freeze();
        let body = input.split_to(body_bytes).freeze();
        Ok(Some(Frame { kind, last: flags & LAST != 0, cold: flags & COLD != 0, call, head, body }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_decode_however_the_bytes_are_split() {
        let reply = Frame { cold: true, head: "200".into(), body: vec![0, 255].into(), ..Frame::new(Kind::Reply, 7) };
        let sent = [reply, Frame::credit(7, 4096), Frame::data(7, Bytes::new(), true)];
        let mut bytes = Vec::new();
        for frame in &sent {
            frame.encode(&mut bytes);
        }
        for step in 1..=bytes.len() {
            let mut input = BytesMut::new();
            let mut received = Vec::new();
            for piece in bytes.chunks(step) {
                input.extend_from_slice(piece);
                received.extend(std::iter::from_fn(|| FrameDecoder.decode(&mut input).unwrap()));
            }
            assert_eq!(received, sent);
        }
    }

    #[test]
    fn an_oversized_frame_is_refused_from_its_header() {
        let mut input = BytesMut::from(&[3, 0, 1, 0, 0, 0, 0, 0, 0, 0, 255, 255, 255, 255][..]);
        assert!(matches!(FrameDecoder.decode(&mut input), Err(FrameError::TooLarge { .. })));
    }
}
