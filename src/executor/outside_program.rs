//! Gets ready to start a program that is not ours: a server, or the command of `run`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::os::{Kind, Launch};
use super::temporary::{TempFolder, Tenure};
use crate::sandbox::{Anchors, ProcessSpec, interpreter_of};
use crate::sys::lane::Lane;
use crate::sys::paths::real_path;

pub(crate) struct OutsideProgram {
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) spec: ProcessSpec,
    /// In place of the spec's own folder.
    pub(crate) start_dir: Option<PathBuf>,
    /// Whether it may read what it is installed with, beyond the role's grants.
    pub(crate) reads_own_installation: bool,
}

pub(super) struct Prepared {
    pub(super) launch: Launch,
    pub(super) anchors: Arc<Anchors>,
    pub(super) tenure: Option<Tenure>,
}

impl OutsideProgram {
    pub(super) async fn prepare(self, kind: Kind) -> io::Result<Prepared> {
        Lane::of(self.spec.tenant.as_str()).run(move || self.look_around(kind)).await?
    }

    fn look_around(mut self, kind: Kind) -> io::Result<Prepared> {
        self.spec.background = false;
        self.spec.create_dirs()?;
        let found = self.locate()?;
        if self.reads_own_installation {
            let start = self.start_dir.clone().unwrap_or_default();
            let paths: Vec<_> = self.arguments.iter().map(|it| start.join(it).into()).collect();
            self.spec.grant_installation(&found, &paths);
        }
        if let Some(missing) = self.start_dir.as_ref().filter(|it| !it.is_dir()) {
            return Err(io::Error::other(format!(
                "its `cwd`, {missing:?}, is not a folder; create it"
            )));
        }
        // An observer is to see the refusal for itself.
        if !self.spec.confinement.brokered.as_ref().is_some_and(|it| it.observes) {
            self.check_access(&found)?;
        }
        let Self { program, arguments, spec, start_dir, .. } = self;
        let (anchors, tenure) = (Anchors::of(&spec)?, TempFolder::of(&spec).map(|it| it.enter()));
        // Programs show the name that they were called by.
        let program =
            if kind == Kind::Attached && crate::sys::os::CAN_CONFINE { program } else { found };
        let launch = Launch { program, arguments, spec, start_dir, hidden: anchors.hidden(), kind };
        Ok(Prepared { launch, anchors, tenure })
    }

    fn locate(&self) -> io::Result<PathBuf> {
        let Self { program, spec, .. } = self;
        spec.find_program(program).ok_or_else(|| {
            let is_path = program.components().count() > 1;
            let fix = if is_path {
                "is missing or not executable; correct its path, or its mode"
            } else if program.to_string_lossy().contains(' ') {
                "is not on the role's PATH; in `command`, give each argument a string of its own"
            } else {
                "is not on the role's PATH; install it, or add its folder to the role's `path`"
            };
            let kind = match is_path && spec.cwd.join(program).exists() {
                true => io::ErrorKind::PermissionDenied,
                false => io::ErrorKind::NotFound,
            };
            io::Error::new(kind, format!("{program:?} {fix}"))
        })
    }

    fn check_access(&self, found: &std::path::Path) -> io::Result<()> {
        let interpreter = interpreter_of(found).map(|(program, _)| program);
        if let Some(missing) = interpreter.as_ref().filter(|it| it.is_absolute() && !it.exists()) {
            let why = format!(
                "{found:?} is a script for {missing:?}, which is missing; install it again"
            );
            return Err(io::Error::other(why));
        }
        let Some(files) = &self.spec.confinement.files else { return Ok(()) };
        let needed = [Some(real_path(found)), interpreter.map(|it| real_path(&it))];
        match needed.into_iter().flatten().find(|file| !files.can_read(file)) {
            Some(file) => Err(io::Error::other(format!(
                "the role cannot read {file:?}; add it, or the folder that it is installed in, to the role's `read`"
            ))),
            None => Ok(()),
        }
    }
}
