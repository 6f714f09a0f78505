//! The ways in which a call ends without an answer from its tool.

use super::admission::Busy;
use super::approvals::NotApproved;
use super::calls::Stop;
use super::{Reply, Request};
use crate::backends::upstream::UpstreamError;
use crate::executor::WorkerError;
use crate::identity::AuthError;
use crate::model::{Answer, Content, Method, Secrets};
use crate::policy::Denial;
use crate::sys::lane::Stalled;
use crate::sys::os::was_killed;
use crate::sys::text::printable;

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error(transparent)]
    NotApproved(#[from] NotApproved),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    Lapsed(#[from] AuthError),
    #[error("the audit log cannot be written ({0}). Tell the gateway's operator.")]
    Unrecorded(std::io::Error),
    #[error(transparent)]
    Stalled(#[from] Stalled),
    #[error(transparent)]
    Cancelled(#[from] Stop),
    #[error("{error}")]
    Worker {
        error: WorkerError,
        /// What it had printed by then, for its caller and not for the log.
        output: Option<Answer>,
    },
    #[error(transparent)]
    Upstream(#[from] UpstreamError),
}

impl From<WorkerError> for CallError {
    fn from(error: WorkerError) -> Self {
        Self::Worker { error, output: None }
    }
}

impl CallError {
    /// Whether the call was ended for a reason that no failed connection explains.
    pub(super) fn is_imposed(&self) -> bool {
        match self {
            Self::Cancelled(_) | Self::Lapsed(_) => true,
            Self::Worker { error: WorkerError::Exited(status), .. } => was_killed(*status),
            Self::Worker { error, .. } => {
                matches!(error, WorkerError::Lost | WorkerError::OverLimit(_))
            }
            _ => false,
        }
    }

    /// What the caller is told, with a `note` on what its sandbox refused.
    pub(super) fn for_caller(
        self,
        request: &Request,
        note: Option<String>,
        has_started: bool,
        secrets: &Secrets,
    ) -> Reply {
        let name = printable(request.short_name());
        // A URI may hold a secret, which the caller knows and the log must not.
        let logged = || printable(&secrets.mask(request.short_name()));
        let mut text = match self {
            Self::Denied(denial) if denial.is_hidden() => return Reply::Unknown,
            Self::Upstream(UpstreamError::Absent) => return Reply::Unknown,
            Self::Denied(denial) if request.method != Method::CallTool => {
                return Reply::Invalid(format!(
                    "{name} is refused: {}",
                    secrets.mask(&denial.to_string())
                ));
            }
            Self::NotApproved(NotApproved::Asked(question)) => return Reply::Ask(question),
            Self::Cancelled(stop) => {
                let by = if matches!(stop, Stop::Gateway) {
                    "the gateway"
                } else {
                    "an operator, who cancelled it"
                };
                let so = if has_started {
                    "It may have done part of its work"
                } else {
                    "It was not run"
                };
                format!("{name} was stopped by {by}. {so}.")
            }
            Self::Worker { error, .. } if !error.may_have_run() => {
                let error = secrets.mask(&error.to_string());
                tracing::warn!("{} {error}", logged());
                format!("{name} {error}.")
            }
            failure @ (Self::Worker { .. }
            | Self::Upstream(
                UpstreamError::TimedOut(_) | UpstreamError::Unanswered { .. },
            )) => {
                let what = secrets.mask(&failure.to_string());
                tracing::warn!("{} {what}", logged());
                let notice = format!("{name} {what}. It may have done part of its work.");
                match failure {
                    Self::Worker {
                        output: Some(Answer { content: Content::Text(output), .. }),
                        ..
                    } if !output.is_empty() => {
                        format!("{notice} Its output until then:\n{output}")
                    }
                    _ => notice,
                }
            }
            refusal if request.method != Method::CallTool => {
                format!("{name} cannot be had: {}", secrets.mask(&refusal.to_string()))
            }
            refusal => format!("{name} was not run: {}", secrets.mask(&refusal.to_string())),
        };
        text.extend(note.map(|note| format!("\n{note}")));
        Reply::Answer(Answer::error(text))
    }

    /// The key of the config that is behind it.
    pub(super) fn key(&self) -> Option<&'static str> {
        Some(match self {
            Self::Denied(denial) => denial.key()?,
            Self::NotApproved(NotApproved::Denied { .. } | NotApproved::Undecided) => "approvers",
            Self::NotApproved(_) => "approve",
            Self::Busy(Busy::OverRate { .. } | Busy::Uncounted(_)) => "rate",
            Self::Busy(_) => "concurrency",
            Self::Worker { error: WorkerError::TimedOut { .. }, .. }
            | Self::Upstream(UpstreamError::TimedOut(_)) => "timeout",
            _ => return None,
        })
    }

    /// One word for the audit trail and the metrics.
    pub(super) fn outcome(&self) -> &'static str {
        match self {
            Self::Denied(Denial::Absent) | Self::Upstream(UpstreamError::Absent) => "absent",
            Self::Denied(denial) if denial.is_hidden() => "hidden",
            Self::Denied(_) | Self::Lapsed(_) => "denied",
            Self::NotApproved(NotApproved::Asked(_)) => "approval_asked",
            Self::NotApproved(_) => "not_approved",
            Self::Busy(Busy::OverRate { .. }) => "rate_limited",
            Self::Busy(_) => "busy",
            Self::Unrecorded(_) => "unrecorded",
            Self::Cancelled(_) => "cancelled",
            Self::Worker { error: WorkerError::TimedOut { .. }, .. }
            | Self::Upstream(UpstreamError::TimedOut(_)) => "timeout",
            Self::Worker { error, .. } if error.may_have_run() => "crash",
            Self::Upstream(UpstreamError::Unanswered { .. }) => "crash",
            Self::Stalled(_)
            | Self::Worker { .. }
            | Self::Upstream(UpstreamError::NotSent { .. }) => "not_started",
        }
    }
}
