//! The queue and the rates, on a clock that moves only when told to.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use tokio::time::advance;

use super::*;

const MOMENT: Duration = Duration::from_millis(1);

type Admitting<'a> = Pin<Box<dyn Future<Output = Result<Slot<'a>, Busy>> + 'a>>;

/// A call that has arrived.
struct Call<'a> {
    admitting: Admitting<'a>,
    outcome: Option<Result<Slot<'a>, Busy>>,
}

impl<'a> Call<'a> {
    /// `who` is `TENANT/ROLE/SUBJECT`.
    fn by(admission: &'a Admission, who: &str, quotas: Quotas) -> Self {
        let [tenant, role, subject] = who.split('/').collect::<Vec<_>>()[..] else {
            panic!("{who}")
        };
        let tenant_role =
            TenantRole { tenant: tenant.parse().unwrap(), role: role.parse().unwrap() };
        let caller = Caller { subject: subject.to_owned(), ..Caller::with_whole_role(tenant_role) };
        let admitting =
            Box::pin(async move { admission.admit(&caller, quotas, None, || ()).await });
        let mut call = Self { admitting, outcome: None };
        call.state();
        call
    }

    /// "runs", "waits", or why it was refused.
    fn state(&mut self) -> String {
        if self.outcome.is_none()
            && let Poll::Ready(outcome) =
                self.admitting.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            self.outcome = Some(outcome);
        }
        match &self.outcome {
            Some(Ok(_)) => "runs".to_owned(),
            Some(Err(busy)) => busy.to_string(),
            None => "waits".to_owned(),
        }
    }

    /// Starts it, if it may, and ends it.
    fn run(mut self) -> String {
        if let Some(Ok(slot)) = &mut self.outcome {
            slot.start();
        }
        self.state()
    }
}

fn slots(concurrency: usize) -> Quotas {
    Quotas { concurrency, is_shared: false, tenant: Quota::default(), role: Quota::default() }
}

fn rated(rate: &str) -> Quota {
    Quota { concurrency: None, rate: Some(rate.parse().unwrap()) }
}

#[tokio::test(start_paused = true)]
async fn a_call_may_wait_30_seconds() {
    let admission = Admission::default();
    let [first, mut second, mut third] =
        [(); 3].map(|()| Call::by(&admission, "a/dev/x", slots(1)));
    advance(Duration::from_secs(30) - MOMENT).await;
    assert_eq!([second.state(), third.state()], ["waits", "waits"]);
    drop(first);
    assert_eq!([second.state(), third.state()], ["runs", "waits"]);
    advance(2 * MOMENT).await;
    let refusal = third.state();
    assert!(refusal.contains("30 s") && refusal.contains("`concurrency`"), "{refusal}");
    drop(second);
    assert_eq!(admission.load(), (0, 0));
    assert_eq!(Call::by(&admission, "a/dev/x", slots(1)).run(), "runs");
}

#[tokio::test(start_paused = true)]
async fn a_free_slot_goes_to_the_tenant_that_has_the_fewest() {
    let admission = Admission::default();
    let [first, _second, mut third] = [(); 3].map(|()| Call::by(&admission, "a/dev/x", slots(2)));
    let mut later = Call::by(&admission, "b/dev/x", slots(2));
    drop(first);
    assert_eq!([third.state(), later.state()], ["waits", "runs"]);
    drop(later);
    assert_eq!(third.state(), "runs");
}

#[tokio::test(start_paused = true)]
async fn a_role_at_its_limit_holds_up_no_other() {
    let admission = Admission::default();
    let narrow = Quotas { role: Quota { concurrency: Some(1), rate: None }, ..slots(8) };
    let [_first, mut second] = [(); 2].map(|()| Call::by(&admission, "a/dev/x", narrow));
    assert_eq!([second.state(), Call::by(&admission, "a/ops/x", narrow).run()], ["waits", "runs"]);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_only_its_tenant() {
    let admission = Admission::default();
    let call = |who| Call::by(&admission, who, slots(1));
    let mut calls: Vec<_> = (0..=MAX_WAITING_PER_TENANT).map(|_| call("a/dev/x")).collect();
    assert!(call("a/dev/x").run().contains("queue is full"));
    assert_eq!(call("b/dev/x").run(), "waits");
    calls.pop();
    assert_eq!(call("a/dev/x").run(), "waits");
}

#[tokio::test(start_paused = true)]
async fn a_rate_allows_a_burst_and_then_comes_back_evenly() {
    let admission = Admission::default();
    let run = |who| Call::by(&admission, who, Quotas { role: rated("3/h"), ..slots(8) }).run();
    assert_eq!([(); 3].map(|()| run("a/dev/x")), ["runs"; 3]);
    assert!(run("a/dev/x").ends_with("Try again in 1200 s."));
    assert_eq!(run("a/dev/another"), "runs");
    advance(Duration::from_secs(1199)).await;
    assert!(run("a/dev/x").ends_with("Try again in 1 s."));
    advance(Duration::from_secs(1)).await;
    assert_eq!([(); 2].map(|()| run("a/dev/x") == "runs"), [true, false]);
    advance(Duration::from_secs(24 * 3600)).await;
    assert_eq!([(); 4].map(|()| run("a/dev/x") == "runs"), [true, true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn only_a_call_that_starts_counts_and_against_both_rates() {
    let admission = Admission::default();
    let quotas = Quotas { tenant: rated("2/h"), role: rated("1/h"), ..slots(8) };
    let call = |who| Call::by(&admission, who, quotas);
    drop(call("a/dev/x"));
    assert_eq!(call("a/dev/x").run(), "runs");
    assert!(call("a/dev/x").run().starts_with("the role's"));
    assert_eq!(call("a/dev/y").run(), "runs");
    assert!(call("a/dev/z").run().starts_with("the tenant's"));
    assert_eq!(call("b/dev/z").run(), "runs");
}

#[tokio::test(start_paused = true)]
async fn a_shortened_period_applies_at_once() {
    let admission = Admission::default();
    let run =
        |rate| Call::by(&admission, "a/dev/x", Quotas { role: rated(rate), ..slots(8) }).run();
    assert_eq!(run("1/h"), "runs");
    assert!(run("1/s").ends_with("Try again in 1 s."));
    advance(Duration::from_secs(1)).await;
    assert_eq!(run("1/s"), "runs");
}
