use proptest::prelude::*;

use super::{KEPT_BYTES, Printed};
use crate::sys::properties::seeded;

proptest! {
    #![proptest_config(seeded(50))]

    #[test]
    fn the_end_is_kept_and_the_rest_is_counted(sizes in prop::collection::vec(0..80_000_usize, 0..6)) {
        let chunks: Vec<_> = sizes.into_iter().zip(0..).map(|(size, byte)| vec![byte; size]).collect();
        let mut printed = Printed::by("tool", tokio::sync::watch::channel(Default::default()).1);
        chunks.iter().for_each(|chunk| printed.keep(chunk));
        let all = chunks.concat();
        prop_assert_eq!(printed.dropped_bytes, all.len().saturating_sub(KEPT_BYTES));
        prop_assert!(printed.tail.make_contiguous() == &all[printed.dropped_bytes..]);
    }
}
