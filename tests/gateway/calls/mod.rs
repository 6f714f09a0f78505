//! The process that a call runs in: its surroundings, its time and its end.

mod concurrency;
mod deadlines;
mod environment;
mod isolation;
mod platforms;
#[cfg(target_os = "linux")]
mod process_tree;
mod replies;
#[cfg(unix)]
mod result_stage;
mod reuse;
