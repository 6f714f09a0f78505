use std::sync::mpsc;

use futures_util::future::join_all;
use tokio::time::advance;

use super::*;

#[tokio::test(start_paused = true)]
async fn work_that_hangs_costs_only_its_owner_and_only_until_it_ends() {
    let (releases, hung): (Vec<_>, Vec<_>) = (0..2 * THREADS)
        .map(|_| {
            let (release, released) = mpsc::channel::<()>();
            let hang = move || released.recv().unwrap_err();
            (release, tokio::spawn(async { Lane::of("stuck").run(hang).await }))
        })
        .unzip();
    // The clock stands still while a thread is busy.
    advance(Duration::ZERO).await;
    assert_eq!(Lane::of("other").run(|| 1).await.unwrap(), 1);
    assert!(hung.iter().all(|waiter| !waiter.is_finished()));
    assert_eq!(Lane::of("stuck").0.blocking.available_permits(), 0);

    advance(PATIENCE).await;
    assert!(join_all(hung).await.into_iter().all(|outcome| outcome.unwrap().is_err()));
    assert_eq!(Lane::of("stuck").0.blocking.available_permits(), 0);
    drop(releases);
    assert_eq!(Lane::of("stuck").run(|| 2).await.unwrap(), 2);
}
