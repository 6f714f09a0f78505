//! Moves a request off the runtime once it turns out to be heavy.
//!
//! Parsing, checking, copying and freeing a large message all take long, and much of that is inside
//! libraries. So the whole future moves: each poll of it runs on its owner's computing thread.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::lane::{Lane, blocking};
use super::os;

/// Less than this takes about a millisecond to handle.
pub(crate) const HEAVY_BYTES: usize = 256 << 10;
/// After a request of this size, the allocator is told to give back what it has freed.
const HUGE_BYTES: usize = 8 << 20;
const RELEASE_AFTER: Duration = Duration::from_secs(1);
const RELEASE_EVERY: Duration = Duration::from_secs(5);

/// One request's weight: the memory that it and its answer take.
#[derive(Clone)]
pub(crate) struct Workload(Arc<Weight>);

struct Weight {
    owner: String,
    bytes: AtomicUsize,
}

impl Workload {
    pub(crate) fn new(owner: &str, bytes: usize) -> Self {
        Self(Arc::new(Weight { owner: owner.to_owned(), bytes: bytes.into() }))
    }

    pub(crate) fn owner(&self) -> &str {
        &self.0.owner
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn is_heavy(&self) -> bool {
        self.bytes() >= HEAVY_BYTES
    }

    /// Within [`Self::carry`], what follows runs off the runtime if this makes the request heavy.
    pub(crate) async fn add(&self, bytes: usize) {
        let before = self.0.bytes.fetch_add(bytes, Ordering::Relaxed);
        if before < HEAVY_BYTES && self.is_heavy() {
            tokio::task::yield_now().await;
        }
    }

    /// Awaits `future`, on the runtime for as long as the request is light.
    pub(crate) fn carry<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> impl Future<Output = T> {
        // At once, or each future around this one would hold a copy and be as dear to move.
        self.carry_boxed(Box::pin(future))
    }

    async fn carry_boxed<T: Send + 'static>(&self, mut future: BoxFuture<'static, T>) -> T {
        let while_light = poll_fn(|context| match self.is_heavy() {
            true => Poll::Ready(None),
            false => future.as_mut().poll(context).map(Some),
        });
        if let Some(output) = while_light.await {
            return output;
        }
        let (lane, wakeup) = (Lane::of(self.owner()), Arc::<Wakeup>::default());
        let mut parked = Parked(Some(future));
        loop {
            let waker = Waker::from(wakeup.clone());
            match lane.compute(move || parked.poll(&waker)).await {
                Ok(output) => return output,
                Err(pending) => parked = pending,
            }
            wakeup.0.notified().await;
        }
    }
}

#[derive(Default)]
struct Wakeup(Notify);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// A heavy future between two polls. If it is cancelled, it is freed off the runtime too.
struct Parked<T: 'static>(Option<BoxFuture<'static, T>>);

impl<T> Parked<T> {
    fn poll(mut self, waker: &Waker) -> Result<T, Self> {
        let mut future = self.0.take().expect("only a poll or a drop takes it");
        match future.as_mut().poll(&mut Context::from_waker(waker)) {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => Err(Self(Some(future))),
        }
    }
}

impl<T> Drop for Parked<T> {
    fn drop(&mut self) {
        if let Some((future, runtime)) = self.0.take().zip(Handle::try_current().ok()) {
            let free: Box<dyn FnOnce() + Send> = Box::new(|| drop(future));
            runtime.spawn_blocking(free);
        }
    }
}

impl Drop for Weight {
    fn drop(&mut self) {
        if *self.bytes.get_mut() >= HUGE_BYTES {
            release_memory_soon();
        }
    }
}

/// Has the allocator give back what it has freed, once nothing has asked for that for a while.
pub(crate) fn release_memory_soon() {
    static LATEST: AtomicU64 = AtomicU64::new(0);

    let Ok(runtime) = Handle::try_current() else { return };
    let this = LATEST.fetch_add(1, Ordering::Relaxed) + 1;
    runtime.spawn(async move {
        tokio::time::sleep(RELEASE_AFTER).await;
        // In a stream of large requests, the next would only ask for it all again.
        if LATEST.load(Ordering::Relaxed) == this {
            tokio::task::spawn_blocking(os::release_freed_memory);
        }
    });
}

/// Under steady traffic each heap would otherwise stay as large as it has ever been.
pub(crate) async fn release_memory_regularly() {
    loop {
        tokio::time::sleep(RELEASE_EVERY).await;
        blocking(os::release_freed_memory).await;
    }
}

#[cfg(test)]
mod tests;
