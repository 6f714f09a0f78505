//! The path of a command that is run in a role. It is recorded as a call is, but is no tool.

use std::env;
use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::calls::{CallId, State, Stop};
use super::dispatch::caller_variables;
use super::record::Record;
use super::{CallError, Gateway, Request, quotas};
use crate::config::Version;
use crate::executor::os::Standby;
use crate::executor::{AttachedJob, OutsideProgram, WorkerError};
use crate::model::Traceparent;
use crate::model::network::Traffic;
use crate::policy::Denial;
use crate::sandbox::{Hidden, Observed, ProcessSpec, Purpose, ResolvedRole};
use crate::sys::paths::real_path;
use crate::sys::text::{printable, some_of};

const MAX_NAMED: usize = 3;
/// What a program needs to know of its terminal and its user, unless the role sets it.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "CLICOLOR", "CLICOLOR_FORCE", "COLORFGBG", "COLORTERM", "COLUMNS", "FORCE_COLOR", "LINES",
    "LOGNAME", "NO_COLOR", "SHELL", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "USER",
];

const TMUX_FOLDER: &str = "TMUX_TMPDIR";

pub(crate) struct Command {
    pub(crate) standby: Standby,
    pub(crate) program: OsString,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) timeout: Option<Duration>,
    /// Whether to note all that is refused.
    pub(crate) observes: bool,
}

pub(crate) struct Ran {
    pub(crate) outcome: Result<ExitStatus, NotRun>,
    /// What it was given, before anything was changed in order to observe it.
    pub(crate) spec: ProcessSpec,
    pub(crate) hidden: Arc<Hidden>,
    pub(crate) observed: Observed,
    pub(crate) traffic: Traffic,
}

/// Why a command has no exit status of its own, each with the words for that.
pub(crate) enum NotRun {
    NotFound(String),
    NotStarted(String),
    TimedOut(String),
    Killed(String),
}

impl Gateway {
    /// `request` gives the name that the audit trail has for it.
    pub(crate) async fn run(
        &self,
        request: &Request,
        resolved: &ResolvedRole,
        command: Command,
    ) -> Ran {
        let words = [&command.program].into_iter().chain(&command.arguments);
        let words: Value = words.map(|word| word.to_string_lossy()).collect();
        let arguments = Map::from_iter([("command".to_owned(), words)]);
        let id = CallId::new_v4();
        let registration = self.calls.enter(id, &request.caller, request.short_name());
        registration.set(State::Running);
        let mut record = Record::new(self, id, request, &arguments);
        record.within(resolved, &request.caller);
        let (spec, hidden, observed) = Default::default();
        let outcome = Ok(ExitStatus::default());
        let mut ran = Ran { outcome, spec, hidden, observed, traffic: record.traffic.clone() };
        let outcome = tokio::select! {
            outcome = self.attempt_run(request, resolved, command, &mut record, &mut ran) => outcome,
            _ = self.lapsed(&request.credential) => Err(Stop::Lapsed.into()),
            why = registration.stopped() => Err(why.into()),
        };
        let secrets = record.secrets.clone();
        let verdict = |it: &ExitStatus| (!it.success(), (!it.success()).then(|| it.to_string()));
        record.conclude(outcome.as_ref().map(verdict)).await;
        ran.outcome = outcome.map_err(|error| NotRun::of(&error, secrets.mask(&error.to_string())));
        ran
    }

    async fn attempt_run(
        &self,
        request: &Request,
        resolved: &ResolvedRole,
        command: Command,
        record: &mut Record<'_>,
        ran: &mut Ran,
    ) -> Result<ExitStatus, CallError> {
        let caller = &request.caller;
        // Any command at all is more than those tools.
        if !caller.tool_limits.is_empty() {
            return Err(Denial::OutsideToken.into());
        }
        let personal = caller.personal(&resolved.role);
        let usual = self.catalog.process_spec(resolved, personal, Purpose::General).await?;
        let hidden = usual.find_hidden().await.map_err(WorkerError::from)?;
        (ran.spec, ran.hidden) =
            (on_this_terminal(&usual, request, record.span.context()), hidden.found.clone());
        warn_of_exposed(&ran.spec, &ran.hidden);
        let mut spec = ran.spec.clone();
        if command.observes {
            let unobservable = |why| io::Error::other(format!("--explain needs a broker: {why}"));
            spec.observe().map_err(|why| WorkerError::from(unobservable(why)))?;
        }
        let mut slot =
            self.admission.admit(caller, quotas(resolved), self.cluster(), || {}).await?;
        let secrets = resolved.secrets();
        record.begin(secrets.and(&ran.hidden.secrets)).await.map_err(CallError::Unrecorded)?;
        slot.start();
        let Command { standby, program, arguments, timeout, .. } = command;
        let reads_own_installation = resolved.config.version >= Version::Two;
        let program = OutsideProgram {
            program: program.into(),
            arguments,
            spec,
            start_dir: None,
            reads_own_installation,
        };
        let (traffic, observed) = (&record.traffic, &mut ran.observed);
        let job = AttachedJob { standby, program, timeout, secrets, traffic, observed };
        Ok(self.executor.run_attached(job).await?)
    }
}

/// No built-in tool stands between a command and the files.
fn warn_of_exposed(spec: &ProcessSpec, hidden: &Hidden) {
    let exposed = spec.exposed(&hidden.paths);
    if !exposed.is_empty() {
        let named = printable(&some_of(exposed.iter().map(|it| it.display()), MAX_NAMED));
        tracing::warn!(
            "the command can read {named}, since `hide` cannot hold where a role writes; move \
             such files, or start it in a linked worktree"
        );
    }
}

/// It starts where the user is, if that is in its worktree.
fn on_this_terminal(
    usual: &ProcessSpec,
    request: &Request,
    trace: Option<&Traceparent>,
) -> ProcessSpec {
    let mut spec = usual.clone();
    let here = env::current_dir().ok().filter(|here| here.starts_with(real_path(&spec.cwd)));
    spec.cwd = here.unwrap_or(spec.cwd);
    let unset = PASSED.iter().filter(|name| usual.env.get(name).is_none());
    spec.env.extend(unset.filter_map(|name| Some((name, env::var_os(name)?))));
    spec.env.extend(caller_variables(&request.caller));
    spec.env.extend(trace.into_iter().flat_map(Traceparent::variables));
    // Otherwise tmux looks for the user's own server, which is outside the role.
    let own_temp = spec.temp_dir.as_ref().filter(|_| spec.confinement.files.is_some());
    let own_temp = own_temp.filter(|_| usual.env.get(TMUX_FOLDER).is_none());
    spec.env.extend(own_temp.map(|folder| (TMUX_FOLDER, folder)));
    spec.env.set("PWD", spec.cwd.clone());
    spec
}

impl Ran {
    pub(crate) fn has_failed(&self) -> bool {
        !self.outcome.as_ref().is_ok_and(|status| status.success())
    }
}

impl NotRun {
    fn of(error: &CallError, words: String) -> Self {
        match error {
            CallError::Worker { error, .. } => match error {
                WorkerError::NotStarted(why) if why.kind() == io::ErrorKind::NotFound => {
                    Self::NotFound(words)
                }
                WorkerError::TimedOut { .. } => Self::TimedOut(words),
                error if error.may_have_run() => Self::Killed(words),
                _ => Self::NotStarted(words),
            },
            CallError::Denied(_) => Self::NotStarted(
                "was not run: the token allows only some tools; use one for the whole role".into(),
            ),
            CallError::Cancelled(_) => Self::Killed(format!("was stopped, since {words}")),
            _ => Self::NotStarted(format!("was not run: {words}")),
        }
    }
}
