//! Shows a picture as a picture.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;
use serde_json::json;

use crate::executor::native::Excerpt;
use crate::model::MAX_IMAGE;
use crate::sys::files::take_at_most;

/// Models refuse a longer side, and with it the whole conversation.
const MAX_PIXELS: usize = 8000;

/// `None` unless a file that starts so is of a kind that models can see.
pub(super) fn media_type(start: &[u8]) -> Option<&'static str> {
    // Text may start with "GIF8" too.
    let kind = imagesize::image_type(start).ok().filter(|_| str::from_utf8(start).is_err())?;
    match kind {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}

pub(super) fn show(file: impl Read, media_type: &str) -> io::Result<Excerpt> {
    let unfit = |why: String| io::Error::other(format!("it is an image, but {why}"));
    let bytes = take_at_most(file, MAX_IMAGE).map_err(|error| unfit(format!("{error}")))?;
    let size = imagesize::blob_size(&bytes).map_err(|_| unfit("a damaged one".into()))?;
    let pixels = format!("{} by {} pixels", size.width, size.height);
    if [size.width, size.height].iter().any(|side| !(1..=MAX_PIXELS).contains(side)) {
        return Err(unfit(format!("of {pixels}, and a side can have 1 to {MAX_PIXELS}")));
    }
    let blocks = json!([
        { "type": "image", "mimeType": media_type, "data": BASE64_STANDARD.encode(bytes) },
        { "type": "text", "text": format!("[an image of {pixels}]") },
    ]);
    Ok(Excerpt { is_blocks: true, ..blocks.to_string().into() })
}
