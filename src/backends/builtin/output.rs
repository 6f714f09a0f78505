//! What a command's steps print, kept within the role's `max_output`.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex, mpsc};

use crate::executor::native::Excerpt;
use crate::sys::sync::lock;

/// Held back for the exit code and the notes on what was left out.
const NOTE_BYTES: usize = 200;
/// As much of a line as a report of progress can show.
const LINE_BYTES: usize = 4000;

pub(super) struct Output {
    stdout: Stream,
    stderr: Stream,
    room: usize,
    margin: usize,
    latest_line: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Output {
    pub(super) fn new(max_output: usize, margin: usize) -> Self {
        let room = max_output.saturating_sub(NOTE_BYTES).max(max_output / 2);
        let latest_line = Arc::default();
        let stream = || Stream {
            ends: Arc::new(Mutex::new(Ends::of_at_most(room + 2 * (margin + char::MAX_LEN_UTF8)))),
            line: Vec::new(),
            line_room: LINE_BYTES + margin,
            // A line that has not ended could stop in the middle of a secret.
            shows_unended: margin <= char::MAX_LEN_UTF8,
            latest_line: Arc::clone(&latest_line),
        };
        Self { stdout: stream(), stderr: stream(), room, margin, latest_line }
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
        lock(&self.stdout.ends).size + lock(&self.stderr.ends).size
    }

    /// The start of the last line of either stream that is not blank, if it is new.
    pub(super) fn take_latest_line(&self) -> Option<String> {
        lock(&self.latest_line).take().map(|line| readable(&line))
    }

    /// `start`, standard output, then standard error.
    pub(super) fn excerpt(&self, start: &str) -> Excerpt {
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|stream| lock(&stream.ends).clone());
        // Each may use what the other leaves of its half.
        let for_stderr = self.room - stdout.size.min(self.room / 2);
        let mut excerpt = Excerpt::from(start.to_owned());
        stdout.add_to(&mut excerpt, self.room - stderr.size.min(for_stderr), self.margin);
        if !excerpt.text.is_empty() && !excerpt.text.ends_with('\n') {
            excerpt.text.push('\n');
        }
        stderr.add_to(&mut excerpt, for_stderr, self.margin);
        excerpt.text.truncate(excerpt.text.trim_end().len());
        excerpt
    }
}

#[derive(Clone)]
struct Stream {
    ends: Arc<Mutex<Ends>>,
    /// The start of the line that is being printed.
    line: Vec<u8>,
    line_room: usize,
    shows_unended: bool,
    latest_line: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Stream {
    /// Drops `reading` at the end of the stream.
    fn fill_from(&self, stream: Option<impl Read + Send + 'static>, reading: mpsc::Sender<()>) {
        let mut ends = self.clone();
        std::thread::spawn(move || {
            let _ = stream.map(|mut stream| io::copy(&mut stream, &mut ends));
            drop(reading);
        });
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.ends).push(bytes);
        let (is_end, mut latest) = (|byte: &u8| b"\r\n".contains(byte), lock(&self.latest_line));
        for piece in bytes.split_inclusive(is_end) {
            let has_ended = piece.last().is_some_and(is_end);
            let text = &piece[..piece.len() - usize::from(has_ended)];
            self.line.extend(text.iter().take(self.line_room - self.line.len()));
            if (has_ended || self.shows_unended) && !self.line.trim_ascii().is_empty() {
                latest.get_or_insert_default().clone_from(&self.line);
            }
            if has_ended {
                self.line.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The head and the tail of a stream: a build's first error is in one, a test's summary in the other.
#[derive(Clone, Default)]
struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    each: usize,
    size: usize,
}

impl Ends {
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

    fn add_to(mut self, excerpt: &mut Excerpt, room: usize, margin: usize) {
        self.head.extend(self.tail);
        let (kept, Excerpt { text, margins, .. }) = (self.head, excerpt);
        let mut add = |bytes: &[u8]| {
            let start = text.len();
            *text += &readable(bytes);
            start..text.len()
        };
        if self.size <= room {
            add(&kept);
            return;
        }
        let head_end = character_start(&kept, room / 2);
        let tail_start = character_start(&kept, kept.len() - room / 2);
        let left_out = self.size - head_end - (kept.len() - tail_start);
        add(&kept[..head_end]);
        margins.push(add(&kept[head_end..kept.len().min(head_end + margin)]));
        add(format!(
            "\n[{left_out} bytes cut here, at the max_output limit; ask for less to see them]\n"
        )
        .as_bytes());
        margins.push(add(&kept[tail_start.saturating_sub(margin)..tail_start]));
        add(&kept[tail_start..]);
    }
}

/// A character that was split could be part of a secret, which would then not be known.
fn character_start(bytes: &[u8], at: usize) -> usize {
    let is_start = |&at: &usize| bytes.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(char::MAX_LEN_UTF8 - 1)..=at).rfind(is_start).unwrap_or(at)
}

/// Marks what is not UTF-8 with `?`, since U+FFFD is three bytes and would outgrow `max_output`.
fn readable(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "?" }]).collect()
}
