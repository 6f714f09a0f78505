//! What every tool is given, and what it gives back.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::user_git::UserGit;
use crate::executor::native::Excerpt;
use crate::model::{HideLists, Version};

/// What a call knows of its caller. It holds a secret, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Context {
    pub(crate) version: Version,
    pub(crate) timeout: Duration,
    pub(crate) worktree: Option<PathBuf>,
    /// The configs, which the writing tools refuse.
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) hide: HideLists,
    /// Resolved. Other names for what those hide.
    pub(crate) also_hidden: Vec<OsString>,
    pub(crate) max_output: usize,
    /// How much to send beyond each cut, so that the gateway knows a secret across it.
    pub(crate) margin: usize,
    /// Whether what the caller reads may have values masked.
    pub(crate) is_masked: bool,
    pub(crate) role: String,
    pub(crate) task_id: Option<String>,
    pub(crate) session_id: Option<String>,
    pub(crate) server_url: Option<String>,
    pub(crate) auth_token: Option<String>,
    pub(crate) traceparent: Option<String>,
    pub(crate) git: UserGit,
}

impl Context {
    /// How much of a file or of another program's output an answer can need.
    pub(super) fn max_read(&self) -> usize {
        self.max_output + self.margin
    }

    /// How much of another program's error to pass on. The gateway cuts it, after masking secrets.
    pub(super) fn max_error(&self) -> usize {
        self.max_output + (16 << 20)
    }
}

/// `Err` is a tool error, worded for the model that made the call.
pub(super) type Outcome<T = Excerpt> = Result<T, String>;

pub(super) fn parse<Arguments: DeserializeOwned>(arguments: Value) -> Outcome<Arguments> {
    serde_json::from_value(arguments).map_err(|error| format!("bad arguments: {error}"))
}
