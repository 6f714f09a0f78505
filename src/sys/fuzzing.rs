//! What the fuzz targets share. `tests/fuzz/README.md` describes them.

/// Each `fuzzing.rs` gives this the checks of the parser beside it, which can so stay private.
/// A check panics where a property does not hold.
pub(crate) struct Check;

/// `bytes` as reads might bring them. The sizes come from the bytes, and so change with them.
pub(crate) fn in_pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let longest = 1 << (bytes.len() % 8);
    std::iter::from_fn(move || {
        let size = 1 + usize::from(*bytes.first()?) % longest;
        bytes.split_off(..size.min(bytes.len()))
    })
}
