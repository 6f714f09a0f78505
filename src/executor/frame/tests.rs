use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::{FrameError, encode, read_head};
use crate::executor::scan::ScanReport;
use crate::sys::properties::{finished, json_of, seeded};

const LIMIT: usize = 4096;

fn frame() -> impl Strategy<Value = (Value, Vec<u8>)> {
    (json_of(&["a", "é", "\0\n"]), prop::collection::vec(any::<u8>(), 0..40))
}

fn length() -> impl Strategy<Value = u32> {
    prop_oneof![0..60_u32, 4000..4200_u32, any::<u32>(), Just(u32::MAX)]
}

async fn read<T: serde::de::DeserializeOwned>(
    source: &mut &[u8],
    limit: usize,
) -> Result<(T, Vec<u8>), FrameError> {
    super::read(source, limit).await?.decode()
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn frames_in_a_row_come_back_if_they_fit_exactly(frames in prop::collection::vec(frame(), 1..4)) {
        let encoded: Vec<_> = frames.iter().map(|(head, body)| encode(head, body).unwrap()).collect();
        let stream = encoded.concat();
        let mut rest = &stream[..];
        prop_assert_eq!(&read_head::<Value>(&mut &stream[..]).unwrap(), &frames[0].0);
        for (frame, bytes) in frames.into_iter().zip(encoded) {
            let size = bytes.len() - 8;
            let too_tight = finished(read::<Value>(&mut &bytes[..], size - 1));
            prop_assert!(matches!(too_tight, Err(FrameError::TooLarge(_))));
            prop_assert_eq!(finished(read(&mut rest, size)).unwrap(), frame);
        }
        prop_assert!(rest.is_empty());
    }

    #[test]
    fn a_truncated_frame_is_a_closed_channel((head, body) in frame(), at: Index) {
        let bytes = encode(&head, &body).unwrap();
        let outcome = finished(read::<Value>(&mut &bytes[..at.index(bytes.len())], LIMIT));
        prop_assert!(matches!(outcome, Err(FrameError::Closed(_))));
    }

    #[test]
    fn lying_lengths_never_read_past_the_limit_or_the_claim(
        (head, body) in frame(),
        lengths in [length(), length()],
    ) {
        let mut bytes = encode(&head, &body).unwrap();
        bytes[..8].copy_from_slice(lengths.map(u32::to_le_bytes).as_flattened());
        let claimed = lengths[0] as usize + lengths[1] as usize;
        let mut rest = &bytes[..];
        let outcome = finished(read::<Value>(&mut rest, LIMIT));
        let taken = bytes.len() - rest.len() - 8;
        match outcome {
            Err(FrameError::TooLarge(_)) => prop_assert!(claimed > LIMIT && taken == 0),
            Err(FrameError::Closed(_)) => prop_assert!(taken < claimed && claimed <= LIMIT),
            Err(FrameError::Malformed(_)) | Ok(_) => prop_assert_eq!(taken, claimed),
        }
    }

    #[test]
    fn a_scan_report_is_read_only_if_its_fields_have_their_types(
        field in prop::sample::select(&["entry", "name", "parameters", "read_only", "context"][..]),
        value in json_of(&["a", "type"]),
    ) {
        let mut tool = json!({"entry": "A", "name": "A", "description": "", "parameters": {}, "read_only": false});
        let fits = match field {
            "entry" => value.is_string(),
            "read_only" => value.is_boolean(),
            "context" => value.is_string() || value.is_null(),
            _ => true,
        };
        tool[field] = value;
        let findings = json!({"tools": [tool], "skipped": [], "requires_env": []});
        let head = json!({"findings": findings, "depends_on": [], "data": [], "variables": [], "bytecode": [1]});
        match finished(read::<ScanReport>(&mut &encode(&head, &[]).unwrap()[..], LIMIT)) {
            Ok((report, _)) => prop_assert!(fits && report.findings.tools.len() == 1 && report.bytecode.is_empty()),
            Err(error) => prop_assert!(!fits && matches!(error, FrameError::Malformed(_))),
        }
    }
}
