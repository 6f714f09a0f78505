use tokio::time::sleep;

use super::*;
use crate::model::Python;
use crate::sandbox::ProcessSpec;

async fn get(pools: &Pools, tenant: &str, preload: &[&str]) -> Weak<Pool> {
    let spec = ProcessSpec { tenant: tenant.parse().unwrap(), ..ProcessSpec::default() };
    let preload = preload.iter().map(|&name| name.into()).collect();
    let python = Some(Python::new("python3".into(), preload));
    let key = Key { spec: spec.into(), python, packages: None };
    Arc::downgrade(&pools.get(key, None, &Secrets::default()).await.unwrap())
}

fn alive<const N: usize>(pools: [&Weak<Pool>; N]) -> [bool; N] {
    pools.map(|pool| pool.upgrade().is_some())
}

#[tokio::test(start_paused = true)]
async fn a_pool_is_retired_after_an_idle_minute_or_fifteen_with_preload() {
    let pools = Pools::new(true);
    let (plain, preloaded) = (get(&pools, "a", &[]).await, get(&pools, "a", &["numpy"]).await);
    let are_alive = async |seconds| {
        sleep(Duration::from_secs(seconds)).await;
        alive([&plain, &preloaded])
    };
    assert_eq!(are_alive(59).await, [true, true]);
    assert!(get(&pools, "a", &[]).await.ptr_eq(&plain));
    assert_eq!(are_alive(59).await, [true, true]);
    assert_eq!(are_alive(7).await, [false, true]);
    assert_eq!(are_alive(900 - 126).await, [false, true]);
    assert_eq!(are_alive(7).await, [false, false]);
}

#[tokio::test(start_paused = true)]
async fn past_the_budget_the_tenant_that_has_most_loses_its_oldest_pool() {
    let pools = Pools::new(true);
    pools.set_budget(3 * USUAL_BYTES);
    let later = async |tenant, preload| {
        sleep(Duration::from_millis(1)).await;
        get(&pools, tenant, &[preload]).await
    };
    let modest = later("modest", "a").await;
    let (first, second) = (later("greedy", "a").await, later("greedy", "b").await);
    assert_eq!(alive([&modest, &first, &second]), [true; 3]);
    let third = later("greedy", "c").await;
    assert_eq!(alive([&modest, &first, &second, &third]), [true, false, true, true]);

    pools.set_budget(1);
    sleep(CHECK_EVERY).await;
    assert_eq!(alive([&modest, &second, &third]), [false, false, true]);
}
