//! A process that stays to serve many calls, as an upstream server does.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::os::{self, Kind, Worker};
use super::outside_program::Prepared;
use super::stderr::Printed;
use super::{Executor, OutsideProgram};
use crate::model::Secrets;
use crate::model::network::Traffic;
use crate::sandbox::{Anchors, Attendance, ProcessSpec};
use crate::sys::lane::Stalled;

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
    latest_call: watch::Sender<Span>,
}

#[derive(Clone)]
pub(crate) struct Exit {
    pub(crate) status: String,
    pub(crate) is_success: bool,
    /// The end of its standard error.
    pub(crate) last_words: String,
}

impl Executor {
    /// For a program that is asked nothing, and whose output is of no interest.
    pub(crate) async fn run_to_end(
        &self,
        label: &str,
        program: OutsideProgram,
    ) -> io::Result<Exit> {
        let no_secrets = watch::channel(Secrets::default()).1;
        let (resident, mut output, input) = self.start_resident(label, program, no_secrets).await?;
        drop(input);
        let mut nowhere = tokio::io::sink();
        Ok(tokio::join!(resident.exited(), tokio::io::copy(&mut output, &mut nowhere)).0)
    }

    /// Gives the process, what it writes, and what it reads. `label` names it in the log.
    pub(crate) async fn start_resident(
        &self,
        label: &str,
        program: OutsideProgram,
        secrets: watch::Receiver<Secrets>,
    ) -> io::Result<(Resident, impl AsyncRead + Unpin + use<>, impl AsyncWrite + Unpin + use<>)>
    {
        let Prepared { launch, anchors, tenure } = program.prepare(Kind::Server).await?;
        let Worker { input, output, stderr, mut tree } = os::start(&launch).await?;
        let (announce, exit) = watch::channel(None);
        let network = tree.attend(label, || secrets.clone()).map(Arc::new);
        let (mut printed, until_exit) = (Printed::by_server(label, secrets), network.clone());
        let latest_call = printed.latest_call.clone();
        self.cleanups.spawn(async move {
            // It may have a goodbye to send.
            let _network = until_exit;
            let ended = CancellationToken::new();
            let live = async {
                let status = tokio::select! {
                    status = tree.exited() => status,
                    () = announce.closed() => timeout(EXIT_GRACE, tree.exited()).await.ok().flatten(),
                };
                let is_success = status.is_some_and(|it| it.success());
                let status = status.map_or("no exit status".to_owned(), |it| it.to_string());
                let status = tree.limit_passed().map_or(status, |limit| format!("it {limit}"));
                tree.end().await;
                ended.cancel();
                (status, is_success)
            };
            let silence = async {
                tokio::select! {
                    () = ended.cancelled() => sleep(LAST_WORDS_WAIT).await,
                    // How it takes to having its pipes closed is of no interest.
                    () = announce.closed() => {}
                }
            };
            let ((status, is_success), _) = tokio::join!(live, printed.log(stderr, silence));
            announce.send_replace(Some(Exit { status, is_success, last_words: printed.last_words }));
            // Calls that answered have made files in all that time, so these are left to grow old.
            if let Some(tenure) = tenure {
                tenure.end(false).await;
            }
        });
        Ok((
            Resident { exit, spec: launch.spec.into(), anchors, network, latest_call },
            output,
            input,
        ))
    }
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

    /// Whether its sandbox holds files that have been replaced, or hides others than it should.
    pub(crate) async fn is_adrift(&self) -> Result<bool, Stalled> {
        Ok(!self.anchors.hold().await?)
    }

    /// All that it does meanwhile counts as the call's, since nothing says which call it is for.
    pub(crate) fn report_to(&self, traffic: &Traffic) {
        self.network.iter().for_each(|network| network.report_to(traffic));
        self.latest_call.send_replace(Span::current());
    }

    pub(crate) async fn hint(&self, error: &str) -> Option<String> {
        self.spec.hint(error, false).await
    }
}
