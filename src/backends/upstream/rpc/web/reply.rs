//! From the response to a request's POST to its outcome.

use std::sync::Arc;

use reqwest::StatusCode;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::events::Events;
use super::link::Response;
use super::session::Session;
use crate::backends::upstream::error::{ConnectionError, Failure, Kind, RpcError};
use crate::backends::upstream::rpc::{Request, STRAY_GRACE};

/// Resuming a broken stream asks only for its rest, and so runs nothing again.
const FRUITLESS_RESUMPTIONS: usize = 2;

impl Session {
    pub(super) async fn outcome(
        self: &Arc<Self>,
        response: Response,
        id: u64,
        request: &Request<'_>,
    ) -> Result<Value, Failure> {
        let status = response.status();
        if status.is_success() && response.is_stream() {
            return Box::pin(self.follow(Events::of(response), id, request)).await;
        }
        let body = response.body().await?;
        let words = (!status.is_success()).then(|| String::from_utf8_lossy(&body).into_owned());
        // Whatever id it bears, it can answer no other request.
        let reply = self.take(body, Some(id), request.workload).await.pop();
        let Some(words) = words else {
            let nothing = || {
                Kind::Garbled
                    .saying(format!("sent no MCP answer, with the HTTP status {}", status.as_u16()))
            };
            return reply.map_or_else(|| Err(nothing().into()), |(_, outcome)| outcome);
        };
        let (is_ours, error) = match reply {
            Some((named, Err(Failure::Refused(error)))) => (named == Some(id), Some(error)),
            _ => (false, None),
        };
        let lacks_method = error.as_ref().is_some_and(|it| it.code == RpcError::NO_SUCH_METHOD);
        let is_about_call = is_ours && error.as_ref().is_some_and(|it| !it.says("session"));
        let has_session = self.id.get().is_some() && !request.is_modern;
        let broken = match (status, error) {
            (StatusCode::NOT_FOUND, _) if has_session && !lacks_method && !is_about_call => {
                self.inbox.closed.cancel();
                Kind::Forgotten.saying("has forgotten its session (HTTP status 404)")
            }
            (StatusCode::BAD_REQUEST, _) if has_session && !is_ours => {
                self.inbox.closed.cancel();
                Kind::NotSent
                    .saying("refused its session (HTTP status 400), and gets a new one; try again")
            }
            (_, Some(error)) => return Err(Failure::Refused(error)),
            (_, None) => {
                Kind::Garbled.saying(format!("answered with the HTTP status {}", status.as_u16()))
            }
        };
        Err(broken.quoting(&words).into())
    }

    /// Reads a request's stream as far as its reply.
    async fn follow(
        self: &Arc<Self>,
        mut events: Events,
        id: u64,
        request: &Request<'_>,
    ) -> Result<Value, Failure> {
        let (mut fruitless, mut stray) = (0, None);
        loop {
            let next = match &stray {
                Some(since) => tokio::time::timeout_at(*since + STRAY_GRACE, events.next()).await,
                None => Ok(events.next().await),
            };
            let ended = match next.map_err(|_| ConnectionError::not_mcp())? {
                Ok(Some(data)) => {
                    fruitless = if data.is_empty() { fruitless } else { 0 };
                    for (named, outcome) in self.take(data, Some(id), request.workload).await {
                        if named == Some(id)
                            || named.is_none() && matches!(outcome, Err(Failure::Refused(_)))
                        {
                            events.finish();
                            return outcome;
                        }
                        stray.get_or_insert_with(Instant::now);
                    }
                    continue;
                }
                Ok(None) => Kind::Lost.saying("ended its stream before the answer"),
                Err(error) if error.kind == Kind::Lost => error,
                Err(error) => return Err(error.into()),
            };
            // A server that has its client poll gives a new id each time.
            fruitless = if events.has_moved_on() { 0 } else { fruitless + 1 };
            let resumption = events.resumption();
            if request.is_modern
                || resumption.last_id.is_none()
                || fruitless > FRUITLESS_RESUMPTIONS
                || Instant::now() + resumption.pause > request.deadline
            {
                return Err(ended.into());
            }
            sleep(resumption.pause).await;
            events =
                self.open_stream(resumption, request.deadline).await.ok().flatten().ok_or(ended)?;
        }
    }
}
