//! A thread that writes the lines in order, so that a slow disk holds up nothing else.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use super::file::LogFile;
use crate::sys::os;
use crate::sys::sync::lock;

/// Of lines that are not written yet. One line may be longer, if it is alone.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What a job takes beside its line.
const JOB_BYTES: usize = 256;
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Writer {
    /// `None` until the first job.
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
    room: Arc<Semaphore>,
}

struct Job {
    path: PathBuf,
    /// With none, the file is only opened.
    line: Option<String>,
    done: oneshot::Sender<io::Result<()>>,
    _room: OwnedSemaphorePermit,
}

/// A job that is carried out whether or not anyone waits for it.
pub(crate) struct Queued(oneshot::Receiver<io::Result<()>>);

impl Default for Writer {
    fn default() -> Self {
        Self { jobs: Mutex::default(), room: Semaphore::new(MAX_QUEUED_BYTES).into() }
    }
}

impl Writer {
    pub(super) fn queue(&self, path: PathBuf, line: Option<String>) -> io::Result<Queued> {
        let bytes = (JOB_BYTES + line.as_ref().map_or(0, String::len)).min(MAX_QUEUED_BYTES);
        let room =
            self.room.clone().try_acquire_many_owned(bytes as u32).map_err(|_| too_slow())?;
        let mut jobs = lock(&self.jobs);
        let jobs = match &mut *jobs {
            Some(jobs) => jobs,
            None => jobs.insert(start()?),
        };
        let (done, outcome) = oneshot::channel();
        jobs.send(Job { path, line, done, _room: room }).map_err(io::Error::other)?;
        Ok(Queued(outcome))
    }

    /// Resolves once all that is queued has been written.
    pub(super) async fn flushed(&self) {
        let _ = self.room.acquire_many(MAX_QUEUED_BYTES as u32).await;
    }
}

impl Queued {
    pub(crate) async fn done(self) -> io::Result<()> {
        timeout(PATIENCE, self.0).await.map_err(|_| too_slow())?.map_err(io::Error::other)?
    }
}

fn start() -> io::Result<mpsc::Sender<Job>> {
    let (jobs, queue) = mpsc::channel();
    thread::Builder::new().name("audit".to_owned()).spawn(|| {
        let mut file = LogFile::default();
        for Job { path, line, done, _room } in queue {
            let outcome = match line {
                Some(line) => file.append(&path, line).inspect_err(|error| {
                    tracing::error!("cannot write the audit log {}: {error}", path.display());
                }),
                None => os::open_private_for_append(&path).map(drop),
            };
            let _ = done.send(outcome);
        }
    })?;
    Ok(jobs)
}

fn too_slow() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "it does not take lines in time")
}
