use std::thread;

use tokio::sync::oneshot;

use super::*;

#[tokio::test]
async fn a_future_leaves_the_runtime_when_it_becomes_heavy_and_is_still_woken() {
    let (runtime, workload) = (thread::current().id(), Workload::new("tenant", 0));
    let inner = workload.clone();
    let threads = workload.carry(async move {
        inner.add(HEAVY_BYTES - 1).await;
        let light = thread::current().id();
        inner.add(1).await;
        let heavy = thread::current().id();
        tokio::time::sleep(Duration::from_millis(1)).await;
        [light, heavy, thread::current().id()]
    });
    assert_eq!(threads.await.map(|thread| thread == runtime), [true, false, false]);
}

#[tokio::test]
async fn a_heavy_future_that_is_cancelled_is_dropped() {
    let ((started, has_started), (held, is_dropped)) =
        (oneshot::channel(), oneshot::channel::<()>());
    let workload = Workload::new("tenant", HEAVY_BYTES);
    let endless = workload.carry(async move {
        let _held = held;
        started.send(()).unwrap();
        std::future::pending::<()>().await
    });
    tokio::select! {
        () = endless => unreachable!(),
        started = has_started => started.unwrap(),
    }
    assert!(is_dropped.await.is_err());
}
