//! Values from outside the config: who gets them, and where they never show.

#![cfg(unix)]

#[cfg(target_os = "linux")]
mod keys;
mod masking;
#[cfg(target_os = "linux")]
mod mistakes;
mod values;
