//! Spare and kept workers, ready for the jobs that have one process spec and import the same.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

use super::interpreter::Interpreter;
use super::kept::Kept;
use super::os::{self, ForkServer, Kind, Launch, Root, Worker};
use super::packages::Packages;
use super::temporary::TempFolder;
use super::{bundle, native};
use crate::model::{Python, Secrets};
use crate::sandbox::{Anchors, Attendance, ProcessSpec};
use crate::sys::lane::Lane;

/// One spare answers while the next is being made.
const SPARES: usize = 2;
/// A rehearsal shortens a call's wait, but adds to the work. Under load only the work counts.
const BUSY_FOR: Duration = Duration::from_millis(20);
/// Import names come from agents' text; far fewer than this are standard modules.
const MAX_IMPORTS: usize = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) spec: Arc<ProcessSpec>,
    /// `None` for this binary's own tools.
    pub(super) python: Option<Python>,
    /// A heavy package makes every fork dearer, so only the files that import it share its pool.
    pub(super) packages: Option<Arc<Packages>>,
}

/// Dropping a pool ends its idle workers, and its fork server once the last call on it is over.
pub(super) struct Pool {
    pub(super) key: Key,
    interpreter: Option<Arc<Interpreter>>,
    pub(super) anchors: Arc<Anchors>,
    pub(super) kept: Kept,
    pub(super) temp: Option<Arc<TempFolder>>,
    /// Kept out of the log, should a preloaded package print them.
    secrets: Secrets,
    forks: bool,
    stock: tokio::sync::Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    server: Option<Arc<ForkServer>>,
    spares: VecDeque<Spare>,
    imports: BTreeSet<String>,
    /// The part of `imports` that the running fork server has not heard of.
    new_imports: Vec<String>,
    /// When a job last found no spare.
    ran_out_at: Option<Instant>,
}

/// A started one may need the network for its imports, as it would in a call.
pub(super) struct Spare(pub(super) Worker, pub(super) Option<Attendance>);

impl Pool {
    pub(super) async fn new(
        key: Key,
        interpreter: Option<Arc<Interpreter>>,
        secrets: &Secrets,
        forks: bool,
    ) -> io::Result<Self> {
        let spec =
            bundle::with_installation(&key.spec, key.python.as_ref().zip(interpreter.as_deref()));
        let lane = Lane::of(spec.tenant.as_str());
        let prepare = move || {
            spec.create_dirs()?;
            io::Result::Ok((Anchors::of(&spec)?, TempFolder::of(&spec)))
        };
        let (anchors, temp) = lane.run(prepare).await??;
        let (secrets, (kept, stock)) = (secrets.clone(), Default::default());
        Ok(Self { key, interpreter, anchors, kept, temp, secrets, forks, stock })
    }

    /// The processes beneath which all its idle ones stand. Those being made are left out.
    pub(super) fn roots(&self) -> Vec<Root> {
        let mut roots = self.kept.roots();
        if let Ok(stock) = self.stock.try_lock() {
            roots.extend(stock.spares.iter().filter_map(|Spare(worker, _)| worker.tree.root()));
            roots.extend(stock.server.as_ref().map(|server| server.root()));
        }
        roots
    }

    pub(super) fn runs(&self, interpreter: Option<&Arc<Interpreter>>) -> bool {
        self.interpreter.as_ref().map(Arc::as_ptr) == interpreter.map(Arc::as_ptr)
    }

    /// A worker that has run nothing. Those made from now on have `imports` loaded.
    pub(super) async fn take(&self, imports: &[String]) -> io::Result<Spare> {
        let mut stock = self.stock.lock().await;
        for name in imports {
            if stock.imports.len() < MAX_IMPORTS && !stock.imports.contains(name) {
                stock.imports.insert(name.clone());
                stock.new_imports.push(name.clone());
            }
        }
        match stock.spares.pop_front() {
            Some(spare) => Ok(spare),
            None => {
                stock.ran_out_at = Some(Instant::now());
                self.make(&mut stock).await
            }
        }
    }

    /// For when a spare was found dead, since whatever killed it may have killed the others.
    pub(super) async fn discard_spares(&self) {
        self.stock.lock().await.spares.clear();
    }

    pub(super) async fn restock(&self) {
        let mut stock = self.stock.lock().await;
        while stock.spares.len() < SPARES {
            // The next job meets the same error, and has someone to tell.
            let Ok(spare) = self.make(&mut stock).await else { return };
            stock.spares.push_back(spare);
        }
    }

    async fn make(&self, stock: &mut Stock) -> io::Result<Spare> {
        let imports = std::mem::take(&mut stock.new_imports);
        let rehearses = stock.ran_out_at.is_none_or(|at| at.elapsed() > BUSY_FOR);
        if let Some(server) = &stock.server
            && let Ok(worker) = server.fork(&imports, rehearses).await
        {
            return Ok(Spare(worker, None));
        }
        let Key { spec, python, packages } = &self.key;
        let (Some(python), Some(interpreter)) = (python, &self.interpreter) else {
            let (program, arguments) = (os::own_program()?, vec![native::COMMAND.into()]);
            let (spec, hidden) = (ProcessSpec::clone(spec), self.anchors.hidden());
            let launch =
                Launch { program, arguments, spec, start_dir: None, hidden, kind: Kind::OwnTool };
            return Ok(Spare(os::start(&launch).await?, None));
        };
        let forks = self.forks && os::CAN_FORK;
        let startup = bundle::startup(
            spec,
            python,
            interpreter,
            (&stock.imports, packages.as_ref().map_or(&[], |it| &it.learned.modules)),
            self.anchors.hidden(),
            forks,
        );
        if forks {
            let (launch, greeting) = (&startup.launch, &startup.greeting);
            let server = ForkServer::start(launch, greeting, &self.secrets, packages.is_some());
            return Ok(Spare(stock.server.insert(server.await?).fork(&[], rehearses).await?, None));
        }
        let mut worker = os::start(&startup.launch).await?;
        let secrets = || watch::channel(self.secrets.clone()).1;
        let network = packages.as_ref().and_then(|_| worker.tree.attend("an import", secrets));
        worker.input.write_all(&startup.greeting.concat()).await?;
        Ok(Spare(worker, network))
    }
}
