//! Both ends of a link prove that they hold the cell's key, without sending it. Addresses are reused, so a router
//! must know whose cell it has reached before it sends a byte of any request.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Key, Stream};

const GREETING: &[u8; 8] = b"meitner1";

#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("the peer does not hold this cell's key")]
    WrongKey,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Which end this is. It is part of the proof, so that a proof cannot be reflected.
#[derive(Clone, Copy)]
pub enum Side {
    Platform,
    Agent,
}

impl Side {
    fn role(self) -> &'static [u8] {
        match self {
            Self::Platform => b"platform",
            Self::Agent => b"agent",
        }
    }

    fn opposite(self) -> Self {
        match self {
            Self::Platform => Self::Agent,
            Self::Agent => Self::Platform,
        }
    }
}

pub async fn shake(stream: &mut impl Stream, key: &Key, side: Side) -> Result<(), HandshakeError> {
    let own_nonce = [&GREETING[..], &Key::random()?.0].concat();
    let mut peer_nonce = vec![0; own_nonce.len()];
    stream.write_all(&own_nonce).await?;
    stream.read_exact(&mut peer_nonce).await?;

    let mut proof = Key([0; 32]);
    stream.write_all(&key.derive(&[side.role(), &own_nonce, &peer_nonce]).0).await?;
    stream.read_exact(&mut proof.0).await?;
    if proof == key.derive(&[side.opposite().role(), &peer_nonce, &own_nonce]) {
        Ok(())
    } else {
        Err(HandshakeError::WrongKey)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn meet(left: (&Key, Side), right: (&Key, Side)) -> (bool, bool) {
        let (mut a, mut b) = tokio::io::duplex(256);
        let (left, right) = tokio::join!(shake(&mut a, left.0, left.1), shake(&mut b, right.0, right.1));
        (left.is_ok(), right.is_ok())
    }

    #[tokio::test]
    async fn only_holders_of_one_key_on_opposite_sides_agree() {
        let platform = Key::random().unwrap();
        let own = platform.derive(&[b"a", b"bc"]);
        let other = platform.derive(&[b"ab", b"c"]);
        assert_eq!(meet((&own, Side::Platform), (&own, Side::Agent)).await, (true, true));
        assert_eq!(meet((&own, Side::Platform), (&other, Side::Agent)).await, (false, false));
        assert_eq!(meet((&own, Side::Agent), (&own, Side::Agent)).await, (false, false));
    }
}
