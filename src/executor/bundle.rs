//! The Python worker, embedded, and the command line that starts it.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::sync::LazyLock;

use super::interpreter::Interpreter;
use super::os::{Kind, Launch};
use crate::model::Python;
use crate::sandbox::ProcessSpec;
use crate::sys::digest::sha256;
use crate::sys::os::PYTHON_IN_ENVIRONMENT;

const BOOT: &str = include_str!("worker/boot.py");

macro_rules! sources {
    ($($module:literal)*) => {
        &[
            ("_rappmcp", include_str!("worker/__init__.py")),
            $((concat!("_rappmcp.", $module), include_str!(concat!("worker/", $module, ".py"))),)*
        ]
    };
}

const SOURCES: &[(&str, &str)] = sources!(
    "agent_classes" "annotations" "basic_agent" "boot" "call" "channel" "declared" "effects"
    "extras" "faults" "finish" "fork_server" "functions" "host" "inert" "job" "kept" "learning"
    "libc" "loader" "locked" "main" "origins" "packages" "preload" "scan" "sources" "spawning"
    "storage"
);

/// A fork server's socket takes each message whole, up to about three times this.
const MESSAGE_BYTES: usize = 64 << 10;

/// Differs between builds whose scans might.
pub(crate) static WORKER_DIGEST: LazyLock<String> = LazyLock::new(|| {
    sha256(
        SOURCES.iter().map(|(_, source)| *source).collect::<String>() + env!("CARGO_PKG_VERSION"),
    )
});

/// A process to start, and what to write to it before anything else.
pub(super) struct Startup {
    pub(super) launch: Launch,
    pub(super) greeting: Vec<Vec<u8>>,
}

pub(super) fn startup(
    spec: &ProcessSpec,
    python: &Python,
    interpreter: &Interpreter,
    (imports, learned): (&BTreeSet<String>, &[String]),
    hidden: Vec<OsString>,
    forks: bool,
) -> Startup {
    let seeds_hashes = spec.env.get("PYTHONHASHSEED").is_none();
    let bundle = serde_json::json!({
        "sources": SOURCES.iter().copied().collect::<BTreeMap<_, _>>(),
        "preload": python.preload,
        "base_class": interpreter.base_class,
        "seeds_hashes": seeds_hashes,
        "imports": imports,
        "learned": learned,
        "forks": forks,
        "ruleset": crate::sandbox::ruleset_descriptor(&spec.confinement),
    })
    .to_string();

    let mut spec = with_installation(spec, Some((python, interpreter)));
    // A schema built from a set must be the same on every start.
    if seeds_hashes {
        spec.env.set("PYTHONHASHSEED", "0");
    }
    let program = match &python.environment {
        Some(environment) => environment.join(PYTHON_IN_ENVIRONMENT),
        None => interpreter.executable.clone(),
    };
    if python.environment.is_some() {
        spec.env.search_first(program.parent().map(Into::into));
    }
    let mut arguments: Vec<OsString> = ["-B", "-X", "utf8"].map(Into::into).into();
    if interpreter.version >= (3, 11) {
        arguments.push("-P".into());
    }
    // HOME may have moved. Packages come from the real user's, and never from the new one.
    match interpreter.user_base.as_ref().filter(|_| python.environment.is_none()) {
        Some(base) => spec.env.set("PYTHONUSERBASE", base),
        None => arguments.push("-s".into()),
    }
    let read_boot = format!("exec(open(0, 'rb', 0, closefd=False).read({}))", BOOT.len());
    arguments.extend(["-c".into(), read_boot.into(), bundle.len().to_string().into()]);

    Startup {
        launch: Launch {
            start_dir: None,
            program,
            arguments,
            spec,
            hidden,
            kind: if forks { Kind::ForkServer } else { Kind::Worker },
        },
        greeting: [BOOT.as_bytes()]
            .into_iter()
            .chain(bundle.as_bytes().chunks(MESSAGE_BYTES))
            .map(Into::into)
            .collect(),
    }
}

/// `spec`, with the right to read what `interpreter` needs in order to run.
pub(super) fn with_installation(
    spec: &ProcessSpec,
    interpreter: Option<(&Python, &Interpreter)>,
) -> ProcessSpec {
    let mut spec = spec.clone();
    if let Some((files, (python, interpreter))) = spec.confinement.files.as_mut().zip(interpreter) {
        files.programs.extend_from_slice(&interpreter.installed_in);
        files.programs.extend(python.environment.clone());
    }
    spec
}
