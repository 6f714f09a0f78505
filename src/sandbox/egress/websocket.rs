//! Carries a WebSocket, masking keys in each message that the host sends.
//!
//! It goes by messages because a key may lie across two frames, and because holding back the end of
//! a message, to see what follows, would leave the program waiting for it.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::masking::Masker;
use crate::model::Secrets;

/// A longer frame is passed on as several.
const MAX_FRAME_BYTES: u64 = 64 << 10;
const MAX_CONTROL_BYTES: u64 = 125;

// The bits of a frame's first byte.
const FINAL: u8 = 0x80;
const EXTENSIONS: u8 = 0x70;
const CONTROL: u8 = 0x08;
const OPCODE: u8 = 0x0f;

pub(super) async fn carry(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    mut host: impl AsyncRead + AsyncWrite + Unpin,
    secrets: &Secrets,
) -> io::Result<()> {
    if secrets.is_empty() {
        return tokio::io::copy_bidirectional(&mut client, &mut host).await.map(drop);
    }
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (from_host, mut to_host) = tokio::io::split(host);
    let outward = async {
        tokio::io::copy(&mut from_client, &mut to_host).await?;
        to_host.shutdown().await
    };
    tokio::try_join!(outward, mask_messages(from_host, &mut to_client, secrets)).map(drop)
}

async fn mask_messages(
    host: impl AsyncRead + Unpin,
    client: &mut (impl AsyncWrite + Unpin),
    secrets: &Secrets,
) -> io::Result<()> {
    let (mut host, mut masker) = (BufReader::new(host), Masker::new(secrets.clone()));
    while let Ok(first) = host.read_u8().await {
        let mut left = match host.read_u8().await? {
            length @ ..126 => length.into(),
            126 => host.read_u16().await?.into(),
            127 => host.read_u64().await?,
            _masked => return Err(io::ErrorKind::InvalidData.into()),
        };
        let is_control = first & CONTROL != 0;
        if first & EXTENSIONS != 0 || is_control && left > MAX_CONTROL_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // A control frame may come in the middle of a message.
        let masker = if is_control { &mut Masker::new(secrets.clone()) } else { &mut masker };
        let mut opcode = first & OPCODE;
        loop {
            let (start, size) = (masker.held.len(), left.min(MAX_FRAME_BYTES));
            masker.held.resize(start + size as usize, 0);
            host.read_exact(&mut masker.held[start..]).await?;
            left -= size;
            let last = if left == 0 { first & FINAL } else { 0 };
            client.write_all(&frame(last | opcode, &masker.release(last != 0))).await?;
            client.flush().await?;
            // What follows continues it.
            opcode = 0;
            if left == 0 {
                break;
            }
        }
    }
    client.shutdown().await
}

fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let mut frame = vec![first];
    match u16::try_from(payload.len()) {
        Ok(length @ ..126) => frame.push(length as u8),
        Ok(length) => frame.extend([126].into_iter().chain(length.to_be_bytes())),
        Err(_) => frame.extend([127].into_iter().chain((payload.len() as u64).to_be_bytes())),
    }
    frame.extend(payload);
    frame
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn masked(frames: &[(u8, &[u8])]) -> io::Result<Vec<u8>> {
        let (sent, mut got) = (encode(frames), Vec::new());
        mask_messages(&sent[..], &mut got, &Secrets::of(["KEY"])).await.map(|()| got)
    }

    fn encode(frames: &[(u8, &[u8])]) -> Vec<u8> {
        frames.iter().flat_map(|&(first, payload)| frame(first, payload)).collect()
    }

    #[tokio::test]
    async fn a_key_is_masked_across_frames_and_no_message_is_held_back() {
        let got = masked(&[(0x01, b"a KE"), (0x89, b"KEY"), (0x80, b"Y K"), (0x81, b"EY")]).await;
        let expected = encode(&[(0x01, b"a "), (0x89, b"***"), (0x80, b"*** K"), (0x81, b"EY")]);
        assert_eq!(got.unwrap(), expected);
    }

    #[tokio::test]
    async fn a_long_frame_goes_in_pieces_and_a_compressed_one_not_at_all() {
        let long = [&[b'x'; 65_535][..], b"KEY"].concat();
        let expected = encode(&[(0x02, &long[..65_535]), (0x80, b"***")]);
        assert_eq!(masked(&[(0x82, &long)]).await.unwrap(), expected);
        assert!(masked(&[(0xc1, b"x")]).await.is_err());
    }
}
