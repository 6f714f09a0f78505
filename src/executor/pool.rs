//! Spare workers, kept ready for each process spec that is in use.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use super::interpreter::Interpreter;
use super::os::{self, ForkServer, Kind, Launch, Worker};
use super::temporary::TempFolder;
use super::{bundle, native};
use crate::model::{Python, Secrets};
use crate::sandbox::Anchors;
use crate::sandbox::ProcessSpec;
use crate::sys::lane::Lane;
use crate::sys::os::release_freed_memory;
use crate::sys::sync::lock;

/// One spare answers while the next is being made.
const SPARES: usize = 2;
/// Past this, the pool that was used longest ago is retired.
const MAX_POOLS: usize = 64;
const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// Preloaded packages can take seconds to load again.
const IDLE_LIMIT_WITH_PRELOAD: Duration = Duration::from_secs(900);
const IDLE_CHECK: Duration = Duration::from_secs(5);
/// Import names come from agents' text; far fewer than this are standard modules.
const MAX_IMPORTS: usize = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) spec: Arc<ProcessSpec>,
    /// `None` for this binary's own tools.
    pub(super) python: Option<Python>,
}

impl Key {
    fn idle_limit(&self) -> Duration {
        if self.python.as_ref().is_some_and(|python| !python.preload.is_empty()) {
            IDLE_LIMIT_WITH_PRELOAD
        } else {
            IDLE_LIMIT
        }
    }
}

pub(super) struct Pools {
    forks: bool,
    /// `None` once the executor has shut down.
    open: Mutex<Option<HashMap<Key, Entry>>>,
}

struct Entry {
    pool: Arc<Pool>,
    last_used: Instant,
}

impl Entry {
    fn in_use(&mut self) -> Arc<Pool> {
        self.last_used = Instant::now();
        self.pool.clone()
    }
}

impl Pools {
    pub(super) fn new(forks: bool) -> Arc<Self> {
        let pools = Arc::new(Self { forks, open: Mutex::new(Some(HashMap::new())) });
        tokio::spawn(Self::retire_idle(Arc::downgrade(&pools)));
        pools
    }

    pub(super) async fn get(
        &self,
        key: Key,
        interpreter: Option<Arc<Interpreter>>,
        secrets: &Secrets,
    ) -> io::Result<Arc<Pool>> {
        let known = self.lock().as_mut().and_then(|open| Some(open.get_mut(&key)?.in_use()));
        if let Some(pool) = &known
            && pool.runs(interpreter.as_ref())
            && pool.anchors.hold().await?
        {
            return Ok(pool.clone());
        }
        let spec = bundle::with_installation(&key.spec, interpreter.as_deref());
        let lane = Lane::of(spec.tenant.as_str());
        let prepare = move || {
            spec.create_dirs()?;
            io::Result::Ok((Anchors::of(&spec)?, TempFolder::of(&spec)))
        };
        let (anchors, temp) = lane.run(prepare).await??;

        let mut guard = self.lock();
        let open = guard.as_mut().ok_or_else(|| io::Error::other("the gateway is stopping"))?;
        // Another job may have made one meanwhile.
        if let Some(pool) = open.get_mut(&key).map(Entry::in_use)
            && known.is_none_or(|outdated| !Arc::ptr_eq(&outdated, &pool))
            && pool.runs(interpreter.as_ref())
        {
            return Ok(pool);
        }
        if open.len() >= MAX_POOLS {
            let oldest = open.iter().min_by_key(|(_, entry)| entry.last_used);
            oldest.map(|(key, _)| key.clone()).and_then(|key| open.remove(&key));
        }
        let (forks, stock) = (self.forks, tokio::sync::Mutex::default());
        let secrets = secrets.clone();
        let pool =
            Arc::new(Pool { key: key.clone(), interpreter, anchors, temp, secrets, forks, stock });
        open.insert(key, Entry { pool: pool.clone(), last_used: Instant::now() });
        Ok(pool)
    }

    pub(super) fn close(&self) {
        self.lock().take();
    }

    async fn retire_idle(pools: Weak<Self>) {
        loop {
            tokio::time::sleep(IDLE_CHECK).await;
            let Some(pools) = pools.upgrade() else { return };
            let retired = pools.lock().as_mut().map_or(0, |open| {
                open.extract_if(|key, entry| entry.last_used.elapsed() >= key.idle_limit()).count()
            });
            if retired > 0 {
                tokio::task::spawn_blocking(release_freed_memory);
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<HashMap<Key, Entry>>> {
        lock(&self.open)
    }
}

/// Dropping a pool ends its spares, and its fork server once the last call on it is over.
pub(super) struct Pool {
    key: Key,
    interpreter: Option<Arc<Interpreter>>,
    anchors: Arc<Anchors>,
    pub(super) temp: Option<Arc<TempFolder>>,
    /// Kept out of the log, should a preloaded package print them.
    secrets: Secrets,
    forks: bool,
    stock: tokio::sync::Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    server: Option<Arc<ForkServer>>,
    spares: VecDeque<Worker>,
    imports: BTreeSet<String>,
    /// The part of `imports` that the running fork server has not heard of.
    new_imports: Vec<String>,
}

impl Pool {
    fn runs(&self, interpreter: Option<&Arc<Interpreter>>) -> bool {
        self.interpreter.as_ref().map(Arc::as_ptr) == interpreter.map(Arc::as_ptr)
    }

    /// A worker that has run nothing. Those made from now on have `imports` loaded.
    pub(super) async fn take(&self, imports: &[String]) -> io::Result<Worker> {
        let mut stock = self.stock.lock().await;
        for name in imports {
            if stock.imports.len() < MAX_IMPORTS && !stock.imports.contains(name) {
                stock.imports.insert(name.clone());
                stock.new_imports.push(name.clone());
            }
        }
        match stock.spares.pop_front() {
            Some(spare) => Ok(spare),
            None => self.make(&mut stock).await,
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

    async fn make(&self, stock: &mut Stock) -> io::Result<Worker> {
        let new_imports = std::mem::take(&mut stock.new_imports);
        if let Some(server) = &stock.server
            && let Ok(worker) = server.fork(&new_imports).await
        {
            return Ok(worker);
        }
        let Key { spec, python } = &self.key;
        let (Some(python), Some(interpreter)) = (python, &self.interpreter) else {
            let (program, arguments) = (os::own_program()?, vec![native::COMMAND.into()]);
            return os::start(&Launch {
                program,
                arguments,
                spec: ProcessSpec::clone(spec),
                hidden: self.anchors.hidden(),
                kind: Kind::OwnTool,
            })
            .await;
        };
        let forks = self.forks && os::CAN_FORK;
        let startup = bundle::startup(
            spec,
            python,
            interpreter,
            &stock.imports,
            self.anchors.hidden(),
            forks,
        );
        if forks {
            let server =
                ForkServer::start(&startup.launch, &startup.greeting, &self.secrets).await?;
            return stock.server.insert(server).fork(&[]).await;
        }
        let mut worker = os::start(&startup.launch).await?;
        worker.input.write_all(&startup.greeting.concat()).await?;
        Ok(worker)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pool_is_retired_after_an_idle_minute_or_fifteen_with_preload() {
        let pools = Pools::new(true);
        let key = |preload: &[&str]| Key {
            spec: Arc::default(),
            python: Some(Python {
                program: "python3".into(),
                preload: preload.iter().map(|&name| name.into()).collect(),
            }),
        };
        let none = Secrets::default();
        let get =
            async |preload| Arc::downgrade(&pools.get(key(preload), None, &none).await.unwrap());
        let (plain, preloaded) = (get(&[]).await, get(&["numpy"]).await);
        let are_alive = async |seconds| {
            sleep(Duration::from_secs(seconds)).await;
            [&plain, &preloaded].map(|pool| pool.upgrade().is_some())
        };
        assert_eq!(are_alive(59).await, [true, true]);
        assert!(get(&[]).await.ptr_eq(&plain));
        assert_eq!(are_alive(59).await, [true, true]);
        assert_eq!(are_alive(7).await, [false, true]);
        assert_eq!(are_alive(900 - 126).await, [false, true]);
        assert_eq!(are_alive(7).await, [false, false]);
    }
}
