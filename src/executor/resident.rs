//! A process that stays to serve many calls, as an upstream server does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Executor;
use super::os::{self, Launch, Worker};
use super::stderr::Printed;
use crate::model::Secrets;
use crate::model::network::Traffic;
use crate::sandbox::{Anchors, Attendance, ProcessSpec};
use crate::sys::lane::{Lane, Stalled};
use crate::sys::paths::real_path;

/// How long it has to save its work and exit, once its input is closed.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// How long what it printed last may take to arrive.
const LAST_WORDS_WAIT: Duration = Duration::from_millis(100);

/// Dropping it ends the process and all that it started.
pub(crate) struct Resident {
    exit: watch::Receiver<Option<Exit>>,
    spec: Arc<ProcessSpec>,
    anchors: Arc<Anchors>,
    network: Option<Arc<Attendance>>,
}

#[derive(Clone)]
pub(crate) struct Exit {
    pub(crate) status: String,
    /// The end of its standard error.
    pub(crate) last_words: String,
}

impl Executor {
    /// Gives the process, what it writes, and what it reads. `label` names it in the log.
    pub(crate) async fn start_resident(
        &self,
        label: &str,
        program: &Path,
        arguments: Vec<OsString>,
        spec: ProcessSpec,
        secrets: watch::Receiver<Secrets>,
    ) -> io::Result<(Resident, impl AsyncRead + Unpin + use<>, impl AsyncWrite + Unpin + use<>)>
    {
        let (spec, program) = (ProcessSpec { background: false, ..spec }, program.to_owned());
        let prepared = Lane::of(spec.tenant.as_str())
            .run(move || {
                spec.create_dirs()?;
                let (program, anchors) = (locate(&program, &spec)?, Anchors::of(&spec));
                io::Result::Ok((
                    Launch { program, arguments, spec, forks: false, separate_input: true },
                    anchors,
                ))
            })
            .await;
        let (launch, anchors) = prepared??;
        let Worker { input, output, stderr, mut tree } = os::start(&launch).await?;
        let (announce, exit) = watch::channel(None);
        let network = tree.attend(label, || secrets.clone()).map(Arc::new);
        let (mut printed, until_exit) = (Printed::by_server(label, secrets), network.clone());
        self.cleanups.spawn(async move {
            // It may have a goodbye to send.
            let _network = until_exit;
            let ended = CancellationToken::new();
            let live = async {
                let status = tokio::select! {
                    status = tree.exited() => status,
                    () = announce.closed() => timeout(EXIT_GRACE, tree.exited()).await.ok().flatten(),
                };
                tree.end().await;
                ended.cancel();
                status
            };
            let silence = async {
                tokio::select! {
                    () = ended.cancelled() => sleep(LAST_WORDS_WAIT).await,
                    // How it takes to having its pipes closed is of no interest.
                    () = announce.closed() => {}
                }
            };
            let (status, _) = tokio::join!(live, printed.log(stderr, silence));
            let status = status.map_or("no exit status".to_owned(), |status| status.to_string());
            announce.send_replace(Some(Exit { status, last_words: printed.last_words }));
        });
        Ok((Resident { exit, spec: launch.spec.into(), anchors, network }, output, input))
    }
}

fn locate(program: &Path, spec: &ProcessSpec) -> io::Result<PathBuf> {
    let found = which::which_in(program, spec.env.get("PATH"), &spec.cwd).map_err(|_| {
        let fix = if program.is_absolute() {
            "is missing or not executable; correct `command`"
        } else if program.to_string_lossy().contains(' ') {
            "is not on the role's PATH; in `command`, give each argument a string of its own"
        } else {
            "is not on the role's PATH; install it, or add its folder to the role's `path`"
        };
        io::Error::other(format!("{program:?} {fix}"))
    })?;
    let interpreter = interpreter_of(&found);
    if let Some(missing) = interpreter.as_ref().filter(|it| it.is_absolute() && !it.exists()) {
        let why =
            format!("{found:?} is a script for {missing:?}, which is missing; install it again");
        return Err(io::Error::other(why));
    }
    let Some(files) = &spec.confinement.files else { return Ok(found) };
    let needed = [Some(real_path(&found)), interpreter.map(|it| real_path(&it))];
    match needed.into_iter().flatten().find(|file| !files.can_read(file)) {
        Some(file) => Err(io::Error::other(format!(
            "the role cannot read {file:?}; add it, or the folder that it is installed in, to the role's `read`"
        ))),
        None => Ok(found),
    }
}

/// The program on a script's `#!` line.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(256)).read_line(&mut line).ok()?;
    line.strip_prefix("#!")?.split_whitespace().next().map(PathBuf::from)
}

impl Resident {
    pub(crate) async fn exited(&self) -> Exit {
        let mut exit = self.exit.clone();
        match exit.wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone()) {
            Some(exit) => exit,
            // The runtime is shutting down.
            None => std::future::pending().await,
        }
    }

    /// Whether its files or folders have been replaced since it started, so that it holds the old ones.
    pub(crate) async fn is_adrift(&self) -> Result<bool, Stalled> {
        Ok(!self.anchors.hold().await?)
    }

    /// All that it does meanwhile counts as the call's, since nothing says which call it is for.
    pub(crate) fn report_to(&self, traffic: &Traffic) {
        self.network.iter().for_each(|network| network.report_to(traffic));
    }

    pub(crate) async fn hint(&self, error: &str) -> Option<String> {
        self.spec.hint(error).await
    }
}
