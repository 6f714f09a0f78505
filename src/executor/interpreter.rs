//! Finds the real interpreter behind a name, once: a version manager's shim is slow to start.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::model::Python;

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
    /// What it must be able to read in order to run.
    pub(super) installed_in: Vec<PathBuf>,
    /// Where the gateway's own user has installed packages, if anywhere.
    pub(super) user_base: Option<PathBuf>,
    /// The base class to give it, in place of the built-in one.
    pub(super) base_class: Option<BaseClassFile>,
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

/// One entry for each interpreter that a config has named.
pub(super) struct Interpreters {
    known: Mutex<HashMap<PathBuf, Arc<Interpreter>>>,
    base_class: Option<BaseClassFile>,
}

impl Interpreters {
    pub(super) fn new(base_class: Option<BaseClassFile>) -> Self {
        Self { known: Mutex::default(), base_class }
    }

    pub(super) async fn resolve(&self, python: &Python) -> Result<Arc<Interpreter>, PythonError> {
        let program = &python.program;
        let mut known = self.known.lock().await;
        if let Some(interpreter) = known.get(program) {
            return Ok(interpreter.clone());
        }
        let failed = |cause| PythonError { program: program.clone(), cause };
        let probed = probe(program).await.map_err(failed)?;
        let interpreter = Arc::new(Interpreter { base_class: self.base_class.clone(), ..probed });
        known.insert(program.clone(), interpreter.clone());
        Ok(interpreter)
    }
}

async fn probe(program: &Path) -> Result<Interpreter, String> {
    let mut command = Command::new(program);
    // -I and -S keep every `.pth` file and the working directory out of this run.
    command.args(["-I", "-S", "-X", "utf8", "-c", PROBE]).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PROBE_TIMEOUT, command.output())
        .await
        .map_err(|_| format!("it did not answer in {} s", PROBE_TIMEOUT.as_secs()))?
        .map_err(|error| error.to_string())?;
    let interpreter = parse(&String::from_utf8_lossy(&output.stdout)).ok_or_else(|| {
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
        installed_in: installed.into_iter().flatten().map(PathBuf::from).collect(),
        executable: executable.into(),
        version: (major.parse().ok()?, minor.parse().ok()?),
        user_base: has_user_site.then(|| user_base.into()),
        base_class: None,
    })
}
