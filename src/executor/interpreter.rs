//! Finds the real interpreter behind a name, once: a version manager's shim is slow to start.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use tokio::process::Command;

use crate::model::Python;
use crate::sys::input::Input;
use crate::sys::lane::Lane;
use crate::sys::sync::lock;

const OLDEST_VERSION: (u32, u32) = (3, 10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// Valid on any Python 3, so that one that is too old can say so.
const PROBE: &str = "import site, sys
fields = [*sys.version_info[:2], sys.executable, sys.base_prefix]
fields += site.getuserbase(), site.getusersitepackages()
print(*fields, sep='\\0', end='')";

#[derive(Debug)]
pub(super) struct Interpreter {
    pub(super) executable: PathBuf,
    pub(super) version: (u32, u32),
    /// Changes when it is upgraded, or its virtual environment is made again.
    installation: Input,
    /// What it must be able to read in order to run.
    pub(super) installed_in: Vec<PathBuf>,
    /// Where the gateway's own user has installed packages, if anywhere.
    pub(super) user_base: Option<PathBuf>,
    /// The base class to give it, in place of the built-in one.
    pub(super) base_class: Option<BaseClassFile>,
}

/// What an environment is made from.
pub(crate) struct Installation {
    pub(crate) executable: PathBuf,
    pub(crate) version: (u32, u32),
    pub(crate) folders: Vec<PathBuf>,
}

impl Interpreter {
    pub(super) fn installation(&self) -> Installation {
        let (executable, folders) = (self.executable.clone(), self.installed_in.clone());
        Installation { executable, version: self.version, folders }
    }
}

/// The agents' base class. Read once, so that the bytes that were checked are the bytes that run.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct BaseClassFile {
    pub(crate) path: PathBuf,
    pub(crate) source: String,
    #[serde(skip)]
    pub(crate) sha256: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot use {} as Python: {cause}. Install Python 3.10 or newer, or name one with --python, \
     RAPPMCP_PYTHON or `python` in the config",
    program.display()
)]
pub(crate) struct PythonError {
    program: PathBuf,
    cause: String,
}

type Known = tokio::sync::Mutex<Option<Arc<Interpreter>>>;

/// One entry for each interpreter that a config has named.
pub(super) struct Interpreters {
    known: Mutex<HashMap<PathBuf, Arc<Known>>>,
    pub(super) base_class: Option<BaseClassFile>,
}

impl Interpreters {
    pub(super) fn new(base_class: Option<BaseClassFile>) -> Self {
        Self { known: Mutex::default(), base_class }
    }

    /// Asks it again once it has been installed again.
    pub(super) async fn resolve(&self, python: &Python) -> Result<Arc<Interpreter>, PythonError> {
        let (program, owner) = (&python.program, python.program.to_string_lossy());
        let failed = |cause| PythonError { program: program.clone(), cause };
        let known = lock(&self.known).entry(program.clone()).or_default().clone();
        let mut known = known.lock().await;
        if let Some(interpreter) = &*known {
            let is_stale = interpreter.installation.is_stale(&owner).await;
            if !is_stale.map_err(|stalled| failed(stalled.to_string()))? {
                return Ok(interpreter.clone());
            }
        }
        let probed = probe(program, &Lane::of(&owner)).await.map_err(failed)?;
        let interpreter = Interpreter { base_class: self.base_class.clone(), ..probed };
        Ok(known.insert(interpreter.into()).clone())
    }
}

async fn probe(program: &Path, lane: &Lane) -> Result<Interpreter, String> {
    let mut command = Command::new(program);
    // -I and -S keep every `.pth` file and the working directory out of this run.
    command.args(["-I", "-S", "-X", "utf8", "-c", PROBE]).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = async { lane.run(move || command.spawn()).await??.wait_with_output().await };
    let output = tokio::time::timeout(PROBE_TIMEOUT, run)
        .await
        .map_err(|_| format!("it did not answer in {} s", PROBE_TIMEOUT.as_secs()))?
        .map_err(|error| error.to_string())?;
    let report = String::from_utf8_lossy(&output.stdout).into_owned();
    let parsed = lane.run(move || parse(&report)).await.map_err(|stalled| stalled.to_string())?;
    let interpreter = parsed.ok_or_else(|| {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().next().unwrap_or("it does not answer as Python does");
        format!("{said} ({})", output.status)
    })?;
    match interpreter.version {
        (major, minor) if (major, minor) < OLDEST_VERSION => {
            Err(format!("it is version {major}.{minor}"))
        }
        _ => Ok(interpreter),
    }
}

fn parse(report: &str) -> Option<Interpreter> {
    let fields: Vec<&str> = report.split('\0').collect();
    let [major, minor, executable, prefix, user_base, user_site] = fields[..] else {
        return None;
    };
    let has_user_site = Path::new(user_site).is_dir();
    let environment =
        Path::new(executable).ancestors().nth(2).filter(|dir| dir.join("pyvenv.cfg").exists());
    let installed = [
        Some(prefix.as_ref()),
        Some(executable.as_ref()),
        environment,
        has_user_site.then_some(user_site.as_ref()),
    ];
    Some(Interpreter {
        installation: Input::now(
            environment.map_or(executable.into(), |dir| dir.join("pyvenv.cfg")),
        ),
        installed_in: installed.into_iter().flatten().map(PathBuf::from).collect(),
        executable: executable.into(),
        version: (major.parse().ok()?, minor.parse().ok()?),
        user_base: has_user_site.then(|| user_base.into()),
        base_class: None,
    })
}
