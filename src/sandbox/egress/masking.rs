//! Keeps a key out of a response that echoes it. Lengths stay as they were.

use std::io;
use std::pin::Pin;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder};
use axum::body::{Body, Bytes};
use futures_util::{TryStreamExt, stream};
use hyper::Response;
use hyper::body::{Body as _, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderMap, HeaderValue};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::model::Secrets;

const CHUNK_BYTES: usize = 32 << 10;

/// Masks a stream piece by piece, holding back what may be the start of a secret.
pub(super) struct Masker {
    secrets: Secrets,
    pub(super) held: Vec<u8>,
}

impl Masker {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// Takes from `held` all that can be passed on.
    pub(super) fn release(&mut self, is_last: bool) -> Vec<u8> {
        let settled = match is_last {
            true => self.held.len(),
            false => self.secrets.settled_length(&self.held),
        };
        let rest = self.held[settled..].to_vec();
        let mut bytes = std::mem::replace(&mut self.held, rest);
        self.secrets.blank(&mut bytes);
        bytes.truncate(settled);
        bytes
    }
}

/// Fails for a body that cannot be read, and so cannot be masked.
pub(super) fn mask(
    response: Response<Incoming>,
    secrets: Secrets,
) -> Result<Response<Body>, String> {
    if secrets.is_empty() {
        return Ok(response.map(Body::new));
    }
    let (mut head, body) = response.into_parts();
    head.extensions.remove::<ReasonPhrase>();
    head.headers = masked_headers(&head.headers, &secrets);
    if body.is_end_stream() {
        return Ok(Response::from_parts(head, Body::new(body)));
    }
    let codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING].map(|name| {
        let values = head.headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
        String::from_utf8_lossy(&values.collect::<Vec<_>>().join(&b',')).to_ascii_lowercase()
    });
    let codings = codings.iter().flat_map(|list| list.split(',')).map(str::trim);
    let codings: Vec<_> = codings.filter(|it| !["", "identity", "chunked"].contains(it)).collect();
    let raw = StreamReader::new(Body::new(body).into_data_stream().map_err(io::Error::other));
    let plain: Pin<Box<dyn AsyncRead + Send>> = match codings[..] {
        [] => Box::pin(raw),
        ["gzip" | "x-gzip"] => {
            let mut decoder = GzipDecoder::new(raw);
            decoder.multiple_members(true);
            Box::pin(decoder)
        }
        ["deflate"] => Box::pin(ZlibDecoder::new(raw)),
        _ => return Err("it answered in an encoding in which no key can be masked".to_owned()),
    };
    if !codings.is_empty() {
        for name in [header::CONTENT_ENCODING, header::TRANSFER_ENCODING, header::CONTENT_LENGTH] {
            head.headers.remove(name);
        }
    }
    let pieces = stream::try_unfold(Some((plain, Masker::new(secrets))), async |state| {
        let Some((mut plain, mut masker)) = state else { return io::Result::Ok(None) };
        masker.held.reserve(CHUNK_BYTES);
        let is_last = (&mut plain).take(CHUNK_BYTES as u64).read_buf(&mut masker.held).await? == 0;
        let piece = Bytes::from(masker.release(is_last));
        Ok(Some((piece, (!is_last).then_some((plain, masker)))))
    });
    Ok(Response::from_parts(head, Body::from_stream(pieces)))
}

fn masked_headers(headers: &HeaderMap, secrets: &Secrets) -> HeaderMap {
    let masked = headers.iter().filter_map(|(name, value)| {
        let mut bytes = value.as_bytes().to_vec();
        secrets.blank(&mut bytes);
        let value = HeaderValue::from_bytes(&bytes).ok()?;
        (!secrets.shows_in_any_case(name.as_str())).then(|| (name.clone(), value))
    });
    masked.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sys::properties::seeded;

    fn streamed(secret: &str, text: &str, size: usize) -> (Vec<u8>, usize) {
        let (mut masker, mut masked, mut most) = (Masker::new(Secrets::of([secret])), vec![], 0);
        for chunk in text.as_bytes().chunks(size) {
            masker.held.extend(chunk);
            masked.extend(masker.release(false));
            most = most.max(masker.held.len());
        }
        masked.extend(masker.release(true));
        (masked, most)
    }

    #[test]
    fn an_endless_run_of_a_secret_is_not_held_back_for_ever() {
        let (masked, most) = streamed("abab", &"ab".repeat(200_000), 1000);
        assert!(masked == [b'*'; 400_000] && most < 10, "{most}");
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_stream_is_masked_as_its_whole_would_be(text in "(KEYK|K|E|x){0,20}", size in 1..9_usize) {
            let mut whole = text.clone().into_bytes();
            Secrets::of(["KEYK"]).blank(&mut whole);
            prop_assert_eq!(streamed("KEYK", &text, size).0, whole);
        }
    }
}
