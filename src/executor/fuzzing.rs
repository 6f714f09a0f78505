//! A worker's frames are read within their limit, and alike however they are cut into reads.

use futures_util::FutureExt;
use serde_json::Value;
use tokio::io::AsyncReadExt;

use super::answer::WorkerMessage;
use super::frame::{self, Frame};
use super::scan::ScanReport;
use crate::model::RawAnswer;
use crate::sys::fuzzing::{Check, in_pieces};

const LIMIT: usize = 4096;

impl Check {
    /// A frame of a first line and the rest, since few changes to a frame keep its lengths true.
    pub(crate) fn framed(lines: &[u8]) -> Vec<u8> {
        let (head, body) =
            lines.split_at(memchr::memchr(b'\n', lines).map_or(lines.len(), |at| at + 1));
        let lengths = [head, body].map(|it| (it.len() as u32).to_le_bytes());
        [lengths.as_flattened(), head, body].concat()
    }

    /// Gives the answers, and adds the schemas that a scan declares to `offered`.
    pub(crate) fn worker_frames(mut stream: &[u8], offered: &mut Vec<Value>) -> Vec<RawAnswer> {
        let mut answers = Vec::new();
        loop {
            let (first, rest) = stream.split_at(in_pieces(stream).next().map_or(0, <[u8]>::len));
            let cut = read(&mut first.chain(rest));
            let before = stream.len();
            let whole = read(&mut stream);
            assert!(before - stream.len() <= LIMIT + 8);
            assert_eq!(cut, whole);
            let Some((whole, cut)) = whole.zip(cut) else { return answers };
            if let Ok((WorkerMessage::Answer(head) | WorkerMessage::OutputSoFar(head), body)) =
                whole.decode()
            {
                answers.extend(head.decode(&body, LIMIT));
            } else if let Ok((report, _)) = cut.decode::<ScanReport>() {
                offered.extend(report.findings.tools.into_iter().map(|it| it.parameters));
            }
        }
    }
}

fn read(source: &mut (impl AsyncReadExt + Unpin)) -> Option<Frame> {
    frame::read(source, LIMIT).now_or_never().expect("memory never waits").ok()
}
