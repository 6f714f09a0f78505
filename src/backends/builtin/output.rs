//! What a command's steps print, kept within the role's `max_output`.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex, mpsc};

use crate::sys::sync::lock;

/// Held back for the exit code and the notes on what was left out.
const NOTE_BYTES: usize = 200;

pub(super) struct Output {
    stdout: Stream,
    stderr: Stream,
    room: usize,
}

impl Output {
    pub(super) fn new(max_output: usize) -> Self {
        let room = max_output.saturating_sub(NOTE_BYTES).max(max_output / 2);
        let stream = || Stream(Arc::new(Mutex::new(Excerpt::of_at_most(room))));
        Self { stdout: stream(), stderr: stream(), room }
    }

    /// The receiver is disconnected once both of the child's streams have ended.
    pub(super) fn collect(&self, child: &mut Child) -> mpsc::Receiver<()> {
        let (reading, all_read) = mpsc::channel();
        self.stdout.fill_from(child.stdout.take(), reading.clone());
        self.stderr.fill_from(child.stderr.take(), reading);
        all_read
    }

    /// How many bytes were printed, kept or not.
    pub(super) fn size(&self) -> usize {
        lock(&self.stdout.0).size + lock(&self.stderr.0).size
    }

    /// Standard output, then standard error.
    pub(super) fn text(&self) -> String {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|stream| lock(&stream.0).clone());
        // Each may use what the other leaves of its half.
        let stderr = stderr.text(self.room - stdout.size.min(self.room / 2));
        let stdout = stdout.text(self.room.saturating_sub(stderr.len()));
        let gap = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
        format!("{stdout}{gap}{stderr}")
    }
}

#[derive(Clone)]
struct Stream(Arc<Mutex<Excerpt>>);

impl Stream {
    /// Drops `reading` at the end of the stream.
    fn fill_from(&self, stream: Option<impl Read + Send + 'static>, reading: mpsc::Sender<()>) {
        let mut excerpt = self.clone();
        std::thread::spawn(move || {
            let _ = stream.map(|mut stream| io::copy(&mut stream, &mut excerpt));
            drop(reading);
        });
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The head and the tail of a stream: a build's first error is in one, a test's summary in the other.
#[derive(Clone, Default)]
struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    each: usize,
    size: usize,
}

impl Excerpt {
    fn of_at_most(bytes: usize) -> Self {
        Self { each: bytes.div_ceil(2), ..Self::default() }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.each - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.each));
        self.size += bytes.len();
    }

    fn text(mut self, room: usize) -> String {
        self.head.extend(self.tail);
        let kept = self.head;
        if self.size <= room {
            return readable(&kept);
        }
        let (head, tail) = (&kept[..room / 2], &kept[kept.len() - room / 2..]);
        let left_out = self.size - head.len() - tail.len();
        let [head, tail] = [head, tail].map(readable);
        format!("{head}\n[{left_out} bytes cut here, at the max_output limit]\n{tail}")
    }
}

/// Marks what is not UTF-8 with `?`, since U+FFFD is three bytes and would outgrow `max_output`.
fn readable(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "?" }]).collect()
}
