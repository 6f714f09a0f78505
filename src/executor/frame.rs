//! What gateway and worker exchange: two little-endian lengths, a JSON head, and a raw body.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

#[derive(Debug, thiserror::Error)]
pub(crate) enum FrameError {
    #[error("the channel closed")]
    Closed(#[from] io::Error),
    #[error("a message of {0} bytes is over the limit")]
    TooLarge(u64),
    /// The parser's own words may quote what was sent, and so a secret.
    #[error("it is not the JSON that was expected, at line {} column {}", .0.line(), .0.column())]
    Malformed(#[from] serde_json::Error),
}

/// Received whole, and not yet parsed.
#[derive(Debug, PartialEq)]
pub(crate) struct Frame {
    head: Vec<u8>,
    body: Vec<u8>,
}

impl Frame {
    pub(super) fn decode<T: DeserializeOwned>(self) -> Result<(T, Vec<u8>), FrameError> {
        Ok((serde_json::from_slice(&self.head)?, self.body))
    }
}

pub(super) fn encode(head: &impl Serialize, body: &[u8]) -> io::Result<Vec<u8>> {
    let head = serde_json::to_vec(head)?;
    let length = |part: &[u8]| u32::try_from(part.len()).map_err(io::Error::other);
    Ok([&length(&head)?.to_le_bytes()[..], &length(body)?.to_le_bytes(), &head, body].concat())
}

/// The sender is not trusted, so nothing is allocated for a frame larger than `limit`.
pub(super) async fn read(
    source: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> Result<Frame, FrameError> {
    let (head_size, body_size) = (source.read_u32_le().await?, source.read_u32_le().await?);
    let size = u64::from(head_size) + u64::from(body_size);
    if size > limit as u64 {
        return Err(FrameError::TooLarge(size));
    }
    let (mut head, mut body) = (vec![0; head_size as usize], vec![0; body_size as usize]);
    source.read_exact(&mut head).await?;
    source.read_exact(&mut body).await?;
    Ok(Frame { head, body })
}

/// For a worker, whose requests come from the gateway and have no body.
pub(super) fn read_head<T: DeserializeOwned>(source: &mut impl io::Read) -> io::Result<T> {
    let mut lengths = [[0; 4]; 2];
    source.read_exact(lengths.as_flattened_mut())?;
    let mut head = vec![0; u32::from_le_bytes(lengths[0]) as usize];
    source.read_exact(&mut head)?;
    Ok(serde_json::from_slice(&head)?)
}

#[cfg(test)]
mod tests;
