//! A line for each message, on a process's standard input and output.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::message::{self, END_BYTES, Message};
use super::{Inbox, MAX_MESSAGE, Request, STRAY_GRACE, cancellation};
use crate::backends::upstream::error::{ConnectionError, Failure, Kind};
use crate::executor::Resident;
use crate::sys::json::length_within;
use crate::sys::sync::lock;
use crate::sys::workload::HEAVY_BYTES;

const MAX_QUEUED_LINES: usize = 64;
/// Until a result is measured, this much is taken to be heavy: it could all be small values.
const LIGHT_BYTES: usize = 32 << 10;
/// A process that has closed its output is about to say how it ended, or is stuck.
const EXIT_WAIT: Duration = Duration::from_millis(500);

/// Dropping it ends the process.
pub(crate) struct Pipe {
    pub(crate) process: Resident,
    shared: Arc<Shared>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

struct Shared {
    inbox: Arc<Inbox>,
    lines: mpsc::Sender<Vec<u8>>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    requests: HashMap<u64, Waiter>,
    /// Some servers answer a notice with an error that has no id.
    notice_may_be_refused: bool,
    /// Why the last reply that named no request was of no use. Set while some may have been theirs.
    stray: Option<ConnectionError>,
}

struct Waiter {
    reply: oneshot::Sender<Result<Value, Failure>>,
    /// How many replies that named no request could have been its own. `None` for a subscription.
    strays: Option<usize>,
}

/// Asks the server to stop a request that nobody waits for any more.
struct Sent<'a>(&'a Shared, u64, bool);

impl Pipe {
    pub(crate) fn new(
        process: Resident,
        output: impl AsyncRead + Unpin + Send + 'static,
        input: impl AsyncWrite + Unpin + Send + 'static,
        inbox: Arc<Inbox>,
    ) -> Self {
        let (lines, queued) = mpsc::channel(MAX_QUEUED_LINES);
        let shared = Arc::new(Shared { inbox, lines, waiting: Mutex::default() });
        let (reader, closed) = (shared.clone(), shared.inbox.closed.clone());
        let read = async move {
            let _ = reader.read(BufReader::new(output)).await;
            reader.inbox.closed.cancel();
            lock(&reader.waiting).requests.clear();
        };
        let write = async move { write(queued, input).await.unwrap_or_else(|_| closed.cancel()) };
        let _tasks = [tokio::spawn(read), tokio::spawn(write)].map(AbortOnDropHandle::new);
        Self { process, shared, _tasks }
    }

    pub(super) fn inbox(&self) -> &Arc<Inbox> {
        &self.shared.inbox
    }

    pub(super) async fn request(&self, mut request: Request<'_>) -> Result<Value, Failure> {
        let (open, (reply, replied)) =
            (self.inbox().open(request.party.clone()), oneshot::channel());
        let strays = request.party.acknowledged.is_none().then_some(0);
        let (line, place) = (request.encode(open.id), self.shared.lines.reserve().await);
        lock(&self.shared.waiting).requests.insert(open.id, Waiter { reply, strays });
        let is_greeting = matches!(request.method, "initialize" | "server/discover");
        let _sent = Sent(&self.shared, open.id, !is_greeting);
        let outcome = match place {
            Ok(place) if !self.inbox().closed.is_cancelled() => {
                place.send(line);
                tokio::select! {
                    outcome = replied => outcome.ok(),
                    () = self.shared.lines.closed() => None,
                }
            }
            _ => None,
        };
        let Some(outcome) = outcome else { return Err(self.last_gasp().await.into()) };
        if let Some((workload, result)) = request.workload.zip(outcome.as_ref().ok()) {
            workload.add(length_within(result, LIGHT_BYTES).unwrap_or(HEAVY_BYTES)).await;
        }
        outcome
    }

    pub(super) fn notify(&self, notice: Vec<u8>) {
        self.shared.notify(notice);
    }

    /// How a process that has hung up came to its end.
    pub(crate) async fn last_gasp(&self) -> ConnectionError {
        let Ok(exit) = timeout(EXIT_WAIT, self.process.exited()).await else {
            return Kind::Lost.saying("closed its output");
        };
        let hint = self.process.hint(&exit.last_words).await;
        let error = Kind::Lost.saying(format!("exited ({})", exit.status));
        ConnectionError { hint, ..error.quoting(&exit.last_words) }
    }
}

impl Shared {
    fn notify(&self, notice: Vec<u8>) {
        lock(&self.waiting).notice_may_be_refused |= self.lines.try_send(notice).is_ok();
    }

    async fn read(
        self: &Arc<Self>,
        mut output: BufReader<impl AsyncRead + Unpin>,
    ) -> io::Result<()> {
        loop {
            if output.fill_buf().await?.is_empty() {
                return Ok(());
            }
            let (mut line, mut rest) = (Vec::new(), (&mut output).take(MAX_MESSAGE as u64 + 1));
            while timeout(STRAY_GRACE, rest.read_until(b'\n', &mut line))
                .await
                .ok()
                .transpose()?
                .is_none()
                && !message::is_whole_reply(&line)
            {}
            if line.len() > MAX_MESSAGE {
                let id = skip_rest(line, &mut output).await?;
                self.take_reply(id, Err(ConnectionError::too_large().into()));
                continue;
            }
            for message in message::decode_for(self.inbox.tenant.as_str(), line).await {
                match message {
                    Message::Reply { id, outcome } => self.take_reply(id, outcome),
                    Message::Notice { method, params } => {
                        self.inbox.take_notice(&method, &params, None)
                    }
                    Message::Request { id, method, params } => {
                        let lines = self.lines.clone();
                        let send = async move |reply| drop(lines.send(reply).await);
                        self.inbox.take_request((id, method, params), None, send);
                    }
                }
                // Lets other tasks run during a flood.
                tokio::task::coop::consume_budget().await;
            }
        }
    }

    fn take_reply(self: &Arc<Self>, id: Option<u64>, outcome: Result<Value, Failure>) {
        let mut waiting = lock(&self.waiting);
        let may_be_for_notice = std::mem::take(&mut waiting.notice_may_be_refused);
        if let Some(id) = id.filter(|&id| self.inbox.has_sent(id)) {
            waiting.requests.remove(&id).map(|waiter| waiter.reply.send(outcome));
            return;
        }
        let why = match outcome {
            Err(Failure::Broken(why)) => why,
            _ if may_be_for_notice => return,
            Err(Failure::Refused(error)) => {
                Kind::Garbled.saying("could not read the request").quoting(&error.message)
            }
            Ok(_) => Kind::Garbled.saying("sent an answer that names no request"),
        };
        waiting.requests.values_mut().flat_map(|it| &mut it.strays).for_each(|count| *count += 1);
        if waiting.stray.replace(why).is_none() {
            tokio::spawn(self.clone().settle_strays());
        }
    }

    /// Once the other requests have had their answers, the strays were for those that are left.
    async fn settle_strays(self: Arc<Self>) {
        loop {
            sleep(STRAY_GRACE).await;
            let Waiting { requests, stray, .. } = &mut *lock(&self.waiting);
            let suspects =
                || requests.values().filter_map(|it| it.strays.filter(|&count| count > 0));
            if suspects().count() <= suspects().max().unwrap_or_default() {
                let Some(why) = stray.take() else { return };
                for (_, waiter) in requests.extract_if(|_, it| it.strays > Some(0)) {
                    let _ = waiter.reply.send(Err(why.clone().into()));
                }
                return;
            }
        }
    }
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        let Self(shared, id, may_be_cancelled) = *self;
        let was_waiting = lock(&shared.waiting).requests.remove(&id).is_some();
        if was_waiting && may_be_cancelled {
            shared.inbox.abandon(id);
            shared.notify(cancellation(id));
        }
    }
}

async fn write(
    mut lines: mpsc::Receiver<Vec<u8>>,
    mut input: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(line) = lines.recv().await {
        input.write_all(&line).await?;
        input.flush().await?;
    }
    Ok(())
}

/// Of a line that is too long. Gives the request that it answers, if that shows.
async fn skip_rest(
    mut part: Vec<u8>,
    output: &mut BufReader<impl AsyncRead + Unpin>,
) -> io::Result<Option<u64>> {
    let start = part[..END_BYTES].to_vec();
    while !part.ends_with(b"\n") {
        part = message::last_bytes(&part).to_vec();
        if output.take(MAX_MESSAGE as u64).read_until(b'\n', &mut part).await? == 0 {
            break;
        }
    }
    Ok(message::reply_id(&start, message::last_bytes(&part)))
}
